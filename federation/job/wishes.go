package job

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/internal/codec"
)

// maxPriority bounds a job's priority on either side of zero.
const maxPriority = 100

// Wishes steer where and when a job runs.
type Wishes struct {
	// Requirements and Rank are expressions over a backend and its offer.
	Requirements string `json:"requirements,omitempty"`
	Rank         string `json:"rank,omitempty"`
	Policy       string `json:"policy,omitempty"`
	// Priority orders one owner's jobs, the highest first.
	Priority int `json:"priority,omitempty"`

	// Deadline, or Within from the submission, is when the job or the whole sweep should have ended.
	Deadline time.Time `json:"deadline,omitzero"`
	Within   Seconds   `json:"within_s,omitempty"`
	// Budget is for the job or the whole sweep. Nil means that there is none.
	Budget *Money `json:"budget,omitempty"`
	// Estimate is how long the job runs on a backend of speed 1.
	Estimate Seconds `json:"estimate_s,omitempty"`
	// Terms are what an application's model sizes the job by.
	Terms map[string]float64 `json:"terms,omitempty"`

	// Ticket claims an offer.
	Ticket string `json:"ticket,omitempty"`
	// Reservation is the one in whose slots it runs.
	Reservation ID `json:"reservation,omitempty"`
	// Together makes it a part of a multi-job, whose programs start at one moment or not at all.
	Together Together `json:"together,omitzero"`
	// After lists the jobs that must have succeeded first. Their outputs become this one's inputs.
	After []ID `json:"after,omitempty"`
	// Checkpoints are files or folders, from the working directory, that follow the job from one attempt to the next.
	Checkpoints []string `json:"checkpoints,omitempty"`
}

// wish is one of the Wishes as every language writes it: a name and a text.
type wish struct {
	name  string
	read  func(w *Wishes, text string) error
	write func(w *Wishes) string
}

func plainWish(name string, field func(*Wishes) *string) wish {
	return wish{name, func(w *Wishes, text string) error { *field(w) = text; return nil }, func(w *Wishes) string { return *field(w) }}
}

var wishes = []wish{
	plainWish("Requirements", func(w *Wishes) *string { return &w.Requirements }),
	plainWish("Rank", func(w *Wishes) *string { return &w.Rank }),
	plainWish("Policy", func(w *Wishes) *string { return &w.Policy }),
	{"Priority", (*Wishes).readPriority, func(w *Wishes) string { return unlessZero(w.Priority, strconv.Itoa(w.Priority)) }},
	{"Deadline", (*Wishes).readDeadline, (*Wishes).writeDeadline},
	{"Budget", (*Wishes).readBudget, func(w *Wishes) string { return unlessZero(w.Budget, fmt.Sprint(w.Budget)) }},
	{"Estimate", (*Wishes).readEstimate, func(w *Wishes) string { return unlessZero(w.Estimate, w.Estimate.Duration().String()) }},
	{"Terms", (*Wishes).readTerms, (*Wishes).writeTerms},
	plainWish("Ticket", func(w *Wishes) *string { return &w.Ticket }),
	plainWish("Reservation", func(w *Wishes) *string { return (*string)(&w.Reservation) }),
	{"Together", (*Wishes).readTogether, func(w *Wishes) string { return unlessZero(w.Together, w.Together.String()) }},
	{"After", (*Wishes).readAfter, func(w *Wishes) string { return strings.Trim(fmt.Sprint(w.After), "[]") }},
	{"Checkpoints", (*Wishes).readCheckpoints, func(w *Wishes) string { return strings.Join(w.Checkpoints, ",") }},
}

// WishNames lists the names that Set takes, in any case.
func WishNames() (names []string) {
	for _, known := range wishes {
		names = append(names, known.name)
	}
	return names
}

// Set reads one wish from its text. Terms, After and Checkpoints add to those that there are. Its error is an *Error.
func (w *Wishes) Set(name, text string) error {
	i := slices.IndexFunc(wishes, func(known wish) bool { return strings.EqualFold(known.name, name) })
	if i < 0 {
		return invalid("wishes", "%.40q is none of %s", name, strings.Join(WishNames(), ", "))
	}
	if err := wishes[i].read(w, strings.TrimSpace(text)); err != nil {
		return invalid("wishes", "%s: %v", strings.ToLower(name), err)
	}
	return nil
}

