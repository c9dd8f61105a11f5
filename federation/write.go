package federation

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/crashpoint"
	"gridgate/internal/store"
	"gridgate/internal/usage"
)

// maxHistory keeps a job that is suspended again and again from growing without bound.
const maxHistory = 200

// errUnchanged is how a change says that there is nothing to write.
var errUnchanged = errors.New("nothing to write")

// draft is a job being changed, and what must be stored with it.
type draft struct {
	*job.Job
	version   uint64
	from      job.State
	wasPaused bool
	before    footprint

	// beside is written in the same batch.
	beside []store.Write
	// entries are indexed in it too.
	entries []store.Entry
	// ceilings bounds the counters that the change raises.
	ceilings map[counter]int64
	// post is where a new attempt will be driven, if that is here.
	post   *post
	forget bool
}

func newDraft(j *job.Job, version uint64) *draft {
	d := &draft{Job: j, version: version, from: j.State, wasPaused: j.Paused}
	if version != store.Absent {
		d.before = footprintOf(j)
	}
	return d
}

// update applies change to the latest version of a job, again if another writer came between.
func (f *Federation) update(ctx context.Context, id job.ID, change func(*draft) error) (*job.Job, error) {
	for {
		j, version, err := f.load(ctx, id)
		if err != nil {
			return nil, err
		}
		d := newDraft(j, version)
		if err = change(d); err == nil && version == store.Absent && (d.from.Final() || !d.State.Final()) {
			err = job.Errorf(job.WrongState, "job %s has not had its turn in its sweep, so it can only be cancelled", id)
		} else if err == nil {
			err = f.write(ctx, d)
		}
		switch {
		case err == nil, errors.Is(err, errUnchanged):
			return j, nil
		case !errors.Is(err, store.ErrConflict):
			return nil, err
		}
	}
}

// write is the one place that stores jobs. They stand or fall together.
func (f *Federation) write(ctx context.Context, drafts ...*draft) error {
	var batch store.Batch
	counted, handed := map[counter]int{}, map[string]bool{}
	for _, d := range drafts {
		part, err := f.prepare(d)
		if err != nil {
			return err
		}
		batch.Writes, batch.Unindex, batch.Index = append(batch.Writes, part.Writes...), append(batch.Unindex, part.Unindex...), append(batch.Index, part.Index...)
		if d.post != nil && !slices.Contains(batch.Leases, d.post.lease) {
			batch.Leases = append(batch.Leases, d.post.conditions()...)
		}
		if !d.forget && awaitsDriver(d.Job) && !handed[d.Attempt().Backend] {
			batch.Writes, handed[d.Attempt().Backend] = append(batch.Writes, bell(handedBell, d.Attempt().Backend)), true
		}
		for _, count := range part.Counts {
			if i, known := counted[counter{count.Group, count.Name}]; known {
				batch.Counts[i].Delta, batch.Counts[i].Max = batch.Counts[i].Delta+count.Delta, max(batch.Counts[i].Max, count.Max)
			} else {
				counted[counter{count.Group, count.Name}], batch.Counts = len(batch.Counts), append(batch.Counts, count)
			}
		}
	}
	after := crashpoint.Around("store", jobKind, string(cmp.Or(drafts[0].from, "new")), "to", string(drafts[0].State))
	err := f.store.Commit(ctx, &batch)
	if after(); err != nil {
		return err
	}
	for _, d := range drafts {
		if d.State != d.from || d.Paused != d.wasPaused {
			f.logState(ctx, d.Job)
		}
		if d.State != d.from && f.changed != nil {
			f.changed(d.Job)
		}
	}
	return nil
}

