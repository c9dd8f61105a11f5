package speed_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

var typical = fedtest.Shell("./analyse --run 1234 --events 50000 > summary.txt")

// BenchmarkMemory starts from a gateway that has had a tenth as many jobs.
func BenchmarkMemory(b *testing.B) {
	b.Run("waiting", func(b *testing.B) {
		jobs := scaled(50_000)
		each := newRow(b, "memory-waiting", jobs, "jobs")
		for range *rounds {
			s := startDrained(b)
			ours := s.generator(s.URL, 64, typical)
			s.whole(ours.Accept(b.Context(), jobs/10))
			before := s.settledMemory()
			s.whole(ours.Accept(b.Context(), jobs))
			each.add((s.settledMemory() - before) / float64(jobs))
			testenv.WantEqual(b, s.Site().Slots.Waiting, jobs+jobs/10)
			s.Stop()
		}
	})
	b.Run("running", func(b *testing.B) {
		jobs := scaled(1000)
		each, shepherd := newRow(b, "memory-running", jobs, "jobs"), newRow(b, "memory-shepherd", jobs, "jobs")
		for range *rounds {
			runningRound(b, jobs, each, shepherd)
		}
	})
}

func runningRound(b *testing.B, jobs int, each, shepherd *row) {
	s := start(b, rig.Backends(rig.Fork(backend, 2*jobs)))
	defer s.Stop()
	ours, running := s.generator(s.URL, clients, job.Spec{Executable: "/bin/sleep", Arguments: []string{"1800"}}), 0
	defer func() { s.whole(ours.Clean(b.Context())) }()
	run := func(more int) (gateway, helpers float64) {
		s.whole(ours.Accept(b.Context(), more))
		running += more
		poll(b, "the jobs to run", func() bool { return s.Site().Slots.Running == running })
		return s.settledMemory(), s.helpersMemory()
	}
	gateway, helpers := run(jobs / 10)
	grown, helpersGrown := run(jobs)
	each.add((grown - gateway) / float64(jobs))
	shepherd.add((helpersGrown - helpers) / float64(jobs))
}

// settledMemory leaves the gateway the time to give back what a burst took.
func (s site) settledMemory() float64 {
	<-time.After(4 * time.Second)
	return float64(s.Memory("RssAnon"))
}

// helpersMemory sums RssAnon over the other processes that run the gateway's binary.
func (s site) helpersMemory() (bytes float64) {
	own := fmt.Sprintf("/proc/%d", s.PID())
	binary := testenv.Must(os.Stat(own + "/exe"))
	for _, process := range testenv.Must(filepath.Glob("/proc/[0-9]*")) {
		if exe, err := os.Stat(process + "/exe"); err != nil || process == own || !os.SameFile(exe, binary) {
			continue
		}
		status, _ := os.ReadFile(process + "/status") // one that has just ended counts for nothing
		_, value, _ := strings.Cut(string(status), "RssAnon:")
		var kilobytes float64
		_, _ = fmt.Sscan(value, &kilobytes)
		bytes += kilobytes * 1024
	}
	return bytes
}

// BenchmarkIdle watches gateways that have each run one job. It leaves out the helper that acts as other accounts.
func BenchmarkIdle(b *testing.B) {
	const settling, watched = 5 * time.Second, 10
	memory, cpu := newRow(b, "idle-memory", watched, "s"), newRow(b, "idle-cpu", watched, "s")
	sites, before := make([]site, *rounds), make([]time.Duration, *rounds)
	for i := range sites {
		s := start(b)
		s.whole(s.generator(s.URL, 1, trivial).Lone(b.Context(), 1))
		sites[i] = s
	}
	<-time.After(settling) // a gateway that has just started makes keys for delegation
	for i, s := range sites {
		before[i] = s.CPU()
	}
	<-time.After(watched * time.Second)
	for i, s := range sites {
		cpu.add(100 * (s.CPU() - before[i]).Seconds() / watched)
		memory.add(float64(s.Memory("VmRSS")) / 1e6)
	}
}
