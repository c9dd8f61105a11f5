package overload

import (
	"context"
	"sync/atomic"

	"gridgate/federation/job"
)

const (
	// ManyItems is how many ids make a reply large.
	ManyItems = 2000
	// bytesPerItem is more than any ordinary job's status takes.
	bytesPerItem = 1 << 10
)

// Tally bounds a reply about many jobs, since a small request could name one large job often enough to exhaust memory.
// It is safe for concurrent use.
type Tally struct {
	most    int64
	made    atomic.Int64
	refusal atomic.Pointer[job.Error]
}

// Allow sets the bound: limits.body_bytes, and a little more for each item.
func (t *Tally) Allow(bodyBytes int64, items int) { t.most = bodyBytes + bytesPerItem*int64(items) }

// Add counts bytes of the reply.
func (t *Tally) Add(n int) { t.made.Add(int64(n)) }

// Next waits until there is room for another item, or says why there is none.
func (t *Tally) Next(ctx context.Context) error {
	if refusal := t.refusal.Load(); refusal != nil {
		return refusal
	}
	var err error
	if made := t.made.Load(); made > t.most {
		err = job.Errorf(job.Invalid, "the reply has reached %d bytes (limits.body_bytes): ask about this job in another request", t.most)
	} else if made > SmallResult {
		err = From(ctx).Enlarge(ctx)
	}
	if err != nil {
		t.refusal.Store(job.AsError(err))
	}
	return err
}