// Texts reverses Set: it gives the name and the text of each wish that is made.
func (w *Wishes) Texts() (texts [][2]string) {
	for _, known := range wishes {
		if text := known.write(w); text != "" {
			texts = append(texts, [2]string{known.name, text})
		}
	}
	return texts
}

func unlessZero[T comparable](value T, text string) string {
	if value == *new(T) {
		return ""
	}
	return text
}

func (w *Wishes) readPriority(text string) (err error) {
	if w.Priority, err = strconv.Atoi(text); err != nil {
		return fmt.Errorf("%.40q is not a whole number", text)
	}
	return nil
}

// readLength takes no bare number, which is minutes in some languages and seconds in others.
func readLength(text string) (Seconds, bool) {
	length, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	return Seconds(math.Ceil(length.Seconds())), err == nil && length > 0
}

func (w *Wishes) readDeadline(text string) error {
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		w.Deadline, w.Within = at.UTC(), 0
	} else if within, ok := readLength(text); ok {
		w.Deadline, w.Within = time.Time{}, within
	} else {
		return fmt.Errorf("%.40q is neither a length of time such as 90m nor a time such as 2030-01-31T18:00:00Z", text)
	}
	return nil
}

func (w *Wishes) writeDeadline() string {
	if !w.Deadline.IsZero() {
		return w.Deadline.Format(time.RFC3339)
	}
	return unlessZero(w.Within, w.Within.Duration().String())
}

func (w *Wishes) readBudget(text string) error {
	budget, err := ParseMoney(text)
	w.Budget = &budget
	return err
}

func (w *Wishes) readEstimate(text string) error {
	estimate, ok := readLength(text)
	if !ok {
		return fmt.Errorf("%.40q is not a length of time such as 10m", text)
	}
	w.Estimate = estimate
	return nil
}

var (
	termName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	equalsSign = regexp.MustCompile(`\s*=\s*`)
)

func listed(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func (w *Wishes) readTerms(text string) error {
	terms := map[string]float64{}
	maps.Copy(terms, w.Terms)
	for _, term := range listed(equalsSign.ReplaceAllString(text, "=")) {
		name, number, _ := strings.Cut(term, "=")
		value, err := strconv.ParseFloat(number, 64)
		if err != nil {
			return fmt.Errorf("%.40q is not a name and a number, such as mesh=400", term)
		}
		terms[name], w.Terms = value, terms
	}
	return nil
}

func (w *Wishes) writeTerms() string {
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(w.Terms)) {
		terms = append(terms, name+"="+strconv.FormatFloat(w.Terms[name], 'f', -1, 64))
	}
	return strings.Join(terms, " ")
}

func (w *Wishes) readAfter(text string) error {
	w.After = slices.Clip(w.After)
	for _, id := range listed(text) {
		w.After = append(w.After, ID(id))
	}
	return nil
}

func (w *Wishes) readCheckpoints(text string) error {
	w.Checkpoints = slices.Clip(w.Checkpoints)
	for name := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		w.Checkpoints = append(w.Checkpoints, strings.TrimSpace(name))
	}
	return w.validateCheckpoints()
}

func (w *Wishes) validateCheckpoints() error {
	for _, name := range w.Checkpoints {
		if !filepath.IsLocal(name) || holdsNUL(name) {
			return fmt.Errorf("%.80q is not a path below the working directory", name)
		}
	}
	return nil
}

func (w *Wishes) validate() error {
	const mostAfter, mostTerms = 1000, 100
	switch {
	case w.Priority < -maxPriority || w.Priority > maxPriority:
		return fmt.Errorf("the priority is %d, and must be from %d to %d", w.Priority, -maxPriority, maxPriority)
	case min(w.Within, w.Estimate) < 0 || max(w.Within, w.Estimate) > math.MaxInt32 || !codec.Holds(w.Deadline):
		return errors.New("the deadline or the estimate is out of range")
	case len(w.After) > mostAfter || len(w.Terms) > mostTerms:
		return fmt.Errorf("a job may come after %d others, and have %d terms", mostAfter, mostTerms)
	case w.Together != Together{} && !w.Together.isValid():
		return errTogether
	}
	for name, value := range w.Terms {
		if !termName.MatchString(name) || math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Errorf("the term %.40q needs a name of letters, digits and underscores, and a finite value", name)
		}
	}
	return w.validateCheckpoints()
}
