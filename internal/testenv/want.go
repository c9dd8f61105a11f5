package testenv

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless err holds the words. With no words, it must be nil.
func WantError(t testing.TB, err error, words string) {
	t.Helper()
	switch {
	case words == "" && err != nil:
		t.Errorf("got the error %q, want none", err)
	case words != "" && (err == nil || !strings.Contains(err.Error(), words)):
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// WantEqual fails the test unless two values are deeply equal.
func WantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}
