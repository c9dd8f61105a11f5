// Package history remembers a site's slots, throughput and waiting time over the last week, in a fixed amount of memory.
package history

import (
	"context"
	"sync"

	"gridgate/federation/job"
	"gridgate/internal/store"
	"gridgate/internal/usage"
)

// Counters is the store's group in which replicas pool their totals.
const Counters = "history"

// pooledKey is written with them, so that the store's feed wakes the other replicas.
var pooledKey = store.Key{Kind: savedKey.Kind, ID: "pooled"}

type totals struct{ Started, WaitedMillis, Finished, Failed, Cancelled int64 }

func (t *totals) byName() map[string]*int64 {
	return map[string]*int64{"started": &t.Started, "waited_ms": &t.WaitedMillis, "finished": &t.Finished, "failed": &t.Failed, "cancelled": &t.Cancelled}
}

func (t *totals) add(more totals) {
	added := more.byName()
	for name, n := range t.byName() {
		*n += *added[name]
	}
}

// since leaves out a total that has shrunk, as one does when a store loses writes.
func (t totals) since(before totals) totals {
	earlier := before.byName()
	for name, n := range t.byName() {
		*n = max(*n-*earlier[name], 0)
	}
	return t
}

// poolTotals adds one replica's totals to the store's, and returns the sum.
func poolTotals(ctx context.Context, shared store.Store, own totals) (all totals, err error) {
	batch := store.Batch{Writes: []store.Write{{Key: pooledKey, If: store.AnyVersion, Value: []byte{1}}}}
	for name, n := range own.byName() {
		if *n > 0 {
			batch.Counts = append(batch.Counts, store.Count{Group: Counters, Name: name, Delta: *n})
		}
	}
	if len(batch.Counts) > 0 {
		if err := shared.Commit(ctx, &batch); err != nil {
			return all, err
		}
	}
	counters, err := shared.Counters(ctx, Counters)
	for name, n := range all.byName() {
		*n = counters[name]
	}
	return all, err
}

// Tally counts jobs between two samples, in memory, so that the history adds nothing to a job's write.
type Tally struct {
	mu   sync.Mutex
	jobs totals
}

// JobChanged counts a job that has just been stored in a new state. A sweep counts through its members.
func (t *Tally) JobChanged(j *job.Job) {
	waited, started := usage.Wait(j)
	if j.Spec.Sweep != nil || (!started && !j.State.Final()) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if started {
		t.jobs.Started++
		t.jobs.WaitedMillis += waited.Milliseconds()
	}
	switch j.State {
	case job.Finished:
		t.jobs.Finished++
	case job.Failed:
		t.jobs.Failed++
	case job.Cancelled:
		t.jobs.Cancelled++
	}
}

func (t *Tally) take() (jobs totals) {
	t.mu.Lock()
	defer t.mu.Unlock()
	jobs, t.jobs = t.jobs, totals{}
	return jobs
}
