package federation_test

import (
	"os"
	"path/filepath"
	"testing"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/runas"
	"gridgate/internal/testenv"
)

func stored(t *testing.T, s *fedtest.Site) int {
	t.Helper()
	return testenv.Must(s.Site(t.Context())).Jobs
}

func TestASweepIsStoredOnceCancelledWholeAndCleanedWhole(t *testing.T) {
	a := newScripted("a", 2)
	s := start(t, func(s *fedtest.Site) { s.Options.Log = quiet }, a)
	testenv.WantError(t, refusalOf(t, s, sweepOf(1<<39, program(1))), "549755813888 members, and the limit is 100000")
	spec := program(1)
	spec.Arguments = []string{"n=${N}"}
	id := s.Accept(sweepOf(100_000, spec))
	a.running(t, 2)
	late := s.Await(id.Member(99_999), job.Waiting)
	testenv.WantEqual(t, late.Spec.Arguments, []string{"n=99999"})
	testenv.WantEqual(t, stored(t, s), 1+federation.RoundSize)
	testenv.WantEqual(t, testenv.Must(s.Cancel(t.Context(), s.Alice, late.ID)).State, job.Cancelled)
	for _, unknown := range []job.ID{id.Member(100_000), id + "-01"} {
		_, err := s.Job(t.Context(), s.Alice, unknown)
		testenv.WantError(t, err, "no job")
	}
	_, err := s.Job(t.Context(), s.Bob, id.Member(5000))
	testenv.WantError(t, err, "no job")

	a.exit(id.Member(0), 0)
	s.Await(id.Member(0), job.Finished)
	testenv.WantError(t, s.Clean(t.Context(), s.Alice, id.Member(0)), "as long as its sweep")
	testenv.Must(s.Cancel(t.Context(), s.Alice, id))
	s.Start(a.settings())
	testenv.WantEqual(t, *s.Await(id, job.Cancelled).Tally, job.Tally{Total: 100_000, Succeeded: 1, Cancelled: 99_999})
	s.Await(id.Member(5000), job.Cancelled)
	wantSlots(t, s, job.Slots{Total: 2, Free: 2})
	testenv.Check(t, s.Clean(t.Context(), s.Alice, id))
	testenv.WantEqual(t, stored(t, s), 0)
}

func TestEveryMemberRunsAndTheFailedOnesRunAgain(t *testing.T) {
	const members = federation.RoundSize + 20
	a := newScripted("a", 50)
	s := start(t, func(s *fedtest.Site) { s.Options.Log = quiet }, a)
	id := s.Accept(sweepOf(members, program(1)))
	for i := range int64(members) {
		a.exit(id.Member(i), map[int64]int{3: 1, 270: 2}[i])
	}
	ended := s.Await(id, job.Failed)
	testenv.WantEqual(t, *ended.Tally, job.Tally{Total: members, Succeeded: members - 2, Failed: 2})
	testenv.WantError(t, ended.Failure, "2 of its 276 members failed")
	a.edit(func() { clear(a.tasks) })
	testenv.WantEqual(t, testenv.Must(s.Restart(t.Context(), s.Alice, id)).State, job.Running)
	for _, member := range a.running(t, 2) {
		a.exit(member, 0)
	}
	testenv.WantEqual(t, s.Await(id, job.Finished).Tally.Succeeded, members)
	a.edit(func() { testenv.WantEqual(t, len(a.tasks), 2) })
}

func put(t *testing.T, s *fedtest.Site, id job.ID, name, text string) {
	t.Helper()
	w := testenv.Must(s.Workspace(t.Context(), s.Alice, id))
	path := filepath.Join(w.Session, name)
	testenv.Check(t, w.Account.MkdirAll(t.Context(), runas.Path{Name: filepath.Dir(path)}))
	testenv.Check(t, w.Account.WriteFile(t.Context(), runas.Path{Name: path}, []byte(text)))
}

func TestUploadsReachMembersAndTheirOutputsALaterJob(t *testing.T) {
	a := newScripted("a", 3)
	s := start(t, nil, a)
	spec := program(1)
	spec.StageIn, spec.StageOut = []job.Transfer{{Path: "common"}, {Path: "in/${N}"}}, []job.Transfer{{Path: "out/"}, {Path: "unmade"}}
	sweep := s.Accept(sweepOf(2, spec))
	gather := program(1)
	gather.StageOut = []job.Transfer{{Path: "sum"}}
	second := s.Accept(wishing(gather, "after", string(sweep)))
	third := s.Accept(wishing(program(1), "after", string(second)))
	for _, name := range []string{"common", "in/0", "in/1"} {
		s.Await(sweep, job.Held)
		put(t, s, sweep, name, "text of "+name)
		testenv.Must(s.Uploaded(t.Context(), s.Alice, sweep, name, 1))
	}
	for _, member := range a.running(t, 2) {
		put(t, s, member, "out/result", s.Read(member, "common")+", "+s.Read(member, "in/"+string(member[len(member)-1:])))
		a.exit(member, 0)
	}
	s.Await(second, job.Running)
	testenv.WantEqual(t, s.Read(second, "members/1/out/result"), "text of common, text of in/1")
	if _, err := os.Stat(testenv.Must(s.Workspace(t.Context(), s.Alice, sweep.Member(0))).Session + "/in/1"); !os.IsNotExist(err) {
		t.Errorf("a member has another's input: %v", err)
	}
	put(t, s, second, "sum", "42")
	s.Stop()
	a.exit(second, 0)
	s.Start(a.settings())
	testenv.WantEqual(t, s.Await(third, job.Running).Spec.StageIn, []job.Transfer{{Path: "sum"}})
	testenv.WantEqual(t, s.Read(third, "sum"), "42")
}

func TestAFailureEndsTheJobsThatComeAfter(t *testing.T) {
	a := newScripted("a", 1)
	s := start(t, nil, a)
	first := s.Accept(program(1))
	third := s.Accept(wishing(program(1), "after", string(s.Accept(wishing(program(1), "after", string(first))))))
	_, err := s.Submit(t.Context(), s.Bob, federation.Submission{Spec: wishing(program(1), "after", string(first))})
	testenv.WantError(t, err, "after: there is no job")
	a.exit(first, 1)
	testenv.WantEqual(t, s.Await(third, job.Failed).Failure.Code, job.EarlierFailed)
	testenv.WantError(t, refusalOf(t, s, wishing(program(1), "after", string(first))), "did not succeed")
}
