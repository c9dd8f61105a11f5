package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// faults gathers what is wrong with a file.
type faults struct {
	file string
	// lines says where each key is, by a path such as backends[1].slots.
	lines map[string]int
	found []fault
}

type fault struct {
	line         int
	key, message string
}

// add keeps the first fault of a key, since later ones follow from it.
func (f *faults) add(key, format string, args ...any) {
	if slices.ContainsFunc(f.found, func(known fault) bool { return known.key == key }) {
		return
	}
	// A key that is missing is blamed on the nearest one around it.
	around := key
	for f.lines[around] == 0 && strings.ContainsAny(around, ".[") {
		around = around[:strings.LastIndexAny(around, ".[")]
	}
	f.found = append(f.found, fault{f.lines[around], key, fmt.Sprintf(format, args...)})
}

func (f *faults) check(key string, err error) {
	if err != nil {
		f.add(key, "%v", err)
	}
}

func (f *faults) atLeast(key string, value, least int64) {
	if value < least {
		f.add(key, "must be at least %d", least)
	}
}

func (f *faults) oneOf(key, value string, known ...string) {
	if !slices.Contains(known, value) {
		f.add(key, "%q is not one of: %s", value, strings.Join(known, ", "))
	}
}

// err has one line for each fault, in the file's order.
func (f *faults) err() error {
	slices.SortStableFunc(f.found, func(a, b fault) int { return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(a.key, b.key)) })
	var all []error
	for _, found := range f.found {
		place := f.file
		if found.line > 0 {
			place = fmt.Sprintf("%s line %d", f.file, found.line)
		}
		if found.key != "" {
			place += ": " + found.key
		}
		all = append(all, fmt.Errorf("%s: %s", place, found.message))
	}
	return errors.Join(all...)
}

func nearest(word string, known []string) string {
	distance := func(other string) int { return levenshtein.ComputeDistance(strings.ToLower(word), other) }
	return slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
