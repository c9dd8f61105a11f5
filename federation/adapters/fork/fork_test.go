package fork_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/fork"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func TestSuite(t *testing.T) {
	adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend { return fork.New(fork.Options{Slots: 4}) }})
}

func start(t *testing.T) *fedtest.Site {
	t.Parallel()
	backend := fork.New(fork.Options{Slots: 4, MPILauncher: []string{"env", "RANKS={processes}"}})
	return fedtest.New(t).Start(federation.BackendSettings{Name: "here", Type: "fork", Backend: backend})
}

func TestWhatTheProgramSees(t *testing.T) {
	with := func(spec job.Spec, edit func(*job.Spec)) job.Spec {
		edit(&spec)
		return spec
	}
	for name, c := range map[string]struct {
		spec job.Spec
		want string
	}{
		"its account":            {fedtest.Shell("id -un"), testenv.Account() + "\n"},
		"bytes that are no text": {fedtest.Shell(`printf %s "$1"`, "\xff\xfe"), "\xff\xfe"},
		"a program on PATH":      {job.Spec{Executable: "echo", Arguments: []string{"found"}, Stdout: "out"}, "found\n"},
		"no other descriptor":    {fedtest.Shell("ls /proc/$$/fd"), "0\n1\n2\n"},
		"no ignored signal":      {fedtest.Shell("grep -c 'Sig\\(Ign\\|Blk\\):.0*$' /proc/self/status"), "2\n"},
		"the usual timers":       {fedtest.Shell("cat /proc/self/timerslack_ns"), "50000\n"},
		"none of our variables":  {fedtest.Shell("echo ${GORACE-unset}"), "unset\n"},
		"its limits": {with(fedtest.Shell("ulimit -n; ulimit -t; ulimit -v; ls /proc/$$/fd"), func(s *job.Spec) {
			s.CPUTime, s.Limits = 50, map[job.Limit]uint64{job.LimitOpenFiles: 40, job.LimitVirtualMemory: 200 << 20}
		}), "40\n50\n204800\n0\n1\n2\n"},
		"the MPI launcher, once": {with(fedtest.Shell("echo $RANKS"), func(s *job.Spec) { s.Slots, s.Launch = 3, job.LaunchMPI }), "3\n"},
		"a lingering child":      {fedtest.Shell("mkfifo f; cat f & echo late > f"), "late\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			id := s.Accept(c.spec)
			s.Await(id, job.Finished)
			if got := s.Read(id, "out"); got != c.want {
				t.Errorf("output = %q, want %q", got, c.want)
			}
		})
	}
}

func TestAShepherdTendsOneJobAfterAnother(t *testing.T) {
	s := start(t)
	busy := s.Await(s.Accept(fedtest.Shell("i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done; exit 3")), job.Finished)
	idle := s.Await(s.Accept(job.Spec{Executable: "/bin/true"}), job.Finished)
	testenv.WantEqual(t, idle.Attempt().Handle, busy.Attempt().Handle)
	testenv.WantEqual(t, *idle.ExitCode, 0)
	if first, second := *busy.Attempt().Used.CPUSeconds, *idle.Attempt().Used.CPUSeconds; second >= first {
		t.Errorf("the second job is charged %g s after one that used %g s", second, first)
	}

	// One that was killed while it was idle costs the next job nothing.
	testenv.Check(t, syscall.Kill(testenv.Must(strconv.Atoi(idle.Attempt().Handle)), syscall.SIGKILL))
	s.Await(s.Accept(job.Spec{Executable: "/bin/true"}), job.Finished)
}

// forgetful hears how a job ended, and dies before it can store that.
type forgetful struct {
	federation.Backend
	heard chan federation.Status
}

func (b forgetful) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	status, err := b.Backend.Submit(ctx, task)
	if err == nil && status.State != job.Finished {
		status, _ = b.Await(ctx, task, status.State) // the test judges the status
	}
	b.heard <- status
	<-ctx.Done()
	return federation.Status{}, ctx.Err()
}

func TestASuccessThatWasToldButNotStoredOutlivesItsShepherd(t *testing.T) {
	t.Parallel()
	first := forgetful{fork.New(fork.Options{}), make(chan federation.Status)}
	s := fedtest.New(t).Start(federation.BackendSettings{Name: "here", Type: "fork", Backend: first})
	spec := fedtest.Shell("printf x")
	spec.AppendOutput = true
	id := s.Accept(spec)
	status := <-first.heard
	testenv.WantEqual(t, status.State, job.Finished)
	shepherd := testenv.Must(unix.PidfdOpen(testenv.Must(strconv.Atoi(status.Handle)), 0))
	defer unix.Close(shepherd)
	s.Stop()
	for ended, err := 0, error(unix.EINTR); ended <= 0; ended, err = unix.Poll([]unix.PollFd{{Fd: int32(shepherd), Events: unix.POLLIN}}, int(testenv.Patience.Milliseconds())) {
		if !errors.Is(err, unix.EINTR) {
			t.Fatalf("the shepherd has not left: %v", err)
		}
	}
	s.Start(federation.BackendSettings{Name: "here", Type: "fork", Backend: fork.New(fork.Options{})})
	testenv.WantEqual(t, *s.Await(id, job.Finished).ExitCode, 0)
	testenv.WantEqual(t, s.Read(id, "out"), "x")
}

