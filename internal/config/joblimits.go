package config

import (
	"path/filepath"
	"time"
)

// JobLimits is the most that one job may use of a fork or ssh backend.
type JobLimits struct {
	CPUTime   Duration `yaml:"cpu_time,omitempty"`
	Memory    Size     `yaml:"memory,omitempty"`
	Processes int64    `yaml:"processes,omitempty"`
	Nice      int      `yaml:"nice,omitempty"`
	Disk      Size     `yaml:"disk,omitempty"`
	// Cgroup is the folder under which a fork backend's jobs get their cgroups, or NoCgroup.
	Cgroup string `yaml:"cgroup,omitempty"`
}

// NoCgroup is a value of JobLimits.Cgroup.
const NoCgroup = "none"

func (l *JobLimits) check(backendType, key string, f *faults) {
	const mebibyte, pebibyte, nicest, mostPIDs = 1 << 20, 1 << 50, 19, 1 << 22
	for name, rule := range map[string]struct {
		holds bool
		words string
	}{
		"cpu_time":  {time.Duration(l.CPUTime) >= time.Second, "must be at least 1s: leave it out for no limit"},
		"memory":    {l.Memory >= mebibyte && l.Memory <= pebibyte, "must be from 1MiB to 1PiB, with its unit: leave it out for no limit"},
		"disk":      {l.Disk >= mebibyte && l.Disk <= pebibyte, "must be from 1MiB to 1PiB, with its unit: leave it out for no limit"},
		"processes": {l.Processes >= 1 && l.Processes <= mostPIDs, "must be from 1 to 4194304: leave it out for no limit"},
		"nice":      {l.Nice >= 0 && l.Nice <= nicest, "must be from 0 to 19"},
		"cgroup":    {backendType == Fork && (l.Cgroup == NoCgroup || filepath.IsAbs(l.Cgroup)), "is for fork backends, and must be none or an absolute path"},
	} {
		if _, set := f.lines[key+"."+name]; set && !rule.holds {
			f.add(key+"."+name, "%s", rule.words)
		}
	}
}
