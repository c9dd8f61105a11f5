package sites_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testenv"
)

// A burst is this many jobs of /bin/true, from this many clients at a time.
const burst, clients = 100, 8

// rate does a piece of work count times, shared among the clients, and returns how many were done a second.
func rate(b *testing.B, count int, work func(client, index int) error) float64 {
	b.Helper()
	var working errgroup.Group
	began := time.Now()
	for client := range clients {
		working.Go(func() (err error) {
			for index := client; index < count && err == nil; index += clients {
				err = work(client, index)
			}
			return err
		})
	}
	testenv.Check(b, working.Wait())
	return float64(count) / time.Since(began).Seconds()
}

// medianMilliseconds times runs of a piece of work, one after another.
func medianMilliseconds(runs int, work func()) float64 {
	times := make([]time.Duration, runs)
	for i := range times {
		began := time.Now()
		work()
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[runs/2].Seconds() * 1000
}

func compare(b *testing.B, unit string, ours, peers float64) {
	b.ReportMetric(ours, unit)
	b.ReportMetric(peers, "peer-"+unit)
	b.ReportMetric(ours/peers, "ratio-of-"+unit)
}

// BenchmarkBesideTheGatekeeper has globusrun, with its own start-up and RSA work, drive a gateway and then Globus's.
func BenchmarkBesideTheGatekeeper(b *testing.B) {
	testenv.Program(b, "globusrun", "globus-gram-client-tools")
	g := rig.Start(b)
	peer := gram5.Start(b, g.CA, hostOf(g), g.Alice.DN)
	for b.Loop() {
		accepted, trip := measureGRAM(b, g, g.Gatekeeper)
		peerAccepted, peerTrip := measureGRAM(b, g, peer.Contact)
		compare(b, "accepted/s", accepted, peerAccepted)
		compare(b, "ms/round-trip", trip, peerTrip)
	}
}

func measureGRAM(b *testing.B, g *rig.Gateway, contact string) (acceptedPerSecond, roundTrip float64) {
	const rsl = "&(executable=/bin/true)"
	globusrun := func(args ...string) string {
		result := g.Run(g.Alice, "globusrun", args...)
		if result.Code != 0 {
			b.Fatalf("globusrun %q: %+v", args, result)
		}
		return strings.TrimSpace(result.Stdout)
	}
	globusrun("-q", "-r", contact, rsl) // the first job may have to start a job manager
	roundTrip = medianMilliseconds(11, func() { globusrun("-o", "-r", contact, rsl) })
	jobs := make([]string, burst)
	acceptedPerSecond = rate(b, burst, func(_, index int) error {
		printed, err := g.Command(g.Alice, "globusrun", "-q", "-F", "-r", contact, rsl).Output()
		if jobs[index] = strings.TrimSpace(string(printed)); err != nil || !strings.HasPrefix(jobs[index], "https://") {
			return fmt.Errorf("globusrun printed %q, and ended with %w", printed, err)
		}
		return nil
	})
	for _, job := range jobs {
		poll(b, func() bool {
			state := globusrun("-status", job)
			ended := strings.HasPrefix(state, "DONE")
			if !ended && !slices.Contains([]string{"UNSUBMITTED", "STAGE_IN", "PENDING", "ACTIVE", "STAGE_OUT"}, state) {
				b.Fatalf("%s is %s", job, state)
			}
			return ended
		})
	}
	return acceptedPerSecond, roundTrip
}

// poll rests for a fiftieth of the time so far, so that it neither loads a slow site nor hides a quick one.
func poll(b *testing.B, done func() bool) {
	b.Helper()
	for began := time.Now(); !done(); <-time.After(max(2*time.Millisecond, time.Since(began)/50)) {
		if time.Since(began) > rig.Patience {
			b.Fatal("the jobs do not end")
		}
	}
}
