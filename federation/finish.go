package federation

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/crashpoint"
)

// owesOutput reports whether a job got far enough to have output. One that failed or was cancelled while
// it ran still owes what it wrote.
func owesOutput(j *job.Job) bool {
	ran := !j.Attempt().Started.IsZero() || j.ExitCode != nil || j.Failure == nil
	return ran && slices.ContainsFunc(j.Spec.StageOut, isSent)
}

func isSent(output job.Transfer) bool { return hasURL(output) || output.List }

// owesWork reports whether a job that has ended must pass through staging-out.
func owesWork(j *job.Job) bool {
	return owesOutput(j) || j.Spec.Scratch != "" || len(j.Spec.CleanUp) > 0 || pausesAt(j, job.BeforeStageOut) || pausesAt(j, job.BeforeCleanUp)
}

// finish delivers a job's output, and only then gives it a final state.
func (d *driver) finish(ctx context.Context) error {
	d.live.stop()
	d.live = nil
	j, _, err := d.load(ctx, d.id) // with the last offsets of the live output
	if err != nil {
		return err
	}
	if pausesAt(j, job.BeforeStageOut) {
		return d.pause(ctx, func(*job.Job) {})
	}
	var undelivered *job.Error
	w, err := d.workspace(ctx, j)
	switch {
	case job.HasCode(err, job.Denied):
		undelivered = blame(err, job.StageOutFailed, "stage_out")
	case err != nil:
		return err
	case owesOutput(j):
		if undelivered, err = d.deliverOutputs(ctx, w); err != nil {
			return err
		}
	}
	if undelivered == nil && pausesAt(j, job.BeforeCleanUp) {
		return d.pause(ctx, markDelivered)
	}
	if undelivered == nil {
		if noted, err := d.noteDelivered(ctx, j); !noted {
			return err
		}
		d.tidy(ctx, w)
	}
	_, err = d.change(ctx, func(latest *job.Job) {
		if !slices.Equal(latest.Spec.StageOut, j.Spec.StageOut) {
			return // it was redirected meanwhile, so the next step delivers again
		}
		if latest.Failure == nil {
			latest.Failure = undelivered
		}
		conclude(latest)
	})
	return err
}

// noteDelivered comes before a clean-up, which may remove outputs: after a crash they could not be sent again.
// It notes nothing if they were redirected meanwhile.
func (d *driver) noteDelivered(ctx context.Context, j *job.Job) (noted bool, err error) {
	if !owesOutput(j) || (j.Spec.Scratch == "" && len(j.Spec.CleanUp) == 0) {
		return true, nil
	}
	_, err = d.change(ctx, func(latest *job.Job) {
		if noted = slices.Equal(latest.Spec.StageOut, j.Spec.StageOut); noted {
			markDelivered(latest)
		}
	})
	return noted && err == nil, err
}

func markDelivered(j *job.Job) {
	for i := range j.Spec.StageOut {
		setProgress(&j.Outputs, i, job.Progress{Done: true, Offset: j.Outputs[i].Offset})
	}
}

// deliverOutputs tries every output, and returns the first failure.
func (d *driver) deliverOutputs(ctx context.Context, w *Workspace) (*job.Error, error) {
	j, stager := w.Job, d.current.Load().Stager
	sending, cancel := d.until(ctx, d.id, func(now *job.Job) bool { return isStopped(now) != isStopped(j) })
	defer cancel()
	failures := make([]*job.Error, len(w.Spec.StageOut))
	var transfers errgroup.Group
	transfers.SetLimit(widthOf(w.Spec.StageOut, func(t job.Transfer) string { return t.URL }))
	due := indexesOf(w.Spec.StageOut, func(i int, output job.Transfer) bool {
		return isSent(output) && !j.Outputs[i].Done && (!output.IfSuccessful || j.Succeeded())
	})
	transit, end := d.beginTransit(w, len(due))
	defer end()
	for _, i := range due {
		output, progress := w.Spec.StageOut[i], j.Outputs[i]
		transfers.Go(func() (err error) {
			defer transit.done.Add(1)
			offset, after := progress.Offset, crashpoint.Around("stage out")
			if output.Live {
				offset, err = stager.Stream(sending, w, output, offset, true)
			} else {
				err = stager.Deliver(sending, w, output)
			}
			switch after(); {
			case err != nil:
				failures[i] = blame(err, job.StageOutFailed, w.roleOf(output, "stage_out"))
			case offset > progress.Offset || (!output.Live && output.Creation != job.Overwrite):
				// Sending this one again after a crash would double it, or fail.
				return d.noteOutput(ctx, j, i, job.Progress{Done: true, Offset: offset})
			}
			return nil
		})
	}
	if err := cmp.Or(transfers.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	return cmp.Or(failures...), nil
}

// tidy removes what the job asked to have removed. A file that stays fails no job.
func (f *Federation) tidy(ctx context.Context, w *Workspace) {
	if err := f.current.Load().Stager.Tidy(ctx, w); err != nil {
		f.warn(ctx, "cleaning up after a job failed", err, "job", w.Job.ID)
	}
}
