package adaptertest

import (
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// RunAllowance is the suite for a backend that enforces a job.Allowance itself. It needs eight slots.
func RunAllowance(t *testing.T, open func(job.Allowance) federation.Backend) {
	start := func(t *testing.T, allowance job.Allowance) *fedtest.Site {
		return fedtest.New(t).Start(federation.BackendSettings{Name: "site", Type: "test", Backend: open(allowance)})
	}
	s := start(t, job.Allowance{CPUTime: 60, MemoryBytes: 64 << 20, Processes: 12, DiskBytes: 4 << 20, Nice: 19})
	// Neither of two hoards passes the limit alone.
	const hoard = `dd if=/dev/zero bs="$1"M count=1 2>/dev/null | sleep 600 & `
	ask := func(spec job.Spec, memory int64, processes uint64) job.Spec {
		spec.MemoryBytes, spec.Limits = memory<<20, map[job.Limit]uint64{job.LimitProcesses: processes}
		return spec
	}
	var running errgroup.Group
	for name, c := range map[string]struct {
		site  *fedtest.Site
		spec  job.Spec
		code  job.Code
		words string
	}{
		"Memory":    {s, fedtest.Shell(hoard+hoard+"wait", "40"), job.MemoryLimit, "memory limit of 64 MiB"},
		"OwnMemory": {s, ask(fedtest.Shell(hoard+hoard+"wait", "20"), 32, 12), job.MemoryLimit, "memory limit of 32 MiB"},
		"Processes": {s, fedtest.Shell("for i in $(seq 14); do sleep 600 & done; wait"), job.ProcessLimit, "limit of 12 processes"},
		"Disk":      {s, fedtest.Shell("for f in a b; do head -c 3000000 /dev/urandom >$f; done; sleep 600"), job.DiskLimit, "quota of 4.0 MiB"},
		"DiskAtEnd": {s, fedtest.Shell("head -c 50000000 /dev/urandom >a; true"), job.DiskLimit, "quota of 4.0 MiB"},
		"CPUTime": {
			start(t, job.Allowance{CPUTime: 1}), fedtest.Shell(`while :; do sh -c 'i=0; while [ $((i += 1)) -lt 50000 ]; do :; done'; done`),
			job.TimeLimit, "CPU time of 1s",
		},
	} {
		running.Go(func() error {
			t.Run(name, func(t *testing.T) {
				j := c.site.Await(c.site.Accept(c.spec))
				if got := j.Summary(); got.Code != c.code || !strings.Contains(got.Reason, c.words) {
					t.Errorf("the job ended as %+v, want %s and %q", got, c.code, c.words)
				}
			})
			return nil
		})
	}
	// It keeps within every limit for longer than the watch rests, and may raise none.
	id := s.Accept(fedtest.Shell(`nice -n -5 nice 2>/dev/null; for flag in -t -f; do ulimit -H $flag unlimited 2>/dev/null || echo kept; done
		for i in $(seq 8); do sleep 2 & done; wait`))
	s.Await(id, job.Finished)
	testenv.WantEqual(t, s.Read(id, "out"), "19\nkept\nkept\n")
	_ = running.Wait() // the cases report through t

	for words, spec := range map[string]job.Spec{
		"64 MiB of memory": {MemoryBytes: 65 << 20}, "4.0 MiB of disk": {DiskBytes: 5 << 20}, "1m0s of CPU time": {CPUTime: 61},
		"12 processes": {Limits: map[job.Limit]uint64{job.LimitProcesses: 13}},
	} {
		spec.Executable = "true"
		_, err := s.Submit(t.Context(), s.Alice, federation.Submission{Spec: spec})
		testenv.WantError(t, err, words)
	}
}
