package storetest

import (
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gridgate/internal/store"
)

func entriesOf(index string, values ...string) (entries []store.Entry) {
	for _, value := range values {
		entries = append(entries, store.Entry{Index: index, Value: value})
	}
	return entries
}

func indexesAreOrdered(s *subject) {
	for _, entries := range [][]store.Entry{
		entriesOf("i", "b", "\xff", "a\x00z", "B", "a", "10", "9", "b"), entriesOf("h", "before"), entriesOf("i2", "after"),
	} {
		s.must(s.Commit(s.t.Context(), &store.Batch{Index: entries}))
	}
	equal(s, s.entries("i", "", 99), []string{"10", "9", "B", "a", "a\x00z", "b", "\xff"})
	equal(s, s.entries("i", "9", 2), []string{"B", "a"})
	equal(s, s.entries("i", "aa", 1), []string{"b"})
	equal(s, s.entries("i", "\xff", 99), nil)
	equal(s, s.entries("unknown", "", 99), nil)

	back := func(index, before string, limit int) []string {
		entries, err := s.RangeBack(s.t.Context(), index, before, limit)
		s.must(err)
		return entries
	}
	equal(s, back("i", "\xff\xff", 99), []string{"\xff", "b", "a\x00z", "a", "B", "9", "10"})
	equal(s, back("i", "a", 2), []string{"B", "9"})
	equal(s, back("i", "a\x00", 1), []string{"a"})
	equal(s, back("i", "10", 99), nil)
	equal(s, back("h", "z", 99), []string{"before"})
	equal(s, back("i2", "z", 99), []string{"after"})
	equal(s, back("unknown", "z", 99), nil)

	s.must(s.Commit(s.t.Context(), &store.Batch{Unindex: entriesOf("i", "10", "9", "never there"), Index: entriesOf("i", "9")}))
	equal(s, s.entries("i", "", 2), []string{"9", "B"})
}

func countersAddUp(s *subject) {
	slots := func(delta int64) store.Count { return store.Count{Group: "slots", Name: "east", Delta: delta, Max: 5} }
	wantFull := func(err error, count store.Count) {
		s.t.Helper()
		full, _ := errors.AsType[*store.FullError](err)
		equal(s, full, &store.FullError{Count: count})
	}
	s.must(s.count(slots(3), store.Count{Group: "slots", Name: "west", Delta: -2}, store.Count{Group: "slots2", Name: "x", Delta: 1}))
	equal(s, s.counters("slots"), map[string]int64{"east": 3, "west": -2})
	wantFull(s.count(slots(3)), slots(3))
	wantFull(s.count(slots(1), slots(2)), slots(2))
	s.must(s.count(slots(-1), slots(3)))

	// A counter that stands over a lowered maximum can still come down.
	s.must(s.count(store.Count{Group: "slots", Name: "east", Delta: -1, Max: 2}))
	s.must(s.count(slots(-4)))
	equal(s, s.counters("slots"), map[string]int64{"west": -2})
}

func claimsStopAtTheMaximum(s *subject) {
	const slots = 10
	var granted atomic.Int64
	var group errgroup.Group
	for range 5 * slots {
		group.Go(func() error {
			err := s.count(store.Count{Group: "slots", Name: "east", Delta: 1, Max: slots})
			if _, full := errors.AsType[*store.FullError](err); full {
				return nil
			}
			granted.Add(1)
			return err
		})
	}
	s.must(group.Wait())
	equal(s, granted.Load(), slots)
	equal(s, s.counters("slots"), map[string]int64{"east": slots})
}

func countersHold64Bits(s *subject) {
	const large = 1<<62 + 1<<32 - 1
	sum := func(delta, most int64) store.Count {
		return store.Count{Group: "g", Name: "sum", Delta: delta, Max: most}
	}
	s.must(s.count(sum(large, 0), sum(1, large+1), store.Count{Group: "g", Name: "debt", Delta: -large}))
	if s.count(sum(1, large+1)) == nil {
		s.t.Error("a large counter passed its maximum by one")
	}
	equal(s, s.counters("g"), map[string]int64{"sum": large + 1, "debt": -large})

	var many []store.Count
	for i := range 10_000 {
		many = append(many, store.Count{Group: "many", Name: fmt.Sprint("\x00\xff", i), Delta: 1})
	}
	s.must(s.count(many...))
	equal(s, len(s.counters("many")), len(many))
}
