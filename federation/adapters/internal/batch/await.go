package batch

import (
	"context"
	"errors"
	"slices"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
)

var jobStates = map[State]job.State{Queued: job.Queued, Running: job.Running, Suspended: job.Suspended}

// Await implements federation.Backend.
func (b *Backend) Await(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	if a, ok := b.absences.Load(task.Token); ok && a.(*absence).verdict.Load() != nil {
		return b.conclude(ctx, task, known, *a.(*absence).verdict.Load())
	}
	if task.Job.Stop != nil {
		if held, err := b.readClaim(ctx, task); err == nil && held.isBarred() {
			return held.status(), nil
		}
	}
	listening, stop := context.WithCancel(ctx)
	defer stop()
	early := make(chan *outcome, 1)
	if b.options.Host == nil || b.options.Unshared {
		go func() {
			if o := b.awaitRecord(listening, task); o != nil {
				early <- o
				stop()
			}
		}()
	}
	for {
		entries, err := b.board.Await(listening, task, func(entries []Entry) bool { return b.matters(task, known, entries) })
		if err != nil && len(early) > 0 {
			return b.conclude(ctx, task, known, (<-early).status)
		}
		if err != nil {
			return federation.Status{}, err
		}
		if status, err := b.settle(ctx, task, known, entries); err != nil || (status.State != "" && status.State != known) {
			return status, err
		}
	}
}

// awaitRecord returns an exit record as soon as it is written, if it needs no word from the batch system.
func (b *Backend) awaitRecord(ctx context.Context, task *federation.Task) *outcome {
	if !b.bells.Await(ctx, task, exitRecord(task)) {
		return nil
	}
	o, _ := b.readOutcome(ctx, task) // the poll reports what is wrong
	// A program that is past its time may have caught the site's signal, and exited with 0.
	limit := task.Spec.WallTime.Duration()
	if !o.standsAlone() || (limit > 0 && time.Since(task.Job.Attempt().Placed) >= limit) {
		return nil
	}
	return o
}

// matters is false for the usual news, that a job is as it was, which so costs no file access.
func (b *Backend) matters(task *federation.Task, known job.State, entries []Entry) bool {
	if len(entries) != 1 || jobStates[entries[0].State] != known {
		return true
	}
	b.absences.Delete(task.Token)
	return false
}

// liveliest picks the entry that speaks for a token which was submitted more than once.
func liveliest(entries []Entry) Entry {
	for _, state := range []State{Suspended, Running, Unknown, Queued, Stuck, Ended} {
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.State == state }); i >= 0 {
			return entries[i]
		}
	}
	return Entry{State: Absent}
}

// settle weighs a listing against the records, which it reads second. A Status with no State is no news.
func (b *Backend) settle(ctx context.Context, task *federation.Task, known job.State, entries []Entry) (none federation.Status, err error) {
	held, err := b.readClaim(ctx, task)
	if err != nil {
		return none, err
	}
	if held.isBarred() {
		b.discard(ctx, task)
		return held.status(), nil
	}
	if held.id != "" {
		entries = slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.ID != held.id })
	}
	entry := liveliest(entries)
	if entry.State == Running || entry.State == Suspended {
		return b.alive(task, known, entry), nil
	}
	o, err := b.readOutcome(ctx, task)
	if err != nil {
		return none, err
	}
	if entry.State == Stuck || (entry.State == Absent && (o == nil || o.disturbed) && task.Job.Stop == nil) {
		if entry, err = b.inquire(ctx, task, held, entry); err != nil {
			return none, err
		}
	}
	if entry.State == Absent && o != nil && !o.disturbed && b.dialect.Overrules && task.Job.Stop == nil {
		if held.id == "" {
			return none, nil // the script has come and gone since the claim was read
		}
		if entry, err = b.scheduler.Inquire(ctx, b.runFor(task), held.id); err != nil {
			return none, err
		}
	}
	if entry.State == Absent && o != nil && !o.disturbed && !o.standsAlone() && held.id != "" && task.Job.Stop == nil {
		entry = b.trueEnd(ctx, task, held, entry)
	}
	switch {
	case entry.State == Unknown && o.standsAlone():
		return b.conclude(ctx, task, known, o.status)
	case entry.State == Unknown:
		return none, nil
	case jobStates[entry.State] != "":
		return b.alive(task, known, entry), nil
	}
	return b.settleEnd(ctx, task, known, held, entry, o)
}

