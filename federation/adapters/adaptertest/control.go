package adaptertest

import (
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func wallTime(tr *trial) {
	spec := fedtest.Shell("echo started; " + tr.gate().Wait())
	spec.WallTime = tr.harness.ShortestWallTime
	id := tr.Accept(spec)
	tr.fails(id, job.TimeLimit)
	tr.holds(id, "out", "started\n")
}

func cancelRunning(tr *trial) {
	gate := tr.gate()
	id := tr.Accept(fedtest.Shell("echo started; (" + gate.Wait() + "; echo survived) & wait"))
	gate.Reached()
	tr.Await(id, job.Running)
	testenv.Must(tr.Cancel(tr.t.Context(), tr.Alice, id))
	tr.Await(id, job.Cancelled)
	if !gate.Deserted(testenv.Patience) {
		tr.t.Error("a child of the cancelled job lives on")
	}
	tr.holds(id, "out", "started\n")
}

// cancelAtOnce catches jobs wherever they are: waiting, being submitted, queued or just started.
func cancelAtOnce(tr *trial) {
	wait := tr.gate().Wait()
	var ids []job.ID
	for _, reached := range []job.State{job.Waiting, job.StagingIn, job.Queued} {
		id := tr.Accept(fedtest.Shell(wait))
		tr.Until(id, func(j *job.Job) bool {
			return j.State == reached || j.State == job.Queued || j.State == job.Running || (reached == job.Waiting)
		})
		testenv.Must(tr.Cancel(tr.t.Context(), tr.Alice, id))
		ids = append(ids, id)
	}
	for _, id := range ids {
		tr.Await(id, job.Cancelled)
	}
}

func suspend(tr *trial) {
	gate := tr.gate()
	id := tr.Accept(fedtest.Shell(gate.Wait() + "; exit 4"))
	gate.Reached()
	tr.Await(id, job.Running)
	_, err := tr.Suspend(tr.t.Context(), tr.Alice, id)
	suspends := testenv.Must(tr.Settings.Backends[0].Backend.Probe(tr.t.Context())).Suspends
	switch {
	case suspends && err == nil:
		tr.Await(id, job.Suspended)
		tr.start(tr.harness.Open(tr.t))
		testenv.Must(tr.Resume(tr.t.Context(), tr.Alice, id))
	case suspends || !job.HasCode(err, job.Unsupported):
		tr.t.Errorf("suspending gave %v on a site with Suspends = %v", err, suspends)
	}
	gate.Open()
	tr.finishes(id, 4)
}
