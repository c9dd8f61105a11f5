package job

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// maxMembers keeps counts from overflowing. A site's own limit is far lower.
const maxMembers = 1 << 40

// Sweep makes a Spec stand for many jobs, its members. Each is the Spec with some words in its texts replaced: in its
// name, executable, arguments, variables, paths and URLs.
type Sweep struct {
	// Loops follow one another, so their members add up.
	Loops []Loop `json:"loops"`
	// Defaults is what a word stands for in the members for which no loop sets it.
	Defaults map[string]string `json:"defaults,omitempty"`
}

// Loop steps through its Series together. At each step, it goes through those Within it.
type Loop struct {
	Series []Series `json:"series"`
	Within []Loop   `json:"within,omitempty"`
}

// Series is the values of some words: those listed, or else Count numbers.
type Series struct {
	Words  []string `json:"words"`
	Values []string `json:"values,omitempty"`
	// Start and Step are in units of the last of their Decimals, so that no rounding builds up.
	Start    int64 `json:"start,omitempty"`
	Step     int64 `json:"step,omitempty"`
	Decimals int   `json:"decimals,omitempty"`
	Count    int64 `json:"count,omitempty"`
	// Skipped lists the steps that are left out, from 0 and in order. Count does not include them.
	Skipped []int64 `json:"skipped,omitempty"`
}

func (s *Series) length() int64 { return max(int64(len(s.Values)), s.Count) }

func (s *Series) value(i int64) string {
	if len(s.Values) > 0 {
		return s.Values[i]
	}
	for _, skipped := range s.Skipped {
		if skipped <= i {
			i++
		}
	}
	digits, negative := strings.CutPrefix(strconv.FormatInt(s.Start+i*s.Step, 10), "-")
	if s.Decimals > 0 {
		digits = strings.Repeat("0", max(s.Decimals+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-s.Decimals] + "." + digits[len(digits)-s.Decimals:]
	}
	return unlessZero(negative, "-") + digits
}

func (l *Loop) size() int64 {
	return int64(min(float64(l.Series[0].length())*float64(max(sizeOf(l.Within), 1)), maxMembers))
}

func sizeOf(loops []Loop) (size int64) {
	for i := range loops {
		size = min(size+loops[i].size(), maxMembers)
	}
	return size
}

// Size counts the members of a sweep that is valid, without making any.
func (s *Sweep) Size() int64 { return sizeOf(s.Loops) }

// Changes reports whether a text holds any of the sweep's words.
func (s *Sweep) Changes(text string) bool {
	holds := func(word string) bool { return strings.Contains(text, word) }
	for loops := slices.Clone(s.Loops); len(loops) > 0; loops = append(loops[1:], loops[0].Within...) {
		if slices.ContainsFunc(loops[0].Series, func(series Series) bool { return slices.ContainsFunc(series.Words, holds) }) {
			return true
		}
	}
	return false
}

func assign(loops []Loop, index int64, values map[string]string) {
	for _, loop := range loops {
		if size := loop.size(); index >= size {
			index -= size
			continue
		}
		inner := max(sizeOf(loop.Within), 1)
		for _, series := range loop.Series {
			for _, word := range series.Words {
				values[word] = series.value(index / inner)
			}
		}
		assign(loop.Within, index%inner, values)
		return
	}
}

func replacerOf(values map[string]string) *strings.Replacer {
	var pairs []string
	// Backwards, so that a word is tried before one with which it starts.
	for _, word := range slices.Backward(slices.Sorted(maps.Keys(values))) {
		pairs = append(pairs, word, values[word])
	}
	return strings.NewReplacer(pairs...)
}

// Member is one of a sweep's jobs, counted from 0. It also finds that number in GRIDGATE_MEMBER.
func (s *Spec) Member(index int64) Spec {
	values := map[string]string{}
	maps.Copy(values, s.Sweep.Defaults)
	assign(s.Sweep.Loops, index, values)
	replace := replacerOf(values).Replace
	member := s.replaced(replace)
	if member.Name, member.Sweep = replace(s.Name), nil; member.Environment == nil {
		member.Environment = map[string]string{}
	}
	member.Environment["GRIDGATE_MEMBER"] = strconv.FormatInt(index, 10)
	return member
}

// UploadName is where in a sweep's session directory its client puts a member's input that has SentAs.
func (t Transfer) UploadName() string { return path.Clean("/" + t.SentAs)[1:] }

func validateLoops(loops []Loop, depth int) error {
	const mostDepth = 32
	for _, loop := range loops {
		if len(loop.Series) == 0 || depth > mostDepth {
			return fmt.Errorf("a loop needs a series, and loops nest at most %d deep", mostDepth)
		}
		for _, s := range loop.Series {
			if err := s.validate(); err != nil {
				return err
			}
			if s.length() != loop.Series[0].length() {
				return fmt.Errorf("series that advance together have %d and %d values", loop.Series[0].length(), s.length())
			}
		}
		if err := validateLoops(loop.Within, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (s *Series) validate() error {
	const mostDecimals = 18
	last := math.Abs(float64(s.Start)) + math.Abs(float64(s.Step))*(float64(s.Count)+float64(len(s.Skipped)))
	switch {
	case len(s.Words) == 0 || slices.Contains(s.Words, ""):
		return errors.New("a series needs words to replace")
	case s.Count < 0 || (len(s.Values) > 0) == (s.Count > 0):
		return errors.New("a series needs values or a count, and not both")
	case s.Decimals < 0 || s.Decimals > mostDecimals || last >= math.MaxInt64 || !slices.IsSorted(s.Skipped):
		return errors.New("a series has numbers out of range")
	case slices.ContainsFunc(s.Values, holdsNUL):
		return errors.New("a value holds a NUL byte")
	}
	return nil
}

// Tally is how far a sweep has come.
type Tally struct {
	Total   int64 `json:"total"`
	Waiting int64 `json:"waiting"`
	// Running counts those that a backend has, or whose files are being moved.
	Running   int64 `json:"running"`
	Succeeded int64 `json:"succeeded"`
	// Failed includes those that exited with a code other than 0.
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	Cost      Money `json:"cost"`
}

// Member is the id of one of a sweep's jobs.
func (id ID) Member(index int64) ID { return id + ID("-"+strconv.FormatInt(index, 10)) }

// InSweep reverses Member.
func (id ID) InSweep() (sweep ID, index int64, isMember bool) {
	if strings.Count(string(id), "-") != 2 {
		return "", 0, false
	}
	at := strings.LastIndexByte(string(id), '-')
	index, err := strconv.ParseInt(string(id[at+1:]), 10, 64)
	return id[:at], index, err == nil && id[:at].Member(index) == id
}
