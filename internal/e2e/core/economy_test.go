package core_test

import (
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

// BenchmarkEconomicPolicies runs the three sites of docs/broker.md on real processes, with a fifth of a second for a minute.
func BenchmarkEconomicPolicies(b *testing.B) {
	const minute = 200 * time.Millisecond
	site := func(name string, price job.Money, speed float64, seconds string) config.Backend {
		backend := rig.Fork(name, 1)
		backend.Price, backend.Speed, backend.Env["TAKES"] = price*job.Unit, &speed, seconds
		return backend
	}
	for _, policy := range []string{"cost", "cost-time", "time"} {
		b.Run(policy, func(b *testing.B) {
			for b.Loop() {
				g := rig.Start(b, rig.Backends(site("A", 30, 1, "2"), site("B", 15, 0.5, "4"), site("C", 180, 2, "1")))
				began := time.Now()
				sweep := g.Await(g.Submit(job.Spec{
					Executable: "/bin/sh", Arguments: []string{"-c", "sleep $TAKES", "${N}"},
					Sweep:  &job.Sweep{Loops: []job.Loop{{Series: []job.Series{{Words: []string{"${N}"}, Step: 1, Count: 6}}}}},
					Wishes: job.Wishes{Policy: policy, Estimate: 2, Within: 12, Budget: new(12 * job.Unit)},
				}), job.Finished)
				b.ReportMetric(float64(time.Since(began))/float64(minute), "minutes")
				b.ReportMetric(float64(sweep.Cost)/float64(job.Unit), "cost")
				on := map[string]float64{"A": 0, "B": 0, "C": 0}
				for i := range int64(6) {
					on[g.Job(sweep.ID.Member(i)).Backend]++
				}
				testenv.WantEqual(b, len(on), 3)
				for name, jobs := range on {
					b.ReportMetric(jobs, "on-"+name)
				}
			}
		})
	}
}
