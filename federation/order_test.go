package federation_test

import (
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func sweepOf(members int64, spec job.Spec) job.Spec {
	spec.Sweep = &job.Sweep{Loops: []job.Loop{{Series: []job.Series{{Words: []string{"${N}"}, Step: 1, Count: members}}}}}
	return spec
}

// running waits until a backend has some jobs that have not ended, and lists them.
func (b *scripted) running(t *testing.T, n int) (ids []job.ID) {
	t.Helper()
	b.await(t, func() bool {
		ids = nil
		for id, status := range b.tasks {
			if status.State != job.Finished {
				ids = append(ids, id)
			}
		}
		return len(ids) >= n
	})
	return ids
}

// turns ends the one job that a backend runs, n times and a minute apart, and lists those jobs.
func turns(t *testing.T, s *fedtest.Site, c *clock, b *scripted, n int) (jobs []*job.Job) {
	t.Helper()
	for range n {
		id := b.running(t, 1)[0]
		s.Await(id, job.Running)
		c.advance(t, s, time.Minute)
		b.exit(id, 0)
		jobs = append(jobs, s.Await(id, job.Finished))
	}
	return jobs
}

func TestManyWaitingJobsDoNotKeepAnothersFirstPastTheNextFreeSlot(t *testing.T) {
	a := newScripted("a", 4)
	s := start(t, nil, a)
	s.Accept(sweepOf(10_004, program(1)))
	first := a.running(t, 4)[0]
	slots := s.Slots()
	testenv.WantEqual(t, slots.Waiting+slots.Running, 10_004)
	bobs := s.AcceptFrom(s.Bob, federation.Submission{Spec: program(1)})
	a.exit(first, 0)
	s.Await(bobs, job.Running)
}

func TestSharesDivideTheTime(t *testing.T) {
	var c clock
	a := newScripted("a", 1)
	s := start(t, func(s *fedtest.Site) {
		c.install(s)
		s.Settings.Limits.KeepFinished, s.Settings.VOs = 1000*time.Hour, []certs.VO{{Name: "small"}, {Name: "large", Standing: job.Standing{Share: 2}}}
	}, a)
	testenv.Check(t, s.SetDrained(t.Context(), s.Admin, "a", true))
	member := func(name, vo string, share float64) certs.Identity {
		who := s.Alice
		who.Name, who.VO, who.Standing.Share = name, vo, share
		return who
	}
	for _, who := range []certs.Identity{member("ann", "small", 0), member("ben", "large", 3), member("cat", "large", 0)} {
		s.Await(s.AcceptFrom(who, federation.Submission{Spec: sweepOf(50, program(1))}).Member(0), job.Waiting)
	}
	testenv.Check(t, s.SetDrained(t.Context(), s.Admin, "a", false))
	had := map[string]int{}
	for _, j := range turns(t, s, &c, a, 24) {
		had[j.Owner]++
	}
	for name, want := range map[string]int{"ann": 8, "ben": 12, "cat": 4} {
		if had[name] < want-1 || had[name] > want+1 {
			t.Errorf("the turns were %v, want %d for %s", had, want, name)
		}
	}
}

func TestPriorityOrdersAnOwnersJobsUntilAgeMakesUpForIt(t *testing.T) {
	var c clock
	a := newScripted("a", 1)
	s := start(t, func(s *fedtest.Site) { c.install(s); s.Settings.Limits.KeepFinished = 100 * time.Hour }, a)
	want := []job.ID{s.Await(s.Accept(program(1)), job.Running).ID, s.Accept(wishing(program(1), "priority", "-1"))}
	c.advance(t, s, 10*time.Hour)
	plain, urgent := s.Accept(program(1)), s.Accept(wishing(program(1), "priority", "5"))
	var got []job.ID
	for _, j := range turns(t, s, &c, a, 4) {
		got = append(got, j.ID)
	}
	testenv.WantEqual(t, got, append(want, urgent, plain))
}

func TestAWideJobOfAHeavyUserAges(t *testing.T) {
	var c clock
	a := newScripted("a", 2)
	s := start(t, func(s *fedtest.Site) { c.install(s); s.Settings.Brokering.Ageing = 10 * time.Minute }, a, newScripted("b", 9))
	s.Await(s.Accept(program(9)), job.Running)
	s.AcceptFrom(s.Bob, federation.Submission{Spec: sweepOf(100, program(1, "a"))})
	a.running(t, 2)
	wide := s.Accept(program(2, "a"))
	endOne := func() {
		id := a.running(t, 2)[0]
		a.exit(id, 0)
		s.Await(id, job.Finished)
	}
	endOne()
	a.running(t, 2)
	s.Await(wide, job.Waiting)
	c.advance(t, s, 10*time.Minute)
	endOne()
	a.exit(a.running(t, 1)[0], 0)
	s.Await(wide, job.Running)
}

func TestCapsAndTheDispatchRate(t *testing.T) {
	var c clock
	capped := newScripted("capped", 9).with(func(s *federation.BackendSettings) { s.MaxRunning = 1 })
	s := start(t, func(s *fedtest.Site) { c.install(s); s.Settings.Brokering.MaxRunning = 2 }, capped, newScripted("open", 9))
	ranOn(s, s.Alice, program(1, "capped"))
	testenv.WantEqual(t, why(t, s, s.Accept(program(1, "capped"))), "capped has 1 job, which is the most (max_running)\nopen is not among the job's queues")
	ranOn(s, s.Alice, program(1))
	third := s.Accept(program(1, "open"))
	ranOn(s, s.Bob, program(1))
	testenv.WantEqual(t, why(t, s, third), "capped is not among the job's queues\nopen has room, but you have 2 jobs running, which is the most (max_running)")

	s.Settings.Brokering = federation.Brokering{DispatchRate: 0.001}
	s.Reconfigure(t.Context(), s.Settings)
	placed := s.Await(third, job.Running).Attempt().Placed
	next := s.Accept(program(1))
	c.advance(t, s, 1000*time.Second)
	if gap := s.Await(next, job.Running).Attempt().Placed.Sub(placed); gap < 1000*time.Second {
		t.Errorf("the next job was placed after %v", gap)
	}
}
