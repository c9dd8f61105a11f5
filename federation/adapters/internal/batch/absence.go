package batch

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/federation"
)

// absence follows a job that has left the queue, until its end is known. A restart only begins it again.
type absence struct {
	// verdict is an end that is known and not yet told.
	verdict atomic.Pointer[federation.Status]
	// cancelled says that an eviction's cancel may have been sent.
	cancelled atomic.Bool

	mu sync.Mutex
	// noticed is when it was first missed, and since when the wait for its record began, if it has.
	noticed, since time.Time
	// asked is when the site last answered about this job alone.
	asked  time.Time
	answer Entry
}

func (b *Backend) absenceOf(task *federation.Task) *absence {
	now := time.Now()
	a, _ := b.absences.LoadOrStore(task.Token, &absence{noticed: now, asked: now, answer: Entry{State: Absent}})
	return a.(*absence)
}

func (a *absence) restart() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.since = time.Time{}
}

// overdue begins the wait, or reports whether it is over. For a job that is merely not listed, only an answer about it
// that came after the wait counts.
func (a *absence) overdue(wait time.Duration, unlisted bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.since.IsZero() {
		a.since = time.Now()
		return false
	}
	if unlisted {
		return a.asked.Sub(a.since) >= wait
	}
	return time.Since(a.since) >= wait
}

// inquire asks about one job. One empty listing costs no command, and a long absence ever fewer.
func (b *Backend) inquire(ctx context.Context, task *federation.Task, held claim, listed Entry) (Entry, error) {
	a := b.absenceOf(task)
	a.mu.Lock()
	answer, rest := a.answer, max(b.options.Poll/2, min(a.asked.Sub(a.noticed)/4, time.Minute))
	due := time.Since(a.asked) >= rest && answer.State != Ended
	a.mu.Unlock()
	if !due && listed.State != Stuck {
		return answer, nil
	}
	if id := cmp.Or(listed.ID, held.id, task.Handle); id != "" {
		var err error
		if answer, err = b.scheduler.Inquire(ctx, b.runFor(task), id); err != nil {
			return answer, err
		}
	}
	if listed.State == Stuck {
		listed.Failure = cmp.Or(answer.Failure, listed.Failure)
		return listed, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked, a.answer = time.Now(), answer
	return answer, nil
}
