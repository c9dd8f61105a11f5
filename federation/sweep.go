package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/store"
)

const (
	// sweepWindow is how many of a sweep's members wait as records of their own. The rest are only counted.
	sweepWindow = maxRound
	// memberWorkers lets changes to many members share the store's syncs.
	memberWorkers = 64
)

// The counters of one sweep's stored members.
const (
	waitingMembers, runningMembers                    = "waiting", "running"
	succeededMembers, failedMembers, cancelledMembers = "succeeded", "failed", "cancelled"
	costCounter                                       = "cost"
)

func memberCounter(j *job.Job) string {
	switch {
	case isActive(j.State):
		return runningMembers
	case !j.State.Final():
		return waitingMembers
	case j.State == job.Cancelled:
		return cancelledMembers
	case j.Succeeded():
		return succeededMembers
	}
	return failedMembers
}

// unmade counts the members that a sweep has yet to store.
func unmade(j *job.Job) int64 {
	if j.Spec.Sweep == nil || j.State.Final() || isStopped(j) {
		return 0
	}
	return j.Members - j.Made
}

func tallyOf(counters map[string]int64, total int64) job.Tally {
	t := job.Tally{
		Total: total, Running: counters[runningMembers], Succeeded: counters[succeededMembers], Failed: counters[failedMembers],
		Cancelled: counters[cancelledMembers], Cost: job.Money(counters[costCounter]),
	}
	t.Waiting = total - t.Running - t.Succeeded - t.Failed - t.Cancelled
	return t
}

func (f *Federation) tally(ctx context.Context, sweep job.ID, total int64) (job.Tally, error) {
	counters, err := f.store.Counters(ctx, sweepCounters+string(sweep))
	return tallyOf(counters, total), err
}

// memberOf is a member as it is before it has been stored.
func memberOf(sweep *job.Job, index int64) *job.Job {
	m := &job.Job{
		ID: sweep.ID.Member(index), State: job.Waiting, Spec: sweep.Spec.Member(index), Members: sweep.Members, Class: sweep.Class,
		Owner: sweep.Owner, VO: sweep.VO, Agent: sweep.Agent, Sender: sweep.Sender, Via: sweep.Via, Front: sweep.Front,
		Account: sweep.Account, Grant: sweep.Grant, Delegation: sweep.Delegation, StagedBytes: sweep.StagedBytes,
		History: []job.Event{{State: job.Waiting, Time: sweep.Submitted()}},
	}
	if m.Spec.Wishes.After = nil; isStopped(sweep) || sweep.State.Final() {
		m.Failure = cmp.Or(sweep.Stop, sweep.Failure)
		conclude(m)
	}
	return m
}

// loadUnmade lets a member answer for itself before it is stored.
func (f *Federation) loadUnmade(ctx context.Context, id job.ID) (*job.Job, error) {
	sweepID, index, isMember := id.InSweep()
	if !isMember {
		return nil, notFound(id)
	}
	sweep, _, err := f.load(ctx, sweepID)
	if job.HasCode(err, job.NotFound) || (err == nil && (sweep.Spec.Sweep == nil || index >= sweep.Members)) {
		return nil, notFound(id)
	}
	if err != nil {
		return nil, err
	}
	return memberOf(sweep, index), nil
}

// nextMember is one that has not ended, if any has not.
func (f *Federation) nextMember(ctx context.Context, sweep *job.Job) (*job.Job, error) {
	j, _, err := f.load(ctx, sweep.ID.Member(max(sweep.Made-1, 0)))
	return j, err
}

// tendSweep stores more members, passes a cancellation on, and sums the members up.
func (f *Federation) tendSweep(ctx context.Context, d *draft) error {
	if isStopped(d.Job) && !d.State.Final() {
		if err := f.stopMembers(ctx, d.Job); err != nil {
			return err
		}
	}
	counters, err := f.store.Counters(ctx, sweepCounters+string(d.ID))
	if err != nil {
		return err
	}
	tally, waiting, drafts := tallyOf(counters, d.Members), counters[waitingMembers], []*draft{d}
	if d.State.Final() && waiting+tally.Running == 0 {
		return nil
	}
	if isStopped(d.Job) {
		tally.Waiting, tally.Cancelled = waiting, tally.Cancelled+tally.Waiting-waiting
	}
	made := d.Made
	if waiting <= sweepWindow/2 {
		if drafts, err = f.makeMembers(ctx, d, min(unmade(d.Job), sweepWindow-waiting)); err != nil {
			return err
		}
	}
	if settle(d.Job, tally); d.Made == made && d.State == d.from && *d.Tally == tally {
		return nil
	}
	d.Tally = &tally
	return f.write(ctx, drafts...)
}

