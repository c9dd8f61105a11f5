package federation_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/runas"
	"gridgate/internal/testenv"
)

func statesOf(j *job.Job) (states []job.State) {
	for _, event := range j.History {
		states = append(states, event.State)
	}
	return states
}

// write plays the program, which leaves a file in its session directory.
func write(t *testing.T, s *fedtest.Site, id job.ID, name, text string) {
	t.Helper()
	w := testenv.Must(s.Workspace(t.Context(), s.Admin, id))
	if err := w.Account.WriteFile(t.Context(), runas.Path{Root: w.Session, Name: name}, []byte(text)); err != nil {
		t.Fatal(err)
	}
}

func TestFinalMeansDelivered(t *testing.T) {
	a := newScripted("a", 2)
	s := start(t, nil, a)
	for want, end := range map[job.State]func(job.ID){
		job.Finished:  func(id job.ID) { a.exit(id, 1) },
		job.Cancelled: func(id job.ID) { testenv.Must(s.Cancel(t.Context(), s.Alice, id)) },
	} {
		spec, target := program(1), filepath.Join(s.Shared, string(want))
		spec.StageOut = []job.Transfer{{Path: "out", URL: "file://" + target}}
		id := s.Await(s.Accept(spec), job.Running).ID
		write(t, s, id, "out", "so far")
		end(id)
		states := statesOf(s.Await(id))
		if !slices.Equal(states, []job.State{job.Waiting, job.StagingIn, job.Running, job.StagingOut, want}) {
			t.Errorf("history = %v", states)
		}
		if got, err := os.ReadFile(target); string(got) != "so far" {
			t.Errorf("the %s job delivered %q (%v)", want, got, err)
		}
	}
}

func TestUndeliverableOutputFailsTheJobAndLosesNothing(t *testing.T) {
	a := newScripted("a", 1)
	s := start(t, nil, a)
	taken := filepath.Join(s.Shared, "taken")
	testenv.Must(os.Create(taken)).Close()
	spec := program(1)
	spec.StageOut, spec.CleanUp = []job.Transfer{{Path: "out", URL: "file://" + taken, Creation: job.DontOverwrite}}, []string{"out"}
	id := s.Await(s.Accept(spec), job.Running).ID
	write(t, s, id, "out", "a week's work")
	a.exit(id, 0)
	j := s.Await(id, job.Failed)
	if j.Failure.Code != job.StageOutFailed || *j.ExitCode != 0 || s.Read(id, "out") != "a week's work" {
		t.Errorf("the job ended as %+v", j.Summary())
	}
}

func TestAHeldJobRunsOnlyOnceItHasAllItAwaits(t *testing.T) {
	s := start(t, nil, newScripted("a", 1))
	spec := program(1)
	spec.StageIn = []job.Transfer{{Path: "one"}, {Path: "sub/../two"}}
	id := s.AcceptFrom(s.Alice, federation.Submission{Spec: spec, CommitWithin: time.Hour})
	testenv.Must(s.Uploaded(t.Context(), s.Alice, id, "one", 1))
	if got := testenv.Must(s.Commit(t.Context(), s.Alice, id)).Summary(); got.State != job.Held || got.Reason != "awaiting the upload of two" {
		t.Errorf("the job is %+v", got)
	}
	testenv.Must(s.Uploaded(t.Context(), s.Alice, id, "two", 1))
	s.Await(id, job.Running)
}

func TestHeldJobsFailAndFinalOnesAreForgotten(t *testing.T) {
	a, now := newScripted("a", 2), &clock{}
	s := start(t, now.install, a)
	held := s.AcceptFrom(s.Alice, federation.Submission{Spec: program(1), CommitWithin: 10 * time.Minute})
	keyed := federation.Submission{Spec: program(1), Key: "k"}
	done, running := s.Await(s.AcceptFrom(s.Alice, keyed), job.Running).ID, s.Await(s.Accept(program(1)), job.Running).ID
	session := testenv.Must(s.Workspace(t.Context(), s.Alice, done)).Session
	a.exit(done, 0)
	s.Await(done)

	now.advance(t, s, 30*time.Minute)
	if code := s.Await(held, job.Failed).Failure.Code; code != job.HoldExpired {
		t.Errorf("the held job failed with %s", code)
	}
	s.Await(done, job.Finished)

	now.advance(t, s, 31*time.Minute)
	_, err := s.Wait(t.Context(), s.Alice, done, func(*job.Job) bool { return false })
	wantRefusal(t, err, job.NotFound, "there is no job")
	if _, err := os.Stat(session); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the expired job's files: %v", err)
	}
	s.Await(running, job.Running)
	if s.AcceptFrom(s.Alice, keyed) == done {
		t.Error("the expired job's key still names it")
	}
}

