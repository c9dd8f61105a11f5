package storetest

import (
	"fmt"

	"golang.org/x/sync/errgroup"

	"gridgate/internal/store"
)

// changesSince reads the feed to its end, in however many parts it comes.
func (s *subject) changesSince(position uint64) (all []store.Key) {
	s.t.Helper()
	for end := s.position(); position != end; {
		keys, next, err := s.Changes(s.t.Context(), position)
		s.must(err)
		all, position = append(all, keys...), next
	}
	return all
}

// awaitChanges waits in the background, and returns the means to collect the outcome.
func (s *subject) awaitChanges() func() ([]store.Key, error) {
	var keys []store.Key
	var reader errgroup.Group
	position := s.position()
	reader.Go(func() (err error) {
		keys, _, err = s.Changes(s.t.Context(), position)
		return err
	})
	return func() ([]store.Key, error) {
		err := reader.Wait()
		return keys, err
	}
}

func feedListsWrites(s *subject) {
	start := s.position()
	s.must(s.write(put("b", store.Absent, ""), put("a\x00z", store.Absent, "")))
	middle := s.position()
	s.must(s.write(store.Write{Key: key("b"), If: store.AnyVersion}))
	equal(s, s.changesSince(start), []store.Key{key("b"), key("a\x00z"), key("b")})
	equal(s, s.changesSince(middle), []store.Key{key("b")})
}

func feedWakesReaders(s *subject) {
	readers := []func() ([]store.Key, error){s.awaitChanges(), s.awaitChanges()}
	s.must(s.count(store.Count{Group: "g", Name: "not a record", Delta: 1}))
	s.must(s.write(put("a", store.Absent, "")))
	for _, outcome := range readers {
		keys, err := outcome()
		s.must(err)
		equal(s, keys, []store.Key{key("a")})
	}
}

func feedReportsGaps(s *subject) {
	start := s.position()
	writes := make([]store.Write, s.harness.FeedLength)
	for i := range writes {
		writes[i] = put(fmt.Sprintf("%09d", i), store.AnyVersion, "")
	}
	s.must(s.write(writes...))
	equal(s, len(s.changesSince(start)), len(writes))
	middle := s.position()
	s.must(s.write(writes...))
	equal(s, len(s.changesSince(middle)), len(writes)) // until then, a store's own copy of the feed may still reach back
	for _, position := range []uint64{start, s.position() + 1} {
		_, _, err := s.Changes(s.t.Context(), position)
		s.wantError(err, store.ErrGap)
	}
}

func closingRefusesAndWakes(s *subject) {
	outcome := s.awaitChanges()
	s.must(s.Close())
	_, err := outcome()
	s.wantError(err, store.ErrClosed)
	s.wantError(s.write(put("a", store.Absent, "")), store.ErrClosed)
}
