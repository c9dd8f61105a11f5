package slurm_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/slurm"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	testbed "gridgate/internal/testbed/slurm"
	"gridgate/internal/testenv"
)

var outageLength = flag.Duration("outage", 0, "how long the controller stays down after the gateway has noticed")

// faulty is a gateway over the real Slurm, with some of its commands wrapped in scripts.
type faulty struct {
	*fedtest.Site
	t     *testing.T
	tools string
}

func (c cluster) wrapping(t *testing.T, scripts map[string]string) slurm.Options {
	options, dir := c.options(), filepath.Dir(testenv.Program(t, "sbatch", "slurm-client"))
	options.ToolsDir = batchtest.Wrap(t, dir, []string{"sbatch", "squeue", "sinfo", "scontrol", "scancel"}, scripts)
	return options
}

func (c cluster) faulty(t *testing.T, scripts map[string]string, edit func(*slurm.Options)) faulty {
	options := c.wrapping(t, scripts)
	if edit != nil {
		edit(&options)
	}
	return faulty{batchtest.Start(t, slurm.New("main", options)), t, options.ToolsDir}
}

// counted submits a job that leaves a mark for each run, and exits 7.
func (f faulty) counted(script string) job.ID {
	return f.Accept(fedtest.Shell("printf x >> runs; " + script + "; exit 7"))
}

func (f faulty) ranOnce(id job.ID) {
	f.t.Helper()
	j := f.Await(id, job.Finished)
	testenv.WantEqual(f.t, fmt.Sprint(*j.ExitCode, len(j.Attempts), f.Read(id, "runs")), "7 1x")
}

// noted counts the lines that the wrappers have added to a file.
func (f faulty) noted(name string) int {
	text, _ := os.ReadFile(filepath.Join(f.tools, name)) // none yet
	return strings.Count(string(text), "\n")
}

func (f faulty) awaitPolls(more int) {
	want := f.noted("polls") + more
	eventually(f.t, "more polls", func() bool { return f.noted("polls") >= want })
}