func TestAKeyOutlivesItsRemovedJobByAtMostAnHour(t *testing.T) {
	a, now := newScripted("a", 1), &clock{}
	s := start(t, now.install, a)
	keyed := federation.Submission{Spec: program(1), Key: "k"}
	id := s.Await(s.AcceptFrom(s.Alice, keyed), job.Running).ID
	a.exit(id, 0)
	s.Await(id)
	testenv.Check(t, s.Clean(t.Context(), s.Alice, id))

	_, err := s.Submit(t.Context(), s.Alice, keyed)
	wantRefusal(t, err, job.WrongState, "has ended and been removed")

	now.advance(t, s, 61*time.Minute)
	s.ReviewKeys()
	ticks := time.Tick(time.Millisecond) // a key's end raises no event
	for deadline := time.Now().Add(testenv.Patience); job.HasCode(err, job.WrongState) && time.Now().Before(deadline); <-ticks {
		_, err = s.Submit(t.Context(), s.Alice, keyed)
	}
	testenv.Check(t, err)
}

func TestASubmitThatIsNeverAnsweredFailsAndSaysSo(t *testing.T) {
	a, now := newScripted("a", 1), &clock{}
	s := start(t, now.install, a)
	a.edit(func() { a.silence = errors.New("timed out") })
	id := s.Accept(program(1))
	a.await(t, func() bool { return a.silenced >= 2 })
	now.advance(t, s, 2*time.Hour)
	wantRefusal(t, s.Await(id, job.Failed).Failure, job.Lost, "may or may not have run")
}

func TestARefusedSuspensionLeavesTheJobRunning(t *testing.T) {
	a := newScripted("a", 1)
	a.site.Suspends = true
	s := start(t, nil, a)
	id := s.Await(s.Accept(program(1)), job.Running).ID
	_, err := s.Suspend(t.Context(), s.Alice, id)
	wantRefusal(t, err, job.Unsupported, "would not have the job suspended")
	wantRefusal(t, s.Clean(t.Context(), s.Alice, id), job.WrongState, "cancel it")
}

// notifierFunc makes a function a federation.Notifier.
type notifierFunc func(context.Context, federation.Notice) error

func (f notifierFunc) Notify(ctx context.Context, notice federation.Notice) error {
	return f(ctx, notice)
}

func TestAJobThatIsOverBeforeItIsSeenToRunStillShowsThatState(t *testing.T) {
	a, told := newScripted("a", 1), make(chan job.State)
	a.site.HasQueue = true
	s := start(t, func(s *fedtest.Site) {
		s.Settings.Notifiers = map[string]federation.Notifier{"test": notifierFunc(func(_ context.Context, notice federation.Notice) error {
			told <- notice.State
			return nil
		})}
	}, a)
	want := []job.State{job.Running, job.Finished}
	id := s.AcceptFrom(s.Alice, federation.Submission{Spec: program(1), Callbacks: []job.Callback{{Protocol: "test", URL: "u", States: want}}})
	s.Await(id, job.Queued)
	a.exit(id, 0)
	testenv.WantEqual(t, <-told, job.Running)
	testenv.WantEqual(t, <-told, job.Finished)
	testenv.WantEqual(t, statesOf(s.Await(id)), []job.State{job.Waiting, job.StagingIn, job.Queued, job.Running, job.Finished})
}

func TestCallbacksSurviveAFailureAndARestartInOrder(t *testing.T) {
	a, told := newScripted("a", 1), make(chan job.State)
	notifiers := func(notify notifierFunc) map[string]federation.Notifier {
		return map[string]federation.Notifier{"test": notify}
	}
	s := start(t, func(s *fedtest.Site) {
		s.Settings.Notifiers = notifiers(func(context.Context, federation.Notice) error { return errors.New("nobody listens") })
	}, a)
	want := []job.State{job.Waiting, job.Running, job.Finished}
	id := s.AcceptFrom(s.Alice, federation.Submission{Spec: program(1), Callbacks: []job.Callback{{Protocol: "test", URL: "u", States: want}}})
	s.Await(id, job.Running)
	a.exit(id, 0)
	s.Await(id)

	s.Settings.Notifiers = notifiers(func(_ context.Context, notice federation.Notice) error {
		told <- notice.State
		return nil
	})
	s.Start(a.settings())
	if got := []job.State{<-told, <-told, <-told}; !slices.Equal(got, want) {
		t.Errorf("told %v, want %v", got, want)
	}
	s.Until(id, func(j *job.Job) bool { return j.NotifyAt.IsZero() })
}
