package federation

import (
	"context"
	"errors"

	"gridgate/federation/job"
)

// Sentry is a Backend that can wait for a task's news without a call that blocks. Its jobs then need no goroutine and next
// to no memory while they run.
type Sentry interface {
	// Watch has wake called when Await would not block, or the Backend is closed. More calls of wake do no harm. With
	// false it does nothing, and Await is called.
	Watch(ctx context.Context, task *Task, known job.State, wake func()) bool
}

// errWatched ends a step that leaves the driver nothing to do until it is stirred.
var errWatched = errors.New("the backend watches the task")

// A driver's moods.
const (
	calm    int32 = iota // it is at work, and has seen all that there is
	stirred              // it is at work, and there is news
	parked               // it has no goroutine
)

// stir has the driver take another step.
func (d *driver) stir() {
	if d.mood.Swap(stirred) == parked {
		d.post.work(d.run)
	}
}

// park is false if the driver was stirred during its last step. Otherwise its caller must not touch it again.
func (d *driver) park() bool { return d.mood.CompareAndSwap(calm, parked) }
