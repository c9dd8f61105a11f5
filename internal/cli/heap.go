package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// ballastBytes is how much more garbage may gather before the collector runs. A gateway keeps its jobs in the store, so
// its heap is so small that under load the collector would hardly rest. More would save little, and show as memory.
const ballastBytes = 4 << 20

// ballast is never touched, and so takes no memory itself.
var ballast []byte

// tuneCollector also makes it work harder under a cgroup's cap, before the kernel steps in. Its error says that there is none.
func tuneCollector() error {
	if ballast == nil {
		ballast = make([]byte, ballastBytes)
	}
	_, err := memlimit.Set(memlimit.WithRatio(0.8))
	return err
}

// quietAfter is how long the collector must have rested before a burst counts as over.
const quietAfter = 2 * time.Second

// trimAfterBursts gives memory back to the system once a burst is over, which the runtime would take minutes to do.
func trimAfterBursts(ctx context.Context) {
	for nextCollection(ctx, nil) {
		for busy := true; busy; {
			busy = nextCollection(ctx, time.After(quietAfter))
		}
		runtime.GC() // pools keep their contents through one collection
		debug.FreeOSMemory()
	}
}

// nextCollection is false if ctx or the wait ends first.
func nextCollection(ctx context.Context, timeout <-chan time.Time) bool {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(done chan struct{}) { close(done) }, collected)
	select {
	case <-collected:
		return true
	case <-timeout:
	case <-ctx.Done():
	}
	return false
}
