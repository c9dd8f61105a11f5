package slurm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/fork"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/slurm"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func with(spec job.Spec, edit func(*job.Spec)) job.Spec {
	edit(&spec)
	return spec
}

// shows checks that Slurm's own record of a job holds each of the fields.
func (c cluster) shows(t *testing.T, j *job.Job, fields string) {
	t.Helper()
	record := strings.Fields(c.Run("scontrol", "show", "job", j.Attempt().Handle))
	for field := range strings.FieldsSeq(fields) {
		if !slices.Contains(record, field) {
			t.Errorf("Slurm's record lacks %s: %s", field, record)
		}
	}
}

func (c cluster) resources(t *testing.T) {
	s := batchtest.Start(t, c.open(t))
	ids := map[string]job.ID{}
	for want, spec := range map[string]job.Spec{
		"TimeLimit=00:01:00 Requeue=0":               {WallTime: 30},
		"TimeLimit=00:01:00":                         {WallTime: 60},
		"TimeLimit=00:02:00":                         {WallTime: 61},
		"MinMemoryNode=1M":                           {MemoryBytes: 1},
		"NumCPUs=4 NumNodes=1 MinMemoryNode=400M":    {Slots: 4, MemoryBytes: 400 << 20},
		"NumCPUs=4 NumNodes=2 MinMemoryCPU=100M":     {Slots: 4, SlotsPerHost: 2, MemoryBytes: 400 << 20},
		"NumTasks=2 CPUs/Task=3 MinMemoryCPU=51M":    {Slots: 6, Processes: 2, Launch: job.LaunchMPI, MemoryBytes: 301 << 20},
		"TresPerJob=gres:gpu:2 NodeList=n1":          {GPUs: 2},
		"Account=astronomy Partition=main NumCPUs=1": {Project: "astronomy"},
	} {
		spec.Executable = "true"
		ids[want] = s.Accept(spec)
	}
	for want, id := range ids {
		c.shows(t, s.Await(id, job.Finished), want)
	}
	batchtest.Fails(t, s, s.Accept(job.Spec{Executable: "true", Slots: 60}), job.Unsupported, "node configuration is not available")
}

func (c cluster) launch(t *testing.T) {
	spec := fedtest.Shell(`echo "$SLURMD_NODENAME:$SLURM_NTASKS:$RANKS"`)
	spec.Slots, spec.SlotsPerHost, spec.Environment = 4, 2, map[string]string{"RANKS": "own"}
	s := batchtest.Start(t, c.open(t))
	for _, spec.Launch = range []job.Launch{job.LaunchMultiple, job.LaunchMPI} {
		testenv.WantEqual(t, slices.Sorted(strings.FieldsSeq(batchtest.Output(s, spec))), []string{"n1:4:own", "n1:4:own", "n2:4:own", "n2:4:own"})
	}
	options := c.options()
	options.MPILauncher = []string{"env", "RANKS={processes}"}
	testenv.WantEqual(t, batchtest.Output(batchtest.Start(t, slurm.New("", options)), spec), "n1:4:4\n")

	options.MPILauncher = []string{"no-such-mpirun"}
	s = batchtest.Start(t, slurm.New("", options))
	batchtest.Fails(t, s, s.Accept(spec), job.Refused, "no launcher no-such-mpirun")
}

// program runs the script in both of the shells that sites have as /bin/sh.
func (c cluster) program(t *testing.T) {
	for _, shell := range []string{"/bin/dash", "/bin/bash --posix"} {
		t.Run(filepath.Base(shell), func(t *testing.T) {
			programSees(t, c.faulty(t, map[string]string{"sbatch": `sed '1s|.*|#!` + shell + `|' | real "$@"`}, nil).Site)
		})
	}
}

func programSees(t *testing.T, s *fedtest.Site) {
	const directive = "a\r\n#SBATCH --partition=none\n"
	ids := map[string]job.ID{}
	for want, spec := range map[string]job.Spec{
		testenv.Account() + "\n": fedtest.Shell("id -un"),
		"0\n1\n2\n":              fedtest.Shell("ls /proc/$$/fd"),
		directive + "\xff":       fedtest.Shell(`printf %s "$1" "$2"`, directive, "\xff"),
		"40\n50\n204800\n": with(fedtest.Shell("ulimit -n; ulimit -t; ulimit -v"), func(s *job.Spec) {
			s.CPUTime, s.Limits = 50, map[job.Limit]uint64{job.LimitOpenFiles: 40, job.LimitVirtualMemory: 200 << 20}
		}),
		"1\n2\nx\n/none\n": {
			Executable: "/usr/bin/printenv", Arguments: []string{"a.b", "gg_stdout", "OPTIND", "PATH"}, Stdout: "out",
			Environment: map[string]string{"a.b": "1", "gg_stdout": "2", "OPTIND": "x", "PATH": "/none"},
		},
	} {
		ids[want] = s.Accept(spec)
	}
	for want, id := range ids {
		s.Await(id, job.Finished)
		testenv.WantEqual(t, s.Read(id, "out"), want)
	}

	for script, want := range map[string][2]int{"exit 137": {137, 0}, "kill -KILL $$": {137, 9}, "kill -TERM $$": {143, 15}} {
		j := s.Await(s.Accept(fedtest.Shell(script)), job.Finished)
		testenv.WantEqual(t, [2]int{*j.ExitCode, j.Signal}, want)
	}
	batchtest.Fails(t, s, s.Accept(with(fedtest.Shell("kill -XCPU $$"), func(s *job.Spec) { s.CPUTime = 9 })), job.TimeLimit, "CPU time")
	for text, want := range map[string]job.Code{"exit 127\n": "", "#!/no/such/shell\n": job.NoExecutable, "\x7fELF\x00": job.NotExecutable} {
		script := filepath.Join(s.Shared, fmt.Sprint("script", len(text)))
		testenv.Check(t, os.WriteFile(script, []byte(text), 0o755))
		testenv.WantEqual(t, s.Await(s.Accept(job.Spec{Executable: script})).Summary().Code, want)
	}
}

