// Package storetest is the suite that every implementation of store.Store passes.
package storetest

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gridgate/internal/store"
)

// Harness is what the suite needs of an implementation.
type Harness struct {
	// NewPlace makes an empty place for data. Each call of what it returns opens a store on that same place,
	// once the last has been closed.
	NewPlace func(t *testing.T) func() (store.Store, error)
	// FeedLength is how many changes a reader may fall behind by.
	FeedLength int
}

// Run checks the whole contract.
func Run(t *testing.T, harness Harness) {
	for name, test := range map[string]func(*subject){
		"records come back byte for byte":        recordsComeBack,
		"a write is conditional on its version":  writesAreConditional,
		"a version is never used again":          versionsAreNotReused,
		"a refused batch changes nothing":        refusedBatchesChangeNothing,
		"concurrent updates lose nothing":        concurrentUpdatesLoseNothing,
		"indexes are ordered and separate":       indexesAreOrdered,
		"counters add up within their maximum":   countersAddUp,
		"concurrent claims stop at the maximum":  claimsStopAtTheMaximum,
		"a lease has one holder":                 leasesHaveOneHolder,
		"a lease that changes hands fences":      leasesFence,
		"a lease that is given up is free":       leasesCanBeGivenUp,
		"the feed lists writes in order":         feedListsWrites,
		"the feed wakes a waiting reader":        feedWakesReaders,
		"the feed reports a gap":                 feedReportsGaps,
		"everything outlives the store's handle": everythingOutlivesTheHandle,
		"a closed store refuses and wakes":       closingRefusesAndWakes,
		"a snapshot is of one moment":            snapshotsAreOfOneMoment,
		"counters hold 64 bits":                  countersHold64Bits,
		"an ended context commits nothing":       endedContextsCommitNothing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &subject{t: t, harness: harness, open: harness.NewPlace(t)}
			s.reopen()
			t.Cleanup(func() { s.must(s.Close()) })
			test(s)
		})
	}
}

// subject is one test's store. Its lower-case methods fail the test on an error.
type subject struct {
	store.Store
	t       *testing.T
	harness Harness
	open    func() (store.Store, error)
}

func (s *subject) reopen() {
	s.t.Helper()
	if s.Store != nil {
		s.must(s.Close())
	}
	var err error
	s.Store, err = s.open()
	s.must(err)
}

func (s *subject) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *subject) wantError(err, want error) {
	s.t.Helper()
	if !errors.Is(err, want) {
		s.t.Errorf("got the error %v, want %v", err, want)
	}
}

func equal[T any](s *subject, got, want T) {
	s.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.t.Errorf("(-want +got)\n%s", diff)
	}
}

func key(id string) store.Key { return store.Key{Kind: "job", ID: id} }

func put(id string, version uint64, value string) store.Write {
	return store.Write{Key: key(id), If: version, Value: []byte(value)}
}

func (s *subject) write(writes ...store.Write) error {
	return s.Commit(s.t.Context(), &store.Batch{Writes: writes})
}

func (s *subject) count(counts ...store.Count) error {
	return s.Commit(s.t.Context(), &store.Batch{Counts: counts})
}

func (s *subject) get(k store.Key) store.Record {
	s.t.Helper()
	record, err := s.Get(s.t.Context(), k)
	s.must(err)
	return record
}

func (s *subject) wantAbsent(k store.Key) {
	s.t.Helper()
	_, err := s.Get(s.t.Context(), k)
	s.wantError(err, store.ErrNotFound)
}

func (s *subject) entries(index, after string, limit int) []string {
	s.t.Helper()
	entries, err := s.Range(s.t.Context(), index, after, limit)
	s.must(err)
	return entries
}

func (s *subject) counters(group string) map[string]int64 {
	s.t.Helper()
	counters, err := s.Counters(s.t.Context(), group)
	s.must(err)
	return counters
}

func (s *subject) position() uint64 {
	s.t.Helper()
	position, err := s.Position(s.t.Context())
	s.must(err)
	return position
}
