package simulation

import (
	"context"
	"flag"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/store"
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
	w := newWorld(t, seed, events)
	w.calmFrom = time.Now().Add(storm)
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
	w.verify()
	w.checkTheCalm()
	events.add("writes lost", w.disk.lost)
}

func (w *world) verify() {
	faults, err := federation.Verify(func(yield func(*store.Batch, error) bool) { yield(w.disk.snapshot(), nil) }, w.secret.Open)
	if len(faults) > 0 || err != nil {
		w.t.Errorf("the store disagrees with itself: %q, %v", faults, err)
	}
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
	}
	for _, r := range w.replicas {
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
