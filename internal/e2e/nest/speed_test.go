package nest_test

import (
	"testing"
	"time"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

// BenchmarkNesting runs 200 two-second jobs on 8 slots, through one gateway and through two. The runs share no
// gateway, and are a second apart, so that they meet the same load but never start their jobs at the same moment.
func BenchmarkNesting(b *testing.B) {
	definition, _ := translators.ToJSDL(&job.Spec{Executable: "/bin/sleep", Arguments: []string{"2"}})
	run := func(g *rig.Gateway) float64 {
		site, start := g.BES(g.Alice), time.Now()
		activities := make([]client.Activity, 200)
		for i := range activities {
			activities[i] = testenv.Must(site.Create(b.Context(), definition, ""))
		}
		for _, activity := range activities {
			testenv.WantEqual(b, testenv.Must(site.Wait(b.Context(), activity)).State, job.Finished)
		}
		return time.Since(start).Seconds()
	}
	for b.Loop() {
		alone, lower := rig.Start(b, rig.Backends(rig.Fork("west", 8))), rig.New(b, rig.Backends(rig.Fork("west", 8)))
		lower.Restart(rig.Believes(lower.Stranger))
		upper, throughOne := above(lower), make(chan float64, 1)
		time.AfterFunc(time.Second, func() { throughOne <- run(alone) })
		two := run(upper)
		one := <-throughOne
		b.ReportMetric(one, "s-through-one")
		b.ReportMetric(100*(two/one-1), "%-longer")
	}
}