func (c cluster) startWith(t *testing.T, added job.Batch) *fedtest.Site {
	settings := batchtest.Settings("site", c.open(t))
	settings.Batch = added
	return fedtest.New(t).Start(settings)
}

func (c cluster) siteSettings(t *testing.T) {
	s := c.startWith(t, job.Batch{ChargeAccount: "grid", Flags: []string{"--comment=flagged"}, Prologue: "set -eu -- other\necho noise\nexport TOOL=loaded"})
	id := s.Accept(fedtest.Shell(`echo "$TOOL $1"`, "mine"))
	c.shows(t, s.Await(id, job.Finished), "Account=grid Comment=flagged")
	testenv.WantEqual(t, s.Read(id, "out"), "loaded mine\n")

	for words, added := range map[string]job.Batch{
		"prologue failed: no module": {Prologue: "echo no module >&2; false"},
		"prologue failed":            {Prologue: "exit 0"},
		"unrecognized option":        {Flags: []string{"--no-such-flag"}},
	} {
		s = c.startWith(t, added)
		batchtest.Fails(t, s, s.Accept(fedtest.Shell("true")), job.Refused, words)
	}
}

func (c cluster) withdraw(t *testing.T) {
	slow := batchtest.Settings("slow", c.open(t))
	slow.Batch.Flags, slow.MaxQueueTime = []string{"--hold"}, time.Second
	s := fedtest.New(t)
	s.Settings.Retry.Moves = 1
	s.Start(slow, federation.BackendSettings{Name: "other", Type: "fork", Backend: fork.New(fork.Options{Slots: 1})})
	j := s.Await(s.Accept(fedtest.Shell("echo ran")), job.Finished)
	testenv.WantEqual(t, j.Backend(), "other")
	testenv.WantEqual(t, j.Attempts[0].Failure.Code, job.QueueTime)
	testenv.WantEqual(t, c.Run("squeue", "-h", "-t", "all", "-o", "%T", "-j", j.Attempts[0].Handle), "CANCELLED\n")
}

func (c cluster) cancelledThere(t *testing.T) {
	s := batchtest.Start(t, c.open(t))
	gate := testenv.NewGate(t, s.Shared, "gate")
	id := s.Accept(fedtest.Shell(gate.Wait()))
	gate.Reached()
	c.Run("scancel", s.Await(id, job.Running).Attempt().Handle)
	batchtest.Fails(t, s, id, job.SystemCancelled, "cancelled in Slurm")
}

func (c cluster) unseen(t *testing.T) {
	s := batchtest.Start(t, c.blind(c.options()))
	batchtest.Fails(t, s, s.Accept(fedtest.Shell("true")), job.Refused, "workers see session_dir")
}

// carried has the script move the files, with a curl that notes what any account could see of it.
func (c cluster) carried(t *testing.T) {
	tools := batchtest.Tools(t, map[string]string{"curl": `echo "$@" >> $here/seen; env >> $here/seen; exec /usr/bin/curl "$@"`})
	options := c.options()
	options.Unshared = true
	options.ToolsEnv = map[string]string{"SLURM_CONF": c.Env["SLURM_CONF"], "PATH": tools + ":/usr/bin:/bin", "TMPDIR": testenv.OpenDir(t, tools, "scratch")}
	s, ca := fedtest.New(t), testenv.Must(pki.New(testenv.Dir(t)))
	s.ServeFiles(ca, testenv.Must(ca.Host("localhost")))
	s.Start(batchtest.Settings("site", c.blind(options)))

	const odd = "deep/.it's a\n%41?#é"
	source := filepath.Join(s.Shared, "source")
	testenv.Check(t, os.WriteFile(source, []byte("in\n"), 0o644))
	spec := fedtest.Shell(`cp "$1" "$1 copy"; echo more >> changed; ls "$2/sessions/$(id -un)" 2>&1; env >> "$3/seen"`, odd, s.Dir, tools)
	spec.StageIn = []job.Transfer{{Path: odd, URL: "file://" + source}, {Path: "changed", URL: "file://" + source}, {Path: "same", URL: "file://" + source}}
	id := s.Accept(spec)
	handle := s.Await(id, job.Finished).Attempt().Handle
	testenv.WantEqual(t, s.Read(id, odd+" copy")+s.Read(id, "changed"), "in\nin\nmore\n")
	if out := s.Read(id, "out"); !strings.Contains(out, "Permission denied") {
		t.Errorf("the worker saw the gateway's sessions: %s", out)
	}
	seen := string(testenv.Must(os.ReadFile(filepath.Join(tools, "seen")))) + c.Run("scontrol", "show", "job", handle)
	if strings.Count(seen, "/job/changed\n") != 2 || strings.Count(seen, "/job/same\n") != 1 || strings.Contains(seen, "pass=") {
		t.Errorf("want both inputs fetched, the changed one returned, and no pass, in:\n%s", seen)
	}
}
