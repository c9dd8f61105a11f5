package translators_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

const (
	rslStdout  = job.SessionDir + "/stdout"
	rslScratch = job.HomeDir + "/gram_scratch"
)

// rslCases follow "&(executable=x)".
var rslCases = map[string]job.Spec{
	`(ARG_u_MENTS=a "" "b c")(project=p)(queue=q)(username=u)`: {
		Arguments: []string{"a", "", "b c"}, Project: "p", Queues: []string{"q"}, Account: "u",
	},
	`(directory=a)(&(directory="~/b"))`: {Directory: job.HomeDir + "/b"},
	`(environment=(A "")(B $(HOME)/b)(LD_LIBRARY_PATH /c))(library_path=/a /b)`: {
		Environment: map[string]string{"A": "", "B": job.HomeDir + "/b", "LD_LIBRARY_PATH": "/a:/b:/c"},
	},
	`(count=3)(max_memory=2)`:                  {Slots: 3, Launch: job.LaunchMultiple, MemoryBytes: 6 << 20},
	`(count=3)(jobtype=Single)(min_memory=2)`:  {Slots: 3, MemoryBytes: 2 << 20},
	`(count=2)(host_count=4)(job_type=mpi)`:    {Slots: 4, Hosts: 4, Processes: 2, Launch: job.LaunchMPI},
	`(count=010)(max_time=2)`:                  {Slots: 10, Launch: job.LaunchMultiple, WallTime: 120},
	`(maxtime=9)(maxwalltime=2)(maxcputime=1)`: {WallTime: 120, CPUTime: 60},

	`(two_phase=5)(dry_run=no)(save_state=yes)(gram_myjob=collective)`: {},
	`(stdin=/dev/null)(stdout=/dev/null)`:                              {},
	`(stdin=in)(stdout=file:///tmp/a%20b)(stderr=file://$(HOME)/e)`: {
		Stdin: "in", Stdout: "/tmp/a b", Stderr: job.HomeDir + "/e", AppendOutput: true,
	},
	`(stdout=https://h:1/o)(stderr=https://h:1/o)`: {
		Stdout: rslStdout, Stderr: rslStdout, StageOut: []job.Transfer{{Path: rslStdout, URL: "https://h:1/o", GASS: true, Live: true}},
	},
	`(executable=https://h:1/a/run.sh)(stdin=ftp://h/in)`: {
		Executable: job.SessionDir + "/bin/run.sh", Stdin: job.SessionDir + "/stdin",
		StageIn: []job.Transfer{
			{Path: job.SessionDir + "/bin/run.sh", URL: "https://h:1/a/run.sh", GASS: true, Executable: true},
			{Path: job.SessionDir + "/stdin", URL: "ftp://h/in"},
		},
	},
	`(file_stage_in=(http://h/a a))(file_stage_in_shared=(/tmp/100% b))(file_stage_out=(c ftp://h/c))(file_clean_up=a b)`: {
		StageIn:  []job.Transfer{{Path: "a", URL: "http://h/a"}, {Path: "b", URL: "file:///tmp/100%25"}},
		StageOut: []job.Transfer{{Path: "c", URL: "ftp://h/c"}}, CleanUp: []string{"a", "b"},
	},
	`(directory=$(SCRATCH_DIRECTORY))(scratch_dir=.)`: {
		Directory: rslScratch, Scratch: rslScratch, Environment: map[string]string{"SCRATCH_DIRECTORY": rslScratch},
	},
}

// rslOneWayCases say something that ToRSL spells in another way.
var rslOneWayCases = map[string]job.Spec{
	`(jobname=n)`: {Name: "n"},
	`(stdout=x-gass-cache://a tag)(file_stage_out=(x-gass-cache://a ftp://h/a))`: {
		Stdout: rslStdout, StageOut: []job.Transfer{{Path: rslStdout, URL: "ftp://h/a"}},
	},
	`(stdout=(out)(http://h/o tag))`: {Stdout: rslStdout, StageOut: []job.Transfer{
		{Path: rslStdout, URL: "file:out", Creation: job.Append, Live: true}, {Path: rslStdout, URL: "http://h/o", Live: true},
	}},
}

func expectFromRSL(t *testing.T, text string, want job.Spec) {
	t.Helper()
	got, err := translators.FromRSL([]byte(text), translators.RSLOptions{})
	if diff := cmp.Diff([]job.Spec{want}, got); diff != "" {
		t.Errorf("%s: %v (-want +got)\n%s", text, err, diff)
	}
}

