package federation

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"

	"gridgate/federation/job"
	"gridgate/internal/store"
)

const tendWorkers = 16

// tender brings sweeps, and jobs that come after others, up to date with the jobs on which they depend. Each is
// worked on by one goroutine at a time, and only while something has changed.
type tender struct {
	turns *semaphore.Weighted
	mu    sync.Mutex
	// again has the jobs that are being tended, and says which have changed meanwhile.
	again map[job.ID]bool
}

func (f *Federation) tendSoon(id job.ID) {
	t := &f.tender
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, busy := t.again[id]; busy || f.life.Err() != nil {
		t.again[id] = true
		return
	}
	t.again[id] = false
	f.workers.Go(func() {
		for more := true; more && t.turns.Acquire(f.life, 1) == nil; {
			err := f.tend(f.life, id)
			if t.turns.Release(1); job.HasCode(err, job.NotFound) {
				err = nil
			} else if err != nil && !errors.Is(err, store.ErrConflict) {
				f.warn(f.life, "following up a job failed", err, "job", id)
				sleep(f.life, storeRetry)
			}
			t.mu.Lock()
			if more, t.again[id] = t.again[id] || err != nil, false; !more {
				delete(t.again, id)
			}
			t.mu.Unlock()
		}
	})
}

func (f *Federation) tend(ctx context.Context, id job.ID) error {
	j, version, err := f.load(ctx, id)
	switch {
	case err != nil:
		return err
	case j.State.Final() && isTogether(j):
		f.letDownOthers(ctx, j, howItEnded(j))
	case j.State == job.Held && len(j.AwaitsJobs) > 0:
		return f.tendFollower(ctx, j)
	case j.State != job.Held && j.Spec.Sweep != nil:
		return f.tendSweep(ctx, newDraft(j, version))
	}
	return nil
}

// wakeOthers tends the jobs that a stored change concerns.
func (f *Federation) wakeOthers(ctx context.Context, d *draft) {
	if sweep, _, isMember := d.ID.InSweep(); isMember && d.State != d.from {
		f.tendSoon(sweep)
	}
	if !d.forget && needsTending(d.Job) {
		f.tendSoon(d.ID)
	}
	if d.State.Final() && d.State != d.from {
		if f.tendAll(ctx, afterIndex+string(d.ID)); isTogether(d.Job) {
			f.tendSoon(d.ID)
		}
	}
}

func needsTending(j *job.Job) bool {
	return !j.State.Final() && (j.Spec.Sweep != nil || len(j.AwaitsJobs) > 0)
}

func (f *Federation) tendAll(ctx context.Context, index string) {
	for id, err := range f.entries(ctx, index, listPage) {
		if err != nil {
			f.warn(ctx, "reading the store failed", err, "index", index)
			return
		}
		f.tendSoon(job.ID(id))
	}
}
