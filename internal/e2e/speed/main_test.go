// Package speed_test measures a built gridgate beside its peers and the machine's limits. Each benchmark runs
// once, in rounds that take turns between the two sides, and yields rows of the table in docs/performance.md.
package speed_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/admin"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/load"
	"gridgate/internal/testbed/arex"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testenv"
)

var (
	rounds    = flag.Int("rounds", leastRounds, "how often each side is measured")
	scale     = flag.Float64("scale", 1, "multiplies every number of jobs and queries")
	gramJobs  = flag.Int("gram-jobs", 1000, "the jobs in a GRAM burst")
	slurmJobs = flag.Int("slurm-jobs", 200, "the jobs in a Slurm burst")
	heldJobs  = flag.Int("held", 1_000_000, "the jobs in the largest store")
	publish   = flag.Bool("publish", false, "write the rows that were measured into docs/performance.md")
	program   = flag.String("gateway", "", "measure this binary, in place of what make build makes")
	profiles  = flag.String("profiles", "", "have perf record the gateway's process during each row, into this folder")
)

func TestMain(m *testing.M) {
	if os.Args[0] == bareName {
		serveBare(os.Args[1:])
	}
	gram5.Isolate()
	rig.Main(m)
}

func scaled(count int) int { return max(int(float64(count)**scale), 1) }

var (
	trivial  = job.Spec{Executable: "/bin/true"}
	building sync.Once
)

func built(b *testing.B) string {
	building.Do(func() {
		if *program != "" {
			return
		}
		*program = filepath.Join(testenv.Root(b), "bin", "gridgate")
		if output, err := exec.Command("make", "-C", testenv.Root(b), "build").CombinedOutput(); err != nil {
			*program = ""
			b.Fatalf("make build: %v\n%s", err, output)
		}
	})
	return *program
}

// site is a gateway with one backend, and the default log.
type site struct {
	*rig.Gateway
	b *testing.B
}

const backend = "only"

func newSite(b *testing.B, edits ...func(*config.Config)) site {
	usual := func(c *config.Config) {
		rig.Backends(rig.Fork(backend, arex.Slots))(c)
		c.Log, c.Limits.JobsPerIdentity = config.Default().Log, c.Limits.Jobs
	}
	return site{rig.New(b, append([]func(*config.Config){usual}, edits...)...), b}
}

func start(b *testing.B, edits ...func(*config.Config)) site {
	s := newSite(b, edits...)
	s.StartBuilt(built(b))
	return s
}

// startDrained is a gateway that only accepts.
func startDrained(b *testing.B) site {
	s := start(b)
	testenv.Must(admin.Client{Socket: s.Config.AdminSocket()}.Drain(b.Context(), admin.Drainage{Backend: backend, Drained: true}))
	return s
}

// generator submits as Alice, to this site or to a peer that shares its CA.
func (s site) generator(url string, connections int, spec job.Spec) *load.Generator {
	return testenv.Must(load.New(load.Target{URL: url, Trust: s.Trust(), Credential: s.Alice.Proxy, Job: spec}, connections))
}

// whole fails the benchmark unless all of a phase succeeded.
func (s site) whole(result load.Result) load.Result {
	s.b.Helper()
	if !result.Whole() {
		s.b.Fatalf("%+v", result)
	}
	return result
}

// profile records the gateway until the function is called. The last round's profile is kept.
func (s site) profile(name string) (stop func()) {
	if *profiles == "" {
		return func() {}
	}
	testenv.Check(s.b, os.MkdirAll(*profiles, 0o755))
	perf := exec.Command(testenv.Program(s.b, "perf", "linux-perf"), "record", "-q", "-g", "-p", fmt.Sprint(s.PID()), "-o", filepath.Join(*profiles, name+".data"))
	perf.Stderr = os.Stderr
	testenv.Check(s.b, perf.Start())
	<-time.After(time.Second) // perf does not say when it has attached
	return func() { _, _ = perf.Process.Signal(syscall.SIGINT), perf.Wait() }
}

// rate does a piece of work count times, shared among workers, and returns how many were done a second.
func rate(b *testing.B, count, workers int, work func(index int) error) float64 {
	b.Helper()
	var working errgroup.Group
	began := time.Now()
	for worker := range workers {
		working.Go(func() (err error) {
			for index := worker; index < count && err == nil; index += workers {
				err = work(index)
			}
			return err
		})
	}
	testenv.Check(b, working.Wait())
	return float64(count) / time.Since(began).Seconds()
}

// poll rests for a hundredth of the time so far, so that it neither loads a slow site nor hides a quick one.
func poll(b *testing.B, what string, done func() bool) {
	b.Helper()
	for began := time.Now(); !done(); <-time.After(max(2*time.Millisecond, time.Since(began)/100)) {
		if time.Since(began) > 5*rig.Patience {
			b.Fatalf("waited in vain for %s", what)
		}
	}
}
