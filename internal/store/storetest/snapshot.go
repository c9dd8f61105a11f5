package storetest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"gridgate/internal/store"
	"gridgate/internal/testenv"
)

// Sample is a batch of as many records, index entries and counters, numbered from first, that bear a mark.
func Sample(first, count int, mark string) *store.Batch {
	var batch store.Batch
	for i := first; i < first+count; i++ {
		name := fmt.Sprintf("%06d\x00\xff", i)
		batch.Writes = append(batch.Writes, put(name, store.AnyVersion, mark))
		batch.Index = append(batch.Index, store.Entry{Index: "i", Value: name + mark})
		batch.Counts = append(batch.Counts, store.Count{Group: "g", Name: name, Delta: int64(-1 - i)})
	}
	return &batch
}

// SnapshotOf is a snapshot of batches.
func SnapshotOf(batches ...*store.Batch) store.Snapshot {
	return func(yield func(*store.Batch, error) bool) {
		for _, batch := range batches {
			if !yield(batch, nil) {
				return
			}
		}
	}
}

// Lines describes all in a snapshot, in an order that is the same for every store.
func Lines(t testing.TB, snapshot store.Snapshot) (lines []string) {
	t.Helper()
	for batch, err := range snapshot {
		if err != nil {
			t.Fatal(err)
		}
		for _, write := range batch.Writes {
			lines = append(lines, fmt.Sprintf("record %q %q, deleted: %t", write.Key, write.Value, write.Value == nil))
		}
		for _, entry := range batch.Index {
			lines = append(lines, fmt.Sprintf("entry %q", entry))
		}
		for _, count := range batch.Counts {
			lines = append(lines, fmt.Sprintf("counter %q %q %d", count.Group, count.Name, count.Delta))
		}
	}
	slices.Sort(lines)
	return lines
}

func snapshotsAreOfOneMoment(s *subject) {
	whole, ok := s.Store.(store.Snapshotter)
	if !ok {
		s.t.Skip("this store takes no snapshots")
	}
	const size = 3000
	old := Sample(0, size, "")
	s.must(s.Commit(s.t.Context(), old))
	s.acquire(0)
	for _, err := range whole.Snapshot(s.t.Context()) {
		s.must(err)
		break // one that is given up leaves nothing in the way
	}

	// After each part, some things go, some change, and some are new.
	changing := func(yield func(*store.Batch, error) bool) {
		round := 0
		for batch, err := range whole.Snapshot(s.t.Context()) {
			change, gone := Sample(size-500*round, 1000, "new"), Sample(500*round, 500, "")
			for i := range gone.Writes {
				gone.Writes[i].Value, gone.Counts[i].Delta = nil, -gone.Counts[i].Delta
			}
			gone.Unindex, gone.Index = gone.Index, nil
			s.must(s.Commit(s.t.Context(), change))
			s.must(s.Commit(s.t.Context(), gone))
			round++
			yield(batch, err)
		}
		if round < 3 {
			s.t.Errorf("the snapshot came in %d parts, too few to change it meanwhile", round)
		}
	}
	if got, want := Lines(s.t, changing), Lines(s.t, SnapshotOf(old)); !slices.Equal(got, want) {
		s.t.Errorf("the snapshot's %d things are not the %d that were there when it began", len(got), len(want))
	}
}

// RunRestore checks a store's way to restore, given the means to open the place that it restores to.
func RunRestore(t *testing.T, restore func(store.Snapshot) error, open func() (store.Snapshotter, error)) {
	interruption := errors.New("interrupted")
	err := restore(func(yield func(*store.Batch, error) bool) {
		_ = yield(Sample(0, 10, "partial"), nil) && yield(nil, interruption)
	})
	testenv.WantError(t, err, interruption.Error())
	_, err = open()
	testenv.WantError(t, err, "was interrupted")

	whole := SnapshotOf(Sample(5, 10, "whole"), Sample(100, 10, ""))
	testenv.Check(t, restore(whole))
	testenv.WantError(t, restore(SnapshotOf(Sample(0, 1, "second"))), store.ErrNotEmpty.Error())
	s, err := open()
	testenv.Check(t, err)
	defer s.Close()
	testenv.WantEqual(t, Lines(t, s.Snapshot(t.Context())), Lines(t, whole))
}
