package adaptertest

import (
	"strings"

	"gridgate/federation"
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
	id := tr.Accept(fedtest.Shell("echo started; (" + gate.Wait() + " && echo survived) & wait"))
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

// proxy has a job print the first line of its proxy, which holds the serial number, before and after a renewal.
func proxy(tr *trial) {
	first, second := testenv.Must(tr.ca.User("first")).Proxy, testenv.Must(tr.ca.User("first")).Proxy
	const mark = `sed -n 2p "$X509_USER_PROXY"`
	gate := tr.gate()
	spec := fedtest.Shell(`old=$(` + mark + `); ` + gate.Wait() + `; for i in $(seq 600); do [ "$(` + mark + `)" = "$old" ] || break; sleep 0.1; done; echo "$old"; ` + mark)
	id := tr.AcceptFrom(tr.Alice, federation.Submission{Spec: spec, Credential: first})
	tr.Await(id, job.Running)
	gate.Reached()
	if err := tr.Renew(tr.t.Context(), tr.Alice, id, second); err != nil {
		tr.t.Fatal(err)
	}
	gate.Open()
	tr.finishes(id, 0)
	if marks := strings.Fields(tr.Read(id, "out")); len(marks) != 2 || marks[0] == marks[1] {
		tr.t.Errorf("the job's proxy began with %q before and after the renewal", marks)
	}
}
