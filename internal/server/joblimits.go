package server

import (
	"time"

	"gridgate/federation/adapters/fork"
	"gridgate/federation/job"
	"gridgate/internal/config"
)

const defaultCgroup = "/sys/fs/cgroup/gridgate"

func allowanceOf(l *config.JobLimits) job.Allowance {
	return job.Allowance{
		CPUTime: job.Seconds(time.Duration(l.CPUTime) / time.Second), MemoryBytes: int64(l.Memory), DiskBytes: int64(l.Disk),
		Processes: l.Processes, Nice: l.Nice,
	}
}

// cgroupOf takes the default only for a gateway that keeps root, since no other can move a process there.
func cgroupOf(c *config.Config, l *config.JobLimits) string {
	switch {
	case l.Cgroup == config.NoCgroup, l.CPUTime == 0 && l.Memory == 0 && l.Processes == 0:
		return ""
	case l.Cgroup == "" && c.User == "" && fork.CheckCgroup(defaultCgroup) == nil:
		return defaultCgroup
	}
	return l.Cgroup
}
