package federation

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"gridgate/federation/job"
	"gridgate/internal/store"
)

const tendWorkers = 16

// tender brings sweeps, and jobs that come after others, up to date with the jobs on which they depend. Each is
// worked on by one goroutine at a time, and only while something has changed.
type tender struct {
	*Federation
	tenure *tenure
	turns  *semaphore.Weighted
	news   alarm

	mu sync.Mutex
	// again has the jobs that are being tended, and says which have changed meanwhile.
	again map[job.ID]bool
	// changed lists the jobs whose followers are yet to be looked for, and all says that anything may have changed.
	changed []job.ID
	all     bool
}

func newTender(f *Federation, t *tenure) *tender {
	return &tender{Federation: f, tenure: t, turns: semaphore.NewWeighted(tendWorkers), news: newAlarm(), again: map[job.ID]bool{}, all: true}
}

// hear takes the jobs that have been written. With all, any may have been.
func (t *tender) hear(changed []job.ID, all bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed, t.all = append(t.changed, changed...), t.all || all; t.all {
		t.changed = nil
	}
	t.news.ring()
}

func (t *tender) run(ctx context.Context) {
	for {
		t.mu.Lock()
		changed, all := t.changed, t.all
		t.changed, t.all = nil, false
		t.mu.Unlock()
		var err error
		if all {
			err = t.tendAll(ctx, tendedIndex)
		} else if len(changed) > 0 {
			err = t.tendDependants(ctx, changed)
		}
		if err != nil {
			t.warn(ctx, "reading the store failed", err, "index", tendedIndex)
			sleep(ctx, storeRetry)
			t.hear(nil, true)
		}
		if !t.news.wait(ctx, 0) {
			return
		}
	}
}

func (t *tender) tendDependants(ctx context.Context, changed []job.ID) error {
	followers, err := t.store.Range(ctx, followerIndex, "", 1)
	slices.Sort(changed)
	for _, id := range slices.Compact(changed) {
		if sweep, _, isMember := id.InSweep(); isMember {
			t.tendSoon(sweep)
		}
		if len(followers) > 0 && err == nil {
			err = t.tendAll(ctx, afterIndex+string(id))
		}
	}
	return err
}

func (t *tender) tendAll(ctx context.Context, index string) error {
	for id, err := range t.entries(ctx, index, listPage) {
		if err != nil {
			return err
		}
		t.tendSoon(job.ID(id))
	}
	return nil
}

func (t *tender) tendSoon(id job.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, busy := t.again[id]; busy {
		t.again[id] = true
		return
	}
	t.again[id] = false
	t.tenure.work(func(ctx context.Context) {
		for more := true; more && t.turns.Acquire(ctx, 1) == nil; {
			err := t.tend(ctx, id)
			if t.turns.Release(1); job.HasCode(err, job.NotFound) {
				err = nil
			} else if err != nil && !errors.Is(err, store.ErrConflict) {
				t.warn(ctx, "following up a job failed", err, "job", id)
				sleep(ctx, storeRetry)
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

func needsTending(j *job.Job) bool {
	return !j.State.Final() && (j.Spec.Sweep != nil || len(j.AwaitsJobs) > 0)
}
