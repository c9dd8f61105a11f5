package federation_test

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

// scripted is a backend whose jobs do what the test says, and whose calls fail when the test says.
type scripted struct {
	name   string
	adjust func(*federation.BackendSettings)

	mu      sync.Mutex
	site    federation.Site
	silence error
	// keeps refuses to give queued jobs back.
	keeps     bool
	tasks     map[job.ID]federation.Status
	submitted map[job.ID]*federation.Task
	// silenced counts the calls that got no answer, and probes all probes.
	silenced, probes int
	changed          chan struct{}
}

func newScripted(name string, slots int) *scripted {
	return &scripted{
		name: name, site: federation.Site{Slots: slots}, tasks: map[job.ID]federation.Status{}, changed: make(chan struct{}),
		submitted: map[job.ID]*federation.Task{},
	}
}

func (b *scripted) settings() federation.BackendSettings {
	settings := federation.BackendSettings{Name: b.name, Type: "scripted", Backend: b}
	if b.adjust != nil {
		b.adjust(&settings)
	}
	return settings
}

func (b *scripted) edit(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

// until blocks until a condition holds under the lock.
func (b *scripted) until(ctx context.Context, met func() bool) error {
	for {
		b.mu.Lock()
		done, changed := met(), b.changed
		b.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (b *scripted) await(t *testing.T, met func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	if err := b.until(ctx, met); err != nil {
		t.Fatal(err)
	}
}

// edited changes the site, and returns once the federation has taken the new figures in.
func (b *scripted) edited(t *testing.T, change func()) {
	t.Helper()
	var before int
	b.edit(func() { change(); before = b.probes })
	b.await(t, func() bool { return b.probes >= before+2 })
}

// answer runs a call, unless the site is silent.
func (b *scripted) answer(call func()) (err error) {
	b.edit(func() {
		if err = b.silence; err != nil {
			b.silenced++
		} else {
			call()
		}
	})
	return err
}

func (b *scripted) exit(id job.ID, code int) {
	b.edit(func() { b.tasks[id] = federation.Status{State: job.Finished, ExitCode: &code} })
}

func (b *scripted) Probe(context.Context) (site federation.Site, err error) {
	b.edit(func() { b.probes++; site, err = b.site, b.silence })
	return site, err
}

func (b *scripted) Submit(_ context.Context, task *federation.Task) (status federation.Status, err error) {
	err = b.answer(func() {
		b.submitted[task.Job.ID] = task
		if _, known := b.tasks[task.Job.ID]; !known {
			b.tasks[task.Job.ID] = federation.Status{State: job.Running}
			if b.site.HasQueue {
				b.tasks[task.Job.ID] = federation.Status{State: job.Queued}
			}
		}
		status = b.tasks[task.Job.ID]
	})
	return status, err
}

func (b *scripted) Await(ctx context.Context, task *federation.Task, known job.State) (status federation.Status, err error) {
	if err := b.until(ctx, func() bool { return b.silence != nil || b.tasks[task.Job.ID].State != known }); err != nil {
		return status, err
	}
	err = b.answer(func() { status = b.tasks[task.Job.ID] })
	return status, err
}

func (b *scripted) Control(_ context.Context, task *federation.Task, action job.Action) error {
	var refusal error
	silence := b.answer(func() {
		switch queued := b.tasks[task.Job.ID].State == job.Queued; {
		case action == job.Cancel, action == job.Withdraw && queued && !b.keeps:
			b.tasks[task.Job.ID] = federation.Status{State: job.Finished}
		case action != job.Renew:
			refusal = job.Errorf(job.Unsupported, "not today")
		}
	})
	return cmp.Or(silence, refusal)
}

func (*scripted) Release(context.Context, *federation.Task) error { return nil }

func (*scripted) Close() error { return nil }

// start runs a federation over backends, after an edit of its settings.
func start(t *testing.T, edit func(*fedtest.Site), backends ...*scripted) *fedtest.Site {
	t.Helper()
	s := fedtest.New(t)
	if edit != nil {
		edit(s)
	}
	return s.Start(settingsOf(backends...)...)
}

func settingsOf(backends ...*scripted) (all []federation.BackendSettings) {
	for _, b := range backends {
		all = append(all, b.settings())
	}
	return all
}

func program(slots int, queues ...string) job.Spec {
	return job.Spec{Executable: "program", Slots: slots, Queues: queues}
}

// clock runs with the system's, but can be put forward.
type clock struct{ ahead atomic.Int64 }

func (c *clock) install(s *fedtest.Site) {
	s.Options.Now = func() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }
}

// advance also writes to the store, which makes the federation look at its deadlines again.
func (c *clock) advance(t *testing.T, s *fedtest.Site, by time.Duration) {
	t.Helper()
	c.ahead.Add(int64(by))
	for _, accepting := range []bool{false, true} {
		if err := s.SetAccepting(t.Context(), s.Admin, accepting); err != nil {
			t.Fatal(err)
		}
	}
}

func wantSlots(t *testing.T, s *fedtest.Site, want job.Slots) {
	t.Helper()
	if got := s.Slots(); got != want {
		t.Errorf("slots = %+v, want %+v", got, want)
	}
}