// trueEnd prefers the site's word on how a job ended. PBS signals the program before the script, which may so record a
// limit as the program's own death.
func (b *Backend) trueEnd(ctx context.Context, task *federation.Task, held claim, listed Entry) Entry {
	if answer, err := b.scheduler.Inquire(ctx, b.runFor(task), held.id); err == nil && answer.State == Ended {
		return answer
	}
	return listed
}

// alive is the news of a job that the site still has. One that it has queued again will not run again, so
// it stays as it was until its script ends.
func (b *Backend) alive(task *federation.Task, known job.State, entry Entry) federation.Status {
	if a, ok := b.absences.Load(task.Token); ok {
		a.(*absence).restart()
	}
	if entry.State == Queued {
		return federation.Status{State: known}
	}
	return federation.Status{State: jobStates[entry.State]}
}

// settleEnd is settle for a job that is Stuck, Ended or Absent.
func (b *Backend) settleEnd(
	ctx context.Context, task *federation.Task, known job.State, held claim, entry Entry, o *outcome,
) (none federation.Status, err error) {
	overdue := b.absenceOf(task).overdue(b.options.ExitWait, entry.State == Absent)
	if !held.byScript && o == nil {
		if entry.State == Absent && !overdue && task.Job.Stop == nil {
			return none, nil
		}
		if held, err = b.bar(ctx, task, neverStarted(entry)); err != nil || held.byScript {
			return none, err // the claim was slow to show, so the next poll settles it
		}
		b.discard(ctx, task)
		return held.status(), nil
	}
	if entry.State == Stuck {
		if err := b.order(ctx, task, job.Cancel, held); err != nil {
			return none, err
		}
	}
	status := federation.Status{State: job.Finished}
	if o != nil {
		status.Used = o.status.Used
	}
	switch {
	case task.Job.Stop != nil:
	case entry.Failure != nil:
		status.Failure = entry.Failure
	case o != nil && (!o.disturbed || entry.State != Absent):
		status = o.status
	case !overdue:
		return none, nil
	case o != nil:
		status.Failure = job.Errorf(job.SystemCancelled, "the job was ended by a signal, and the batch system does not say why")
	default:
		status.Failure = job.Errorf(job.Lost,
			"how the job ended cannot be learnt: it left the batch system's queue, and no exit record came in %s", b.options.ExitWait)
	}
	return b.conclude(ctx, task, known, status)
}

// neverStarted is the failure of a job that the site gave up before its script took the claim.
func neverStarted(entry Entry) *job.Error {
	switch {
	case entry.Failure != nil && entry.Failure.Code == job.SystemCancelled:
		return entry.Failure
	case entry.Failure != nil:
		return job.Errorf(job.Refused, "the job never started: %s", entry.Failure.Message)
	case entry.State == Absent:
		return job.Errorf(job.Refused, "the batch system dropped the job before it started")
	}
	return job.Errorf(job.Refused, "the job's script could not start: the site's admin must check that workers see "+
		"session_dir or, with shared_fs: false, that they have curl and reach the gateway")
}

// conclude brings back the files of a task whose script ran.
func (b *Backend) conclude(ctx context.Context, task *federation.Task, known job.State, status federation.Status) (federation.Status, error) {
	// The gateway delivers the output of a job that was cut short only if it has seen it run.
	cutShort := []job.Code{job.TimeLimit, job.MemoryLimit, job.ProcessLimit, job.DiskLimit, job.SystemCancelled, job.SiteFailed, job.Lost}
	if known == job.Queued && status.Failure != nil && slices.Contains(cutShort, status.Failure.Code) {
		b.absenceOf(task).verdict.Store(&status)
		return federation.Status{State: job.Running}, nil
	}
	// The program may have caught the eviction's signal, and exited before its script got the same.
	if task.Job.Attempt().Evicted && b.absenceOf(task).verdict.Load() == nil {
		status.ExitCode, status.Signal = nil, 0
	}
	err := b.files.Fetch(ctx, task)
	if failure, final := errors.AsType[*job.Error](err); final {
		if err = nil; status.Failure == nil {
			status.Failure = failure
		}
	}
	return status, err
}
