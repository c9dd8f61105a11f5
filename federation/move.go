package federation

import (
	"context"
	"slices"
	"time"

	"gridgate/federation/job"
)

// overdueRecheck is the longest that a job queued past its time waits to look for room elsewhere again.
const overdueRecheck = 30 * time.Second

// Retry says when the federation gives up on a job's attempts, and on a backend.
type Retry struct {
	// Moves is how often a job may go on to another backend.
	Moves int
	// A backend that fails SetAsideAfter jobs in a row at once takes none for SetAsideFor. Zero means never.
	SetAsideAfter int
	SetAsideFor   time.Duration
}

// neverRan reports whether a failure means that the site did not start the program.
func neverRan(failure *job.Error) bool {
	return failure.Code == job.Refused || failure.Code == job.Unsupported || failure.Code == job.QueueTime
}

// hasTried reports whether the job has left this backend. It never goes back, unless it was evicted.
func hasTried(j *job.Job, backend string) bool {
	return slices.ContainsFunc(j.Attempts[j.FirstAttempt:], func(a job.Attempt) bool { return a.Backend == backend && a.Failure != nil && !a.Evicted })
}

// elsewhere lists the backends to which a job could move from its present one.
func (c *configuration) elsewhere(j *job.Job) []string {
	if isStopped(j) || isBooked(j) || len(j.Attempts)-j.FirstAttempt > c.Retry.Moves {
		return nil
	}
	eligible, _ := c.eligible(j) // with none, the job stays
	return slices.DeleteFunc(eligible, func(name string) bool { return name == j.Attempt().Backend })
}

// move gives up a dead attempt for a new one, if that is safe and another backend could take the job.
func (c *configuration) move(j *job.Job, failure *job.Error) bool {
	safe := failure != nil && (neverRan(failure) || (failure.Code == job.SiteFailed && !j.Spec.NotRerunnable))
	if !safe || len(c.elsewhere(j)) == 0 {
		return false
	}
	c.retry(j, failure)
	return true
}

// retry makes a job wait for a new attempt.
func (c *configuration) retry(j *job.Job, failure *job.Error) {
	// Inputs are fetched again, since the attempt may have changed them.
	j.Attempt().Failure, j.Staged = failure, false
	// What a client has been sent cannot be taken back, so the new output must follow it.
	for _, sent := range j.Outputs {
		j.Spec.AppendOutput = j.Spec.AppendOutput || sent.Offset > 0
	}
	c.enqueue(j)
}

// patience is how long a job may stay queued before withdraw is next called. Zero means for ever.
func (d *driver) patience(m *member, j *job.Job) time.Duration {
	if j.State != job.Queued || m.MaxQueueTime == 0 || j.Attempt().Stays || j.Order != "" {
		return 0
	}
	if left := j.Attempt().Placed.Add(m.MaxQueueTime).Sub(d.now()); left > 0 {
		return left
	}
	return min(m.MaxQueueTime, overdueRecheck)
}

// withdraw orders an overdue job out of its queue. While no other backend has room, it keeps its place.
func (d *driver) withdraw(ctx context.Context, m *member, j *job.Job) error {
	o, err := d.lookOut(ctx)
	if err != nil || d.now().Before(j.Attempt().Placed.Add(m.MaxQueueTime)) {
		return err
	}
	if !slices.ContainsFunc(o.open(o.config.elsewhere(j)), func(v *vacancy) bool { return v.takes(v.need(&j.Spec)) }) {
		return nil
	}
	_, err = d.change(ctx, func(j *job.Job) {
		if j.State == job.Queued {
			j.Order = job.Withdraw
		}
	})
	return err
}
