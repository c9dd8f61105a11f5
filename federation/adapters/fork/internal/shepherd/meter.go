package shepherd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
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
}

func startMeter() *meter {
	m := &meter{began: time.Now()}
	go func() {
		for pause := firstSample; ; pause = min(2*pause, lastSample) {
			time.Sleep(pause)
			m.peak.Store(max(m.peak.Load(), residentBelow("self")))
		}
	}()
	return m
}

// residentBelow sums the memory of a process's descendants, without reading the host's other processes.
func residentBelow(pid string) (bytes int64) {
	lists, _ := filepath.Glob("/proc/" + pid + "/task/*/children") // the pattern is sound
	for _, list := range lists {
		children, _ := os.ReadFile(list) // what has ended counts as nothing
		for child := range strings.FieldsSeq(string(children)) {
			var size, resident int64
			statm, _ := os.ReadFile("/proc/" + child + "/statm")
			_, _ = fmt.Sscan(string(statm), &size, &resident)
			bytes += resident*int64(os.Getpagesize()) + residentBelow(child)
		}
	}
	return bytes
}

// read is for when all processes have been reaped. Orphans count too, since they come to the shepherd.
func (m *meter) read() job.Consumption {
	used := job.Consumption{WallSeconds: new(time.Since(m.began).Round(time.Millisecond).Seconds())}
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage) == nil {
		used.CPUSeconds = new(time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Round(time.Millisecond).Seconds())
		used.PeakMemoryBytes = max(usage.Maxrss<<10, m.peak.Load())
	}
	return used
}
