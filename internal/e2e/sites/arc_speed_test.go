package sites_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/arc/client"
	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/arex"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

// BenchmarkBesideAREX drives a gateway and then A-REX over ARC REST, on connections that are already open.
func BenchmarkBesideAREX(b *testing.B) {
	g := rig.Start(b, rig.Backends(rig.Fork("only", arex.Slots)))
	for b.Loop() {
		ours := measureARC(b, g, g.URL+"/arex")
		peers := measureARC(b, g, arex.Start(b, g.CA, hostOf(g), g.Alice.DN).URL)
		compare(b, "accepted/s", ours.accepted, peers.accepted)
		compare(b, "completed/s", ours.completed, peers.completed)
		compare(b, "ms/lone-job", ours.loneJob, peers.loneJob)
		compare(b, "statuses/s", ours.statuses, peers.statuses)
	}
}

type arcFigures struct{ accepted, completed, loneJob, statuses float64 }

func measureARC(b *testing.B, g *rig.Gateway, url string) (figures arcFigures) {
	description, _ := translators.ToARC(&job.Spec{Executable: "/bin/true"})
	sites := make([]*client.Client, clients)
	for i := range sites {
		sites[i] = testenv.Must(client.New(client.Options{URL: url, Trust: g.Trust(), Credential: func() *certs.Credential { return g.Alice.Proxy }}))
		b.Cleanup(sites[i].Close)
	}
	// The list of jobs is live, where A-REX's answer to action=status lags.
	await := func(ids ...string) {
		poll(b, func() bool {
			states := testenv.Must(sites[0].States(b.Context()))
			return !slices.ContainsFunc(ids, func(id string) bool {
				if states[id] == "FAILED" {
					b.Fatalf("job %s failed at %s", id, url)
				}
				return states[id] != "FINISHED"
			})
		})
	}
	figures.loneJob = medianMilliseconds(5, func() { await(testenv.Must(sites[0].Submit(b.Context(), description))) })

	rate(b, clients, func(i, _ int) error { return sites[i].Admitted(b.Context()) })
	ids, began := make([]string, burst), time.Now()
	figures.accepted = rate(b, burst, func(i, index int) (err error) {
		ids[index], err = sites[i].Submit(b.Context(), description)
		return err
	})
	await(ids...)
	figures.completed = burst / time.Since(began).Seconds()
	figures.statuses = statusRate(b, g, url, ids)
	return figures
}

func statusRate(b *testing.B, g *rig.Gateway, url string, ids []string) float64 {
	connections := make([]*http.Client, clients)
	for i := range connections {
		connections[i] = g.Client(g.Alice)
	}
	ask := func(i, index int) error {
		id := ids[index%len(ids)]
		request := testenv.Must(http.NewRequestWithContext(b.Context(), http.MethodPost, url+"/rest/1.0/jobs?action=status", strings.NewReader(`{"job":[{"id":"`+id+`"}]}`)))
		request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}
		reply, err := connections[i].Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		if err == nil && (!strings.Contains(string(text), id) || !strings.Contains(string(text), `"200"`)) {
			err = fmt.Errorf("the status of %s: %s: %s", id, reply.Status, text)
		}
		return err
	}
	rate(b, clients, ask)
	return rate(b, 5000, ask)
}

// BenchmarkIdle watches a gateway that has run one job. It leaves out the helper that acts as other accounts.
func BenchmarkIdle(b *testing.B) {
	const settling, watched = 5 * time.Second, 10 * time.Second
	g := rig.Start(b)
	g.Await(g.Submit(job.Spec{Executable: "/bin/true"}), job.Finished)
	<-time.After(settling) // a gateway that has just started makes keys for delegation
	busy := func() time.Duration {
		const userTime, systemTime, tick = 13, 14, 10 * time.Millisecond
		fields := strings.Fields(string(testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", g.PID())))))
		var user, system time.Duration
		testenv.Must(fmt.Sscan(fields[userTime]+" "+fields[systemTime], &user, &system))
		return (user + system) * tick
	}
	for b.Loop() {
		before := busy()
		<-time.After(watched)
		b.ReportMetric(100*float64(busy()-before)/float64(watched), "%-of-a-core")
		b.ReportMetric(float64(g.Memory("VmRSS"))/1e6, "MB")
	}
}
