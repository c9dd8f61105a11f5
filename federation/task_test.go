package federation_test

import (
	"net/url"
	"testing"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// given waits for the task that the site is given for a job.
func (b *scripted) given(t *testing.T, id job.ID) (task *federation.Task) {
	t.Helper()
	b.await(t, func() bool { task = b.submitted[id]; return task != nil })
	return task
}

func TestAnApplicationIsResolvedByTheBackendThatHasIt(t *testing.T) {
	has := newScripted("has", 1)
	settings := has.settings()
	settings.Applications = []federation.Application{
		{Name: "blast", Version: "2", Executable: "/opt/blast2"},
		{Name: "blast", Version: "1", Executable: "/opt/blast1", Arguments: []string{"-q"}, Env: map[string]string{"DB": "site", "N": "site"}},
	}
	s := fedtest.New(t).Start(newScripted("roomier", 9).settings(), settings)
	spec := job.Spec{Application: "BLAST", ApplicationVersion: "1", Arguments: []string{"in"}, Environment: map[string]string{"N": "job"}}
	got := has.given(t, s.Accept(spec)).Spec
	testenv.WantEqual(t, []string{got.Executable, got.Arguments[0], got.Arguments[1], got.Environment["DB"], got.Environment["N"]},
		[]string{"/opt/blast1", "-q", "in", "site", "job"})

	spec.ApplicationVersion = "3"
	_, err := s.Submit(t.Context(), s.Alice, federation.Submission{Spec: spec})
	wantRefusal(t, err, job.Unsupported, `has no application "BLAST 3"`)
}

func TestBatchSettingsOfTheRuleBeatTheJobsAndTheBackends(t *testing.T) {
	a := newScripted("a", 9)
	settings := a.settings()
	settings.Batch = job.Batch{ChargeAccount: "site", QOS: "normal", Flags: []string{"-a"}, Prologue: "one"}
	s := fedtest.New(t).Start(settings)
	spec := program(1)
	spec.Project = "mine"
	testenv.WantEqual(t, a.given(t, s.Accept(spec)).Batch.ChargeAccount, "mine")

	s.Alice.Batch = []job.BatchRule{
		{Batch: job.Batch{ChargeAccount: "rule", Flags: []string{"-b"}, Prologue: "two"}},
		{Batch: job.Batch{QOS: "high"}, Backends: []string{"other"}},
	}
	testenv.WantEqual(t, a.given(t, s.Accept(spec)).Batch, job.Batch{ChargeAccount: "rule", QOS: "normal", Flags: []string{"-a", "-b"}, Prologue: "one\ntwo"})
}

func TestAPassOpensOneAreaOfOneAttemptWhileItLasts(t *testing.T) {
	a, b := newScripted("a", 3), newScripted("b", 1)
	s := start(t, retrying(federation.Retry{Moves: 1}), a, b)
	id, other := s.Accept(program(1)), s.Accept(program(1, "a"))
	passOf := func(task *federation.Task) string {
		address := testenv.Must(url.Parse(task.URL(federation.SessionArea, "a b/c?")))
		testenv.WantEqual(t, address.Path, "/jobs/"+string(id)+"/files/a b/c?")
		return address.Query().Get("pass")
	}
	opens := func(id job.ID, area federation.Area, pass string) bool {
		who, err := s.Redeem(t.Context(), id, area, pass)
		return err == nil && who.Name == s.Alice.Name
	}
	first := passOf(a.given(t, id))
	a.given(t, other)
	testenv.WantEqual(t, []bool{
		opens(id, federation.SessionArea, first), opens(id, federation.ControlArea, first), opens(other, federation.SessionArea, first), opens(id, federation.SessionArea, ""),
	}, []bool{true, false, false, false})

	a.fails(t, id, job.SiteFailed)
	second := passOf(b.given(t, id))
	testenv.WantEqual(t, []bool{opens(id, federation.SessionArea, first), opens(id, federation.SessionArea, second)}, []bool{false, true})
	b.exit(id, 0)
	s.Await(id)
	testenv.WantEqual(t, opens(id, federation.SessionArea, second), false)
}

func TestSharedLeavesAreCountedOnce(t *testing.T) {
	main, short := newScripted("main", 8), newScripted("short", 4)
	main.site.Leaves, main.site.Foreign = []job.Leaf{{ID: "n1", Total: 4, Free: 3}, {ID: "n2", Total: 4, Free: 4}}, 1
	short.site.Leaves = main.site.Leaves[1:]
	s := start(t, nil, main, short)
	wantSlots(t, s, job.Slots{Total: 8, Free: 7, Used: 1})
	s.Await(s.Accept(program(3, "short")), job.Running)
	wantSlots(t, s, job.Slots{Total: 8, Free: 4, Used: 4, Running: 1})
}

func TestARemoteSiteIsNotGivenFilesThatCannotTravel(t *testing.T) {
	far := newScripted("far", 1)
	far.site.Remote = true
	s := start(t, nil, far)
	spec := program(1)
	spec.StageOut = []job.Transfer{{Path: s.Shared + "/x", URL: "file://" + s.Shared + "/y"}}
	_, err := s.Submit(t.Context(), s.Alice, federation.Submission{Spec: spec})
	wantRefusal(t, err, job.Unsupported, "outside its session directory")
}
