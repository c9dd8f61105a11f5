package federation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/internal/store"
)

// The leases. Whoever finds one free takes it, and nobody takes one that is held.
const (
	leadLease    = "lead"     // placement, schedules, callbacks and reservations
	backendLease = "backend/" // + a backend: its probes, its guard and its jobs
	replicaLease = "replica/" // + a replica's name: it is running
)

// partingWait bounds the wait to give leases back.
const partingWait = 2 * time.Second

// duties is the leases that this replica holds.
type duties struct {
	// reviewing lets one review run at a time, and guards announced and namesake.
	reviewing sync.Mutex
	review    alarm
	announced *configuration
	// namesake is when another process was first seen under this replica's name.
	namesake time.Time

	mu   sync.Mutex
	held map[string]*tenure
}

func (d *duties) tenureOf(name string) *tenure {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.held[name]
}

func (d *duties) all() map[string]*tenure {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.held)
}

// keepDuties looks for free leases at each beat, since a lease's end raises no event.
func (f *Federation) keepDuties(ctx context.Context) {
	var trouble error
	for {
		var wait time.Duration
		if f.replica != nil {
			wait = f.replica.nextBeat()
		} else if trouble != nil {
			wait = storeRetry
		}
		if !f.duties.review.wait(ctx, wait) {
			return
		}
		err := f.reviewDuties(ctx)
		if err != nil && trouble == nil {
			f.warn(ctx, "taking leases failed", err)
		}
		trouble = err
	}
}

// reviewDuties takes the leases that are free, and gives up those that another replica should have.
func (f *Federation) reviewDuties(ctx context.Context) (err error) {
	f.duties.reviewing.Lock()
	defer f.duties.reviewing.Unlock()
	var holders map[string]string
	wanted := []string{leadLease, backendLease + mover.Name}
	if f.replica != nil {
		if holders, err = f.store.Holders(ctx); err != nil {
			return err
		}
		wanted = append(wanted, replicaLease+f.replica.Name)
	}
	backends, err := f.backendsToDrive(ctx, holders)
	if err != nil {
		return err
	}
	for _, name := range backends {
		wanted = append(wanted, backendLease+name)
	}
	var changes errgroup.Group
	held := f.duties.all()
	for _, name := range wanted {
		if held[name] == nil && cmp.Or(holders[name], f.holder) == f.holder {
			changes.Go(func() error { return f.assume(ctx, name) })
		}
	}
	for name, t := range held {
		if f.replica != nil && !slices.Contains(wanted, name) {
			t.end() // its lease runs out
		}
	}
	return errors.Join(changes.Wait(), f.announce(ctx, holders))
}

// backendsToDrive includes those that still have jobs though no running replica has them configured, so that their jobs
// can be cancelled.
func (f *Federation) backendsToDrive(ctx context.Context, holders map[string]string) (names []string, err error) {
	config := f.current.Load()
	for name, m := range config.byName {
		here, err := f.mayDrive(ctx, m, holders[backendLease+name] == "")
		if err != nil {
			return nil, err
		}
		if here {
			names = append(names, name)
		}
	}
	orphans, err := f.store.Counters(ctx, activeCounters)
	maps.DeleteFunc(orphans, func(name string, _ int64) bool { return name == mover.Name || config.byName[name] != nil })
	if err != nil || len(orphans) == 0 {
		return names, err
	}
	others, err := f.presences(ctx, holders)
	for _, other := range others {
		for _, name := range other.Backends {
			delete(orphans, name)
		}
	}
	return slices.AppendSeq(names, maps.Keys(orphans)), err
}

// assume takes a lease, and starts its work.
func (f *Federation) assume(ctx context.Context, name string) error {
	t := newTenure(f.life, store.Lease{Name: name, Fence: ownFence})
	if f.replica != nil {
		until := time.Now().Add(f.replica.Lease)
		lease, err := f.store.Acquire(ctx, name, f.holder, f.replica.Lease)
		if err != nil {
			if t.end(); errors.Is(err, store.ErrFenced) {
				return nil
			}
			return err
		}
		t.lease = lease
		t.until.Store(&until)
		f.workers.Go(func() { f.renew(t) })
		f.log.Info("lease taken", "lease", name, "fence", lease.Fence)
	}
	f.duties.mu.Lock()
	f.duties.held[name] = t
	f.duties.mu.Unlock()
	windUp := func() {}
	if backend, drives := strings.CutPrefix(name, backendLease); drives {
		windUp = f.openPost(t, backend)
	} else if name == leadLease {
		windUp = f.lead(t)
	}
	f.workers.Go(func() {
		t.await()
		windUp()
		if f.life.Err() != nil {
			return // the lease is still to be given back
		}
		f.log.Warn("lease lost", "lease", name, "fence", t.lease.Fence)
		f.duties.mu.Lock()
		defer f.duties.mu.Unlock()
		delete(f.duties.held, name)
	})
	return nil
}

// part gives the leases back once all work has stopped, and tells the others, so that they take over at once.
func (f *Federation) part() {
	if f.replica == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), partingWait)
	defer cancel()
	var giving errgroup.Group
	for name := range f.duties.all() {
		giving.Go(func() error {
			if _, err := f.store.Acquire(ctx, name, f.holder, 0); !errors.Is(err, store.ErrFenced) {
				return err
			}
			return nil
		})
	}
	if err := errors.Join(giving.Wait(), f.store.Commit(ctx, &store.Batch{Writes: []store.Write{bell(partedBell, f.replica.Name)}})); err != nil {
		f.log.Warn("leases were not given back, so they must run out", "error", err)
	}
}