func TestScripts(t *testing.T) {
	for text, want := range map[string]job.Code{"exit 0\n": "", "#!/no/such/shell\n": job.NoExecutable, "\x7fELF\x00": job.NotExecutable} {
		for _, cpu := range []job.Seconds{0, 9} { // with and without the limiter
			t.Run(fmt.Sprintf("%q %d", text, cpu), func(t *testing.T) {
				s := start(t)
				script := filepath.Join(s.Shared, "script")
				if err := os.WriteFile(script, []byte(text), 0o755); err != nil {
					t.Fatal(err)
				}
				if got := s.Await(s.Accept(job.Spec{Executable: script, CPUTime: cpu})).Summary(); got.Code != want {
					t.Errorf("the job ended as %+v, want the code %q", got, want)
				}
			})
		}
	}
}

func TestCPUTimeLimit(t *testing.T) {
	s := start(t)
	spec := fedtest.Shell("while :; do :; done")
	spec.CPUTime = 1
	if failure := s.Await(s.Accept(spec), job.Failed).Failure; failure.Code != job.TimeLimit || failure.Field != "cpu_time_s" {
		t.Errorf("failure = %+v", failure)
	}
}

func TestCancelEndsADaemonThatIgnoresTERM(t *testing.T) {
	s := start(t)
	daemon, main := testenv.NewGate(t, s.Shared, "daemon"), testenv.NewGate(t, s.Shared, "main")
	id := s.Accept(fedtest.Shell("(trap '' TERM; setsid " + daemon.Wait() + " &); " + main.Wait()))
	daemon.Reached()
	testenv.Must(s.Cancel(t.Context(), s.Alice, id))
	s.Await(id, job.Cancelled)
	if !daemon.Deserted(0) {
		t.Error("the job is cancelled while its daemon lives")
	}
}

func TestNothingOutlivesAJob(t *testing.T) {
	s := start(t)
	daemon, main := testenv.NewGate(t, s.Shared, "daemon"), testenv.NewGate(t, s.Shared, "main")
	id := s.Accept(fedtest.Shell("(setsid " + daemon.Wait() + " &); " + main.Wait()))
	daemon.Reached()
	main.Open()
	if j := s.Await(id, job.Finished); *j.ExitCode != 0 || !daemon.Deserted(0) {
		t.Errorf("exit code = %d, daemon ended = %v", *j.ExitCode, daemon.Deserted(0))
	}
}

func TestSuspensionStopsTheProcessesAndTheClock(t *testing.T) {
	s := start(t)
	gate := testenv.NewGate(t, s.Shared, "gate")
	spec := fedtest.Shell("echo $$; " + gate.Wait())
	spec.WallTime = 3
	id := s.Accept(spec)
	s.Await(id, job.Running)
	gate.Reached()
	testenv.Must(s.Suspend(t.Context(), s.Alice, id))

	// A later job with the same limit is the clock.
	spec.Arguments[1] = testenv.NewGate(t, s.Shared, "never").Wait()
	s.Await(s.Accept(spec), job.Failed)
	if stat := string(testenv.Must(os.ReadFile("/proc/" + strings.TrimSpace(s.Read(id, "out")) + "/stat"))); !strings.Contains(stat, ") T ") {
		t.Errorf("the suspended process is not stopped: %s", stat)
	}
	gate.Open()
	testenv.Must(s.Resume(t.Context(), s.Alice, id))
	s.Await(id, job.Finished)
}

func TestSignalsToTheShepherd(t *testing.T) {
	for signal, want := range map[syscall.Signal]job.Code{syscall.SIGTERM: "", syscall.SIGKILL: job.Lost} {
		t.Run(signal.String(), func(t *testing.T) {
			s := start(t)
			gate := testenv.NewGate(t, s.Shared, "gate")
			id := s.Accept(fedtest.Shell("exec " + gate.Wait()))
			shepherd := testenv.Must(strconv.Atoi(s.Await(id, job.Running).Attempt().Handle))
			gate.Reached()
			if err := syscall.Kill(shepherd, signal); err != nil {
				t.Fatal(err)
			}
			if want == "" {
				gate.Open()
			} else if !gate.Deserted(testenv.Patience) {
				t.Error("the program outlived its shepherd")
			}
			if got := s.Await(id).Summary(); got.Code != want {
				t.Errorf("the job ended as %+v, want the code %q", got, want)
			}
		})
	}
}

func TestAMissingLauncherIsNamed(t *testing.T) {
	_, err := fork.New(fork.Options{MPILauncher: []string{"no-such-mpirun"}}).Probe(t.Context())
	if err == nil || !strings.Contains(err.Error(), "no-such-mpirun") {
		t.Errorf("Probe gave %v", err)
	}
}

// BenchmarkShortJobs counts the gateway's allocations over a job's whole life.
func BenchmarkShortJobs(b *testing.B) {
	s := fedtest.New(b).Start(federation.BackendSettings{Name: "here", Type: "fork", Backend: fork.New(fork.Options{Slots: 1})})
	b.ReportAllocs()
	for b.Loop() {
		s.Await(s.Accept(job.Spec{Executable: "/bin/true"}), job.Finished)
	}
}
