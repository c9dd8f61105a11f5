package job

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxParts bounds a multi-job that starts together.
const maxParts = 1000

// Together is a job's place in a multi-job. Name is its owner's choice, and Part counts from 1.
type Together struct {
	Name  string `json:"name"`
	Part  int    `json:"part"`
	Parts int    `json:"parts"`
}

var (
	togetherForm = regexp.MustCompile(`^([A-Za-z0-9_.-]{1,64}) +([0-9]{1,9}) */ *([0-9]{1,9})$`)
	errTogether  = fmt.Errorf("together needs a name, and a part of at most %d, such as run7 2/3", maxParts)
)

func (t Together) String() string { return fmt.Sprintf("%s %d/%d", t.Name, t.Part, t.Parts) }

func (t Together) isValid() bool {
	return togetherForm.MatchString(t.String()) && t.Part >= 1 && t.Part <= t.Parts && t.Parts <= maxParts
}

func (w *Wishes) readTogether(text string) error {
	found := togetherForm.FindStringSubmatch(text)
	if found == nil {
		return errTogether
	}
	part, _ := strconv.Atoi(found[2]) // both are short runs of digits
	parts, _ := strconv.Atoi(found[3])
	w.Together = Together{found[1], part, parts}
	return nil
}

// StartTogether ties those parts of one request that name a reservation, unless they say themselves what they belong to.
// An empty name stands for a new one.
func StartTogether(name string, specs []*Spec) {
	var parts []*Spec
	for _, spec := range specs {
		if spec.Wishes.Reservation != "" && spec.Wishes.Together == (Together{}) && spec.Sweep == nil && spec.RunsProgram() {
			parts = append(parts, spec)
		}
	}
	if name == "" {
		name = strings.ToLower(rand.Text())
	}
	for i, spec := range parts {
		if len(parts) > 1 {
			spec.Wishes.Together = Together{name, i + 1, len(parts)}
		}
	}
}
