package storetest

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/internal/store"
)

func recordsComeBack(s *subject) {
	values := map[store.Key]string{
		{Kind: "a", ID: "bc"}:          "one",
		{Kind: "ab", ID: "c"}:          "two",
		{Kind: "a:b", ID: "c"}:         "three",
		{Kind: "a", ID: "b:c"}:         "four",
		key(""):                        "no id",
		key("/CN=Jos\xe9 {*}\x00\r\n"): "\x00\xff",
		key("empty"):                   "",
		key("large"):                   strings.Repeat("x", 1<<20),
	}
	for k, value := range values {
		s.wantAbsent(k)
		s.must(s.write(store.Write{Key: k, Value: []byte(value)}))
	}
	for k, value := range values {
		clear(s.get(k).Value) // the caller owns what it is given
		equal(s, string(s.get(k).Value), value)
	}
}

func writesAreConditional(s *subject) {
	s.wantError(s.write(put("a", 1, "too early")), store.ErrConflict)
	s.must(s.write(put("a", store.Absent, "first")))
	first := s.get(key("a")).Version
	s.wantError(s.write(put("a", store.Absent, "twin")), store.ErrConflict)
	s.must(s.write(put("a", first, "second")))
	s.wantError(s.write(put("a", first, "stale")), store.ErrConflict)
	s.wantError(s.write(store.Write{Key: key("a"), If: first}), store.ErrConflict)
	equal(s, string(s.get(key("a")).Value), "second")

	s.must(s.write(put("a", store.AnyVersion, "third"), put("b", store.AnyVersion, "new")))
	s.must(s.write(store.Write{Key: key("a"), If: s.get(key("a")).Version}))
	s.wantAbsent(key("a"))
	s.must(s.write(store.Write{Key: key("a"), If: store.AnyVersion}))
}

func versionsAreNotReused(s *subject) {
	last := store.Absent
	for range 3 {
		s.must(s.write(put("a", store.Absent, "same")))
		version := s.get(key("a")).Version
		if version <= last {
			s.t.Errorf("the version %d follows %d", version, last)
		}
		last = version
		s.must(s.write(store.Write{Key: key("a"), If: version}))
		s.reopen()
	}
}

func refusedBatchesChangeNothing(s *subject) {
	kept := []store.Entry{{Index: "i", Value: "kept"}}
	s.must(s.Commit(s.t.Context(), &store.Batch{Index: kept}))
	lease := s.acquire(time.Hour)
	before := s.position()
	for cause, spoil := range map[string]func(*store.Batch){
		"version": func(b *store.Batch) { b.Writes = append(b.Writes, put("b", 7, "")) },
		"maximum": func(b *store.Batch) {
			b.Counts = append(b.Counts, store.Count{Group: "g", Name: "m", Delta: 2, Max: 1})
		},
		"lease": func(b *store.Batch) { b.Leases = []store.Lease{{Name: lease.Name, Fence: lease.Fence + 1}} },
	} {
		batch := &store.Batch{
			Writes: []store.Write{put("a", store.Absent, "value")}, Counts: []store.Count{{Group: "g", Name: "n", Delta: 1}},
			Unindex: kept, Index: []store.Entry{{Index: "i", Value: "added"}},
		}
		spoil(batch)
		if s.Commit(s.t.Context(), batch) == nil {
			s.t.Errorf("a batch with a wrong %s was committed", cause)
		}
		s.wantAbsent(key("a"))
		equal(s, s.entries("i", "", 9), []string{"kept"})
		equal(s, s.counters("g"), nil)
		equal(s, s.position(), before)
	}
}

func concurrentUpdatesLoseNothing(s *subject) {
	const writers = 16
	s.must(s.write(put("a", store.Absent, "")))
	var group errgroup.Group
	for range writers {
		group.Go(func() error {
			for {
				record, err := s.Get(s.t.Context(), key("a"))
				if err == nil {
					err = s.write(put("a", record.Version, string(record.Value)+"x"))
				}
				if !errors.Is(err, store.ErrConflict) {
					return err
				}
			}
		})
	}
	s.must(group.Wait())
	equal(s, len(s.get(key("a")).Value), writers)
}

func everythingOutlivesTheHandle(s *subject) {
	lease, start := s.acquire(time.Hour), s.position()
	s.must(s.Commit(s.t.Context(), &store.Batch{
		Writes: []store.Write{put("a", store.Absent, "value")},
		Index:  []store.Entry{{Index: "i", Value: "a"}},
		Counts: []store.Count{{Group: "g", Name: "n", Delta: 3}},
	}))
	record, end := s.get(key("a")), s.position()

	s.reopen()
	equal(s, s.get(key("a")), record)
	equal(s, s.entries("i", "", 9), []string{"a"})
	equal(s, s.counters("g"), map[string]int64{"n": 3})
	equal(s, s.position(), end)
	if keys, _, err := s.Changes(s.t.Context(), start); !errors.Is(err, store.ErrGap) {
		s.must(err)
		equal(s, keys, []store.Key{key("a")})
	}
	s.wantHeld()
	equal(s, s.acquire(time.Hour), lease)
}

func endedContextsCommitNothing(s *subject) {
	ctx, cancel := context.WithCancel(s.t.Context())
	cancel()
	s.wantError(s.Commit(ctx, &store.Batch{Writes: []store.Write{put("a", store.Absent, "")}}), context.Canceled)
	s.wantAbsent(key("a"))
	_, _, err := s.Changes(ctx, s.position())
	s.wantError(err, context.Canceled)
}
