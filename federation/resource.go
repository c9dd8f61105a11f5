package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

// standingKind is the kind under which resources with a Callback are listed too.
const standingKind = ""

// Resource is what a front keeps for an identity beside its jobs, such as a delegated credential. The core
// stores it encrypted, and forgets it when it expires.
type Resource struct {
	// ID comes from NewID.
	ID job.ID `json:"id"`
	// Kind is the front's own word, and is not empty.
	Kind    string    `json:"kind"`
	Owner   string    `json:"owner"`
	Expires time.Time `json:"expires"`
	Data    []byte    `json:"data,omitempty"`
	// Callback is added to each job that the owner submits meanwhile.
	Callback *job.Callback `json:"callback,omitempty"`
}

func (r *Resource) footprint() footprint {
	if r == nil {
		return footprint{}
	}
	fp := footprint{counts: map[counter]int64{{resourceCounters, r.Owner}: 1}, entries: []store.Entry{
		{Index: resourceIndex + r.Kind + "/" + r.Owner, Value: string(r.ID)}, {Index: lapseIndex, Value: dueEntry(r.Expires, r.ID)},
	}}
	if r.Callback != nil {
		fp.entries = append(fp.entries, store.Entry{Index: resourceIndex + standingKind + "/" + r.Owner, Value: string(r.ID)})
	}
	return fp
}

func (f *Federation) loadResource(ctx context.Context, id job.ID) (*Resource, uint64, error) {
	record, err := f.store.Get(ctx, keyOf(resourceKind, id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, store.Absent, nil
	}
	if err != nil {
		return nil, 0, err
	}
	plain, err := f.secret.Open(resourceKind+string(id), record.Value)
	if err != nil {
		return nil, 0, fmt.Errorf("decrypting the resource %s: %w", id, err)
	}
	r, err := codec.Decode[Resource](plain)
	return r, record.Version, err
}

// replaceResource stores what change makes of a resource. Nil stands for none.
func (f *Federation) replaceResource(ctx context.Context, id job.ID, change func(old *Resource) (*Resource, error)) error {
	for {
		old, version, err := f.loadResource(ctx, id)
		if err != nil {
			return err
		}
		before := old.footprint()
		next, err := change(old)
		if err != nil {
			return err
		}
		write, ceilings := store.Write{Key: keyOf(resourceKind, id), If: version}, map[counter]int64{}
		if next != nil {
			ceilings[counter{resourceCounters, next.Owner}] = f.current.Load().Limits.JobsPerIdentity
			if write.Value, err = f.secret.Seal(resourceKind+string(id), codec.Encode(next)); err != nil {
				return err
			}
		}
		batch := before.changeTo(next.footprint(), ceilings)
		batch.Writes = []store.Write{write}
		err = f.store.Commit(ctx, batch)
		if full, ok := errors.AsType[*store.FullError](err); ok {
			return job.Errorf(job.OverLimit, "you keep %d credentials and the like here, which is the limit (limits.jobs_per_identity)", full.Count.Max)
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (f *Federation) checkResource(r *Resource, who certs.Identity, kind string, id job.ID) error {
	if r == nil || r.Kind != kind || r.Owner != who.Name || !r.Expires.After(f.now()) {
		return job.Errorf(job.NotFound, "there is no %s %.64q", kind, id)
	}
	return nil
}

// Keep stores a new resource for its caller. If one has the id already, that stays.
func (f *Federation) Keep(ctx context.Context, who certs.Identity, r Resource) error {
	r.Owner = who.Name
	if r.Callback != nil {
		if err := who.Need(certs.Read); err != nil {
			return err
		}
		if standing, err := f.Resources(ctx, who, standingKind, maxCallbacks/2); err != nil || len(standing) == maxCallbacks/2 {
			return cmp.Or[error](err, job.Errorf(job.OverLimit, "you have %d subscriptions to all your jobs, which is the limit", len(standing)))
		}
	}
	err := f.replaceResource(ctx, r.ID, func(old *Resource) (*Resource, error) { return cmp.Or(old, &r), nil })
	if err == nil {
		auditSite(ctx, "keep", r.Kind+" "+string(r.ID))
	}
	return err
}

// Replace stores a resource without a Callback for its caller, in place of any with its id. The id must be the front's own choice.
func (f *Federation) Replace(ctx context.Context, who certs.Identity, r Resource) error {
	r.Owner, r.Callback = who.Name, nil
	return f.replaceResource(ctx, r.ID, func(*Resource) (*Resource, error) { return &r, nil })
}

// Resource returns one to its owner. Not even an admin sees another's.
func (f *Federation) Resource(ctx context.Context, who certs.Identity, kind string, id job.ID) (*Resource, error) {
	r, _, err := f.loadResource(ctx, id)
	if err == nil {
		err = f.checkResource(r, who, kind, id)
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// ResourceOfAnyone is Resource for a front that does not know yet who is calling. It must reach no client.
func (f *Federation) ResourceOfAnyone(ctx context.Context, kind string, id job.ID) (*Resource, error) {
	r, _, err := f.loadResource(ctx, id)
	if err != nil {
		return nil, err
	}
	return r, f.checkResource(r, certs.Identity{Name: cmp.Or(r, &Resource{}).Owner}, kind, id)
}

// EditResource changes one's Data, Callback or Expires. A time that has passed ends it.
func (f *Federation) EditResource(ctx context.Context, who certs.Identity, kind string, id job.ID, edit func(*Resource) error) error {
	err := f.replaceResource(ctx, id, func(r *Resource) (*Resource, error) {
		if err := f.checkResource(r, who, kind, id); err != nil {
			return nil, err
		}
		return r, edit(r)
	})
	if err == nil {
		auditSite(ctx, "change", kind+" "+string(id))
	}
	return err
}

// Resources lists up to limit of the caller's resources of one kind, oldest first. Some may just have expired.
func (f *Federation) Resources(ctx context.Context, who certs.Identity, kind string, limit int) ([]job.ID, error) {
	return f.idsIn(ctx, resourceIndex+kind+"/"+who.Name, limit)
}

func (f *Federation) standingCallbacks(ctx context.Context, owner string) (callbacks []job.Callback, err error) {
	ids, err := f.Resources(ctx, certs.Identity{Name: owner}, standingKind, maxCallbacks)
	for _, id := range ids {
		r, _, err := f.loadResource(ctx, id)
		if err != nil {
			return nil, err
		}
		if r != nil && r.Callback != nil {
			callbacks = append(callbacks, *r.Callback)
		}
	}
	return callbacks, err
}

func (f *Federation) lapse(ctx context.Context, id job.ID) error {
	return f.replaceResource(ctx, id, func(r *Resource) (*Resource, error) {
		if r != nil && r.Expires.After(f.now()) {
			return r, nil
		}
		return nil, nil
	})
}
