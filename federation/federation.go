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

	"golang.org/x/sync/semaphore"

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
	disks    []string
	log      *slog.Logger
	now      func() time.Time
	random   io.Reader

	current       atomic.Pointer[configuration]
	reconfiguring sync.Mutex
	// placing lets rounds, firm tickets and bookings take turns, since no counter can bound users or a calendar.
	placing  sync.Mutex
	lastID   atomic.Int64
	watchers watchers
	proxies  parsedProxies
	memory   memory.Memory
	rush     rush
	tender   tender
	pruning  alarm

	calendars calendars
	chores    alarm
	tidings   alarm
	// shaping has a *sync.Mutex for each link.
	shaping sync.Map

	placement, outbox, deadlines, lapses, tickets, learnt alarm

	life    context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open starts a federation over a store, and takes up the jobs that were under way.
func Open(ctx context.Context, options Options, settings Settings) (*Federation, error) {
	f := &Federation{
		store: options.Store, accounts: options.Accounts, secret: options.Secret, disks: options.Disks,
		log: options.Log, now: options.Now, random: options.Random,
		placement: newAlarm(), outbox: newAlarm(), deadlines: newAlarm(), lapses: newAlarm(), tickets: newAlarm(), learnt: newAlarm(),
		pruning: newAlarm(), chores: newAlarm(), tidings: newAlarm(), tender: tender{turns: semaphore.NewWeighted(tendWorkers), again: map[job.ID]bool{}},
	}
	f.id = idAlphabet.EncodeToString(f.secret.Sign("gateway id")[:10])
	if f.now == nil {
		f.now = time.Now
	}
	if f.random == nil {
		f.random = rand.Reader
	}
	position, err := f.store.Position(ctx)
	if err = cmp.Or(err, f.recall(ctx), f.recallCalendars(ctx)); err != nil {
		return nil, err
	}
	f.life, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	f.current.Store(&configuration{})
	f.Reconfigure(ctx, settings)

	f.workers.Go(func() { f.followFeed(f.life, position) })
	if err := f.recoverAttempts(ctx); err != nil {
		f.Close()
		return nil, fmt.Errorf("recovering jobs: %w", err)
	}
	f.tendAll(ctx, tendedIndex)
	f.workers.Go(func() { f.placeJobs(f.life) })
	f.workers.Go(func() { f.keepMemory(f.life) })
	f.workers.Go(func() { f.pruneUsage(f.life) })
	f.workers.Go(func() { f.runSchedule(f.life, ticketIndex, f.tickets, expiryWorkers, f.voidTicket) })
	f.workers.Go(func() { f.runSchedule(f.life, outboxIndex, f.outbox, notifyWorkers, f.notify) })
	f.workers.Go(func() { f.runSchedule(f.life, deadlineIndex, f.deadlines, expiryWorkers, f.expire) })
	f.workers.Go(func() { f.runSchedule(f.life, lapseIndex, f.lapses, expiryWorkers, f.lapse) })
	f.workers.Go(func() { f.runSchedule(f.life, choreIndex, f.chores, coordinators, f.coordinate) })
	f.workers.Go(func() { f.runSchedule(f.life, tidingIndex, f.tidings, notifyWorkers, f.sendTidings) })
	return f, nil
}

// Close stops the federation and its backends. Jobs run on, and the next Open finds them.
func (f *Federation) Close() {
	f.tender.mu.Lock() // so that no request starts a worker during the wait
	f.stop()
	f.tender.mu.Unlock()
	f.workers.Wait()
	for _, m := range f.current.Load().byName {
		m.close()
	}
}
