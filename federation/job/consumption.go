package job

// Consumption is what a program used, as measured where it ran. A figure that was not measured is nil, or for
// memory zero.
type Consumption struct {
	WallSeconds *float64 `json:"wall_time_s,omitempty"`
	// CPUSeconds sums user and system time, over all of its processes.
	CPUSeconds *float64 `json:"cpu_time_s,omitempty"`
	// PeakMemoryBytes is resident memory.
	PeakMemoryBytes int64 `json:"peak_memory_bytes,omitempty"`
}

// Credible leaves out the figures that no program can have used. A job can write its own records, and a site can
// say anything.
func (c Consumption) Credible() Consumption {
	const mostSeconds, mostBytes = 9e9, 1 << 50 // which a time.Duration holds
	for _, seconds := range []**float64{&c.WallSeconds, &c.CPUSeconds} {
		if s := *seconds; s != nil && !(*s >= 0 && *s <= mostSeconds) { // NaN fails both ways
			*seconds = nil
		}
	}
	if c.PeakMemoryBytes < 0 || c.PeakMemoryBytes > mostBytes {
		c.PeakMemoryBytes = 0
	}
	return c
}
