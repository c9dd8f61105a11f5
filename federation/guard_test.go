package federation_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// gauged is a scripted backend whose load the test sets, and which suspends jobs.
type gauged struct {
	*scripted
	variables map[string]float64
	fault     error
	measures  int
}

func newGauged(edit func(*federation.BackendSettings)) *gauged {
	g := &gauged{scripted: newScripted("desk", 9), variables: map[string]float64{"load": 0, federation.LocalUsers: 0}}
	g.site.Suspends = true
	g.with(func(s *federation.BackendSettings) {
		s.Backend, s.Guard = g, &federation.Guard{Every: 5 * time.Millisecond, Cancel: "load > 25", Suspend: "load < 0", Resume: "load < 15"}
		if edit != nil {
			edit(s)
		}
	})
	return g
}

func (g *gauged) Measure(context.Context) (variables map[string]float64, err error) {
	g.edit(func() { g.measures++; variables, err = maps.Clone(g.variables), g.fault })
	return variables, err
}

func (g *gauged) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	if state := map[job.Action]job.State{job.Suspend: job.Suspended, job.Resume: job.Running}[action]; state != "" {
		return g.answer(func() { g.tasks[task.Job.ID] = federation.Status{State: state} })
	}
	return g.scripted.Control(ctx, task, action)
}

// shows returns once the guard has acted on a change.
func (g *gauged) shows(t *testing.T, change func()) {
	t.Helper()
	var before int
	g.edit(func() { change(); before = g.measures })
	g.await(t, func() bool { return g.measures >= before+2 })
}

func (g *gauged) set(t *testing.T, name string, value float64) {
	t.Helper()
	g.shows(t, func() { g.variables[name] = value })
}

func firstBackend(t *testing.T, s *fedtest.Site) string {
	t.Helper()
	b := testenv.Must(s.Site(t.Context())).Backends[0]
	return fmt.Sprintf("%s %d/%d %s", b.Guard, b.Free, b.Total, b.Reason)
}

func TestAGuardEvictsAndStaysClosedAcrossARestart(t *testing.T) {
	desk, other := newGauged(nil), newScripted("other", 1)
	s := start(t, func(s *fedtest.Site) { s.Settings.Retry.Moves = 1 }, desk.scripted, other)
	desk.set(t, "load", 20)
	once, tiedSpec := program(1), wishing(program(1, "desk"), "checkpoints", "state, none")
	once.NotRerunnable = true
	free, tied, single := s.Accept(program(1)), s.Accept(tiedSpec), s.Accept(once)
	desk.running(t, 3)
	s.Await(single, job.Running)
	put(t, s, tied, "state", "halfway")

	desk.set(t, "load", 30)
	s.Until(free, func(j *job.Job) bool { return j.Backend() == "other" })
	failure := s.Await(single, job.Failed).Failure
	testenv.WantEqual(t, failure.Code, job.SystemCancelled)
	testenv.WantError(t, failure, "not rerunnable")
	s.Await(tied, job.Waiting)
	testenv.WantEqual(t, firstBackend(t, s), "vacated 0/0 vacated by its guard (load > 25)")

	desk.set(t, "load", 20)
	s.Start(desk.settings(), other.settings())
	desk.shows(t, func() { clear(desk.tasks) })
	testenv.Check(t, s.SetDrained(t.Context(), s.Admin, "desk", false))
	testenv.WantEqual(t, why(t, s, tied), "desk is closed by its guard\nother is not among the job's queues")

	desk.set(t, "load", 10)
	testenv.WantEqual(t, s.Await(tied, job.Running).Spec.StageIn, []job.Transfer{{Path: "state"}})
	desk.set(t, "load", 30)
	testenv.WantError(t, s.Await(tied, job.Failed).Failure, "retry.moves")
}

func TestAGuardResumesOnlyWhatItSuspended(t *testing.T) {
	desk := newGauged(nil)
	s := start(t, nil, desk.scripted)
	guarded, own := s.Await(s.Accept(program(1)), job.Running).ID, s.Await(s.Accept(program(1)), job.Running).ID
	testenv.Must(s.Suspend(t.Context(), s.Alice, own))
	desk.set(t, "load", -1)
	testenv.WantEqual(t, s.Await(guarded, job.Suspended).Summary().Reason, "suspended while the owner of its backend needs it")
	_, err := s.Resume(t.Context(), s.Alice, guarded)
	testenv.WantError(t, err, "stays suspended")

	// Taking the guard away opens the backend.
	unguarded := desk.settings()
	unguarded.Guard = nil
	s.Start(unguarded)
	s.Await(guarded, job.Running)
	s.Await(s.Accept(program(1)), job.Running)
	s.Await(own, job.Suspended)
}

