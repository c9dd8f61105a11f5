package federation

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

const listPage = 512

func mayReach(who certs.Identity, j *job.Job) bool { return who.Admin || j.BelongsTo(who.Name) }

// seenBy readies a job that has just been read for its caller.
func (f *Federation) seenBy(who certs.Identity, j *job.Job) *job.Job {
	if j != nil {
		j.Staging = f.stagingOf(j)
	}
	return f.masked(who, j)
}

// Job returns a job to its owner or an admin. To anybody else it does not exist.
func (f *Federation) Job(ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) {
	if err := who.Need(certs.Read); err != nil {
		return nil, err
	}
	j, _, err := f.load(ctx, id)
	if err == nil && !mayReach(who, j) {
		return nil, notFound(id)
	}
	return f.seenBy(who, j), err
}

// Wait blocks until a job meets a condition. If ctx ends first, the latest job comes with its error.
func (f *Federation) Wait(ctx context.Context, who certs.Identity, id job.ID, until func(*job.Job) bool) (*job.Job, error) {
	if err := who.Need(certs.Read); err != nil {
		return nil, err
	}
	j, err := f.wait(ctx, id, func(j *job.Job) bool { return !mayReach(who, j) || until(j) })
	if j != nil && !mayReach(who, j) {
		return nil, notFound(id)
	}
	return f.seenBy(who, j), err
}

// WaitForAny blocks until one of some jobs meets a condition, and returns that one.
func (f *Federation) WaitForAny(ctx context.Context, who certs.Identity, ids []job.ID, until func(*job.Job) bool) (*job.Job, error) {
	changed, stale := newAlarm(), make([]atomic.Bool, len(ids))
	for i, id := range ids {
		stale[i].Store(true)
		defer f.watchers.call(id, func() { stale[i].Store(true); changed.ring() })()
	}
	for {
		for i, id := range ids {
			if !stale[i].Swap(false) {
				continue
			}
			if j, err := f.Job(context.WithoutCancel(ctx), who, id); err != nil || until(j) {
				return j, err
			}
		}
		if audit.From(ctx).Waits(); !changed.wait(ctx, 0) {
			return nil, ctx.Err()
		}
	}
}

// Source returns a job's description as it came, or the zero Source if none was kept.
func (f *Federation) Source(ctx context.Context, who certs.Identity, id job.ID) (Source, error) {
	if _, err := f.Job(ctx, who, id); err != nil {
		return Source{}, err
	}
	record, err := f.store.Get(ctx, keyOf(sourceKind, id))
	if errors.Is(err, store.ErrNotFound) {
		return Source{}, nil
	}
	if err != nil {
		return Source{}, err
	}
	source, err := codec.Decode[Source](record.Value)
	return *source, err
}

// Filter narrows a listing. A zero field lets every job through.
type Filter struct {
	Owner, Backend string
	Unfinished     bool
}

func (filter Filter) admits(j *job.Job) bool {
	return (filter.Owner == "" || filter.Owner == j.Owner) &&
		(filter.Backend == "" || filter.Backend == j.Backend()) &&
		(!filter.Unfinished || !j.State.Final())
}

// Jobs lists the caller's jobs, or for an admin everybody's, oldest first.
func (f *Federation) Jobs(ctx context.Context, who certs.Identity, filter Filter) iter.Seq2[*job.Job, error] {
	index := allIndex
	switch {
	case !who.Admin:
		index = ownerIndex + who.Name
	case filter.Owner != "":
		index = ownerIndex + filter.Owner
	}
	return func(yield func(*job.Job, error) bool) {
		if err := who.Need(certs.Read); err != nil {
			yield(nil, err)
			return
		}
		for id, err := range f.entries(ctx, index, listPage) {
			var j *job.Job
			if err == nil {
				j, _, err = f.load(ctx, job.ID(id))
			}
			switch {
			case job.HasCode(err, job.NotFound): // it expired as we read
			case err != nil:
				yield(nil, err)
				return
			case filter.admits(j) && !yield(f.seenBy(who, j), nil):
				return
			}
		}
	}
}

// IDs lists up to limit of the caller's jobs, oldest first, without reading them.
func (f *Federation) IDs(ctx context.Context, who certs.Identity, limit int) ([]job.ID, error) {
	if err := who.Need(certs.Read); err != nil {
		return nil, err
	}
	return f.idsIn(ctx, ownerIndex+who.Name, limit)
}

func (f *Federation) idsIn(ctx context.Context, index string, limit int) ([]job.ID, error) {
	entries, err := f.store.Range(ctx, index, "", limit)
	ids := make([]job.ID, len(entries))
	for i, entry := range entries {
		ids[i] = job.ID(entry)
	}
	return ids, err
}