func TestRSLAttributes(t *testing.T) {
	for text, want := range rslOneWayCases {
		want.Executable = "x"
		expectFromRSL(t, "&(executable=x)"+text, want)
	}
	for text, want := range rslCases {
		if want.Executable == "" {
			want.Executable = "x"
		}
		expectFromRSL(t, "&(executable=x)"+text, want)
		written, warnings := translators.ToRSL(&want)
		if expectFromRSL(t, written, want); len(warnings) > 0 {
			t.Errorf("%s gave the warnings %q", text, warnings)
		}
	}
}

func TestRSLMultiRequest(t *testing.T) {
	const text = `+(rsl_substitution=(D /bin))(&(executable=$(D)/a)(label=one))(+(&(executable=$(D)/b)(resourceManagerContact=h)))`
	got, err := translators.FromRSL([]byte(text), translators.RSLOptions{})
	if diff := cmp.Diff([]job.Spec{{Name: "one", Executable: "/bin/a"}, {Executable: "/bin/b"}}, got); diff != "" {
		t.Errorf("%v (-want +got)\n%s", err, diff)
	}
}

func TestRSLJobsShareNoScratchDirectory(t *testing.T) {
	const one = "(&(executable=x)(scratch_dir=/tmp/))"
	got := testenv.Must(translators.FromRSL([]byte("+"+one+one), translators.RSLOptions{Unique: "_u"}))
	if got[0].Scratch != "/tmp/gram_scratch_u" || got[1].Scratch != "/tmp/gram_scratch_u_1" {
		t.Errorf("got %+v", got)
	}
}

func TestRSLOrdersToAGatekeeper(t *testing.T) {
	for value, want := range map[string]time.Duration{"yes": time.Minute, "no": 0, "0": 0, "7": 7 * time.Second} {
		text := "&(restart=https://h:1/id/)(stdout=https://h:2/o)(stdout_position=5)(remote_io_url=u)(two_phase=" + value + ")"
		got := testenv.Must(translators.ReadRSLRequest([]byte(text), translators.RSLOptions{}))
		if got.TwoPhase != want || got.Restart != "https://h:1/id/" || got.RemoteIOURL != "u" || got.Stdout.Position != 5 || got.Stderr.Given {
			t.Errorf("%s gave %+v", text, got)
		}
	}
}

func TestToRSLWarnsOfWhatItCannotSay(t *testing.T) {
	text, warnings := translators.ToRSL(&job.Spec{
		Name: "n", Executable: "x", WallTime: 61, Queues: []string{"a", "b"}, OS: "LINUX",
		Slots: 4, Processes: 2, Launch: job.LaunchMPI, Limits: map[job.Limit]uint64{job.LimitOpenFiles: 9},
		StageIn:  []job.Transfer{{Path: "up"}, {Path: "in", URL: "ftp://h/in", Login: &job.Login{User: "u", Password: "secret"}}},
		StageOut: []job.Transfer{{Path: "out", URL: "ftp://h/out", Creation: job.Append}},
	})
	const want = `&(executable = "x")
 (job_type = "mpi")
 (count = "2")
 (max_wall_time = "2")
 (queue = "a")
 (file_stage_in = ("ftp://h/in" "in"))
 (file_stage_out = ("out" "ftp://h/out"))
`
	wantWarnings := []string{
		"RSL gives each process one slot, so the job asks for 2 and not 4",
		"RSL counts max_wall_time in whole minutes, so it is rounded up to 2",
		"RSL names one queue, so b is left out",
		"RSL cannot say that the client moves up itself",
		"RSL cannot say the login for in",
		"RSL cannot say the creation flag append of out",
		"RSL cannot say the job's name",
		"RSL cannot say the operating system",
		"RSL cannot say the limit open_files",
	}
	if diff := cmp.Diff(want, text) + cmp.Diff(wantWarnings, warnings); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestRSLSamplesAreRead(t *testing.T) {
	files := testenv.Must(filepath.Glob(testenv.Shared(t, "data/rsl") + "/*.rsl"))
	if len(files) == 0 {
		t.Fatal("there are no samples")
	}
	options := translators.RSLOptions{Variables: map[string]string{"GLOBUSRUN_GASS_URL": "https://h:1", "TEST_STDOUT": "/o", "TEST_STDERR": "/e"}}
	for _, file := range files {
		specs, err := translators.FromRSL(testenv.Must(os.ReadFile(file)), options)
		if err == nil {
			err = specs[0].Validate()
		}
		if err != nil {
			t.Errorf("%s: %v", filepath.Base(file), err)
		}
	}
}
