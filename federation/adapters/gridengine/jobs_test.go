package gridengine_test

import (
	"strings"
	"testing"

	"gridgate/federation"
	"gridgate/federation/adapters/gridengine"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	testbed "gridgate/internal/testbed/gridengine"
	"gridgate/internal/testenv"
)

func (c cell) resources(t *testing.T) {
	options := c.options()
	options.MPILauncher = []string{"env", "RANKS={processes}"}
	s := batchtest.Start(t, gridengine.New(gridengine.Cell{Queue: "short.q"}, options))
	// Grid Engine multiplies the memory of a slot by their number, and makes that the limit.
	spec := fedtest.Shell("echo $QUEUE $NSLOTS $RANKS $SGE_ACCOUNT $(ulimit -v)\n#$ -q none")
	spec.Slots, spec.Launch, spec.MemoryBytes, spec.Project = 4, job.LaunchMPI, 400<<20, "astronomy"
	testenv.WantEqual(t, batchtest.Output(s, spec), "short.q 4 4 astronomy 409600\n")

	spec.WallTime = 601
	batchtest.Fails(t, s, s.Accept(spec), job.Unsupported, "no suitable queues")
}

func (c cell) errorState(t *testing.T) {
	s := batchtest.Start(t, batchtest.Before(c.open(t), func(task *federation.Task) error { return c.Hide(task.Account.Sessions) }))
	id := s.Accept(fedtest.Shell("true"))
	batchtest.Fails(t, s, id, job.Refused, "as stdout_path: Permission denied")
	if token := s.Await(id).Attempt().Token; strings.Contains(c.Run("qstat", "-u", "*", "-xml"), token) {
		t.Error("the job is still in the queue")
	}
}

func (c cell) deletedThere(t *testing.T) {
	s := batchtest.Start(t, c.open(t))
	gate := testenv.NewGate(t, s.Shared, "gate")
	id := s.Accept(fedtest.Shell(gate.Wait()))
	gate.Reached()
	c.Run("qdel", s.Await(id, job.Running).Attempt().Handle)
	batchtest.Fails(t, s, id, job.SystemCancelled, "deleted in Grid Engine")
}

func (c cell) refusals(t *testing.T) {
	for words, names := range map[string]gridengine.Cell{
		`no queue "long.q" with hosts: set queue to one of all.q, short.q`:          {Queue: "long.q"},
		`no parallel environment "mpi": set parallel_environment to one of ["smp"]`: {ParallelEnvironment: "mpi"},
	} {
		backend := gridengine.New(names, c.options())
		_, err := backend.Probe(t.Context())
		testenv.WantError(t, err, words)
		testenv.Check(t, backend.Close())
	}
	s := batchtest.Start(t, gridengine.New(gridengine.Cell{GPUResource: "gpus"}, c.options()))
	batchtest.Fails(t, s, s.Accept(job.Spec{Executable: "true", GPUs: 1}), job.Refused, `unknown resource "gpus"`)
}

func slots(t *testing.T) {
	c := cell{testbed.Start(t)}
	options := c.options()
	anywhere := gridengine.New(gridengine.Cell{}, options)
	options.Owner = "the other backend"
	short := gridengine.New(gridengine.Cell{Queue: "short.q"}, options)
	s := fedtest.New(t).Start(batchtest.Settings("any", anywhere), batchtest.Settings("short", short))
	spec := fedtest.Shell(testenv.NewGate(t, s.Shared, "gate").Wait())
	spec.Slots, spec.Queues = 3, []string{"short"}
	s.Await(s.Accept(spec), job.Running)
	testenv.WantEqual(t, [2]int{s.Slots().Total, s.Slots().Free}, [2]int{8, 5})

	measure := func(backend federation.Backend) [2]int {
		site := testenv.Must(backend.Probe(t.Context()))
		return [2]int{site.Slots, site.Foreign}
	}
	testenv.WantEqual(t, measure(short), [2]int{8, 0})
	testenv.WantEqual(t, measure(anywhere), [2]int{8, 3})
	testenv.WantEqual(t, batchtest.Local(t, anywhere), [3]float64{1, 0, 1})
	c.Run("qmod", "-d", "short.q")
	testenv.WantEqual(t, measure(short), [2]int{0, 0})
	testenv.WantEqual(t, measure(anywhere), [2]int{8, 3})
	testenv.WantEqual(t, testenv.Must(short.Probe(t.Context())).Trouble, "the node localhost is disabled")
}
