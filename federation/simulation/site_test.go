package simulation

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
)

var errSilent = errors.New("no answer")

// site keeps the contract of a backend and no more: a token runs once only until it is released.
type site struct {
	*world
	name   string
	slots  int
	queues bool
	// mostUsers is its max_grid_users.
	mostUsers int64

	mu    sync.Mutex
	tasks map[string]*task
}

// task is an attempt at a site. Its state follows from the clock.
type task struct {
	owner        string
	slots        int
	starts, ends time.Time
	end          federation.Status
	// cut is closed when it is cancelled.
	cut chan struct{}
}

func (t *task) status() federation.Status {
	switch now := time.Now(); {
	case !now.Before(t.ends):
		return t.end
	case now.Before(t.starts):
		return federation.Status{State: job.Queued}
	}
	return federation.Status{State: job.Running}
}

// admit starts a task unless its token is known, and checks the limits that the gateway is to keep.
func (s *site) admit(given *federation.Task) *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.tasks[given.Token]; known != nil {
		return known
	}
	t := &task{owner: given.Job.Owner, slots: given.Spec.SlotCount(), starts: time.Now(), cut: make(chan struct{})}
	if s.tasks[given.Token] = t; s.queues {
		t.starts = t.starts.Add(s.upTo(2 * time.Second))
	}
	t.ends, t.end = t.starts.Add(s.upTo(8*time.Second)), federation.Status{State: job.Finished, ExitCode: new(0)}
	if s.misbehaves(0.04) {
		t.ends, t.end = time.Now(), federation.Ended(job.Errorf(job.Refused, "not now"))
		return t
	}
	if s.misbehaves(0.04) {
		t.end = federation.Ended(job.Errorf(job.SiteFailed, "its node went down"))
	}
	s.ledger.started(given.Job, t.end.Failure == nil)
	used, users := 0, map[string]bool{}
	for _, other := range s.tasks {
		if time.Now().Before(other.ends) {
			used, users[other.owner] = used+other.slots, true
		}
	}
	if (!s.queues && used > s.slots) || (s.mostUsers > 0 && int64(len(users)) > s.mostUsers) {
		s.t.Errorf("%s has %d slots in use, by %d users", s.name, used, len(users))
	}
	return t
}

func (s *site) taskOf(given *federation.Task) (t task, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.tasks[given.Token]; found != nil {
		return *found, true
	}
	return task{}, false
}

// adapter is one process's way to a site.
type adapter struct {
	*site
	from *process
}

// call may lose the request or the reply, or hold either up.
func (a adapter) call(ctx context.Context, effect func()) error {
	for _, arrive := range []func(){effect, func() {}} {
		if err := a.from.travel(); err != nil || a.misbehaves(0.05) {
			return errSilent
		}
		if a.misbehaves(0.03) && !sleep(ctx, a.upTo(20*time.Second)) {
			return ctx.Err()
		}
		arrive()
	}
	return nil
}

func (a adapter) Probe(ctx context.Context) (federation.Site, error) {
	site := federation.Site{Slots: a.slots, JobSlots: a.slots, HasQueue: a.queues, Refresh: 10 * time.Second}
	if a.queues && a.misbehaves(0.3) {
		site.Slots, site.Foreign = a.below(3*a.slots), a.below(3*a.slots)
	}
	return site, a.call(ctx, func() {})
}

func (a adapter) Submit(ctx context.Context, given *federation.Task) (status federation.Status, err error) {
	a.strikeNow(a.from)
	err = a.call(ctx, func() {
		a.admit(given)
		t, _ := a.taskOf(given)
		status = t.status()
	})
	return status, err
}

func (a adapter) Await(ctx context.Context, given *federation.Task, known job.State) (status federation.Status, err error) {
	for {
		var t task
		var found bool
		if err := a.call(ctx, func() { t, found = a.taskOf(given) }); err != nil {
			return status, err
		}
		if status = t.status(); !found {
			return federation.Ended(job.Errorf(job.Lost, "the site does not know it")), nil
		}
		if status.State == job.Running && a.queues && a.misbehaves(0.1) {
			status.State = job.Queued // a stale listing
		}
		if status.State != known {
			return status, nil
		}
		next := t.ends
		if time.Now().Before(t.starts) {
			next = t.starts
		}
		select {
		case <-time.After(time.Until(next)):
		case <-t.cut:
		case <-ctx.Done():
			return status, ctx.Err()
		}
	}
}

// Watch makes the site with no queue a federation.Sentry.
func (a adapter) Watch(_ context.Context, given *federation.Task, known job.State, wake func()) bool {
	t, found := a.taskOf(given)
	if a.queues || !found || t.status().State != known {
		return false
	}
	a.actors.Go(func() {
		select {
		case <-time.After(time.Until(t.ends)):
		case <-t.cut:
		}
		wake()
	})
	return true
}

func (a adapter) Control(ctx context.Context, given *federation.Task, _ job.Action) error {
	return a.call(ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if t := a.tasks[given.Token]; t != nil && time.Now().Before(t.ends) {
			t.ends, t.end = time.Now(), federation.Ended(job.Errorf(job.UserCancelled, "cancelled"))
			close(t.cut)
		}
	})
}

func (a adapter) Release(ctx context.Context, given *federation.Task) error {
	return a.call(ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.tasks, given.Token)
	})
}

func (adapter) Close() error { return nil }

// courier is one process's Stager and Notifier.
type courier struct{ *process }

func (c courier) carry(ctx context.Context) error {
	if !sleep(ctx, c.upTo(time.Second)) {
		return ctx.Err()
	}
	if c.travel() != nil {
		<-ctx.Done() // a process that is dead reports nothing
	}
	return ctx.Err()
}

func (c courier) Fetch(ctx context.Context, _ *federation.Workspace, _ job.Transfer, _ *atomic.Int64) error {
	return c.carry(ctx)
}

func (c courier) Deliver(ctx context.Context, w *federation.Workspace, _ job.Transfer) error {
	err := c.carry(ctx)
	if err == nil {
		c.ledger.edit(w.Job, func(e *entry) { e.delivered = true })
	}
	return err
}

func (c courier) Notify(_ context.Context, notice federation.Notice) error {
	if c.travel() != nil || c.misbehaves(0.2) {
		return errSilent
	}
	c.ledger.told(notice.Job, notice.State)
	return nil
}

func (courier) Check(*federation.Workspace) error                    { return nil }
func (courier) Prepare(context.Context, *federation.Workspace) error { return nil }
func (courier) Tidy(context.Context, *federation.Workspace) error    { return nil }
func (courier) Known(string) (size int64, cached bool)               { return 0, false }
func (courier) Rate(string) float64                                  { return 0 }

func (courier) Stream(_ context.Context, _ *federation.Workspace, _ job.Transfer, offset int64, _ bool) (int64, error) {
	return offset, nil
}
