package slurm_test

import (
	"testing"

	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/slurm"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	testbed "gridgate/internal/testbed/slurm"
	"gridgate/internal/testenv"
)

func slots(t *testing.T) {
	c := cluster{testbed.Start(t)}
	t.Run("Offers", c.offers)
	options := c.options()
	whole := slurm.New("", options)
	options.Owner = "the other backend"
	part := slurm.New("short", options)
	s := fedtest.New(t).Start(batchtest.Settings("whole", whole), batchtest.Settings("part", part))
	publishes := func(total, free int) {
		t.Helper()
		eventually(t, "the slots", func() bool { return s.Slots().Total == total && s.Slots().Free == free })
	}
	publishes(8, 8)
	site := testenv.Must(part.Probe(t.Context()))
	testenv.WantEqual(t, [3]int{site.Slots, int(site.WallTime), site.GPUs}, [3]int{4, 600, 0})

	gate := testenv.NewGate(t, s.Shared, "gate")
	c.Run("sbatch", "--nodelist=n1", "--cpus-per-task=3", "--output=/dev/null", "--wrap="+gate.Wait())
	publishes(8, 5)
	id := s.Accept(with(fedtest.Shell(gate.Wait()), func(s *job.Spec) { s.Slots, s.Queues = 2, []string{"part"} }))
	s.Await(id, job.Running)
	publishes(8, 3)
	testenv.WantEqual(t, testenv.Must(part.Probe(t.Context())).Foreign, 0)
	testenv.WantEqual(t, testenv.Must(whole.Probe(t.Context())).Foreign, 5)
	testenv.WantEqual(t, [][3]float64{batchtest.Local(t, part), batchtest.Local(t, whole)}, [][3]float64{{1, 0, 1}, {2, 0, 2}})

	c.Run("scontrol", "update", "nodename=n1", "state=drain", "reason=test")
	publishes(4, 2)
	site = testenv.Must(whole.Probe(t.Context()))
	testenv.WantEqual(t, site.Trouble, "the node n1 is draining")
	testenv.WantEqual(t, site.JobSlots, 8)

	c.Run("scontrol", "update", "partition=short", "state=down")
	site = testenv.Must(part.Probe(t.Context()))
	testenv.WantEqual(t, site.Slots, 0)
	testenv.WantEqual(t, site.Trouble, "the node n2 is in the partition short, whose state is down")
}