func eventually(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testenv.Patience); !met(); <-time.After(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func (c cluster) hungSubmit(t *testing.T) {
	for name, hold := range map[string]string{"the job starts": "", "the job waits": "--hold"} {
		t.Run(name, func(t *testing.T) {
			f := c.faulty(t, map[string]string{"sbatch": `real "$@" ` + hold + ` >> $here/ids; exec sleep 600`},
				func(o *slurm.Options) { o.CommandTimeout = 10 * time.Second })
			id := f.counted("true")
			if hold != "" {
				c.Run("scontrol", "release", f.Await(id, job.Queued).Attempt().Handle)
			}
			f.ranOnce(id)
			testenv.WantEqual(t, f.noted("ids"), 1)
		})
	}
}

// oddListings passes the queue through a filter while one job runs and another waits, well past ExitWait.
func (c cluster) oddListings(t *testing.T) {
	for name, filter := range map[string]string{
		"empty":          "d",
		"unknown states": "s/|PENDING|/|HIBERNATING|/; s/|RUNNING|/|LEVITATING|/; 1i no job at all",
	} {
		t.Run(name, func(t *testing.T) {
			f := c.faulty(t, map[string]string{
				"squeue": `case "$*" in *--jobs=*) real "$@"; exit;; esac; echo >> $here/polls; touch $here/filter; real "$@" | sed -f $here/filter`,
				"sbatch": `if [ -e $here/hold ]; then real "$@" --hold; else real "$@"; fi`,
			}, func(o *slurm.Options) { o.ExitWait = time.Second })
			gate := testenv.NewGate(t, f.Shared, "gate")
			running := f.counted(gate.Wait())
			f.Await(running, job.Running)
			testenv.Check(t, errors.Join(os.WriteFile(f.tools+"/filter", []byte(filter), 0o644), os.WriteFile(f.tools+"/hold", nil, 0o644)))
			waiting := f.counted("true")
			f.awaitPolls(12)
			testenv.WantEqual(t, testenv.Must(f.Job(t.Context(), f.Alice, running)).State, job.Running)
			c.Run("scontrol", "release", f.Await(waiting, job.Queued).Attempt().Handle)
			gate.Open()
			f.ranOnce(running)
			f.ranOnce(waiting)
		})
	}
}

// lateExit gives the script a mv that leaves the exit record for the test to deliver, or not.
func (c cluster) lateExit(t *testing.T) {
	start := func(wait time.Duration) (faulty, job.ID) {
		f := c.faulty(t, map[string]string{
			"mv": `echo "$2 $3" >> $here/owed`, "sbatch": `PATH=$here:$PATH real "$@"`, "squeue": `echo >> $here/polls; real "$@"`,
		}, func(o *slurm.Options) { o.ExitWait = wait })
		return f, f.counted("true")
	}
	f, id := start(time.Hour)
	eventually(t, "the script's end", func() bool { return f.noted("owed") == 1 })
	f.awaitPolls(8)
	owed := strings.Fields(string(testenv.Must(os.ReadFile(f.tools + "/owed"))))
	testenv.Check(t, os.Rename(owed[0], owed[1]))
	f.ranOnce(id)

	f, id = start(time.Second)
	batchtest.Fails(t, f.Site, id, job.Lost, "no exit record came in 1s")
}

// nodeFail takes the node away under a job that exits with 0 when it is told to end.
func nodeFail(t *testing.T) {
	c := cluster{testbed.Start(t)}
	s := batchtest.Start(t, slurm.New("short", c.options()))
	gate := testenv.NewGate(t, s.Shared, "gate")
	id := s.Accept(fedtest.Shell("trap 'exit 0' TERM; (trap '' TERM; " + gate.Wait() + ") & wait"))
	gate.Reached()
	handle := s.Await(id, job.Running).Attempt().Handle
	c.Run("scontrol", "update", "nodename=n2", "state=down", "reason=test")
	batchtest.Fails(t, s, id, job.SiteFailed, "NODE_FAIL")
	testenv.WantEqual(t, c.Run("squeue", "-h", "-t", "all", "-j", handle, "-O", "State:|,exit_code:"), "NODE_FAIL|0\n")
	gate.Open()
}

// outage has one job end, one run on and one arrive while the controller is down.
func outage(t *testing.T) {
	c := cluster{testbed.Start(t)}
	f := c.faulty(t, map[string]string{}, nil)
	early, late := testenv.NewGate(t, f.Shared, "early"), testenv.NewGate(t, f.Shared, "late")
	ids := []job.ID{f.counted(early.Wait()), f.counted(late.Wait())}
	early.Reached()
	late.Reached()
	c.StopController()
	ids = append(ids, f.counted("true"))
	early.Open()
	eventually(t, "the backend to be down", func() bool { return f.Slots().Total == 0 })
	<-time.After(*outageLength)
	c.StartController()
	late.Open()
	for _, id := range ids {
		f.ranOnce(id)
	}
}

func TestOneSmallQueryFollows5000Jobs(t *testing.T) {
	const jobs = 5000
	tools := batchtest.Tools(t, map[string]string{"squeue": fmt.Sprintf(`all="$*"; echo >> $here/polls
[ ${#all} -lt 200 ] || { echo "the query is too large" >&2; exit 1; }
seq %d | sed 's/.*/&|RUNNING|1|gg0-t&/'`, jobs)})
	backend := slurm.New("", slurm.Options{ToolsDir: tools, Poll: 2 * time.Second})
	defer backend.Close()
	account := testenv.Must(fedtest.New(t).Options.Accounts.As(t.Context(), testenv.Account()))
	workspace := &federation.Workspace{Job: &job.Job{}, Account: account, Control: filepath.Join(account.Sessions, "none")}
	var waiting errgroup.Group
	for i := 1; i <= jobs; i++ {
		waiting.Go(func() error {
			status, err := backend.Await(t.Context(), &federation.Task{Workspace: workspace, Token: fmt.Sprint("t", i)}, job.Queued)
			if err == nil && status.State != job.Running {
				err = fmt.Errorf("job %d is %s", i, status.State)
			}
			return err
		})
	}
	testenv.Check(t, waiting.Wait())
	// The first poll begins when the first job waits, and so misses most.
	if polls := (faulty{tools: tools}).noted("polls"); polls > 5 {
		t.Errorf("squeue ran %d times", polls)
	}
}
