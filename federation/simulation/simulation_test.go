package simulation

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/runas"
	"gridgate/internal/secret"
	"gridgate/internal/testenv"
)

var (
	seeds   = flag.Uint64("seeds", 200, "how many seeds to run")
	oneSeed = flag.Uint64("seed", 0, "run only this seed, with the replicas' logs")
)

const clients = 16

func TestNoFaultLosesOrDoublesAJob(t *testing.T) {
	first, last, events := uint64(1), *seeds, &tally{counts: map[string]int{}}
	if *oneSeed > 0 {
		first, last = *oneSeed, *oneSeed
	}
	for seed := first; seed <= last; seed++ {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { simulate(t, seed, events) }) }) {
			t.Fatalf("seed %d failed: go test ./federation/simulation -seed %d", seed, seed)
		}
	}
	t.Log(events.counts)
	for _, event := range []string{"kills", "stops", "pauses", "links cut", "failovers", "writes lost", "writes fenced off", "firm tickets", "bookings", "jobs finished", "jobs cancelled"} {
		if events.counts[event] == 0 && last-first > 50 {
			t.Errorf("there were no %s", event)
		}
	}
}

func simulate(t *testing.T, seed uint64, events *tally) {
	dir := t.TempDir()
	w := &world{
		t: t, disk: newDisk(), ledger: &ledger{t: t, entries: map[string]*entry{}}, tally: events, log: slog.New(slog.DiscardHandler),
		accounts: testenv.Must(runas.Own(dir)), secret: testenv.Must(secret.LoadOrMake(filepath.Join(dir, "secret"))),
		dice: rand.New(rand.NewPCG(seed, 0)), calmFrom: time.Now().Add(storm),
	}
	if *oneSeed > 0 {
		w.log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	w.syncTime, w.replicas = time.Duration(1<<w.below(9))*time.Millisecond, make([]*replica, 1+w.below(3))
	w.sites = []*site{
		{world: w, name: "host", slots: 4, mostUsers: int64(w.below(3)), tasks: map[string]*task{}},
		{world: w, name: "cluster", slots: 4, queues: true, tasks: map[string]*task{}},
	}
	for place := range w.replicas {
		w.actors.Go(func() { w.boot(place) })
	}
	w.actors.Go(w.rage)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var working sync.WaitGroup
	for i := range clients {
		who := certs.Identity{Name: fmt.Sprint("/CN=user", w.below(4)), Account: "user"}
		who.Reserve.Reserve = true
		c, start := &client{w, ctx, who, fmt.Sprint("work-", i)}, w.upTo(storm*3/4)
		working.Go(func() {
			time.Sleep(start)
			c.work()
		})
	}
	working.Wait()
	w.actors.Wait()
	w.checkTheCalm()
	events.add("writes lost", w.disk.lost)
}

// checkTheCalm wants every replica to publish an idle site, and then all to be forgotten in its time.
func (w *world) checkTheCalm() {
	time.Sleep(time.Until(w.calmFrom.Add(time.Minute)))
	time.Sleep(30 * time.Second)
	for place, r := range w.replicas {
		site, err := r.Site(w.t.Context())
		if want := (job.Slots{Total: 8, Free: 8}); err != nil || (w.sites[0].mostUsers == 0 && site.Slots != want) {
			w.t.Errorf("replica %d publishes %+v (%v), want %+v", place, site.Slots, err, want)
		}
		r.Close()
	}
	// With no replica running, time costs nothing. Twins that were never committed fail first, and are forgotten next.
	for range 2 {
		time.Sleep(time.Hour)
		w.boot(0)
		time.Sleep(2 * lease)
		w.swap(0, nil).Close()
	}
	if left := w.disk.remains(); len(left) > 0 {
		w.t.Errorf("the store still has %q", left)
	}
}
