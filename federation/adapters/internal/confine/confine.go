// Package confine holds what the backends that enforce a job.Allowance themselves have in common.
//
// A watch on the job's processes ends a job that passes a limit, and so can name it. Resource limits, which the job
// cannot raise, lie a little further out. They hold between two looks, and for a job that has ended its watch.
package confine

import (
	"strings"

	"github.com/dustin/go-humanize"

	"gridgate/federation/job"
)

// Resource is what a job can use too much of.
type Resource string

// The resources, as the configuration names them.
const (
	CPUTime   Resource = "cpu_time"
	Memory    Resource = "memory"
	Processes Resource = "processes"
	Disk      Resource = "disk"
)

// NeedsWatch reports whether there is a limit that a job can pass.
func NeedsWatch(a job.Allowance) bool { return a != job.Allowance{Nice: a.Nice} }

// Passed is the failure of a job that has passed a limit, or nil for an unknown resource.
func Passed(resource Resource, limit int64) *job.Error {
	switch size := humanize.IBytes(uint64(limit)); resource {
	case CPUTime:
		return job.Errorf(job.TimeLimit, "the job used up its CPU time of %s", job.Seconds(limit).Duration()).In("cpu_time_s")
	case Memory:
		return job.Errorf(job.MemoryLimit, "the job passed its memory limit of %s", size).In("memory_bytes")
	case Processes:
		return job.Errorf(job.ProcessLimit, "the job passed its limit of %d processes and threads", limit).In("limits")
	case Disk:
		return job.Errorf(job.DiskLimit, "the job's session directory passed its disk quota of %s", size).In("disk_bytes")
	}
	return nil
}

// Backstops are resource limits of each process. Zero means none.
type Backstops struct {
	DataBytes, FileBytes int64
	// MoreTasks is how far the account's processes and threads may rise above their present number.
	MoreTasks int64
}

// BackstopsOf takes the backend's own allowance, since RLIMIT_NPROC also counts the account's jobs in the other slots.
func BackstopsOf(a job.Allowance, slots int) (b Backstops) {
	const (
		// dataSpare is for what is mapped and hardly used, such as threads' stacks.
		dataSpare, fileSpare = 256 << 20, 1 << 20
		// Each job has a few processes that keep it, and the account may be put to other uses.
		tasksOfAKeeper, tasksSpare = 32, 512
	)
	if a.MemoryBytes > 0 {
		b.DataBytes = 2*a.MemoryBytes + dataSpare
	}
	if a.DiskBytes > 0 {
		b.FileBytes = a.DiskBytes + fileSpare
	}
	if a.Processes > 0 {
		b.MoreTasks = int64(slots)*(a.Processes+tasksOfAKeeper) + tasksSpare
	}
	return b
}

// Describe tells an admin how each limit is enforced. The cgroup may be empty.
func Describe(a job.Allowance, cgroup string) string {
	var parts []string
	add := func(isSet bool, resource Resource, rlimit string, byCgroup bool) {
		switch {
		case isSet && byCgroup && cgroup != "":
			parts = append(parts, string(resource)+" by cgroups v2 under "+cgroup)
		case isSet:
			parts = append(parts, string(resource)+" by sampling and an rlimit ("+rlimit+")")
		}
	}
	add(a.CPUTime > 0, CPUTime, "RLIMIT_CPU", true)
	add(a.MemoryBytes > 0, Memory, "RLIMIT_DATA", true)
	add(a.Processes > 0, Processes, "RLIMIT_NPROC", true)
	add(a.DiskBytes > 0, Disk, "RLIMIT_FSIZE", false)
	if a.Nice > 0 {
		parts = append(parts, "nice by an rlimit (RLIMIT_NICE)")
	}
	return strings.Join(parts, ", ")
}
