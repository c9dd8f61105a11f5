package federation_test

import (
	"fmt"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// inOneRound has placement find together all the jobs that submit sends.
func inOneRound(t *testing.T, s *fedtest.Site, backend string, submit func()) {
	t.Helper()
	testenv.Check(t, s.SetDrained(t.Context(), s.Admin, backend, true))
	submit()
	testenv.Check(t, s.SetDrained(t.Context(), s.Admin, backend, false))
}

func TestOneOwnersJobsUnderTwoCapsAreAllPlaced(t *testing.T) {
	a := newScripted("a", 9)
	s := start(t, nil, a)
	capped := s.Alice
	capped.Standing.MaxRunning = 1
	inOneRound(t, s, "a", func() {
		s.AcceptFrom(capped, federation.Submission{Spec: program(1)})
		s.Accept(program(1))
	})
	a.running(t, 2)
}

func TestAMemberDearerThanTheFirstNeitherPassesTheBudgetNorStallsOthers(t *testing.T) {
	var c clock
	a := priced("a", 9, "1", 1)
	s := start(t, c.install, a)
	spec := program(1)
	for i, minutes := range []time.Duration{1, 20} {
		spec.Arguments = []string{fmt.Sprint(i)}
		id := s.Await(s.Accept(spec), job.Running).ID
		c.advance(t, s, minutes*time.Minute)
		a.exit(id, 0)
		s.Await(id, job.Finished)
	}
	spec.Arguments = []string{"${N}"}
	sweep := s.Accept(sweepOf(2, wishing(spec, "budget", "10")))
	s.Await(sweep.Member(0), job.Running)
	testenv.WantError(t, s.Await(sweep.Member(1), job.Failed).Failure, "the budget of 10 is spent")
	s.Await(s.AcceptFrom(s.Bob, federation.Submission{Spec: program(1)}), job.Running)
}

func TestACenturyOfWallTimeIsPlannedFor(t *testing.T) {
	a := newScripted("a", 1)
	s := start(t, brokering(federation.Brokering{Policy: "cost"}), a)
	spec := program(1)
	spec.WallTime = 100 * 365 * 24 * 3600
	first, second := s.Await(s.Accept(spec), job.Running).ID, s.Accept(spec)
	testenv.Check(t, s.PlaceNow(t.Context()))
	a.exit(first, 0)
	s.Await(second, job.Running)
}

func TestAJobWiderThanOurShareHoldsNoSlotsBack(t *testing.T) {
	a := newScripted("a", 4)
	a.site.Foreign = 2
	s := start(t, nil, a)
	wide := s.Accept(program(3))
	s.Await(s.Accept(program(1)), job.Running)
	s.Await(wide, job.Waiting)
}
