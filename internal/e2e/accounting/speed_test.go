package accounting_test

import (
	"math"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
	"gridgate/translators"
)

// BenchmarkOversight compares the completion rate of a gateway that has limits, a guard, records, a budget and an audit log
// with that of one that has none. They take turns in short rounds, so that the machine's other work falls on both.
func BenchmarkOversight(b *testing.B) {
	const clients, each = 16, 3
	definition, _ := translators.ToJSDL(&job.Spec{Executable: "/bin/true"})
	overseen := rig.Fork("here", 8)
	overseen.Limits = config.Admission{MaxUsers: 100, MaxJobs: 1000, MaxGridUsers: 10, MaxGridJobs: 100}
	overseen.Guard = &config.Guard{Cancel: "local_cpu_load > 1000", Resume: "local_cpu_load < 1000"}
	gateways := []*rig.Gateway{
		rig.Start(b, rig.Backends(rig.Fork("here", 8)), func(c *config.Config) { c.Accounting.Enabled = false }),
		rig.Start(b, rig.Backends(overseen), audited, func(c *config.Config) {
			c.Accounting.Budgets = []usage.Budget{{Identity: "*", SlotHours: new(1e6)}}
		}),
	}
	sites := []*client.Client{gateways[0].BES(gateways[0].Alice), gateways[1].BES(gateways[1].Alice)}
	round := func(site *client.Client) (seconds float64) {
		start := time.Now()
		var running errgroup.Group
		for range clients {
			running.Go(func() error {
				for range each {
					ended, err := site.Wait(b.Context(), testenv.Must(site.Create(b.Context(), definition, "")))
					if err != nil || ended.State != job.Finished {
						b.Errorf("a job ended as %+v: %v", ended, err)
						return err
					}
				}
				return nil
			})
		}
		testenv.Check(b, running.Wait())
		return time.Since(start).Seconds()
	}
	round(sites[0]) // opens the connections
	round(sites[1])
	var rounds, without, with, squares float64
	for b.Loop() {
		var took [2]float64
		first := int(rounds) % 2
		took[first] = round(sites[first])
		took[1-first] = round(sites[1-first])
		extra := took[1] - took[0]
		rounds, without, with, squares = rounds+1, without+took[0], with+took[1], squares+extra*extra
	}
	testenv.WantEqual(b, len(gateways[1].Records()), int(rounds+1)*clients*each)
	b.ReportMetric(rounds*clients*each/without, "jobs/s-without")
	b.ReportMetric(100*without/with, "%-of-that-with")
	b.ReportMetric(100*math.Sqrt(squares-(with-without)*(with-without)/rounds)/with, "%-standard-error")
}
