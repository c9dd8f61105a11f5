package batch

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
)

// Submit implements federation.Backend.
func (b *Backend) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	if task.Resubmitted {
		if status, found, err := b.find(ctx, task); found || err != nil {
			return status, err
		}
	}
	session, err := b.files.Send(ctx, task)
	if refusal, refused := errors.AsType[*job.Error](err); refused && !task.Resubmitted {
		return federation.Ended(refusal), nil // nothing was submitted, and a host that refuses may take no claim
	}
	var id string
	if err == nil {
		id, err = b.enqueue(ctx, task, session)
	}
	refusal, refused := errors.AsType[*job.Error](err)
	if !refused {
		return federation.Status{State: job.Queued, Handle: id}, err
	}
	// This submit or an earlier one may have got through all the same.
	held, err := b.bar(ctx, task, refusal)
	if errors.Is(err, os.ErrNotExist) {
		return federation.Ended(refusal), nil // with no control folder, no script can claim the token
	}
	return held.status(), err
}

// status is that of a task whose token is taken. Await learns whether a script has ended.
func (c claim) status() federation.Status {
	if c.isBarred() {
		return federation.Ended(c.barred)
	}
	return federation.Status{State: job.Queued, Handle: c.id}
}

// find looks for what an unanswered submit left. Missing it is harmless, as only one script gets the claim.
func (b *Backend) find(ctx context.Context, task *federation.Task) (status federation.Status, found bool, err error) {
	listed, unlisted := b.queue.since(ctx, time.Now())
	held, err := b.readClaim(ctx, task)
	switch entries := listed[task.Token]; {
	case err != nil || held != claim{}:
		return held.status(), true, err
	case unlisted == nil && len(entries) > 0:
		return federation.Status{State: job.Queued, Handle: liveliest(entries).ID}, true, nil
	}
	return status, false, unlisted
}

func (b *Backend) enqueue(ctx context.Context, task *federation.Task, session string) (id string, err error) {
	submission := &Submission{Task: task, Name: b.prefix + task.Token, Log: os.DevNull, Unshared: b.options.Unshared}
	if !submission.Unshared {
		submission.Log = path.Join(session+ControlSuffix, task.Token+".log")
	}
	if task.Booking != nil {
		submission.Limit = b.limitInside(task)
	}
	if submission.Script, err = b.script(ctx, task, session); err != nil {
		return "", err
	}
	return b.scheduler.Submit(ctx, b.runFor(task), submission)
}

// limitInside ends a job with its booking. A longer limit could keep it waiting for ever, and the site's default may be shorter.
func (b *Backend) limitInside(task *federation.Task) job.Seconds {
	left := max(job.Seconds(time.Until(task.Booking.End)/time.Second)+1, 1)
	return min(left, cmp.Or(task.Spec.WallTime, job.Seconds(b.longest.Load()), left))
}

// Control implements federation.Backend.
func (b *Backend) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	if action == job.Cancel && task.Job.Attempt().Evicted {
		b.noteEarlyEnd(ctx, task)
	}
	var held claim
	var err error
	switch action {
	case job.Renew:
		return b.files.Renew(ctx, task)
	case job.Cancel, job.Withdraw:
		held, err = b.bar(ctx, task, job.Errorf(job.QueueTime, "the job was taken back before it started"))
	default:
		held, err = b.readClaim(ctx, task)
	}
	switch {
	case err != nil && action == job.Cancel:
		// Records that cannot be written, as on a full disk, must not keep a job running.
		return b.order(ctx, task, action, claim{})
	case err != nil:
		return err
	case action == job.Withdraw && held.byScript:
		return job.Errorf(job.WrongState, "the job has started")
	case held.isBarred():
		b.discard(ctx, task)
		return nil
	}
	return b.order(ctx, task, action, held)
}

// noteEarlyEnd lets the exit code of an evicted job count, if it was recorded before the cancel is sent.
func (b *Backend) noteEarlyEnd(ctx context.Context, task *federation.Task) {
	if a := b.absenceOf(task); !a.cancelled.Swap(true) {
		if o, _ := b.readOutcome(ctx, task); o.standsAlone() { // without it, the job runs again
			a.verdict.Store(&o.status)
		}
	}
}

// discard takes a barred job out of the queue. If that fails, its script ends as soon as it starts.
func (b *Backend) discard(ctx context.Context, task *federation.Task) {
	_ = b.order(ctx, task, job.Cancel, claim{})
}

// order passes an action to the job that has the claim. A cancel also goes to all others of the token.
func (b *Backend) order(ctx context.Context, task *federation.Task, action job.Action, held claim) error {
	ids := []string{held.id}
	if action == job.Cancel || held.id == "" {
		ids = append(ids, task.Handle)
		for _, entry := range b.queue.latest.Load().byToken[task.Token] {
			ids = append(ids, entry.ID)
		}
	}
	slices.Sort(ids)
	run := b.runFor(task)
	if action != job.Cancel && b.dialect.OperatorSuspends {
		run = b.runFor(nil)
	}
	var failures error
	for _, id := range slices.Compact(ids) {
		if id != "" {
			failures = errors.Join(failures, b.scheduler.Control(ctx, run, action, id))
		}
	}
	return failures
}
