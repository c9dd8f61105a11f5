package federation

import (
	"cmp"
	"context"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
)

// Restart takes up a job that failed, or whose program exited with a code other than 0. One that failed only
// to deliver its output delivers it again. Any other runs again, with the files that it has left. For a
// sweep, that is done to each such member.
func (f *Federation) Restart(ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) {
	if who.QueryOnly {
		return nil, errLimitedProxy
	}
	if sweep, err := f.Job(ctx, who.Reading(), id); err == nil && sweep.Spec.Sweep != nil && sweep.Made > 0 {
		return f.restartMembers(ctx, who, sweep)
	}
	token := f.randomWord(10)
	j, err := f.updateAsOwner(ctx, who, id, "restart", func(d *draft) error {
		if d.State != job.Failed && (d.State != job.Finished || d.Succeeded()) {
			return wrongState(d.Job, "restarted")
		}
		if err := cmp.Or(f.checkOpen(ctx, f.current.Load().Limits), f.checkSweepGoesOn(ctx, id)); err != nil {
			return err
		}
		failure := d.Failure
		d.Restarts, d.Failure, d.Stop = d.Restarts+1, nil, nil
		d.Deadline, d.ceilings = time.Time{}, f.jobCeilings(d.Owner)
		if failure != nil && failure.Code == job.StageOutFailed && d.Attempt() != nil {
			// A new token, so that the attempt's old driver cannot go on beside the new one.
			d.State, d.Attempt().Token, d.Attempt().Fence = job.StagingOut, token, 0
			return nil
		}
		if err := f.checkBudgets(ctx, d.Owner, d.VO); err != nil {
			return err
		}
		d.FirstAttempt, d.ExitCode, d.Signal, d.Staged, d.Outputs = len(d.Attempts), nil, 0, false, nil
		f.holdOrRelease(d.Job)
		return nil
	})
	return j, explainFull(err)
}

// checkSweepGoesOn refuses a member whose sweep would only cancel it again.
func (f *Federation) checkSweepGoesOn(ctx context.Context, id job.ID) error {
	sweepID, _, isMember := id.InSweep()
	if !isMember {
		return nil
	}
	sweep, _, err := f.load(ctx, sweepID)
	if err == nil && isStopped(sweep) {
		return job.Errorf(job.WrongState, "the sweep %s has been cancelled", sweepID)
	}
	return err
}
