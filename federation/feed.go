package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/store"
)

// storeRetry is the pause before a loop asks a failing store again.
const storeRetry = time.Second

// alarm wakes one goroutine. Rings that come while it is busy count as one.
type alarm chan struct{}

func newAlarm() alarm { return make(alarm, 1) }

func (a alarm) ring() {
	select {
	case a <- struct{}{}:
	default:
	}
}

// wait returns at the next ring, or after limit if that is above zero. It is false once ctx has ended.
func (a alarm) wait(ctx context.Context, limit time.Duration) bool {
	var timeout <-chan time.Time
	if limit > 0 {
		timeout = time.After(limit)
	}
	select {
	case <-a:
	case <-timeout:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// sleep is false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool { return alarm(nil).wait(ctx, max(d, 1)) }

// followFeed turns the store's changes into wake-ups.
func (f *Federation) followFeed(ctx context.Context) {
	for ctx.Err() == nil {
		keys, next, err := f.store.Changes(ctx, f.followed.Load())
		if errors.Is(err, store.ErrGap) {
			if next, err = f.store.Position(ctx); err == nil {
				err = f.takeInAll(ctx)
			}
		} else if err == nil {
			err = f.takeIn(ctx, keys)
		}
		if err != nil {
			f.warn(ctx, "reading the store's changes failed", err)
			sleep(ctx, storeRetry)
			continue
		}
		f.followed.Store(next)
		f.watchers.ring(feedWatch)
		f.placement.ring()
		f.outbox.ring()
		f.deadlines.ring()
	}
}

// takeIn may be repeated.
func (f *Federation) takeIn(ctx context.Context, keys []store.Key) (err error) {
	var jobs []job.ID
	tender := f.tender.Load()
	for _, key := range keys {
		switch id := job.ID(key.ID); key.Kind {
		case jobKind:
			f.watchers.ring(id)
			jobs = append(jobs, id)
		case resourceKind:
			f.watchers.ring(id)
			f.lapses.ring()
		case bookingKind:
			if f.replica != nil {
				err = cmp.Or(err, f.recallCalendar(ctx, id))
			}
			f.watchers.ring(id)
			f.chores.ring()
			f.tidings.ring()
		case ticketKind:
			f.tickets.ring()
		case retiredBell:
			f.retired.ring()
		case figuresKind, failuresKind:
			f.watchers.ring(watchOf(key.ID))
		case lessonKind:
			f.lessons.arrived.ring()
		case partedBell:
			f.duties.review.ring()
		case tendBell:
			if tender != nil {
				tender.tendSoon(id)
			}
		case handedBell:
			if p := f.postOf(key.ID); p != nil {
				p.handed.ring()
			}
		}
	}
	if tender != nil && len(jobs) > 0 {
		tender.hear(jobs, false)
	}
	if slices.Contains(keys, memoryKey) {
		err = cmp.Or(err, f.recall(ctx))
	}
	return err
}

// takeInAll is for changes that were missed, or undone.
func (f *Federation) takeInAll(ctx context.Context) error {
	err := cmp.Or(f.recallCalendars(ctx), f.recall(ctx))
	f.watchers.ringAll()
	for _, a := range []alarm{f.lapses, f.tickets, f.retired, f.chores, f.tidings, f.lessons.arrived} {
		a.ring()
	}
	for _, p := range f.posts.Range {
		p.(*post).lookAgain()
	}
	if tender := f.tender.Load(); tender != nil {
		tender.hear(nil, true)
	}
	return err
}

// feedWatch names the feed itself among the watchers. A probe and a reload ring it too.
const feedWatch job.ID = "feed/"

// Watch has wake called whenever Site may give another answer, until stop is. It must not block.
func (f *Federation) Watch(wake func()) (stop func()) { return f.watchers.call(feedWatch, wake) }

// catchUp returns once this replica has taken in all that the others had written.
func (f *Federation) catchUp(ctx context.Context) error {
	if f.replica == nil {
		return nil
	}
	advanced, remove := f.watchers.add(feedWatch)
	defer remove()
	position, err := f.store.Position(ctx)
	for err == nil && f.followed.Load() < position {
		if !advanced.wait(ctx, storeRetry) {
			return ctx.Err()
		}
		// A store that is down, or has lost writes, would keep the caller for ever.
		var now uint64
		if f.followed.Load() < position {
			now, err = f.store.Position(ctx)
			position = min(position, now)
		}
	}
	return err
}

// warn logs an error, unless it only reflects that ctx has ended.
func (f *Federation) warn(ctx context.Context, message string, err error, attributes ...any) {
	if ctx.Err() == nil {
		f.log.Warn(message, append(attributes, "error", err)...)
	}
}

// watchers is who waits for which job.
type watchers struct {
	mu    sync.Mutex
	wakes map[job.ID][]*func()
}

func (w *watchers) add(id job.ID) (changed alarm, remove func()) {
	changed = newAlarm()
	return changed, w.call(id, changed.ring)
}

// call has wake called after each change. It must not block, or use the watchers.
func (w *watchers) call(id job.ID, wake func()) (remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.wakes == nil {
		w.wakes = map[job.ID][]*func(){}
	}
	w.wakes[id] = append(w.wakes[id], &wake)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.wakes[id] = slices.DeleteFunc(w.wakes[id], func(other *func()) bool { return other == &wake }); len(w.wakes[id]) == 0 {
			delete(w.wakes, id)
		}
	}
}

func (w *watchers) ring(id job.ID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, wake := range w.wakes[id] {
		(*wake)()
	}
}

func (w *watchers) ringAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, wakes := range w.wakes {
		for _, wake := range wakes {
			(*wake)()
		}
	}
}

// wait blocks until the job meets a condition. If ctx ends first, the job comes with its error.
func (f *Federation) wait(ctx context.Context, id job.ID, until func(*job.Job) bool) (*job.Job, error) {
	changed, remove := f.watchers.add(id)
	defer remove()
	for {
		j, _, err := f.load(context.WithoutCancel(ctx), id)
		if err != nil || until(j) {
			return j, err
		}
		if audit.From(ctx).Waits(); !changed.wait(ctx, 0) {
			return j, ctx.Err()
		}
	}
}

// until returns a context that ends when the job meets a condition.
func (f *Federation) until(ctx context.Context, id job.ID, met func(*job.Job) bool) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	f.workers.Go(func() {
		defer cancel()
		for {
			if _, err := f.wait(ctx, id, met); err == nil || !sleep(ctx, storeRetry) {
				return
			}
		}
	})
	return ctx, cancel
}
