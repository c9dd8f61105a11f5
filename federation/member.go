package federation

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/internal/broker/expression"
)

const (
	probeTimeout = 30 * time.Second
	// downRefresh is how often a backend that gave no figures is asked again.
	downRefresh = 5 * time.Second
)

// member is a backend within one configuration.
type member struct {
	BackendSettings
	*monitor
	// order is its place in the configuration, and shown its name for users.
	order  int
	shown  string
	labels map[string]expression.Value
}

// monitor keeps one Backend's latest figures.
type monitor struct {
	latest atomic.Pointer[reading]
	gauged atomic.Pointer[gauging]
	record record
	// measured rings when either has been stored by this replica.
	measured alarm

	mu sync.Mutex
	// attended says that this replica takes the figures itself. deserted is why no replica does.
	attended bool
	deserted error

	// probed is closed once the first probe has returned.
	probed chan struct{}
	// life ends when a reload replaces the Backend.
	life  context.Context
	close func()
	// retired ends the probing of a backend that a reload has removed. Its jobs are still followed.
	retired atomic.Bool
}

// reading is a backend's last good figures, and why they are stale if they are.
type reading struct {
	site  Site
	known bool
	stale error
	// circular says that all its slots are this gateway's own.
	circular bool
}

func (f *Federation) startMonitor(settings BackendSettings) *monitor {
	life, cancel := context.WithCancel(f.life)
	m := &monitor{probed: make(chan struct{}), life: life, measured: newAlarm()}
	m.latest.Store(&reading{stale: errors.New("it has not answered yet")})
	m.gauged.Store(&gauging{})
	if settings.isGauged() {
		m.gauged.Store(&gauging{fault: errors.New("its load has not been measured yet")})
	}
	m.close = func() {
		cancel()
		if err := settings.Backend.Close(); err != nil {
			f.log.Warn("closing a backend failed", "backend", settings.Name, "error", err)
		}
	}
	if settings.Retired {
		return m
	}
	f.workers.Go(func() {
		// Also where another replica drives the backend, since offers and bookings may need what it finds.
		due, probed := f.probe(life, m, settings), sync.OnceFunc(func() { close(m.probed) })
		if f.replica == nil {
			probed()
		} else {
			f.workers.Go(func() { f.mirror(m, settings.Name, probed) })
		}
		changed, remove := f.watchers.add(watchOf(settings.Name))
		defer remove()
		for life.Err() == nil {
			if p := f.postOf(settings.Name); p != nil {
				f.attend(p, m, settings, due)
			} else {
				changed.wait(life, 0)
			}
		}
	})
	return m
}

// attend probes and guards a backend for as long as it is driven here. The next probe is due after a wait.
func (f *Federation) attend(p *post, m *monitor, settings BackendSettings, wait time.Duration) {
	ctx, cancel := context.WithCancel(p.ctx)
	defer context.AfterFunc(m.life, cancel)()
	var helpers sync.WaitGroup
	if f.replica != nil {
		m.setAttended(true)
		defer f.watchers.ring(watchOf(settings.Name))
		defer m.setAttended(false)
		wait = f.probe(ctx, m, settings)
		helpers.Go(func() { f.publishFigures(ctx, m, settings.Name) })
	}
	helpers.Go(func() { f.standGuard(ctx, m, settings) }) // a removed backend's jobs still answer to it
	for wait > 0 && sleep(ctx, wait) && !m.retired.Load() {
		wait = f.probe(ctx, m, settings)
	}
	<-ctx.Done()
	helpers.Wait()
}

func (m *monitor) setAttended(attended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.attended = attended
}

// probe takes one reading, and returns how long to wait for the next.
func (f *Federation) probe(ctx context.Context, m *monitor, settings BackendSettings) time.Duration {
	defer m.measured.ring()
	defer f.watchers.ring(feedWatch)
	asking, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	site, err := settings.Backend.Probe(asking)
	last := m.latest.Load()
	if err != nil {
		if ctx.Err() == nil && (last.stale == nil || last.stale.Error() != err.Error()) {
			f.log.Warn("backend is down", "backend", settings.Name, "error", err)
		}
		m.latest.Store(&reading{site: last.site, known: last.known, stale: err})
		return downRefresh
	}
	if last.stale != nil {
		f.log.Info("backend is up", "backend", settings.Name, "slots", site.Slots)
	}
	given := &settings.Attributes
	site.OS, site.Architecture, site.MemoryBytes = cmp.Or(given.OS, site.OS), cmp.Or(given.Architecture, site.Architecture), cmp.Or(given.MemoryBytes, site.MemoryBytes)
	site.MemoryBytes = min(site.MemoryBytes, cmp.Or(site.Allowance.MemoryBytes, site.MemoryBytes))
	circular := f.ownLeaves(settings.Name, &site)
	if circular {
		site.Trouble = "it leads only back to this gateway: remove it here or there"
	}
	m.latest.Store(&reading{site: site, known: true, circular: circular})
	f.placement.ring()
	return site.Refresh
}

// share is the slots that this gateway's jobs can have at the site.
func (s *Site) share() int { return max(s.Slots-s.Foreign, 0) }

// maxQueued is how far past its share the backend may be filled.
func (m *member) maxQueued(site *Site) int {
	switch {
	case !site.HasQueue:
		return 0
	case m.MaxQueued != nil:
		return *m.MaxQueued
	}
	return max(site.Slots/10, 1)
}