// settle gives a sweep the state that its members call for.
func settle(j *job.Job, t job.Tally) {
	switch j.Failure = nil; {
	case t.Waiting == t.Total:
		j.State = job.Waiting
	case t.Waiting+t.Running > 0:
		j.State = job.Running
	case t.Succeeded < t.Total:
		j.Failure = job.Errorf(job.MembersFailed, "%d of its %d members failed, and %d were cancelled", t.Failed, t.Total, t.Cancelled)
		conclude(j)
	default:
		j.Stop, j.State = nil, job.Finished
	}
}

// makeMembers returns the sweep's own draft too.
func (f *Federation) makeMembers(ctx context.Context, sweep *draft, n int64) ([]*draft, error) {
	kept, err := f.secretsOf(ctx, sweep.Job)
	if err != nil {
		return nil, err
	}
	template, drafts := *sweep.Job, []*draft{sweep}
	template.Spec.StageIn, template.Spec.StageOut = slices.Clone(sweep.Spec.StageIn), slices.Clone(sweep.Spec.StageOut)
	kept.giveLogins(&sweep.Spec, &template.Spec)
	for end := sweep.Made + n; sweep.Made < end; sweep.Made++ {
		d := &draft{Job: memberOf(&template, sweep.Made), from: job.Waiting}
		if _, err := f.store.Get(ctx, keyOf(jobKind, d.ID)); err == nil {
			continue // it was cancelled before its turn
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if own := (secrets{Proxy: kept.Proxy, Logins: takeLogins(&d.Spec)}); own.Proxy != nil || len(own.Logins) > 0 {
			if err := f.keepSecrets(d, &own, nil); err != nil {
				return nil, err
			}
		}
		f.current.Load().enqueue(d.Job)
		sweep.Class, drafts = cmp.Or(d.Class, sweep.Class), append(drafts, d)
	}
	return drafts, nil
}

// eachMember acts on the stored members of one index. One that has moved on meanwhile is no error.
func (f *Federation) eachMember(ctx context.Context, index string, act func(job.ID) error) error {
	var acting errgroup.Group
	acting.SetLimit(memberWorkers)
	for id, err := range f.entries(ctx, index, listPage) {
		if err != nil {
			return errors.Join(err, acting.Wait())
		}
		acting.Go(func() error {
			if err := act(job.ID(id)); !job.HasCode(err, job.WrongState) && !job.HasCode(err, job.NotFound) {
				return err
			}
			return nil
		})
	}
	return acting.Wait()
}

func (f *Federation) stopMembers(ctx context.Context, sweep *job.Job) error {
	return f.eachMember(ctx, unfinishedIndex+string(sweep.ID), func(id job.ID) error {
		_, err := f.Abort(ctx, certs.Identity{Admin: true}, id, sweep.Stop)
		return err
	})
}

// restartMembers runs a sweep's failed members again, and returns once the sweep shows that.
func (f *Federation) restartMembers(ctx context.Context, who certs.Identity, sweep *job.Job) (*job.Job, error) {
	if sweep.Tally.Failed == 0 || isStopped(sweep) {
		return nil, job.Errorf(job.WrongState, "the sweep %s has no failed members, or has been cancelled", sweep.ID)
	}
	err := f.eachMember(ctx, memberIndex+string(sweep.ID), func(id job.ID) error {
		_, err := f.Restart(ctx, who, id)
		return err
	})
	for tended := store.ErrConflict; err == nil && errors.Is(tended, store.ErrConflict); {
		tended = f.tend(ctx, sweep.ID)
	}
	j, _, unread := f.load(ctx, sweep.ID)
	return j, cmp.Or(err, unread)
}

// refuseMember is for what only a whole sweep can have done to it.
func refuseMember(id job.ID) error {
	if sweep, _, isMember := id.InSweep(); isMember {
		return job.Errorf(job.WrongState, "job %s is kept as long as its sweep: clean %s", id, sweep)
	}
	return nil
}
