package federation

import (
	"cmp"
	"context"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/store"
)

const (
	expiryWorkers = 16
	// removalRetry is the pause before files that could not be removed are tried again.
	removalRetry = time.Hour
)

// nextDeadline is zero if the job has none. One that is being stopped is destroyed only once it has ended.
func nextDeadline(j *job.Job) time.Time {
	due := ownDeadline(j)
	if j.HoldsClaim() && (due.IsZero() || j.Claim.Until.Before(due)) {
		return j.Claim.Until
	}
	return due
}

func ownDeadline(j *job.Job) time.Time {
	stopping := isStopped(j) && !j.State.Final()
	if j.DestroyAt.IsZero() || stopping || (!j.Deadline.IsZero() && j.Deadline.Before(j.DestroyAt)) {
		return j.Deadline
	}
	return j.DestroyAt
}

// DestroyAt has a job cancelled and forgotten at a time, or with the zero time kept as any other is.
func (f *Federation) DestroyAt(ctx context.Context, who certs.Identity, id job.ID, at time.Time) (*job.Job, error) {
	return f.updateWith(ctx, who, certs.Cancel, id, "set-lifetime", func(d *draft) error {
		d.DestroyAt = at
		return refuseMember(id)
	})
}

// expire acts on a job whose deadline has come: a held one fails, one to be destroyed is cancelled, and a
// final one is forgotten.
func (f *Federation) expire(ctx context.Context, id job.ID) error {
	var stale bool
	j, err := f.update(ctx, id, func(d *draft) error {
		deadline := nextDeadline(d.Job)
		due := !deadline.IsZero() && !deadline.After(f.now())
		if stale = due && d.State.Final(); stale || !due {
			return errUnchanged
		}
		switch {
		case !deadline.Equal(ownDeadline(d.Job)):
			d.Claim.Firm = false // it keeps its backend, and waits there as any job does
			return nil
		case deadline.Equal(d.DestroyAt):
			d.Stop = job.Errorf(job.UserCancelled, "destroyed by its owner, or at the end of the lifetime that it was given")
		case d.AwaitsCommit:
			d.Failure = job.Errorf(job.HoldExpired, "the client did not commit the job in time")
		case len(d.AwaitsUploads) > 0:
			d.Failure = job.Errorf(job.HoldExpired, "the client did not upload %q in time (limits.upload_wait)", d.AwaitsUploads[0])
		default:
			d.Failure = job.Errorf(job.HoldExpired, "the client did not release the job in time (limits.keep_finished)")
		}
		if endsAtOnce(d.Job) {
			conclude(d.Job)
		}
		return nil
	})
	if err != nil || !stale {
		return err
	}
	if err := f.forget(ctx, j); err != nil {
		f.warn(ctx, "removing an expired job failed", err, "job", id)
		_, err = f.update(ctx, id, func(d *draft) error {
			if d.Deadline = f.now().Add(removalRetry); !d.DestroyAt.IsZero() {
				d.DestroyAt = d.Deadline
			}
			return nil
		})
		return err
	}
	return nil
}

// Clean removes a final job's files and forgets the job.
func (f *Federation) Clean(ctx context.Context, who certs.Identity, id job.ID) error {
	j, err := f.Job(ctx, who.Reading(), id)
	if err = cmp.Or(who.Need(certs.Cancel), err, refuseMember(id)); err != nil {
		return err
	}
	if !j.State.Final() {
		return job.Errorf(job.WrongState, "job %s is %s: cancel it before you clean it", id, j.State)
	}
	if err = f.forget(ctx, j); err == nil {
		auditJob(ctx, "clean", j)
	}
	return err
}

// forget removes the files first, so that a crash cannot leave any that no record knows of.
func (f *Federation) forget(ctx context.Context, j *job.Job) error {
	if j.Spec.Sweep != nil {
		if err := f.eachMember(ctx, memberIndex+string(j.ID), func(id job.ID) error {
			member, _, err := f.load(ctx, id)
			if err != nil {
				return err
			}
			return f.forget(ctx, member)
		}); err != nil {
			return err
		}
	}
	w, err := f.bareWorkspace(ctx, j)
	switch {
	case job.HasCode(err, job.Denied):
		f.log.Warn("a job's files stay, since its account has gone", "job", j.ID, "account", j.Account)
	case err != nil:
		return err
	default:
		// A scratch directory is still there if output was not delivered. CleanUp's names may be reused by now.
		if w.Spec.CleanUp = nil; w.Spec.Scratch != "" && j.Failure != nil && j.Attempt() != nil {
			f.tidy(ctx, w)
		}
		if err := w.removeFiles(ctx); err != nil {
			return err
		}
	}
	_, err = f.update(ctx, j.ID, func(d *draft) error {
		if d.RepeatKey != "" {
			f.retireKey(d)
		}
		for _, key := range []store.Key{keyOf(sourceKind, j.ID), keyOf(secretsKind, j.ID)} {
			d.beside = append(d.beside, store.Write{Key: key, If: store.AnyVersion})
		}
		d.forget = true
		return f.unindexUploads(ctx, d)
	})
	if err == nil {
		f.log.Info("job removed", "job", j.ID)
	}
	return err
}
