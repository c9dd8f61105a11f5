package shepherd

import (
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"gridgate/federation/job"
)

// The pause between two samples of the job's memory doubles between these.
const (
	firstSample = time.Second
	lastSample  = 16 * time.Second
)

// meter measures the job's processes. The kernel keeps only the largest one's peak, so their sum is sampled.
type meter struct {
	began time.Time
	peak  atomic.Int64
	// reaped sums the CPU time of those that have ended. Orphans count too, since they come to the shepherd.
	reaped  atomic.Int64
	largest int64
}

func startMeter(over <-chan struct{}) *meter {
	m := &meter{began: time.Now()}
	go func() {
		for pause := firstSample; rest(pause, over); pause = min(2*pause, lastSample) {
			m.peak.Store(max(m.peak.Load(), resident()))
		}
	}()
	return m
}

// resident sums the memory of the job's processes.
func resident() (bytes int64) {
	for _, pid := range descendants() {
		var size, pages int64
		statm, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm") // what has ended counts as nothing
		_, _ = fmt.Sscan(string(statm), &size, &pages)
		bytes += pages * int64(os.Getpagesize())
	}
	return bytes
}

// rest is false if the job is over first.
func rest(pause time.Duration, over <-chan struct{}) bool {
	select {
	case <-time.After(pause):
		return true
	case <-over:
		return false
	}
}

func (m *meter) add(e exit) {
	m.reaped.Add(int64(e.cpu))
	m.largest = max(m.largest, e.peakBytes)
}

// read is for when all processes have been reaped.
func (m *meter) read() job.Consumption {
	return job.Consumption{
		WallSeconds:     new(time.Since(m.began).Round(time.Millisecond).Seconds()),
		CPUSeconds:      new(time.Duration(m.reaped.Load()).Round(time.Millisecond).Seconds()),
		PeakMemoryBytes: max(m.largest, m.peak.Load()),
	}
}