func TestAFaultyMeasurementCancelsNothing(t *testing.T) {
	desk := newGauged(nil)
	s := start(t, nil, desk.scripted)
	running := s.Await(s.Accept(program(1)), job.Running).ID
	desk.shows(t, func() { desk.variables["load"], desk.fault = 99, errors.New("no answer") })
	testenv.WantEqual(t, firstBackend(t, s), "open 0/0 it takes no new jobs: its load cannot be measured: no answer")
	waiting := s.Accept(program(1))
	desk.shows(t, func() {})
	s.Await(waiting, job.Waiting)
	desk.shows(t, func() { desk.variables["load"], desk.fault = 0, nil })
	s.Await(waiting, job.Running)
	testenv.WantEqual(t, len(s.Await(running, job.Running).Attempts), 1)
}

func TestLimitsCountLocalUseAndShrinkTheSlots(t *testing.T) {
	desk := newGauged(func(s *federation.BackendSettings) { s.Admission = federation.Admission{MaxUsers: 3, MaxJobs: 5} })
	s := start(t, nil, desk.scripted)
	desk.set(t, federation.LocalJobsWaiting, 2)
	s.Await(s.Accept(program(2)), job.Running)
	testenv.WantEqual(t, firstBackend(t, s), "open 2/4 ")
	desk.set(t, federation.LocalUsers, 2)
	testenv.WantEqual(t, firstBackend(t, s), "open 0/2 ")
	bobs := s.AcceptFrom(s.Bob, federation.Submission{Spec: program(1)})
	s.Await(s.Accept(program(1)), job.Running)
	testenv.WantEqual(t, testenv.Must(s.Why(t.Context(), s.Bob, bobs))[0].Reason, "has as many users as it allows (limits.max_users)")
	desk.set(t, federation.LocalUsers, 1)
	s.Await(bobs, job.Running)
	testenv.WantEqual(t, why(t, s, s.Accept(program(1))), "desk has 3 jobs, which is the most (limits.max_jobs)")
}

func TestWhenFullRefuses(t *testing.T) {
	refusing := func(s *federation.BackendSettings) {
		s.Admission = federation.Admission{MaxGridJobs: 1, RefuseWhenFull: true}
	}
	desk := newGauged(refusing)
	s := start(t, func(s *fedtest.Site) { s.Settings.Retry.Moves = 3 }, desk.scripted, newScripted("other", 1).with(refusing))
	desk.set(t, "load", 0)
	first := s.Await(s.Accept(program(1, "desk")), job.Running).ID
	testenv.Check(t, s.HasRoom(t.Context(), s.Alice, ""))
	second := s.Accept(program(1))
	s.Await(second, job.Running)
	testenv.WantError(t, refusalOf(t, s, program(1)), "full at present: desk has 1 job, which is the most (limits.max_grid_jobs); other has 1 job")
	desk.set(t, "load", 30)
	testenv.WantError(t, s.Await(first, job.Failed).Failure, "no other backend has room")
	testenv.WantError(t, s.HasRoom(t.Context(), s.Alice, "desk"), "desk is closed")
}

func TestNoLimitIsPassedUnderSixtyFourSubmitters(t *testing.T) {
	a := newScripted("a", 20).with(func(s *federation.BackendSettings) {
		s.Admission = federation.Admission{MaxGridUsers: 2, MaxGridJobs: 3}
	})
	s := start(t, func(s *fedtest.Site) { s.Options.Log = quiet }, a)
	var ids [64][2]job.ID
	var submitting sync.WaitGroup
	for i := range ids {
		who := s.Alice
		who.Name += strings.Repeat("'", i%8)
		submitting.Go(func() {
			for n := range ids[i] {
				// Firm tickets take slots too.
				spec := program(1)
				if offers := testenv.Must(s.Offers(t.Context(), who, federation.Inquiry{Spec: spec, Firm: true})); len(offers) > 0 {
					spec.Wishes.Ticket = offers[0].Ticket
				}
				ids[i][n] = testenv.Must(s.Submit(t.Context(), who, federation.Submission{Spec: spec})).ID
				a.exit(ids[i][n], 0)
			}
		})
	}
	submitting.Wait()
	var jobs []*job.Job
	for _, pair := range ids {
		jobs = append(jobs, s.Await(pair[0], job.Finished), s.Await(pair[1], job.Finished))
	}
	for _, j := range jobs {
		at, running, users := j.Attempt().Placed, 0, map[string]bool{}
		for _, other := range jobs {
			if !other.Attempt().Placed.After(at) && other.Attempt().Ended.After(at) {
				running, users[other.Owner] = running+1, true
			}
		}
		if running > 3 || len(users) > 2 {
			t.Fatalf("%d jobs of %d users had slots at %v", running, len(users), at)
		}
	}
}
