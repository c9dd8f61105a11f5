package federation

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// diskReadingLife lets a burst of submissions share a reading, which on NFS is a round trip.
const diskReadingLife = 10 * time.Millisecond

// disks measures the free space of some folders.
type disks struct {
	folders []string
	latest  atomic.Pointer[diskReading]
}

type diskReading struct {
	at   time.Time
	free uint64
}

func (d *disks) leastFree() (uint64, error) {
	if latest := d.latest.Load(); latest != nil && time.Since(latest.at) < diskReadingLife {
		return latest.free, nil
	}
	reading := &diskReading{time.Now(), math.MaxUint64}
	for _, dir := range d.folders {
		var disk unix.Statfs_t
		if err := unix.Statfs(dir, &disk); err != nil {
			return 0, fmt.Errorf("measuring the free space in %s: %w", dir, err)
		}
		reading.free = min(reading.free, disk.Bavail*uint64(disk.Bsize))
	}
	d.latest.Store(reading)
	return reading.free, nil
}
