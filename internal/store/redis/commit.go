package redis

import (
	"context"
	"errors"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"gridgate/internal/store"
)

// A group takes no more changes past these bounds, since Redis serves nobody else while it applies one.
const (
	maxGroupArguments = 16 << 10
	maxGroupBytes     = 4 << 20
)

// maxValue is well under what Redis takes as one argument. Past that it would hang up on the whole group.
const maxValue = 256 << 20

// The outcomes of a change other than a fence, as commit.lua gives them. Below firstFull they count through the batch's Counts.
const (
	applied    = 0
	conflicted = -1
	fenced     = -2
	firstFull  = -3
)

// change is one caller's part of a group.
type change struct {
	arguments []any
	bytes     int
	outcome   int64
	done      chan error
}

func (s *Store) change(ctx context.Context, queue chan<- *change, c *change) (int64, error) {
	c.done = make(chan error, 1)
	if err := submit(ctx, s, queue, c); err != nil {
		return 0, err
	}
	err := <-c.done // from here on, only the outcome is a true answer
	return c.outcome, err
}

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, batch *store.Batch) error {
	c := changeOf(batch)
	if c.bytes > maxValue {
		return fmt.Errorf("a batch of %d bytes is too large for the store", c.bytes)
	}
	switch outcome, err := s.change(ctx, s.changes, c); {
	case err != nil || outcome == applied:
		return err
	case outcome == conflicted:
		return store.ErrConflict
	case outcome == fenced:
		return store.ErrFenced
	default:
		return &store.FullError{Count: batch.Counts[firstFull-outcome]}
	}
}

func changeOf(batch *store.Batch) *change {
	c := &change{arguments: []any{"batch", len(batch.Leases), len(batch.Writes), len(batch.Counts), len(batch.Unindex), len(batch.Index)}}
	for _, lease := range batch.Leases {
		c.arguments = append(c.arguments, join(lease.Name, ""), bytesOf(lease.Fence))
	}
	for _, write := range batch.Writes {
		verb := "set"
		if write.Value == nil {
			verb = "delete"
		}
		c.arguments = append(c.arguments, join(write.Key.Kind, write.Key.ID), bytesOf(write.If), verb, write.Value)
		c.bytes += len(write.Key.ID) + len(write.Value)
	}
	for _, count := range batch.Counts {
		amounts := bytesOf(uint64(count.Delta))
		if count.Max > 0 && count.Delta > 0 {
			amounts = append(amounts, bytesOf(uint64(count.Max))...)
		}
		c.arguments = append(c.arguments, join(count.Group, count.Name), amounts)
	}
	for _, entries := range [][]store.Entry{batch.Unindex, batch.Index} {
		for _, entry := range entries {
			c.arguments = append(c.arguments, join(entry.Index, entry.Value))
			c.bytes += len(entry.Value)
		}
	}
	return c
}

// Acquire implements store.Store.
func (s *Store) Acquire(ctx context.Context, name, holder string, ttl time.Duration) (store.Lease, error) {
	outcome, err := s.change(ctx, s.renewals, &change{arguments: []any{"lease", join(name, ""), holder, ttl.Microseconds()}})
	switch {
	case err != nil:
		return store.Lease{}, err
	case outcome == fenced:
		return store.Lease{}, store.ErrFenced
	}
	return store.Lease{Name: name, Fence: uint64(outcome)}, nil
}

// writer sends one group at a time. Redis remembers the last one's number and outcomes, so it is safe to send again.
type writer struct {
	*Store
	sequence uint64
	// replicated is the session in which the last group reached enough of Redis's replicas.
	replicated *session
	// short is since when groups have not, or zero.
	short time.Time
}

// run commits whatever gathered during the last round trip. So it needs no timer, and a lone caller never waits.
func (w *writer) run() {
	for {
		var group []*change
		select {
		case first := <-w.renewals:
			group = append(group, first)
		case first := <-w.changes:
			group = append(group, first)
		case <-w.closing:
			return
		}
		var counted, arguments, bytes int
		room := func(group []*change) bool {
			for ; counted < len(group); counted++ {
				arguments, bytes = arguments+len(group[counted].arguments), bytes+group[counted].bytes
			}
			return arguments < maxGroupArguments && bytes < maxGroupBytes
		}
		// Leases go in every group, however many batches are waiting.
		group = gather(group, w.renewals, func(group []*change) bool { return len(group) < maxGroupArguments })
		group = gather(group, w.changes, room)
		err := w.commit(group)
		for _, c := range group {
			c.done <- err
		}
	}
}

