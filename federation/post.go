package federation

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/federation/job"
)

// Resident is a Backend that keeps something, such as a port, which only the replica that drives it should have.
type Resident interface {
	// Vacate gives that up, and forgets every task. No call for a task is under way. The next one may take it back.
	Vacate() error
}

// post is the tenure of one backend's lease, under which that backend's jobs are driven.
type post struct {
	*tenure
	*Federation
	backend string
	// handed rings when attempts may await a driver, and all says that any active one may.
	handed alarm
	all    atomic.Bool

	mu sync.Mutex
	// drivers is by token.
	drivers map[string]*driver
}

// postOf is nil unless this replica drives the backend.
func (f *Federation) postOf(backend string) *post {
	if p, held := f.posts.Load(backend); held && p.(*post).ctx.Err() == nil {
		return p.(*post)
	}
	return nil
}

// openPost takes up a backend's jobs, and returns what ends that.
func (f *Federation) openPost(t *tenure, backend string) (windUp func()) {
	p := &post{tenure: t, Federation: f, backend: backend, handed: newAlarm(), drivers: map[string]*driver{}}
	f.posts.Store(backend, p)
	f.watchers.ring(watchOf(backend))
	p.lookAgain()
	t.work(p.takeUpJobs)
	return func() {
		f.posts.Delete(backend)
		p.mu.Lock()
		for _, d := range p.drivers {
			d.unwatch()
		}
		p.mu.Unlock()
		f.watchers.ring(watchOf(backend))
		if m := f.current.Load().byName[backend]; m != nil {
			if resident, resides := m.Backend.(Resident); resides {
				if err := resident.Vacate(); err != nil {
					f.log.Warn("leaving a backend failed", "backend", backend, "error", err)
				}
			}
		}
	}
}

// lookAgain is for when anything may have happened to the backend's jobs.
func (p *post) lookAgain() {
	p.all.Store(true)
	p.handed.ring()
}

func (p *post) takeUpJobs(ctx context.Context) {
	for wait := time.Duration(0); p.handed.wait(ctx, wait); {
		index := handedIndex
		if p.all.Swap(false) {
			index = activeIndex
		}
		wait = 0
		if err := p.takeUp(ctx, index+p.backend); err != nil {
			p.warn(ctx, "recovering jobs failed", err, "backend", p.backend)
			p.all.Store(true)
			wait = storeRetry
		}
	}
}

// takeUp goes on past a job that cannot be read, so that one damaged record holds up no other.
func (p *post) takeUp(ctx context.Context, index string) (unread error) {
	for id, err := range p.entries(ctx, index, listPage) {
		if err != nil {
			return err
		}
		switch j, _, err := p.load(ctx, job.ID(id)); {
		case err == nil && isActive(j.State) && j.Attempt().Backend == p.backend:
			p.drive(j.ID, j.Attempt().Token, false)
		case isOutage(err) || ctx.Err() != nil:
			return err
		case err != nil && !job.HasCode(err, job.NotFound):
			unread = err
		}
	}
	return unread
}

// drive starts an attempt's driver, unless it has one. An attempt is ours once it is durable with this post's fence.
func (p *post) drive(id job.ID, token string, ours bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d := p.drivers[token]; d != nil {
		d.foundAgain = true
		return
	}
	if p.ctx.Err() != nil {
		return
	}
	d := &driver{Federation: p.Federation, post: p, id: id, token: token, ours: ours}
	p.drivers[token], d.unwatch = d, p.watchers.call(id, d.stir)
	p.work(d.run)
}

// retire takes a driver that is done.
func (p *post) retire(d *driver) {
	d.unwatch()
	p.mu.Lock()
	again := d.foundAgain
	delete(p.drivers, d.token)
	p.mu.Unlock()
	if again { // a failover may have undone the end that the driver saw
		p.drive(d.id, d.token, false)
	}
}

func awaitsDriver(j *job.Job) bool {
	return isActive(j.State) && j.Spec.Sweep == nil && j.Attempt().Fence == 0
}
