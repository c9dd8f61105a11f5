package federation_test

import (
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func TestSlotsAreSummed(t *testing.T) {
	s := start(t, nil, newScripted("a", 10), newScripted("b", 22))
	for range 6 {
		if j := s.Await(s.Accept(program(1)), job.Running); j.Backend() != "b" {
			t.Errorf("the job went to %s, which has less room", j.Backend())
		}
	}
	wantSlots(t, s, job.Slots{Total: 32, Free: 26, Used: 6, Running: 6})
}

func TestAcceptedJobsAreCountedAtOnce(t *testing.T) {
	s := start(t, nil, newScripted("a", 4))
	var submitting sync.WaitGroup
	for range 100 {
		submitting.Go(func() { testenv.Must(s.Submit(t.Context(), s.Alice, federation.Submission{Spec: program(1)})) })
	}
	submitting.Wait()
	if slots := s.Slots(); slots.Running+slots.Waiting != 100 || slots.Running > 4 || slots.Free != 0 || slots.Used != 4 {
		t.Errorf("slots = %+v, want 100 jobs on 4 used slots", slots)
	}
}

func TestHeldAndTiedJobsTakeOnlyTheirOwn(t *testing.T) {
	s := start(t, nil, newScripted("a", 2), newScripted("b", 5))
	s.AcceptFrom(s.Alice, federation.Submission{Spec: program(5), CommitWithin: time.Hour})
	s.Await(s.Accept(program(2, "a")), job.Running)
	s.Accept(program(2, "a"))
	wantSlots(t, s, job.Slots{Total: 7, Free: 5, Used: 2, Running: 1, Waiting: 1})
}

func TestAJobBindsLateToTheFirstBackendWithRoom(t *testing.T) {
	a, b := newScripted("a", 1), newScripted("b", 1)
	s := start(t, nil, a, b)
	s.Await(s.Accept(program(1, "a")), job.Running)
	onB := s.Await(s.Accept(program(1, "b")), job.Running)
	late := s.Accept(program(1))
	b.exit(onB.ID, 0)
	if got := s.Await(late, job.Running).Backend(); got != "b" {
		t.Errorf("the job ran on %s", got)
	}
}

func TestAWideJobIsNotStarvedButBlocksOnlyItsBackend(t *testing.T) {
	a := newScripted("a", 2)
	s := start(t, nil, a, newScripted("b", 1))
	first := s.Await(s.Accept(program(1, "a")), job.Running)
	wide, narrow := s.Accept(program(2)), s.Accept(program(1, "a"))
	s.Await(s.Accept(program(1, "b")), job.Running)
	a.exit(first.ID, 0)
	s.Await(wide, job.Running)
	s.Await(narrow, job.Waiting)
}

func TestABusyClusterTakesATenthMore(t *testing.T) {
	cluster := newScripted("cluster", 20)
	cluster.site.HasQueue, cluster.site.Foreign = true, 20
	s := start(t, nil, cluster, newScripted("other", 1))
	ids := []job.ID{s.Accept(program(1, "cluster")), s.Accept(program(1, "cluster")), s.Accept(program(1, "cluster"))}
	s.Await(ids[0], job.Queued)
	s.Await(ids[1], job.Queued)
	s.Await(s.Accept(program(1, "other")), job.Running) // so a later round has passed the third over
	s.Await(ids[2], job.Waiting)
	wantSlots(t, s, job.Slots{Total: 21, Used: 21, Running: 1, Waiting: 3})
}

func TestASilentBackendOffersNothingAndLosesNothing(t *testing.T) {
	a := newScripted("a", 3)
	a.site.Refresh = time.Millisecond
	s := start(t, nil, a, newScripted("b", 1))
	running := s.Await(s.Accept(program(1, "a")), job.Running)

	a.edited(t, func() { a.silence = errors.New("no route") })
	a.await(t, func() bool { return a.silenced >= 2 })
	site := testenv.Must(s.Site(t.Context()))
	if got := site.Backends[0]; got.Health != federation.Down || got.Reason != "no route" || site.Slots.Total != 1 {
		t.Errorf("site = %+v", site)
	}
	s.Await(running.ID, job.Running)

	a.edit(func() { a.silence = nil })
	a.exit(running.ID, 3)
	if j := s.Await(running.ID, job.Finished); *j.ExitCode != 3 {
		t.Errorf("exit code = %d", *j.ExitCode)
	}
}

func TestAReloadMovesWaitingJobsAndFollowsRunningOnes(t *testing.T) {
	old, added := newScripted("old", 1), newScripted("new", 1)
	s := start(t, nil, old)
	running := s.Await(s.Accept(program(1)), job.Running)
	free, tied := s.Accept(program(1)), s.Accept(program(1, "old"))
	s.Settings.Backends = settingsOf(added)
	s.Reconfigure(t.Context(), s.Settings)

	if got := s.Await(free, job.Running).Backend(); got != "new" {
		t.Errorf("the waiting job ran on %s", got)
	}
	if got := s.Await(tied, job.Failed).Failure.Code; got != job.UnknownQueue {
		t.Errorf("the job tied to the removed backend failed with %s", got)
	}
	old.exit(running.ID, 0)
	s.Await(running.ID, job.Finished)
}

// TestRandomWorkKeepsTheBooks submits, cancels, ends jobs and restarts at random.
func TestRandomWorkKeepsTheBooks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	backends := []*scripted{newScripted("a", 3), newScripted("b", 5)}
	s := start(t, nil, backends...)
	var ids []job.ID
	for range 300 {
		switch roll := random.IntN(20); {
		case roll < 10 || len(ids) == 0:
			ids = append(ids, s.Accept(program(1+random.IntN(3), []string{"a", "b", job.AnyQueue}[random.IntN(3)])))
		case roll < 13:
			if _, err := s.Cancel(t.Context(), s.Alice, ids[random.IntN(len(ids))]); err != nil && !job.HasCode(err, job.WrongState) {
				t.Fatal(err)
			}
		case roll < 19:
			endAll(backends[random.IntN(2)])
		default:
			s.Start(settingsOf(backends...)...)
		}
	}
	for _, id := range ids {
		for _, b := range backends {
			b.exit(id, 0)
		}
	}
	checkBooks(t, s, ids, map[string]int{"a": 3, "b": 5})
}

func endAll(b *scripted) {
	b.edit(func() {
		for id := range b.tasks {
			b.tasks[id] = federation.Status{State: job.Finished, ExitCode: new(0)}
		}
	})
}

func checkBooks(t *testing.T, s *fedtest.Site, ids []job.ID, sizes map[string]int) {
	t.Helper()
	var attempts []job.Attempt
	for _, id := range ids {
		j := s.Await(id, job.Finished, job.Cancelled)
		if attempts = append(attempts, j.Attempts...); len(j.Attempts) > 1 {
			t.Errorf("job %s had %d attempts", id, len(j.Attempts))
		}
	}
	for _, at := range attempts {
		used := 0
		for _, other := range attempts {
			if other.Backend == at.Backend && !other.Placed.After(at.Placed) && other.Ended.After(at.Placed) {
				used += other.Slots
			}
		}
		if used > sizes[at.Backend] {
			t.Errorf("%s had %d slots in use at %v", at.Backend, used, at.Placed)
		}
	}
	wantSlots(t, s, job.Slots{Total: 8, Free: 8})
}
