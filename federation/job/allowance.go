package job

import "cmp"

// Allowance is the most that a backend lets one job use, over all its processes. Zero means no limit.
type Allowance struct {
	CPUTime Seconds
	// DiskBytes bounds the session directory.
	MemoryBytes, DiskBytes int64
	// Processes counts threads too, as the kernel does.
	Processes int64
	// Nice is the least niceness.
	Nice int
}

// For lowers each limit that there is to what the job asks for.
func (a Allowance) For(spec *Spec) Allowance {
	lower := func(limit, asked int64) int64 { return min(limit, cmp.Or(asked, limit)) }
	a.MemoryBytes, a.DiskBytes = lower(a.MemoryBytes, spec.MemoryBytes), lower(a.DiskBytes, spec.DiskBytes)
	a.Processes = lower(a.Processes, int64(min(spec.Limits[LimitProcesses], uint64(a.Processes))))
	return a
}
