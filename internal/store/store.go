// Package store is the contract between the gateway and what keeps its state. It offers only what several
// replicas can share safely: atomic conditional batches, ordered indexes, counters, leases and a change feed.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// FormatVersion covers a store's layout and the records in it. A store with a newer one is refused untouched.
const FormatVersion = 1

// Store keeps records. Every method is safe for concurrent use.
type Store interface {
	// Get returns a record, or ErrNotFound.
	Get(ctx context.Context, key Key) (Record, error)
	// Commit applies the whole batch or none of it, and returns only when that is durable. Concurrent
	// commits share one sync. A condition that does not hold gives ErrConflict, ErrFenced or a *FullError.
	// With ErrUnsure the batch may have been applied, but never after a later Commit through this Store has returned nil.
	// A read may show a batch that is not durable yet. It is once a Commit that began after the read has returned nil,
	// unless the feed reports a gap.
	Commit(ctx context.Context, batch *Batch) error
	// Range returns up to limit entries of an index that sort after the given one, in byte order.
	Range(ctx context.Context, index, after string, limit int) ([]string, error)
	// RangeBack is Range for the entries that sort before the given one, the last first.
	RangeBack(ctx context.Context, index, before string, limit int) ([]string, error)
	// Counters returns a group's counters, as of one moment. Those at zero are left out.
	Counters(ctx context.Context, group string) (map[string]int64, error)
	// Acquire takes or extends a lease. While another holder has it, the error is ErrFenced. A ttl of zero gives it up.
	Acquire(ctx context.Context, name, holder string, ttl time.Duration) (Lease, error)
	// Holders gives the holder of each lease that has not run out, by the lease's name.
	Holders(ctx context.Context) (map[string]string, error)
	// Position is where the change feed stands now.
	Position(ctx context.Context) (uint64, error)
	// Changes waits for records to be written past a position, and returns their keys in order with the
	// new position. If the feed no longer reaches back that far, or never stood there, or writes may have been undone, the error is ErrGap.
	Changes(ctx context.Context, after uint64) ([]Key, uint64, error)
	// Close waits for the commits under way. Later ones, and any wait for changes, give ErrClosed.
	Close() error
}

// Errors of the contract.
var (
	ErrNotFound = errors.New("no such record")
	ErrConflict = errors.New("the record has changed")
	ErrFenced   = errors.New("another holder has the lease")
	ErrGap      = errors.New("the change feed no longer reaches back that far")
	ErrClosed   = errors.New("the store is closed")
	// ErrDamaged says that what the store holds cannot be read.
	ErrDamaged = errors.New("the store is damaged")
	// ErrUnavailable says that the store is down or full, and has done nothing.
	ErrUnavailable = error(outage{"the store is not available", "its store is down or full"})
	// ErrUnsure says that a write was sent, and its outcome could not be learnt.
	ErrUnsure = error(outage{"the store has not said whether it took the write", "its store has stopped answering, so the request may or may not have taken effect"})
)

type outage struct{ text, cause string }

func (o outage) Error() string { return o.text }

// Outage is what users are told.
func (o outage) Outage() string {
	return "the site is unavailable, since " + o.cause + ": try again later"
}

// Key names a record. Kinds, indexes and counter groups hold no NUL.
type Key struct{ Kind, ID string }

// Record is a value and its version, which grows with every write and is never used again for its key.
type Record struct {
	Version uint64
	Value   []byte
}

// Conditions for a Write, beside a version that was read.
const (
	Absent     uint64 = 0
	AnyVersion uint64 = 1<<64 - 1
)

// Batch is a set of changes that stand or fall together. Its conditions are judged before any of them is made.
type Batch struct {
	Writes []Write
	// Unindex is applied before Index.
	Unindex, Index []Entry
	Counts         []Count
	// Leases must not have passed to another holder.
	Leases []Lease
}

// Write sets a record, or with a nil Value deletes it, if its version is still If.
type Write struct {
	Key   Key
	If    uint64
	Value []byte
}

// Entry is one member of an ordered index.
type Entry struct{ Index, Value string }

// Count adds to a counter. A Max above zero fails the batch if an increase would pass it.
type Count struct {
	Group, Name string
	Delta, Max  int64
}

// Lease is the right to act alone on something. Its Fence grows each time that it changes hands.
type Lease struct {
	Name  string
	Fence uint64
}

// FullError names the Count that would have passed its Max.
type FullError struct{ Count Count }

func (e *FullError) Error() string {
	return fmt.Sprintf("the counter %s/%s would pass %d", e.Count.Group, e.Count.Name, e.Count.Max)
}

// FormatError refuses a store that a later release wrote.
type FormatError struct{ Found uint64 }

func (e *FormatError) Error() string {
	return fmt.Sprintf("the store has format version %d and this gridgate knows only up to %d: "+
		"run the newer gridgate, or restore a backup", e.Found, FormatVersion)
}
