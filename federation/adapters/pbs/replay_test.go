package pbs

import (
	"os"
	"testing"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

const endless = "sleep 600"

func (tp *tape) submit(queue, name, script string, spec job.Spec, settings job.Batch) (string, error) {
	task := &federation.Task{Workspace: &federation.Workspace{Spec: spec}, Batch: settings}
	return scheduler{queue}.Submit(tp.t.Context(), tp.run, &batch.Submission{Task: task, Name: name, Script: []byte(script), Log: os.DevNull})
}

func (tp *tape) survey(queue string) (batch.Cluster, error) {
	return scheduler{queue}.Survey(tp.t.Context(), tp.run)
}

func (tp *tape) cancel(id string) {
	testenv.WantError(tp.t, scheduler{}.Control(tp.t.Context(), tp.run, job.Cancel, id), "")
}

func (tp *tape) wantCode(err error, code job.Code, words string) {
	tp.t.Helper()
	testenv.WantError(tp.t, err, words)
	testenv.WantEqual(tp.t, job.HasCode(err, code), true)
}

func TestRecordedOpenPBS(t *testing.T) {
	tp := newTape(t)
	tp.admin(`qmgr -c 'create resource ngpus type=long, flag=nh'; qmgr -c 'set server job_history_enable=true' &&
		qmgr -c "set node $(hostname) resources_available.ncpus=8, resources_available.mem=16gb, resources_available.ngpus=2" &&
		qmgr -c 'create queue short queue_type=execution, enabled=true, started=true, resources_max.walltime=600' &&
		qmgr -c 'create queue closed queue_type=execution'`)
	tp.lives()
	tp.refusals()
	tp.reservations()
	tp.jobInReservation()
	tp.troubles()
}

func (tp *tape) lives() {
	t := tp.t
	late := testenv.Must(tp.submit("", "gg-late", endless, job.Spec{WallTime: 1}, job.Batch{}))
	wide := job.Spec{Slots: 4, Launch: job.LaunchMPI, MemoryBytes: 400 << 20}
	running := testenv.Must(tp.submit("short", "gg-running", endless, wide, job.Batch{ChargeAccount: "a project"}))
	held := testenv.Must(tp.submit("", "gg-held", endless, job.Spec{GPUs: 1}, job.Batch{Flags: []string{"-h"}}))
	failed := testenv.Must(tp.submit("", "gg-failed", "#PBS -q closed\nexit 1", job.Spec{}, job.Batch{}))
	testenv.WantEqual(t, tp.await(failed, batch.Ended), batch.Entry{ID: failed, Name: "gg-failed", User: "nobody", State: batch.Ended, Slots: 1})
	tp.wantCode(tp.await(late, batch.Ended).Failure, job.TimeLimit, "wall time")

	testenv.WantEqual(t, testenv.Must(scheduler{}.List(t.Context(), tp.run)), []batch.Entry{
		{ID: running, Name: "gg-running", User: "nobody", State: batch.Running, Slots: 4},
		{ID: held, Name: "gg-held", User: "nobody", State: batch.Queued, Slots: 1},
	})
	cluster := testenv.Must(tp.survey("short"))
	testenv.WantEqual(t, cluster.Site, federation.Site{Hosts: 1, MemoryBytes: 16 << 30, WallTime: 600, GPUs: 2, HasQueue: true})
	testenv.WantEqual(t, cluster.Nodes, []batch.Node{{Name: cluster.Nodes[0].Name, Queues: []string{}, Slots: 8, Used: 4}})

	control := func(action job.Action) error { return scheduler{}.Control(t.Context(), tp.run, action, running) }
	tp.wantCode(control(job.Suspend), job.Unsupported, "only its operators")
	tp.admin(`qmgr -c 'set server operators=nobody@*'`)
	testenv.WantEqual(t, testenv.Must(tp.survey("short")).Site.Suspends, true)
	testenv.Check(t, control(job.Suspend))
	tp.await(running, batch.Suspended)
	testenv.Check(t, control(job.Resume))
	tp.await(running, batch.Running)
	tp.admin(`qmgr -c 'unset server operators'`)
	for _, id := range []string{running, held} {
		tp.cancel(id)
		tp.wantCode(tp.await(id, batch.Ended).Failure, job.SystemCancelled, "deleted")
	}
	tp.cancel(failed)
	tp.cancel("9999")
	tp.await("9999", batch.Absent)
}

func (tp *tape) refusals() {
	_, err := tp.submit("short", "gg-long", endless, job.Spec{WallTime: 601}, job.Batch{})
	tp.wantCode(err, job.Unsupported, "resource limits")
	_, err = tp.submit("nope", "gg-astray", endless, job.Spec{}, job.Batch{})
	tp.wantCode(err, job.Refused, "Unknown queue")
	_, err = tp.survey("nope")
	testenv.WantError(tp.t, err, `PBS has no queue "nope": set queue to one of: workq, short, closed`)
	_, err = tp.survey("closed")
	testenv.WantError(tp.t, err, "have it enabled with qenable")
}

func (tp *tape) troubles() {
	t := tp.t
	tp.admin(`qmgr -c 'set server job_history_enable=false'`)
	id := testenv.Must(tp.submit("", "gg-forgotten", endless, job.Spec{}, job.Batch{}))
	tp.await(id, batch.Running)
	tp.cancel(id)
	tp.await(id, batch.Absent)

	tp.admin(`qmgr -c "set node $(hostname) queue=short" && pbsnodes -o $(hostname)`)
	cluster := testenv.Must(tp.survey("short"))
	testenv.WantEqual(t, cluster.Nodes[0].Out, "offline")
	testenv.WantEqual(t, cluster.Site.Trouble, "a time limit cannot be told from a lost job until job_history_enable is set")
	testenv.WantEqual(t, len(testenv.Must(tp.survey("workq")).Nodes), 0)

	// A server that is down gives no answer, which is neither a refusal nor an absence.
	tp.admin("qterm -t quick; while qstat -B; do sleep 1; done")
	_, err := tp.submit("", "gg-unheard", endless, job.Spec{}, job.Batch{})
	testenv.WantError(t, err, "cannot connect")
	testenv.WantEqual(t, job.HasCode(err, job.Refused), false)
	_, err = scheduler{}.List(t.Context(), tp.run)
	testenv.WantError(t, err, "cannot connect")
	_, err = scheduler{}.Inquire(t.Context(), tp.run, id)
	testenv.WantError(t, err, "cannot connect")
	testenv.WantError(t, scheduler{}.Control(t.Context(), tp.run, job.Cancel, id), "connect")
	_, err = scheduler{}.Bookings(t.Context(), tp.run, "")
	testenv.WantError(t, err, "cannot connect")
	err = tp.book("gg-unheard", 1, hours(1, 2))
	testenv.WantError(t, err, "cannot connect")
	testenv.WantEqual(t, job.HasCode(err, job.Refused), false)
	_, err = tp.survey("")
	testenv.WantError(t, err, "the PBS server does not answer")
}

func TestAJobsFiguresAreSharedOutOverItsChunks(t *testing.T) {
	for _, c := range []struct {
		spec job.Spec
		want []string
	}{
		{job.Spec{Slots: 4, MemoryBytes: 1<<30 + 1, WallTime: 61}, []string{"select=1:ncpus=4:mem=1025mb", "walltime=61"}},
		{job.Spec{Slots: 8, Processes: 4, Launch: job.LaunchMPI, MemoryBytes: 1 << 30}, []string{"select=4:ncpus=2:mpiprocs=1:mem=256mb"}},
		{job.Spec{Slots: 8, Hosts: 2, GPUs: 4, Launch: job.LaunchMPI}, []string{"select=2:ncpus=4:mpiprocs=4:ngpus=2", "place=scatter"}},
		{job.Spec{Slots: 6, SlotsPerHost: 2, Exclusive: true}, []string{"select=3:ncpus=2", "place=scatter:excl"}},
	} {
		testenv.WantEqual(t, resources(&c.spec, false), c.want)
	}
}

// These ends need a second node or a broken one, so their attributes are from OpenPBS's source.
func TestEndsThatWereNotRecorded(t *testing.T) {
	for want, attributes := range map[job.Code][]map[string]string{
		job.MemoryLimit: {{"job_state": "F", "Exit_status": "-27"}},
		job.SiteFailed: {
			{"job_state": "F", "Exit_status": "-20"}, {"job_state": "H", "comment": "job held, too many failed attempts to run"},
		},
	} {
		for _, set := range attributes {
			testenv.WantEqual(t, entryOf(object{attributes: set}).Failure.Code, want)
		}
	}
	testenv.WantEqual(t, entryOf(object{attributes: map[string]string{"job_state": "M"}}).State, batch.Unknown)
}
