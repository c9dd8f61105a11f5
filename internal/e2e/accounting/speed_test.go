package accounting_test

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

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
	const clients, each = 16, 15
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
	round := func(g *rig.Gateway) float64 {
		site, start := g.BES(g.Alice), time.Now()
		defer site.Close()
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
		return clients * each / time.Since(start).Seconds()
	}
	var plain, ratios []float64
	for b.Loop() {
		var rates [2]float64
		first := len(ratios) % 2
		rates[first] = round(gateways[first])
		rates[1-first] = round(gateways[1-first])
		plain, ratios = append(plain, rates[0]), append(ratios, rates[1]/rates[0])
	}
	testenv.WantEqual(b, len(gateways[1].Records()), len(ratios)*clients*each)
	slices.Sort(plain)
	slices.Sort(ratios)
	b.ReportMetric(plain[len(plain)/2], "jobs/s-without")
	b.ReportMetric(100*ratios[len(ratios)/2], "%-of-that-with")
	b.ReportMetric(100*ratios[len(ratios)/4], "%-lower-quartile")
	b.ReportMetric(100*ratios[len(ratios)*3/4], "%-upper-quartile")
}
