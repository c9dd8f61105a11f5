package bolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"gridgate/internal/store"
)

// maxGroup bounds the memory and the latency of one transaction.
const maxGroup = 1024

// errAllRefused rolls back a group that wrote nothing, which saves its syncs.
var errAllRefused = errors.New("every change of the group was refused")

// change is one caller's part of a group. A failed check writes nothing, so the others go on.
type change struct {
	check, apply func(*group) error
	done         chan error
}

func (s *Store) submit(ctx context.Context, check, apply func(*group) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := &change{check: check, apply: apply, done: make(chan error, 1)}
	select {
	case s.changes <- c:
		return <-c.done // from here on, only the outcome is a true answer
	case <-s.closing:
		return store.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write commits whatever gathered during the last sync. So it needs no timer, and a lone caller never waits.
func (s *Store) write() {
	defer close(s.stopped)
	for {
		select {
		case first := <-s.changes:
			s.commitGroup(s.gather(first))
		case <-s.closing:
			return
		}
	}
}

func (s *Store) gather(first *change) []*change {
	changes := []*change{first}
	for len(changes) < maxGroup {
		select {
		case next := <-s.changes:
			changes = append(changes, next)
		default:
			return changes
		}
	}
	return changes
}

func (s *Store) commitGroup(changes []*change) {
	refusals := make([]error, len(changes))
	var g *group
	var position uint64
	err := s.update(func(tx *bbolt.Tx) error {
		g = newGroup(tx)
		for i, c := range changes {
			if refusals[i] = c.check(g); refusals[i] != nil {
				continue
			}
			if err := c.apply(g); err != nil {
				return err
			}
		}
		if position = g.records.Sequence(); !slices.Contains(refusals, nil) {
			return errAllRefused
		}
		return g.storeSums()
	})
	if err == nil || errors.Is(err, errAllRefused) {
		err = nil
		s.advance(g.written)
	} else if errors.Is(err, store.ErrUnsure) {
		s.skipTo(position)
	}
	for i, c := range changes {
		c.done <- cmp.Or(err, refusals[i])
	}
}

// update is bbolt's Update, which after a panic would walk the damaged file where nothing can recover.
func (s *Store) update(write func(*bbolt.Tx) error) error {
	if damage := s.damage.Load(); damage != nil {
		return *damage
	}
	if time.Now().Before(s.retryAt) {
		return s.failure
	}
	return s.noteDamage(guarded(func() error {
		tx, err := s.db.Begin(true)
		if err != nil {
			return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
		}
		defer func() { _ = tx.Rollback() }() // it fails after a commit
		if err := write(tx); err != nil {
			return err
		}
		id, began := tx.ID(), time.Now()
		if err := tx.Commit(); err != nil {
			return s.failed(id, time.Since(began), err)
		}
		return nil
	}))
}

// failed names the outcome of a commit that the disk refused. bbolt then reads the whole file, so the next one waits.
func (s *Store) failed(id int, took time.Duration, cause error) error {
	s.failure, s.retryAt = fmt.Errorf("%w: %w", store.ErrUnavailable, cause), time.Now().Add(min(4*took, time.Second))
	return cmp.Or(s.db.View(func(tx *bbolt.Tx) error {
		if tx.ID() >= id { // only the last sync failed
			return fmt.Errorf("%w: %w", store.ErrUnsure, cause)
		}
		return nil
	}), s.failure)
}

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, batch *store.Batch) error {
	if err := checkSizes(batch); err != nil {
		return err
	}
	return s.submit(ctx, func(g *group) error { return g.check(batch) }, func(g *group) error { return g.apply(batch) })
}

// checkSizes catches what bbolt would refuse halfway, which would fail the whole group.
func checkSizes(batch *store.Batch) error {
	longest := 0
	for _, write := range batch.Writes {
		longest = max(longest, len(write.Key.Kind)+len(write.Key.ID))
	}
	for _, entry := range batch.Index {
		longest = max(longest, len(entry.Index)+len(entry.Value))
	}
	for _, count := range batch.Counts {
		longest = max(longest, len(count.Group)+len(count.Name))
	}
	if longest >= bbolt.MaxKeySize {
		return bolterrors.ErrKeyTooLarge
	}
	return nil
}

// Holders implements store.Store.
func (s *Store) Holders(context.Context) (map[string]string, error) {
	holders, now := map[string]string{}, time.Now().UnixNano()
	return holders, s.view(func(tx *bbolt.Tx) error {
		return tx.Bucket(leasesBucket).ForEach(func(name, held []byte) error {
			if now < int64(number(held[8:])) {
				holders[string(name[:len(name)-1])] = string(held[16:])
			}
			return nil
		})
	})
}

// Acquire implements store.Store.
func (s *Store) Acquire(ctx context.Context, name, holder string, ttl time.Duration) (store.Lease, error) {
	if len(name) >= bbolt.MaxKeySize {
		return store.Lease{}, bolterrors.ErrKeyTooLarge
	}
	lease := store.Lease{Name: name}
	check := func(g *group) error {
		held := g.leases.Get(join(name, ""))
		lease.Fence = number(held)
		switch {
		case held != nil && string(held[16:]) == holder:
			return nil
		case held != nil && time.Now().UnixNano() < int64(number(held[8:])):
			return store.ErrFenced
		}
		lease.Fence++
		return nil
	}
	apply := func(g *group) error {
		value := append(bytesOf(lease.Fence), bytesOf(uint64(time.Now().Add(ttl).UnixNano()))...)
		return g.leases.Put(join(name, ""), append(value, holder...))
	}
	if err := s.submit(ctx, check, apply); err != nil {
		return store.Lease{}, err
	}
	return lease, nil
}
