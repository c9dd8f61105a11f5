package simulation

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// calmWorld has no faults but those that the test brings. Its first replica holds every lease.
func calmWorld(t *testing.T, hosts ...string) (*world, *client) {
	w := newWorld(t, 1, &tally{counts: map[string]int{}})
	w.hosts, w.replicas, w.syncTime, w.sites[0].mostUsers = hosts, make([]*replica, len(hosts)), time.Millisecond, 1
	for place := range hosts {
		w.boot(place)
	}
	t.Cleanup(func() {
		w.actors.Wait()
		for _, r := range w.replicas {
			if r != nil {
				r.Close()
			}
		}
	})
	return w, &client{w, t.Context(), certs.Identity{Name: "/CN=user", Account: "user"}, "work"}
}

func (w *world) drivenBy(place int) string {
	for _, r := range testenv.Must(w.balance().Replicas(w.t.Context())) {
		if r.Name == replicaName(place) {
			return strings.Join(r.Drives, " ")
		}
	}
	return "not running"
}

func (w *world) healthOf(backend int) federation.BackendStatus {
	return testenv.Must(w.balance().Site(w.t.Context())).Backends[backend]
}

func TestTakeOverNeedsLessThanTwoLeasePeriods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := calmWorld(t, "a", "a")
		testenv.WantEqual(t, w.drivenBy(1), "")
		w.end(0, true)
		time.Sleep(lease * 5 / 4)
		testenv.WantEqual(t, w.drivenBy(1), "cluster host")
	})
}

func TestAReplicaThatStopsHandsOverAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := calmWorld(t, "a", "a")
		w.end(0, false)
		time.Sleep(lease / 50)
		testenv.WantEqual(t, w.drivenBy(1), "cluster host")
	})
}

func TestABackendStaysWithItsHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, c := calmWorld(t, "a", "b")
		w.end(0, true)
		time.Sleep(2 * lease)
		testenv.WantEqual(t, w.drivenBy(1), "cluster")
		if host := w.healthOf(0); host.Health != federation.Down || !strings.Contains(host.Reason, "no replica is running on its host, a") {
			t.Errorf("the backend is %+v", host)
		}
		// The second replica leads, and hands the job to the first.
		j := testenv.Must(c.submit(federation.Submission{Spec: job.Spec{Name: c.name, Executable: "program", Queues: []string{"host"}}}))
		w.boot(0)
		testenv.Check(t, c.judge(j.ID, false))
		testenv.WantEqual(t, w.drivenBy(0), "host")

		w.end(0, true)
		w.end(1, false)
		w.onHost = "b"
		w.boot(1)
		time.Sleep(2 * lease)
		testenv.WantEqual(t, w.drivenBy(1), "cluster host")
		testenv.WantEqual(t, w.healthOf(0).Health, federation.Healthy)
	})
}

func TestHoldsAtTwoReplicasKeepALimitOnUsers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, _ := calmWorld(t, "a", "a")
		for range 20 {
			time.Sleep(time.Minute) // the last round's ticket expires
			var firm atomic.Int64
			var asking sync.WaitGroup
			for place, r := range w.replicas {
				asking.Go(func() {
					inquiry := federation.Inquiry{Spec: job.Spec{Executable: "program", Queues: []string{"host"}}, Firm: true}
					firm.Add(int64(len(testenv.Must(r.Offers(t.Context(), certs.Identity{Name: replicaName(place), Account: "user"}, inquiry)))))
				})
			}
			asking.Wait()
			testenv.WantEqual(t, firm.Load(), 1)
		}
	})
}
