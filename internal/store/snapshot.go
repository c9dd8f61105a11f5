package store

import (
	"context"
	"errors"
	"iter"
)

// ErrNotEmpty refuses a restore.
var ErrNotEmpty = errors.New("there is a store already, and a restore overwrites none")

// Snapshot is a store's records, indexes and counters as of one moment, as the batches that would make them in an
// empty one. Each thing comes once, in no order. Versions, leases and the feed are no part of it. An error ends it,
// and makes all before it worthless.
type Snapshot = iter.Seq2[*Batch, error]

// Snapshotter is a Store that can be read whole while it is in use.
type Snapshotter interface {
	Store
	// Snapshot takes a new one each time that its result is walked.
	Snapshot(ctx context.Context) Snapshot
}

// A snapshot's batch ends at these bounds.
const (
	partItems = 2048
	partBytes = 1 << 20
)

var errStopped = errors.New("the snapshot's reader has stopped")

// Parts gathers a snapshot's things into batches. After an error from a method, its caller must return that error.
type Parts struct {
	batch        *Batch
	items, bytes int
	yield        func(*Batch, error) bool
}

// NewSnapshot makes a Snapshot of all that walk adds.
func NewSnapshot(walk func(*Parts) error) Snapshot {
	return func(yield func(*Batch, error) bool) {
		p := &Parts{batch: &Batch{}, yield: yield}
		if err := walk(p); err == nil {
			yield(p.batch, nil)
		} else if !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// Record adds a record, and keeps value.
func (p *Parts) Record(key Key, value []byte) error {
	if value == nil {
		value = []byte{}
	}
	p.batch.Writes = append(p.batch.Writes, Write{Key: key, If: Absent, Value: value})
	return p.added(len(value))
}

// Entry adds a member of an index.
func (p *Parts) Entry(index, value string) error {
	p.batch.Index = append(p.batch.Index, Entry{index, value})
	return p.added(len(value))
}

// Counter adds a counter.
func (p *Parts) Counter(group, name string, value int64) error {
	p.batch.Counts = append(p.batch.Counts, Count{Group: group, Name: name, Delta: value})
	return p.added(len(name))
}

func (p *Parts) added(bytes int) error {
	if p.items, p.bytes = p.items+1, p.bytes+bytes; p.items < partItems && p.bytes < partBytes {
		return nil
	}
	full := p.batch
	if p.batch, p.items, p.bytes = (&Batch{}), 0, 0; !p.yield(full, nil) {
		return errStopped
	}
	return nil
}

// Fill commits a snapshot to a store.
func Fill(ctx context.Context, s Store, snapshot Snapshot) error {
	for batch, err := range snapshot {
		if err == nil {
			err = s.Commit(ctx, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
