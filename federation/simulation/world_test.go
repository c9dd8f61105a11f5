package simulation

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/internal/runas"
	"gridgate/internal/secret"
	"gridgate/internal/testenv"
)

const (
	lease = 5 * time.Second
	// storm is how long faults go on, and keepFinished is longer than it takes to recover from them.
	storm        = 40 * time.Second
	keepFinished = 10 * time.Minute
)

// world is all that one seed makes.
type world struct {
	t      *testing.T
	disk   *disk
	ledger *ledger
	sites  []*site
	tally  *tally
	log    *slog.Logger

	accounts *runas.Runner
	secret   *secret.Box
	// hosts has each replica's, and onHost is on_host of the site with no queue.
	hosts  []string
	onHost string
	// syncTime is the longest that a write stays unsynced.
	syncTime time.Duration
	calmFrom time.Time
	fences   atomic.Uint64
	// actors are the goroutines that bring faults, and end processes.
	actors sync.WaitGroup

	mu       sync.Mutex
	dice     *rand.Rand
	replicas []*replica
}

func newWorld(t *testing.T, seed uint64, events *tally) *world {
	dir := t.TempDir()
	w := &world{
		t: t, disk: newDisk(), ledger: &ledger{t: t, entries: map[string]*entry{}}, tally: events, log: slog.New(slog.DiscardHandler),
		accounts: testenv.Must(runas.Own(dir)), secret: testenv.Must(secret.LoadOrMake(filepath.Join(dir, "secret"))),
		dice: rand.New(rand.NewPCG(seed, 0)),
	}
	if *oneSeed > 0 {
		w.log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	w.syncTime, w.replicas = time.Duration(1<<w.below(9))*time.Millisecond, make([]*replica, 1+w.below(3))
	for range w.replicas {
		w.hosts = append(w.hosts, fmt.Sprint("host", w.below(2)))
	}
	w.sites = []*site{
		{world: w, name: "host", slots: 4, mostUsers: int64(w.below(3)), tasks: map[string]*task{}},
		{world: w, name: "cluster", slots: 4, queues: true, tasks: map[string]*task{}},
	}
	return w
}

// replica is nil in world.replicas while it is down.
type replica struct {
	*federation.Federation
	process *process
}

// tally counts events over all seeds, to show that the faults bite.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (w *world) count(event string) { w.tally.add(event, 1) }

func (t *tally) add(event string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[event] += n
}

func (w *world) below(n int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.dice.IntN(n)
}

func (w *world) upTo(most time.Duration) time.Duration { return time.Duration(w.below(int(most))) + 1 }

func (w *world) chance(p float64) bool { return float64(w.below(1e6)) < p*1e6 }

func (w *world) misbehaves(p float64) bool { return time.Now().Before(w.calmFrom) && w.chance(p) }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// swap puts a replica in its place, and returns the one that was there.
func (w *world) swap(place int, r *replica) *replica {
	w.mu.Lock()
	defer w.mu.Unlock()
	r, w.replicas[place] = w.replicas[place], r
	return r
}

// balance waits until some replica runs.
func (w *world) balance() *replica {
	for {
		place := w.below(len(w.replicas))
		w.mu.Lock()
		r := w.replicas[place]
		w.mu.Unlock()
		if r != nil {
			return r
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func replicaName(place int) string { return fmt.Sprint("r", place) }

// boot starts a replica, again and again as a service manager would.
func (w *world) boot(place int) {
	for ; ; time.Sleep(time.Second) {
		p, name := &process{world: w}, replicaName(place)
		settings := federation.Settings{
			Stager: courier{p}, Notifiers: map[string]federation.Notifier{protocol: courier{p}},
			Retry:     federation.Retry{Moves: 3, SetAsideAfter: 2, SetAsideFor: 5 * time.Second},
			Brokering: federation.Brokering{TicketTTL: 10 * time.Second},
			Limits:    federation.Limits{JobsPerIdentity: 1000, Jobs: 1000, Members: 100, StagedBytes: 1 << 30, UploadWait: time.Hour, KeepFinished: keepFinished},
		}
		for _, s := range w.sites {
			settings.Backends = append(settings.Backends, federation.BackendSettings{
				Name: s.name, Type: "simulated", Backend: adapter{s, p}, Admission: federation.Admission{MaxGridUsers: s.mostUsers},
				HostBound: !s.queues, Host: w.onHost,
			})
		}
		f, err := federation.Open(context.Background(), federation.Options{
			Store: p, Accounts: w.accounts, Secret: w.secret, Log: w.log.With("replica", name), Replica: &federation.Replica{Name: name, Host: w.hosts[place], Lease: lease},
		}, settings)
		if err == nil {
			w.swap(place, &replica{f, p})
			return
		}
	}
}

// rage brings one fault after another until the calm.
func (w *world) rage() {
	for time.Sleep(w.upTo(3 * time.Second)); time.Now().Before(w.calmFrom); time.Sleep(w.upTo(5 * time.Second)) {
		switch w.below(5) {
		case 0:
			w.restart(w.below(len(w.replicas)), true)
		case 1:
			w.restart(w.below(len(w.replicas)), false)
		case 2:
			w.pause(w.balance().process)
		case 3:
			p, mended := w.balance().process, time.Now().Add(w.upTo(2*lease))
			p.edit(func() { p.mended = mended })
			w.note("links cut")
		default:
			w.failOver()
		}
	}
}

func (w *world) note(fault string) {
	w.count(fault)
	w.log.Info("FAULT: " + fault)
}

// end is false if the replica is down already.
func (w *world) end(place int, kill bool) bool {
	r := w.swap(place, nil)
	if r != nil {
		r.process.edit(func() { r.process.dead = kill })
		w.note(map[bool]string{true: "kills", false: "stops"}[kill])
		w.actors.Go(r.Close)
	}
	return r != nil
}

func (w *world) restart(place int, kill bool) {
	if w.end(place, kill) {
		w.actors.Go(func() {
			time.Sleep(w.upTo(2 * lease))
			w.boot(place)
		})
	}
}

func (w *world) pause(p *process) {
	wakes := time.Now().Add(w.upTo(6 * lease))
	p.edit(func() { p.wakes = wakes })
	w.note("pauses")
}

func (w *world) failOver() {
	w.disk.fail(float64(w.below(3)) / 2)
	w.note("failovers")
	back := w.upTo(time.Duration(1<<w.below(13)) * time.Millisecond)
	w.actors.Go(func() {
		time.Sleep(back)
		w.disk.recover()
	})
}

// strikeNow is called as a job is submitted to a site, where a fault does most harm.
func (w *world) strikeNow(p *process) {
	if w.misbehaves(0.03) {
		w.pause(p)
	} else if w.misbehaves(0.05) {
		w.failOver()
	}
}
