package shepherd

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gridgate/federation/adapters/internal/confine"
	"gridgate/federation/job"
)

const (
	leastRest = time.Second
	// restFactor keeps the watch on a large job to a small share of a CPU.
	restFactor = 20
	// tick is the unit of the times in /proc, on every Linux.
	tick = 10 * time.Millisecond
)

// watchAllowance reports the first limit that the job passes.
func (f *flock) watchAllowance() <-chan *job.Error {
	if !confine.NeedsWatch(f.claim.plan.Allowance) {
		return nil
	}
	passed := make(chan *job.Error, 1)
	go func() {
		for pause := leastRest; rest(pause, f.claim.over); {
			began := time.Now()
			if failure := f.overrun(false); failure != nil {
				passed <- failure
				return
			}
			pause = max(leastRest, restFactor*time.Since(began))
		}
	}()
	return passed
}

// use is what a job is found to have passed, and its CPU time so far.
type use struct {
	cpu               time.Duration
	memory, processes bool
}

// overrun names a limit that the job has passed, if any. One that ended by itself keeps its last moment of CPU time.
func (f *flock) overrun(ended bool) *job.Error {
	p := f.claim.plan
	allowed := p.Allowance
	var u use
	if p.Cgroup != "" {
		u = useOfCgroup(p.Cgroup)
	} else if !ended && allowed.MemoryBytes+allowed.Processes+int64(allowed.CPUTime) > 0 {
		u = useOfTree(allowed, time.Duration(f.meter.reaped.Load()))
	}
	switch {
	case allowed.MemoryBytes > 0 && u.memory:
		return confine.Passed(confine.Memory, allowed.MemoryBytes)
	case allowed.Processes > 0 && u.processes:
		return confine.Passed(confine.Processes, allowed.Processes)
	case allowed.CPUTime > 0 && u.cpu > allowed.CPUTime.Duration() && !ended:
		return confine.Passed(confine.CPUTime, int64(allowed.CPUTime))
	case allowed.DiskBytes > 0 && diskUse(p.Session) > allowed.DiskBytes:
		return confine.Passed(confine.Disk, allowed.DiskBytes)
	}
	return nil
}

func useOfTree(allowed job.Allowance, reaped time.Duration) use {
	// These count from the field after the command's name.
	const state, firstTime, lastTime, threads, residentPages = 0, 11, 14, 17, 21
	u := use{cpu: reaped}
	var tasks, resident, shares int64
	pids := descendants()
	for _, pid := range pids {
		stat := statOf(pid)
		if len(stat) <= residentPages {
			continue
		}
		for _, ticks := range stat[firstTime : lastTime+1] {
			u.cpu += time.Duration(number(ticks)) * tick
		}
		if string(stat[state]) != "Z" {
			tasks += number(stat[threads])
		}
		resident += number(stat[residentPages]) * int64(os.Getpagesize())
	}
	if allowed.MemoryBytes > 0 && resident > allowed.MemoryBytes {
		// Pages that processes share must count once, which costs more to learn.
		for _, pid := range pids {
			share := valueIn("/proc/"+strconv.Itoa(pid)+"/smaps_rollup", "Pss:") << 10
			if stat := statOf(pid); share == 0 && len(stat) > residentPages {
				share = number(stat[residentPages]) * int64(os.Getpagesize())
			}
			shares += share
		}
	}
	u.memory, u.processes = shares > allowed.MemoryBytes, tasks > allowed.Processes
	return u
}

// diskUse counts blocks, and a file with several names once.
func diskUse(dir string) (total int64) {
	const blockBytes = 512
	linked := map[uint64]bool{}
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // what can be read is still counted
		}
		if info, err := entry.Info(); err == nil {
			if stat := info.Sys().(*syscall.Stat_t); !linked[stat.Ino] {
				total += stat.Blocks * blockBytes
				if stat.Nlink > 1 {
					linked[stat.Ino] = true
				}
			}
		}
		return nil
	})
	return total
}

// tasksOfAccount counts what RLIMIT_NPROC does.
func tasksOfAccount() (tasks int64) {
	for _, pid := range processes() {
		if status := "/proc/" + strconv.Itoa(pid) + "/status"; valueIn(status, "Uid:") == int64(os.Getuid()) {
			tasks += valueIn(status, "Threads:")
		}
	}
	return tasks
}

// valueIn is the number after a line's first word, in one of the kernel's files. What is missing counts as 0.
func valueIn(file, word string) int64 {
	text, _ := os.ReadFile(file)
	for line := range bytes.Lines(text) {
		if fields := strings.Fields(string(line)); len(fields) > 1 && fields[0] == word {
			return number([]byte(fields[1]))
		}
	}
	return 0
}

func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}
