package federation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/store"
)

// Share is what a parent gateway can use of this one, through one queue. The sender tells its jobs from
// those of another parent with the same credential.
func (f *Federation) Share(ctx context.Context, who certs.Identity, sender, queue string) (job.Share, error) {
	members := f.current.Load().named(who.Backends, []string{cmp.Or(queue, job.AnyQueue)})
	if err := maySubmit(who); err != nil {
		return job.Share{}, err
	}
	if len(members) == 0 {
		return job.Share{}, job.Errorf(job.UnknownQueue, "there is no queue %q that %s may use", queue, who.Name)
	}
	counters, err := f.store.Counters(ctx, siteCounters)
	if err != nil {
		return job.Share{}, err
	}
	var share job.Share
	if share.Accepting, err = f.accepting(ctx); err != nil {
		return job.Share{}, err
	}
	allowed, err := f.allowed(ctx, members)
	if err != nil {
		return job.Share{}, err
	}
	backends, leaves := survey(members, counters, allowed, f.now())
	for _, b := range f.shownBackends(who, backends) {
		share.Backends = append(share.Backends, job.Branch{
			Gateway: f.id, Name: b.Name, Type: b.Type, Health: string(b.Health), Drained: b.Drained, Guard: b.Guard, Total: b.Total, Free: b.Free, Below: b.Below,
		})
	}
	for _, leaf := range leaves.all {
		share.Leaves = append(share.Leaves, *leaf)
	}

	// The site as it would be without the parent's jobs, which the parent counts for itself.
	others, prefix := maps.Clone(counters), parentPrefix(who.Name, sender)
	for name, n := range counters {
		if counted, parents := strings.CutPrefix(name, prefix); parents {
			others[counted] -= n
		}
	}
	for backend := range allowed {
		allowed[backend] += int(counters[prefix+claimedCounter+backend])
	}
	_, leaves = survey(members, others, allowed, f.now())
	total, free := sumOf(leaves.all)
	share.Total, share.Foreign = total, total-free
	for _, m := range members {
		site := m.latest.Load().site
		share.JobSlots = max(share.JobSlots, cmp.Or(site.JobSlots, site.Slots))
		share.Runtimes = append(share.Runtimes, m.runtimes()...)
	}
	return share, nil
}

// Changes waits until some of the caller's jobs have changed since a cursor. A cursor of zero, or one that is
// too old, gives News with Unknown at once. When ctx ends, the News is empty.
func (f *Federation) Changes(ctx context.Context, who certs.Identity, cursor uint64) (job.News, error) {
	news := job.News{Cursor: cursor}
	for len(news.Changed) == 0 {
		keys, position, err := []store.Key(nil), uint64(0), store.ErrGap
		if news.Cursor > 0 {
			keys, position, err = f.store.Changes(ctx, news.Cursor-1)
		}
		switch {
		case errors.Is(err, store.ErrGap):
			position, err = f.store.Position(ctx)
			return job.News{Cursor: position + 1, Unknown: true}, err
		case ctx.Err() != nil && errors.Is(err, ctx.Err()):
			return news, nil
		case err != nil:
			return news, err
		}
		news.Cursor = position + 1
		if news.Changed, err = f.reachable(context.WithoutCancel(ctx), who, keys); err != nil {
			return news, err
		}
	}
	return news, nil
}

func (f *Federation) reachable(ctx context.Context, who certs.Identity, keys []store.Key) (reached []job.ID, err error) {
	var ids []job.ID
	for _, key := range keys {
		if key.Kind == jobKind {
			ids = append(ids, job.ID(key.ID))
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if _, err := f.Job(ctx, who, id); err == nil {
			reached = append(reached, id)
		} else if !job.HasCode(err, job.NotFound) {
			return nil, err
		}
	}
	return reached, nil
}
