package federation

import (
	"context"

	"gridgate/certs"
	"gridgate/federation/job"
)

func pausesAt(j *job.Job, point job.Pause) bool { return j.PauseAt == point && !isStopped(j) }

// pause marks the job as paused, and returns once it is released or stopped.
func (d *driver) pause(ctx context.Context, mark func(*job.Job)) error {
	_, err := d.change(ctx, func(j *job.Job) {
		mark(j)
		j.Paused = j.PauseAt != ""
	})
	if err == nil {
		_, err = d.wait(ctx, d.id, func(j *job.Job) bool { return !j.Paused || mustLeave(j) })
	}
	return err
}

// Release lets a job past the point at which it was to pause, whether or not it has got there.
func (f *Federation) Release(ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) {
	return f.updateAs(ctx, who, id, "release", func(d *draft) error {
		if d.PauseAt == "" {
			return errUnchanged
		}
		if d.PauseAt, d.Paused = "", false; d.State == job.Held {
			f.holdOrRelease(d.Job)
		}
		return nil
	})
}