// commit sends a group until its outcome is known, or time is up.
func (w *writer) commit(group []*change) error {
	deadline := time.Now().Add(w.Timeout)
	for {
		c, err := w.ready(deadline)
		if err != nil {
			return w.unavailable(err)
		}
		w.sequence++
		switch sent, err := w.send(c, group); {
		case err == nil:
			return nil
		case sent:
			return w.resolve(group, err)
		case refusesWrites(err) || time.Now().After(deadline):
			return w.unavailable(err)
		}
	}
}

// ready waits for a session whose replicas keep up. Without them, a group would be applied and could not be acknowledged.
func (w *writer) ready(deadline time.Time) (*session, error) {
	for {
		c, err := w.link.await(w.life, deadline, w.Timeout)
		if err != nil || w.MinReplicas == 0 || w.replicated == c {
			return c, err
		}
		w.sequence++
		if _, err = w.send(c, nil); err == nil {
			return c, nil
		}
		if refusesWrites(err) || time.Now().After(deadline) || (!w.short.IsZero() && time.Since(w.short) > w.Timeout) {
			return nil, err
		}
	}
}

// resolve repeats a group that may have been applied.
func (w *writer) resolve(group []*change, err error) error {
	for deadline := time.Now().Add(2 * w.Timeout); time.Now().Before(deadline); {
		c, down := w.link.await(w.life, deadline, 2*w.Timeout)
		if down != nil {
			err = down
			break
		}
		if _, err = w.send(c, group); err == nil {
			return nil
		}
		if refusesWrites(err) {
			w.pause(lastPause)
		}
	}
	return fmt.Errorf("%w: %s: %v", store.ErrUnsure, w.place(), err) //nolint:errorlint // a timeout here is not the caller's own
}

// send makes one attempt. After an error, sent says whether the group may have been applied.
func (w *writer) send(c *session, group []*change) (sent bool, err error) {
	arguments := []any{"evalsha", commitScript.Hash(), len(w.keys.all())}
	for _, key := range w.keys.all() {
		arguments = append(arguments, key)
	}
	arguments = append(arguments, w.site, w.id, w.sequence, feedLength)
	for _, change := range group {
		arguments = append(arguments, change.arguments...)
	}
	outcomes := goredis.NewStringCmd(w.life, arguments...)
	copies := goredis.NewIntCmd(w.life, "wait", w.MinReplicas, max(1, w.Timeout.Milliseconds()/10))
	commands, began := []goredis.Cmder{outcomes}, time.Now()
	if w.MinReplicas > 0 {
		commands = append(commands, copies)
	}
	if err := pipeline(w.life, c.Client, commands...); err != nil {
		if !refusesWrites(err) {
			w.link.drop(c, err, began)
		}
		_, unsent := errors.AsType[unsentError](err)
		return !unsent && !refusedUpFront(outcomes.Err()), err
	}
	if int(copies.Val()) < w.MinReplicas {
		if w.replicated = nil; w.short.IsZero() {
			w.short = began
		}
		return true, fmt.Errorf("writes reach %d of its replicas, and store.min_replicas asks for %d", copies.Val(), w.MinReplicas)
	}
	w.replicated, w.short = c, time.Time{}
	for i, change := range group {
		change.outcome = int64(number(outcomes.Val()[8*i:]))
	}
	return true, nil
}

// refusesWrites reports whether a sound primary takes no writes for now: its memory or disk is full, or it lacks replicas.
func refusesWrites(err error) bool { return hasCode(err, "OOM", "MISCONF", "NOREPLICAS") }

// refusedUpFront reports whether Redis has said that a script did nothing.
func refusedUpFront(err error) bool {
	return refusesWrites(err) || hasCode(err, "READONLY", "LOADING", "BUSY", "MASTERDOWN", "NOSCRIPT", "NOAUTH", "NOPERM", "WRONGPASS", "LOST")
}

func hasCode(err error, codes ...string) bool {
	for _, code := range codes {
		if goredis.HasErrorPrefix(err, code+" ") {
			return true
		}
	}
	return false
}
