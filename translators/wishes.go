package translators

import (
	"slices"
	"strings"

	"gridgate/federation/job"
)

func isWish(name string) bool {
	return slices.ContainsFunc(job.WishNames(), func(known string) bool { return strings.EqualFold(known, name) })
}

// wishReader takes a description's wishes one by one.
type wishReader struct{ seen []string }

// set passes over an empty wish, and refuses a second of a kind that does not add up.
func (r *wishReader) set(wishes *job.Wishes, name, text string) error {
	if name = strings.ToLower(name); strings.TrimSpace(text) == "" {
		return nil
	}
	if !slices.Contains(r.seen, name) {
		r.seen = append(r.seen, name)
	} else if name != "terms" && name != "after" {
		return job.Errorf(job.Invalid, "%s is given twice", name).In("wishes")
	}
	return wishes.Set(name, text)
}

// wishWarning is for a language in which wishes are gridgate's own extension.
func wishWarning(language string, texts [][2]string) (warnings []string) {
	for _, wish := range texts {
		warnings = append(warnings, language+" has no word for "+strings.ToLower(wish[0])+", which only gridgate reads")
	}
	return warnings
}

// wishProblem is an error of set without the wish's name, for a message that has it already.
func wishProblem(name string, err error) string {
	return strings.TrimPrefix(err.Error(), strings.ToLower(name)+": ")
}
