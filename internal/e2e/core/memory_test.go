package core_test

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/translators"
)

// BenchmarkWaitingJobs measures how much a gateway's resident memory grows for each of 10,000 waiting jobs.
// That counts the store's mapped pages, and garbage not yet collected.
func BenchmarkWaitingJobs(b *testing.B) {
	const jobs, limit = 10_000, 4000
	spec := fedtest.Shell("./analyse --run 1234 --events 50000 > summary.txt")
	for b.Loop() {
		g := rig.Start(b, backends(rig.Fork("west", 1)))
		g.Await(g.Submit(sleeper), job.Running)
		before, site := g.Memory("VmRSS"), g.BES(g.Alice)
		var submitting errgroup.Group
		submitting.SetLimit(8)
		for range jobs {
			submitting.Go(func() error {
				definition, _ := translators.ToJSDL(&spec)
				_, err := site.Create(b.Context(), definition, "")
				return err
			})
		}
		if err := submitting.Wait(); err != nil || g.Site().Slots.Waiting != jobs {
			b.Fatalf("%+v: %v", g.Site().Slots, err)
		}
		each := float64(g.Memory("VmRSS")-before) / jobs
		b.ReportMetric(each, "B/job")
		b.ReportMetric(each/limit, "of-4KB")
	}
}
