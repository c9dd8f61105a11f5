package federation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
)

// updateAs is update on behalf of the job's owner or an admin. The action names it in the audit log,
// unless it is empty because the caller writes its own line.
func (f *Federation) updateAs(ctx context.Context, who certs.Identity, id job.ID, action string, change func(*draft) error) (*job.Job, error) {
	return f.updateWith(ctx, who, certs.Modify, id, action, change)
}

func (f *Federation) updateWith(ctx context.Context, who certs.Identity, right certs.Right, id job.ID, action string, change func(*draft) error) (*job.Job, error) {
	if err := who.Need(right); err != nil {
		return nil, err
	}
	j, err := f.update(ctx, id, func(d *draft) error {
		if !mayReach(who, d.Job) {
			return notFound(id)
		}
		err := change(d)
		if errors.Is(err, errUnchanged) {
			return cmp.Or(f.confirmJob(ctx, id, d.version), err) // the first such request may not be durable yet
		}
		return err
	})
	if err == nil && action != "" {
		auditJob(ctx, action, j)
	}
	return j, err
}

// updateAsOwner is for a change that directs the use of the owner's proxy, which not even an admin may do.
func (f *Federation) updateAsOwner(ctx context.Context, who certs.Identity, id job.ID, action string, change func(*draft) error) (*job.Job, error) {
	return f.updateAs(ctx, who, id, action, func(d *draft) error {
		if !d.BelongsTo(who.Name) {
			return job.Errorf(job.Denied, "only the job's owner may do that")
		}
		return change(d)
	})
}

func wrongState(j *job.Job, verb string) error {
	return job.Errorf(job.WrongState, "job %s is %s, so it cannot be %s", j.ID, j.State, verb)
}

// Cancel ends a job. It returns once the request is durable; a job that a backend has becomes cancelled
// when it has stopped and its output is delivered.
func (f *Federation) Cancel(ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) {
	return f.stopJob(ctx, who, id, func(j *job.Job) *job.Error {
		if j.BelongsTo(who.Name) {
			return job.Errorf(job.UserCancelled, "cancelled by its owner")
		}
		return job.Errorf(job.SystemCancelled, "cancelled by an admin of the site")
	})
}

// Abort is Cancel with a cause. Unless that is a cancellation, the job ends as failed.
func (f *Federation) Abort(ctx context.Context, who certs.Identity, id job.ID, cause *job.Error) (*job.Job, error) {
	return f.stopJob(ctx, who, id, func(*job.Job) *job.Error { return cause })
}

func (f *Federation) stopJob(ctx context.Context, who certs.Identity, id job.ID, cause func(*job.Job) *job.Error) (*job.Job, error) {
	return f.updateWith(ctx, who, certs.Cancel, id, "cancel", func(d *draft) error {
		switch {
		case d.State == job.Cancelled, d.Stop != nil && !d.State.Final():
			return errUnchanged
		case d.State.Final():
			return wrongState(d.Job, "cancelled")
		}
		if d.Stop = cause(d.Job); endsAtOnce(d.Job) {
			conclude(d.Job)
		}
		return nil
	})
}

// endsAtOnce reports whether a job that is stopped has nothing to wait for: no backend, and no members.
func endsAtOnce(j *job.Job) bool {
	return j.State == job.Held || (!isActive(j.State) && j.Spec.Sweep == nil)
}

// Suspend stops a running job where it is. It keeps its slots, and its wall time stands still.
func (f *Federation) Suspend(ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) {
	return f.order(ctx, who, id, job.Suspend, job.Running, job.Suspended)
}

// Resume continues a suspended job.
func (f *Federation) Resume(ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) {
	return f.order(ctx, who, id, job.Resume, job.Suspended, job.Running)
}

// order has the job's driver pass an action on, and waits for its effect.
func (f *Federation) order(ctx context.Context, who certs.Identity, id job.ID, action job.Action, from, to job.State) (*job.Job, error) {
	verb := map[job.Action]string{job.Suspend: "suspended", job.Resume: "resumed"}[action]
	j, err := f.updateAs(ctx, who, id, string(action), func(d *draft) error {
		if d.State == to && d.Order == "" {
			return errUnchanged
		}
		if (d.State != from && d.State != to) || d.Stop != nil || d.Spec.Sweep != nil {
			return wrongState(d.Job, verb)
		}
		if m := f.current.Load().byName[d.Backend()]; m == nil || (action == job.Suspend && !m.latest.Load().site.Suspends) {
			return job.Errorf(job.Unsupported, "the backend %s cannot suspend jobs", f.Shown(who, d.Backend()))
		}
		if counters, err := f.store.Counters(ctx, siteCounters); err != nil {
			return err
		} else if action == job.Resume && counters[guardCounter+d.Backend()] > 0 {
			return job.Errorf(job.WrongState, "job %s stays suspended while the owner of its backend needs it", id)
		}
		d.Order = action
		return nil
	})
	if err == nil {
		j, err = f.wait(ctx, id, func(j *job.Job) bool { return j.Order != action })
	}
	switch {
	case err != nil:
		return nil, err
	case j.State == from:
		return nil, job.Errorf(job.Unsupported, "the backend %s would not have the job %s", f.Shown(who, j.Backend()), verb)
	}
	return j, nil
}

// Commit releases a job that was submitted with CommitWithin. Committing it again changes nothing.
func (f *Federation) Commit(ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) {
	return f.updateWith(ctx, who, certs.Create, id, "commit", func(d *draft) error {
		switch {
		case !d.AwaitsCommit:
			return errUnchanged
		case d.State != job.Held:
			return wrongState(d.Job, "committed")
		}
		d.AwaitsCommit = false
		f.holdOrRelease(d.Job)
		return nil
	})
}

// ExtendHold gives a held job more time.
func (f *Federation) ExtendHold(ctx context.Context, who certs.Identity, id job.ID, more time.Duration) (*job.Job, error) {
	return f.updateAs(ctx, who, id, "extend-hold", func(d *draft) error {
		if d.State != job.Held {
			return wrongState(d.Job, "held for longer")
		}
		// No longer than a finished job is kept, so that abandoned ones cannot pile up.
		keep := f.current.Load().Limits.KeepFinished
		if extended := f.now().Add(min(d.Deadline.Sub(f.now())+min(more, keep), keep)); extended.After(d.Deadline) {
			d.Deadline = extended
		}
		return nil
	})
}

// Note stores a front's note on a job.
func (f *Federation) Note(ctx context.Context, who certs.Identity, id job.ID, key, value string) (*job.Job, error) {
	return f.updateAs(ctx, who, id, "note", func(d *draft) error {
		notes := map[string]string{}
		maps.Copy(notes, d.Notes)
		notes[key], d.Notes = value, notes
		return nil
	})
}
