package job

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Runtime is a runtime environment that a job needs: software that a site sets up under a name.
type Runtime struct {
	// Name includes any version, as in APPS/BLAST-2.16. One without a version takes the latest.
	Name string `json:"name"`
	// AtLeast admits later versions too.
	AtLeast bool `json:"at_least,omitempty"`
	// Options are passed to the site's script.
	Options []string `json:"options,omitempty"`
}

var versioned = regexp.MustCompile(`^(.+?)-(\d.*)$`)

func splitVersion(full string) (name, version string) {
	if m := versioned.FindStringSubmatch(full); m != nil {
		return m[1], m[2]
	}
	return full, ""
}

// Among returns the latest of a site's runtime environments that will do, or the empty string.
func (r Runtime) Among(offered []string) (best string) {
	name, least := splitVersion(r.Name)
	for _, candidate := range offered {
		family, version := splitVersion(candidate)
		_, latest := splitVersion(best)
		order := compareVersions(version, least)
		fits := strings.EqualFold(family, name) && (least == "" || order == 0 || (r.AtLeast && order > 0))
		if fits && (best == "" || compareVersions(version, latest) > 0) {
			best = candidate
		}
	}
	return best
}

// compareVersions puts 2.9 before 2.10.
func compareVersions(a, b string) int {
	parts := func(version string) []string {
		return strings.FieldsFunc(version, func(r rune) bool { return r == '.' || r == '-' })
	}
	return slices.CompareFunc(parts(a), parts(b), func(a, b string) int {
		m, errA := strconv.Atoi(a)
		n, errB := strconv.Atoi(b)
		if errA == nil && errB == nil {
			return cmp.Compare(m, n)
		}
		return strings.Compare(strings.ToLower(a), strings.ToLower(b))
	})
}
