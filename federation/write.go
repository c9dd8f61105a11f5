package federation

import (
	"context"
	"errors"
	"slices"

	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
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
	// ceilings bounds the counters that the change raises.
	ceilings map[counter]int64
	forget   bool
}

// update applies change to the latest version of a job, again if another writer came between.
func (f *Federation) update(ctx context.Context, id job.ID, change func(*draft) error) (*job.Job, error) {
	for {
		j, version, err := f.load(ctx, id)
		if err != nil {
			return nil, err
		}
		d := &draft{Job: j, version: version, from: j.State, wasPaused: j.Paused, before: footprintOf(j)}
		if err = change(d); err == nil {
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

// write is the one place that stores a job.
func (f *Federation) write(ctx context.Context, d *draft) error {
	if d.version != store.Absent {
		if err := job.CheckTransition(d.from, d.State); err != nil {
			return err
		}
	}
	if d.State != d.from {
		f.enter(d)
	}
	if d.State != d.from || (d.Paused && !d.wasPaused) {
		f.queueNotices(d.Job)
	}
	f.scheduleNotices(d.Job)

	record := store.Write{Key: keyOf(jobKind, d.ID), If: d.version}
	var after footprint
	if !d.forget {
		record.Value, after = codec.Encode(d.Job), footprintOf(d.Job)
	}
	batch := d.before.changeTo(after, d.ceilings)
	batch.Writes = append(batch.Writes, record)
	batch.Writes = append(batch.Writes, d.beside...)
	if err := f.store.Commit(ctx, batch); err != nil {
		return err
	}
	if d.State != d.from || d.Paused != d.wasPaused {
		f.logState(d.Job)
	}
	return nil
}

// enter does what every change of state entails.
func (f *Federation) enter(d *draft) {
	now := f.now()
	if len(d.History) >= maxHistory {
		d.History = slices.Delete(d.History, maxHistory/2, maxHistory/2+1)
	}
	d.History = append(d.History, job.Event{State: d.State, Time: now})

	if attempt := d.Attempt(); attempt != nil {
		if attempt.Started.IsZero() && (d.State == job.Running || d.State == job.Suspended || d.ExitCode != nil) {
			attempt.Started = now
		}
		if holdsSlots(d.from) && !holdsSlots(d.State) {
			attempt.Ended, d.Order = now, ""
		}
	}
	if d.State != job.Waiting {
		d.Eligible = nil
	}
	if d.State.Final() {
		d.Deadline, d.Paused = now.Add(f.current.Load().Limits.KeepFinished), false
	}
}

// changeTo is the batch that turns one footprint into another.
func (fp footprint) changeTo(next footprint, ceilings map[counter]int64) *store.Batch {
	missingFrom := func(entries, others []store.Entry) []store.Entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e store.Entry) bool { return slices.Contains(others, e) })
	}
	batch := &store.Batch{Unindex: missingFrom(fp.entries, next.entries), Index: missingFrom(next.entries, fp.entries)}
	add := func(c counter, delta int64) {
		if delta != 0 {
			batch.Counts = append(batch.Counts, store.Count{Group: c.group, Name: c.name, Delta: delta, Max: ceilings[c]})
		}
	}
	for c, n := range next.counts {
		add(c, n-fp.counts[c])
	}
	for c, n := range fp.counts {
		if _, kept := next.counts[c]; !kept {
			add(c, -n)
		}
	}
	return batch
}

// conclude gives a job the final state that its failure, or the lack of one, calls for.
func conclude(j *job.Job) {
	if j.Stop != nil {
		j.Failure = j.Stop
	}
	switch {
	case j.Failure == nil:
		j.State = job.Finished
	case j.Failure.Code == job.UserCancelled, j.Failure.Code == job.SystemCancelled:
		j.State = job.Cancelled
	default:
		j.State = job.Failed
	}
}

func (f *Federation) logState(j *job.Job) {
	log := f.log.With("job", j.ID, "state", j.State)
	if j.Paused {
		log = log.With("paused_before", j.PauseAt)
	}
	if len(j.History) == 1 {
		log.Info("job accepted", "owner", j.Owner, "account", j.Account, "front", j.Front)
		return
	}
	if backend := j.Backend(); backend != "" {
		log = log.With("backend", backend)
	}
	if j.ExitCode != nil {
		log = log.With("exit_code", *j.ExitCode)
	}
	if attempt := j.Attempt(); j.State == job.Waiting && attempt != nil && attempt.Failure != nil {
		log = log.With("left", attempt.Backend, "reason", attempt.Failure.Message)
	}
	if j.Failure != nil {
		log = log.With("reason", j.Failure.Message)
	}
	log.Info("job changed state")
}
