// Package federation makes many backends act as one site. It owns every job's life: it admits and stores
// the job, places it, has its files moved, follows it and reports on it. It knows no protocol.
//
// All state is in the store. Requests only write records; the store's change feed then wakes whatever has
// work to do, so a restart is no special case.
package federation

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/broker/memory"
	"gridgate/internal/runas"
	"gridgate/internal/secret"
	"gridgate/internal/store"
)

// Options is what a Federation keeps for its whole life.
type Options struct {
	Store    store.Store
	Accounts *runas.Runner
	Secret   *secret.Box
	// Disks lists the folders whose free space Limits.MinFreeDisk guards.
	Disks []string
	Log   *slog.Logger
	// Changed, if any, is shown each job that this replica has stored in a new state. It must be quick, and keep nothing.
	Changed func(*job.Job)
	// Replica is nil for a gateway that has the store to itself.
	Replica *Replica
	// Now and Random default to the system's.
	Now    func() time.Time
	Random io.Reader
}

// Federation is a running gateway core. Its methods are safe for concurrent use.
type Federation struct {
	// id names the gateway in routes and leaves. Replicas share it, as they share the secret.
	id       string
	store    store.Store
	accounts *runas.Runner
	secret   *secret.Box
	disks    disks
	log      *slog.Logger
	changed  func(*job.Job)
	now      func() time.Time
	random   io.Reader

	// replica is nil without others. holder names this process in leases.
	replica *Replica
	holder  string
	started time.Time
	duties  duties
	// posts has a *post for each backend that is driven here, and tender is set while this replica leads.
	posts  sync.Map
	tender atomic.Pointer[tender]
	// transits has a *transit for each job whose files are being moved here.
	transits sync.Map
	// followed is how far the feed has been taken in.
	followed atomic.Uint64

	current       atomic.Pointer[configuration]
	reconfiguring sync.Mutex
	// placing lets rounds, firm tickets and bookings take turns, since no counter can bound users or a calendar.
	placing  slowLock
	lastID   atomic.Int64
	watchers watchers
	proxies  parsedProxies
	rush     rush
	pruning  alarm

	memory  memory.Memory
	lessons lessons
	// remembers says that memory is newer than the store's copy.
	remembers atomic.Bool

	calendars calendars
	chores    alarm
	tidings   alarm
	// shaping has a *sync.Mutex for each link.
	shaping sync.Map

	placement, outbox, deadlines, lapses, tickets, retired, learnt alarm

	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open starts a federation over a store, and takes up the jobs that were under way.
func Open(ctx context.Context, options Options, settings Settings) (*Federation, error) {
	f := &Federation{
		store: fencedStore{options.Store}, replica: options.Replica, accounts: options.Accounts, secret: options.Secret, disks: disks{folders: options.Disks},
		log: options.Log, changed: options.Changed, now: options.Now, random: options.Random,
		placement: newAlarm(), outbox: newAlarm(), deadlines: newAlarm(), lapses: newAlarm(), tickets: newAlarm(), learnt: newAlarm(),
		retired: newAlarm(),
		pruning: newAlarm(), chores: newAlarm(), tidings: newAlarm(),
		duties: duties{review: newAlarm(), held: map[string]*tenure{}}, lessons: lessons{due: newAlarm(), arrived: newAlarm()},
	}
	f.id = idAlphabet.EncodeToString(f.secret.Sign("gateway id")[:10])
	if f.now == nil {
		f.now = time.Now
	}
	if f.random == nil {
		f.random = rand.Reader
	}
	if f.started = f.now(); f.replica != nil {
		f.holder = f.replica.Name + " " + f.randomWord(5)
	}
	position, err := f.store.Position(ctx)
	if err = cmp.Or(err, f.checkAgreement(ctx), f.recall(ctx), f.recallCalendars(ctx)); err != nil {
		return nil, err
	}
	f.followed.Store(position)
	f.life, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	f.current.Store(&configuration{})
	f.Reconfigure(ctx, settings)

	f.workers.Go(func() { f.followFeed(f.life) })
	if err := f.reviewDuties(ctx); err != nil {
		f.Close()
		return nil, fmt.Errorf("recovering jobs: %w", err)
	}
	f.workers.Go(func() { f.keepDuties(f.life) })
	f.workers.Go(func() { f.sendLessons(f.life) })
	return f, nil
}

// Close stops the federation and its backends. Jobs run on, and another replica or the next Open finds them.
func (f *Federation) Close() {
	f.stop()
	f.workers.Wait()
	f.part()
	for _, m := range f.current.Load().byName {
		m.close()
	}
}