func (f *Federation) prepare(d *draft) (*store.Batch, error) {
	// A sweep's state only sums up its members'.
	if d.version != store.Absent && d.Spec.Sweep == nil {
		if err := job.CheckTransition(d.from, d.State); err != nil {
			return nil, err
		}
	}
	if d.State != d.from {
		f.enter(d)
	}
	if d.State != d.from || (d.Paused && !d.wasPaused) {
		f.queueNotices(d.Job, d.State)
	}
	f.scheduleNotices(d.Job)
	accounts := d.endsAttempt()
	if accounts {
		d.Attempt().Accounted = true
	}

	record := store.Write{Key: keyOf(jobKind, d.ID), If: d.version}
	var after footprint
	if !d.forget {
		record.Value, after = codec.Encode(d.Job), footprintOf(d.Job)
	}
	after.entries = append(after.entries, d.entries...)
	batch := d.before.changeTo(after, d.ceilings)
	batch.Writes = append([]store.Write{record}, d.beside...)
	if !d.forget && (needsTending(d.Job) || (isTogether(d.Job) && d.State.Final() && d.State != d.from)) {
		batch.Writes = append(batch.Writes, bell(tendBell, string(d.ID)))
	}
	if accounts {
		f.addUsage(batch, usage.OfAttempt(d.Job))
	}
	return batch, nil
}

// enter does what every change of state entails.
func (f *Federation) enter(d *draft) {
	now := f.now()
	// A short job may be over before it is seen to run, and clients still expect that state.
	if attempt := d.Attempt(); attempt != nil && attempt.Started.IsZero() && d.ExitCode != nil {
		d.addEvent(job.Running, now)
		f.queueNotices(d.Job, job.Running)
	}
	d.addEvent(d.State, now)

	if attempt := d.Attempt(); attempt != nil {
		if d.State.Final() && d.Failure != nil && attempt.Started.IsZero() && d.ExitCode == nil && d.Failure.Code != job.Lost {
			attempt.Cost = 0 // it never ran
		}
		if attempt.Started.IsZero() && (d.State == job.Running || d.State == job.Suspended || d.ExitCode != nil) {
			attempt.Started = now
		}
		if holdsSlots(d.from) && !holdsSlots(d.State) {
			attempt.Ended, d.Order = now, ""
		}
	}
	if d.State != job.Waiting && d.Spec.Sweep == nil {
		d.Class = ""
	}
	if d.from.Final() && d.State != job.Held {
		d.Deadline = time.Time{}
	}
	if d.State.Final() {
		d.Deadline, d.Paused = now.Add(f.current.Load().Limits.KeepFinished), false
	}
	if refuseMember(d.ID) != nil {
		d.Deadline = time.Time{} // it goes with its sweep
	}
}

func (d *draft) addEvent(state job.State, at time.Time) {
	if len(d.History) >= maxHistory {
		d.History = slices.Delete(d.History, maxHistory/2, maxHistory/2+1)
	}
	d.History = append(d.History, job.Event{State: state, Time: at})
}

// conclude gives a job the final state that its failure, or the lack of one, calls for.
func conclude(j *job.Job) {
	if j.Stop != nil {
		j.Failure = j.Stop
	}
	switch {
	case j.Failure == nil:
		j.State = job.Finished
	case j.Failure.Code == job.UserCancelled, j.Failure.Code == job.SystemCancelled && (j.Stop != nil || !wasEvicted(j)):
		j.State = job.Cancelled
	default:
		j.State = job.Failed
	}
}

func wasEvicted(j *job.Job) bool { return j.Attempt() != nil && j.Attempt().Evicted }

func (f *Federation) logState(ctx context.Context, j *job.Job) {
	const most = 8
	attrs := append(make([]slog.Attr, 0, most), slog.String("job", string(j.ID)), slog.String("state", string(j.State)))
	add := func(key, value string) { attrs = append(attrs, slog.String(key, value)) }
	if j.Paused {
		add("paused_before", string(j.PauseAt))
	}
	if len(j.History) == 1 {
		add("owner", j.Owner)
		add("account", j.Account)
		add("front", j.Front)
		f.log.LogAttrs(ctx, slog.LevelInfo, "job accepted", attrs...)
		return
	}
	if backend := j.Backend(); backend != "" {
		add("backend", backend)
	}
	if j.ExitCode != nil {
		attrs = append(attrs, slog.Int("exit_code", *j.ExitCode))
	}
	if attempt := j.Attempt(); j.State == job.Waiting && attempt != nil && attempt.Failure != nil {
		add("left", attempt.Backend)
		add("reason", attempt.Failure.Message)
	}
	if j.Failure != nil {
		add("reason", j.Failure.Message)
	}
	f.log.LogAttrs(ctx, slog.LevelInfo, "job changed state", attrs...)
}
