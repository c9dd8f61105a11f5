package federation

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// rushLinger bridges the gaps between the requests of one burst.
	rushLinger = 10 * time.Millisecond
	// Placement gives way for at most maxYield in any yieldPeriod, so that steady traffic cannot hold jobs back.
	maxYield, yieldPeriod = time.Second, 10 * time.Second
)

// rush notices submissions that overlap. Starting a job costs several times the CPU of accepting one, so a burst of
// clients is answered first.
type rush struct {
	underWay atomic.Int64
	// until is in Unix nanoseconds.
	until atomic.Int64
	// These are placement's own.
	yielded     time.Duration
	periodBegan time.Time
}

func (r *rush) enter() (leave func()) {
	r.underWay.Add(1)
	return func() {
		if r.underWay.Add(-1) > 0 {
			r.until.Store(time.Now().Add(rushLinger).UnixNano())
		}
	}
}

// giveWay returns at once unless there is a burst.
func (r *rush) giveWay(ctx context.Context) {
	if time.Since(r.periodBegan) > yieldPeriod {
		r.yielded = 0
	}
	for r.yielded < maxYield && (r.underWay.Load() > 1 || time.Now().UnixNano() < r.until.Load()) {
		began := time.Now()
		if r.yielded == 0 {
			r.periodBegan = began
		}
		if !sleep(ctx, rushLinger/2) {
			return
		}
		r.yielded += time.Since(began)
	}
}
