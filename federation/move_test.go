package federation_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func retrying(retry federation.Retry) func(*fedtest.Site) {
	return func(s *fedtest.Site) { s.Settings.Retry = retry }
}

// fails makes the site fail a job once it has it.
func (b *scripted) fails(t *testing.T, id job.ID, code job.Code) {
	t.Helper()
	b.await(t, func() bool { return b.tasks[id].State != "" })
	b.edit(func() { b.tasks[id] = federation.Ended(job.Errorf(code, "%s at %s", code, b.name)) })
}

func TestOnlyAJobThatIsKnownToBeDeadMoves(t *testing.T) {
	for _, c := range []struct {
		code          job.Code
		notRerunnable bool
		moves         bool
	}{
		{job.Refused, true, true}, {job.Unsupported, true, true}, {job.SiteFailed, false, true},
		{job.SiteFailed, true, false}, {job.Lost, false, false}, {job.TimeLimit, false, false}, {job.NoExecutable, false, false},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			a, b := newScripted("a", 2), newScripted("b", 1)
			s := start(t, retrying(federation.Retry{Moves: 3}), a, b)
			spec := program(1)
			spec.NotRerunnable = c.notRerunnable
			id := s.Accept(spec)
			b.exit(id, 0)
			a.fails(t, id, c.code)
			end, want := s.Await(id).Summary(), []job.Move(nil)
			if c.moves {
				want = []job.Move{{Backend: "a", Reason: string(c.code) + " at a"}}
			}
			testenv.WantEqual(t, end.Moves, want)
			testenv.WantEqual(t, end.State == job.Finished, c.moves)
			wantSlots(t, s, job.Slots{Total: 3, Free: 3})
		})
	}
}

func TestMovesEndAtTheLimitOrTheLastBackend(t *testing.T) {
	for limit, tried := range map[int]int{0: 1, 1: 2, 9: 3} {
		backends := []*scripted{newScripted("a", 3), newScripted("b", 2), newScripted("c", 1)}
		s := start(t, retrying(federation.Retry{Moves: limit}), backends...)
		id := s.Accept(program(1))
		for _, b := range backends[:tried] {
			b.fails(t, id, job.SiteFailed)
		}
		j := s.Await(id, job.Failed)
		testenv.WantEqual(t, len(j.Attempts), tried)
		testenv.WantEqual(t, j.Failure.Message, "site-failed at "+backends[tried-1].name)
	}
}

func TestAJobQueuedTooLongMovesOnceThereIsRoomElsewhere(t *testing.T) {
	for _, keeps := range []bool{false, true} {
		slow, other := newScripted("slow", 10), newScripted("other", 1)
		slow.site.HasQueue, slow.keeps = true, keeps
		s := fedtest.New(t)
		s.Settings.Retry.Moves = 1
		impatient := slow.settings()
		impatient.MaxQueueTime = 10 * time.Millisecond
		s.Start(impatient, other.settings())
		blocker := s.Await(s.Accept(program(1, "other")), job.Running).ID
		id := s.Await(s.Accept(program(1)), job.Queued).ID
		other.exit(blocker, 0)

		j := s.Until(id, func(j *job.Job) bool { return j.State == job.Running || j.Attempt().Stays })
		if keeps != (j.Backend() == "slow") || (!keeps && j.Attempts[0].Failure.Code != job.QueueTime) {
			t.Errorf("where the site keeps its jobs = %v, the attempts are %+v", keeps, j.Attempts)
		}
		if freed := s.Await(blocker).Attempt().Ended; !keeps && j.Attempts[0].Ended.Before(freed) {
			t.Error("the job left its queue while no other backend had room")
		}
	}
}

func healthOf(t *testing.T, s *fedtest.Site) string {
	t.Helper()
	b := testenv.Must(s.Site(t.Context())).Backends[0]
	return fmt.Sprint(b.Health, " ", b.Total)
}

func TestABackendThatFailsJobsAtOnceIsSetAsideAndTriedAgain(t *testing.T) {
	a, now := newScripted("a", 5), &clock{}
	s := start(t, func(s *fedtest.Site) {
		now.install(s)
		s.Settings.Retry = federation.Retry{SetAsideAfter: 2, SetAsideFor: 10 * time.Minute}
	}, a, newScripted("b", 9))
	fail := func(id job.ID, code job.Code) {
		a.fails(t, id, code)
		s.Await(id, job.Failed)
	}
	for range 3 {
		own := s.Accept(program(1, "a"))
		a.exit(own, 1)
		s.Await(own, job.Finished)
		fail(s.Accept(program(1, "a")), job.NoExecutable)
		fail(s.Accept(program(1, "a")), job.Unsupported)
		fail(s.Accept(program(1, "a")), job.Refused)
	}
	testenv.WantEqual(t, healthOf(t, s), "healthy 5")

	fail(s.Accept(program(1, "a")), job.SiteFailed)
	testenv.WantEqual(t, healthOf(t, s), "degraded 0")
	if reason := testenv.Must(s.Site(t.Context())).Backends[0].Reason; !strings.Contains(reason, "site-failed at a") {
		t.Errorf("the reason is %q", reason)
	}
	ids := []job.ID{s.Accept(program(1, "a")), s.Accept(program(1, "a")), s.Accept(program(1, "a"))}
	stillWaits := func(id job.ID) {
		s.Await(s.Accept(program(1, "b")), job.Running) // so a later round has passed it over
		s.Await(id, job.Waiting)
	}
	stillWaits(ids[0])

	now.advance(t, s, 11*time.Minute)
	fail(ids[0], job.SiteFailed)
	stillWaits(ids[1])
	now.advance(t, s, 11*time.Minute)
	s.Await(ids[1], job.Running)
	stillWaits(ids[2])
	a.exit(ids[1], 0)
	s.Await(ids[2], job.Running)
	testenv.WantEqual(t, healthOf(t, s), "healthy 5")
}

func TestADrainedBackendKeepsItsJobsAndTakesNoMore(t *testing.T) {
	a, b := newScripted("a", 5), newScripted("b", 1)
	s := start(t, nil, a, b)
	running := s.Await(s.Accept(program(1)), job.Running).ID
	wantRefusal(t, s.SetDrained(t.Context(), s.Alice, "a", true), job.Denied, "admin")
	wantRefusal(t, s.SetDrained(t.Context(), s.Admin, "c", true), job.NotFound, `no backend "c"`)
	for range 2 {
		testenv.Check(t, s.SetDrained(t.Context(), s.Admin, "a", true))
	}
	s.Start(settingsOf(a, b)...)
	tied := s.Accept(program(1, "a"))
	testenv.WantEqual(t, s.Await(s.Accept(program(1)), job.Running).Backend(), "b")
	wantSlots(t, s, job.Slots{Total: 1, Used: 1, Running: 2, Waiting: 1})
	a.exit(running, 0)
	s.Await(running, job.Finished)

	for range 2 {
		testenv.Check(t, s.SetDrained(t.Context(), s.Admin, "a", false))
	}
	s.Await(tied, job.Running)
}
