package fork

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/confine"
)

// architectures gives JSDL's name for each of Go's.
var architectures = map[string]string{
	"amd64": "x86_64", "386": "x86_32", "arm": "arm", "arm64": "arm", "ppc64": "powerpc", "ppc64le": "powerpc",
}

// Probe implements federation.Backend.
func (b *Backend) Probe(context.Context) (federation.Site, error) {
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err != nil {
		return federation.Site{}, fmt.Errorf("measuring the host's memory: %w", err)
	}
	_, noLauncher := b.launcher()
	if noLauncher != nil && len(b.options.MPILauncher) > 0 {
		return federation.Site{}, fmt.Errorf("mpi_launcher: %w", noLauncher)
	}
	if b.options.Cgroup != "" {
		if err := CheckCgroup(b.options.Cgroup); err != nil {
			return federation.Site{}, fmt.Errorf("job_limits.cgroup: %w", err)
		}
	}
	return federation.Site{
		Slots: b.slots(), Hosts: 1, MemoryBytes: int64(system.Totalram) * int64(system.Unit),
		OS: "LINUX", Architecture: cmp.Or(architectures[runtime.GOARCH], "other"),
		MPI: noLauncher == nil, Suspends: true,
		Allowance: b.options.Allowance, Enforcement: confine.Describe(b.options.Allowance, b.options.Cgroup),
	}, nil
}

func (b *Backend) slots() int { return cmp.Or(b.options.Slots, runtime.NumCPU()) }

// Measure implements federation.Gauge.
func (b *Backend) Measure(ctx context.Context) (map[string]float64, error) {
	return b.meter.Measure(ctx)
}

func shell(ctx context.Context, args ...string) (string, error) {
	sh := exec.CommandContext(ctx, "/bin/sh", args...)
	sh.Env, sh.WaitDelay = []string{"PATH=" + defaultPath}, time.Second
	printed, err := sh.Output()
	return string(printed), err
}

// launcher is the MPI launcher's command, with an absolute path.
func (b *Backend) launcher() (command []string, err error) {
	if command = slices.Clone(b.options.MPILauncher); len(command) == 0 {
		command = []string{"mpiexec", "-n", "{processes}"}
	}
	if command[0], err = exec.LookPath(command[0]); err != nil {
		return nil, err
	}
	command[0], err = filepath.Abs(command[0])
	return command, err
}
