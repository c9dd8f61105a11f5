package shepherd

import (
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/runas"
)

// Go cannot run code between fork and exec, so a program with limits is started through this binary, as the
// limiter. That reads the program from limiterFD, and writes an errno back if it could not become it.
const (
	limiterName = "gridgate-limiter"
	limiterFD   = 3
)

var resources = map[job.Limit]int{
	job.LimitFileSize: unix.RLIMIT_FSIZE, job.LimitCoreSize: unix.RLIMIT_CORE, job.LimitDataSize: unix.RLIMIT_DATA,
	job.LimitLockedMemory: unix.RLIMIT_MEMLOCK, job.LimitStackSize: unix.RLIMIT_STACK, job.LimitVirtualMemory: unix.RLIMIT_AS,
	job.LimitOpenFiles: unix.RLIMIT_NOFILE, job.LimitProcesses: unix.RLIMIT_NPROC,
}

type rlimit struct {
	Resource   int
	Soft, Hard uint64
}

func rlimitsOf(plan *Plan) []rlimit {
	var limits []rlimit
	if seconds := uint64(plan.CPUTime / time.Second); seconds > 0 {
		// SIGXCPU comes at the first, and SIGKILL at the second for a program that catches it.
		limits = append(limits, rlimit{unix.RLIMIT_CPU, seconds, seconds + 1})
	}
	stops := plan.Backstops
	if stops.MoreTasks > 0 {
		stops.MoreTasks += tasksOfAccount()
	}
	for resource, value := range map[int]int64{unix.RLIMIT_DATA: stops.DataBytes, unix.RLIMIT_FSIZE: stops.FileBytes, unix.RLIMIT_NPROC: stops.MoreTasks} {
		if value > 0 {
			limits = append(limits, rlimit{resource, uint64(value), uint64(value)})
		}
	}
	if plan.Allowance.Nice > 0 {
		limits = append(limits, rlimit{Resource: unix.RLIMIT_NICE})
	}
	for name, value := range plan.Limits {
		// An allowance counts the job's own processes, which is better than counting the account's.
		if resource, known := resources[name]; known && (name != job.LimitProcesses || plan.Allowance.Processes == 0) {
			limits = append(limits, rlimit{resource, value, value})
		}
	}
	return limits
}

func (p *program) spawnLimited(streams []uintptr) (int, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	link := os.NewFile(uintptr(ends[0]), "limiter")
	defer link.Close()
	pid, err := forkExec(runas.Self, []string{limiterName}, runas.SelfEnv(), slices.Insert(slices.Clone(streams), limiterFD, uintptr(ends[1])))
	unix.Close(ends[1])
	if err != nil {
		return 0, err
	}
	if _, err := link.Write(codec.Encode(p)); err != nil {
		return 0, err
	}
	errno, err := io.ReadAll(link)
	if len(errno) > 0 {
		return 0, syscall.Errno(errno[0])
	}
	return pid, err
}

func limitAndExec() {
	link := os.NewFile(limiterFD, "shepherd")
	syscall.CloseOnExec(limiterFD)
	p, err := codec.Read[program](link)
	if err == nil {
		err = p.become()
	}
	errno, known := err.(syscall.Errno) //nolint:errorlint // system calls return it bare
	if !known {
		errno = syscall.EINVAL
	}
	_, _ = link.Write([]byte{byte(errno)}) // with the shepherd gone, nobody is left to tell
}

// become returns only if it fails. The site's own limits stay where they are lower.
func (p *program) become() error {
	for _, limit := range p.Limits {
		var site syscall.Rlimit
		if err := syscall.Getrlimit(limit.Resource, &site); err != nil {
			return err
		}
		if err := syscall.Setrlimit(limit.Resource, &syscall.Rlimit{Cur: min(limit.Soft, site.Max), Max: min(limit.Hard, site.Max)}); err != nil {
			return err
		}
	}
	if p.Nice > 0 {
		_ = unix.Setpriority(unix.PRIO_PROCESS, 0, p.Nice) // it is refused only to a process that is nicer already
	}
	if p.EntersCgroup {
		if err := enterCgroup(); err != nil {
			return err
		}
	}
	return syscall.Exec(p.Path, p.Args, p.Env)
}
