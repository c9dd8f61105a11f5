package many_test

import (
	"testing"
	"time"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

// BenchmarkSweepAcceptance sends 100,000 jobs to drained backends as one sweep. It then sends the first 5,000 of
// them one by one over the same connection, and scales that time up.
func BenchmarkSweepAcceptance(b *testing.B) {
	const jobs, sample = 100_000, 5_000
	spec := sweepOf(jobs, shell("echo ${N}"))
	for b.Loop() {
		g := rig.Start(b, rig.Backends(rig.Fork("idle", 8)))
		testenv.WantEqual(b, g.Run(nil, rig.Gridgate, "admin", "-c", g.ConfigFile, "drain", "idle").Code, 0)
		site := g.BES(g.Alice)
		whole, _ := translators.ToJSDL(&spec)
		start := time.Now()
		testenv.Must(site.Create(b.Context(), whole, ""))
		asSweep := time.Since(start)
		testenv.WantEqual(b, g.Site().Slots.Waiting, jobs)
		var oneByOne time.Duration
		for index := range int64(sample) {
			one, _ := translators.ToJSDL(new(spec.Member(index)))
			start := time.Now()
			testenv.Must(site.Create(b.Context(), one, ""))
			oneByOne += time.Since(start) * (jobs / sample)
		}
		b.ReportMetric(asSweep.Seconds()*1000, "ms-as-sweep")
		b.ReportMetric(oneByOne.Seconds(), "s-one-by-one")
		b.ReportMetric(float64(oneByOne)/float64(asSweep), "times-as-fast")
	}
}
