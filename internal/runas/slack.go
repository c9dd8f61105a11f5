package runas

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// A Go process that wakes for a moment then looks at itself every 20 µs, which is a large part of what a short job costs
// its shepherd and its agent. The kernel may let a thread's timers be late, and a new process takes that from its maker.
const (
	usualSlack = 50 * time.Microsecond
	laxSlack   = time.Millisecond
)

// WithUsualTimers is how a process that this package has spawned starts somebody else's program.
func WithUsualTimers(start func()) { withSlack(usualSlack, start) }

func withSlack(slack time.Duration, start func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// A failure only costs time.
	if before, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); err == nil {
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0)
		defer unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(before), 0, 0, 0) //nolint:errcheck // the same
	}
	start()
}
