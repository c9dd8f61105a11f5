package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
	"gridgate/internal/usage"
)

// pruneEvery lets records that expire close together go in one batch.
const pruneEvery = time.Hour

// Accounting says what is kept of the backends' use.
type Accounting struct {
	// Off stores no more records. Those that there are can still be read, and expire.
	Off bool
	// Keep is how long a record is kept. Zero means for ever.
	Keep    time.Duration
	Budgets []usage.Budget
}

// addUsage adds a record to a batch, and charges it to the budgets of its owner and its VO. It sets Recorded.
// The batch must hold a conditional write of whatever has ended, which is what keeps the record from being stored twice.
func (f *Federation) addUsage(batch *store.Batch, r *usage.Record) {
	if f.current.Load().Accounting.Off {
		return
	}
	r.Recorded = f.now()
	entry := dueEntry(r.Recorded, job.ID(r.ID))
	batch.Writes = append(batch.Writes, store.Write{Key: store.Key{Kind: usageKind, ID: entry}, If: store.AnyVersion, Value: codec.Encode(r)})
	added := footprint{}.changeTo(usageFootprint(entry, r), nil)
	batch.Index, batch.Counts = append(batch.Index, added.Index...), append(batch.Counts, added.Counts...)
	charges := r.Charges()
	for _, holder := range usage.Holders(r.Owner, r.VO) {
		group := spentCountersOf(holder)
		for name, n := range charges {
			if n != 0 {
				batch.Counts = append(batch.Counts, store.Count{Group: group, Name: name, Delta: n})
			}
		}
	}
}

func usageFootprint(entry string, r *usage.Record) footprint {
	fp, group := footprint{counts: map[counter]int64{}}, usageCounters+usage.MonthOf(r.Recorded)
	fp.index(usageIndex, entry)
	fp.index(usageIndexOf(r.Owner), entry)
	for name, n := range r.Totals() {
		fp.counts[counter{group, name}] = n
	}
	return fp
}

func usageIndexOf(owner string) string { return usageIndex + "/" + opaque(owner) }

// endsAttempt is false when a job that was restarted only to deliver its output ends again.
func (d *draft) endsAttempt() bool {
	return isActive(d.from) && !isActive(d.State) && d.Attempt() != nil && !d.Attempt().Accounted
}

func (f *Federation) loadUsage(ctx context.Context, entry string) (*usage.Record, error) {
	stored, err := f.store.Get(ctx, store.Key{Kind: usageKind, ID: entry})
	if err != nil {
		return nil, err
	}
	r, err := codec.Decode[usage.Record](stored.Value)
	if err != nil {
		return nil, fmt.Errorf("the usage record %s is damaged: %w", entry, err)
	}
	return r, nil
}

// ownUsage narrows a filter to what its caller may read.
func ownUsage(who certs.Identity, filter *usage.Filter) error {
	if !who.Admin && filter.Owner != "" && filter.Owner != who.Name {
		return job.Errorf(job.Denied, "only an admin may read another's usage")
	}
	if !who.Admin {
		filter.Owner = who.Name
	}
	return who.Need(certs.Read)
}

// Usage lists the caller's usage records, or for an admin everybody's, oldest first.
func (f *Federation) Usage(ctx context.Context, who certs.Identity, filter usage.Filter) iter.Seq2[*usage.Record, error] {
	denied, index := ownUsage(who, &filter), usageIndex
	if filter.Owner != "" {
		index = usageIndexOf(filter.Owner)
	}
	return func(yield func(*usage.Record, error) bool) {
		if denied != nil {
			yield(nil, denied)
			return
		}
		end := dueEntry(filter.Before, "")
		for entry, err := range f.entriesAfter(ctx, index, dueEntry(filter.From, ""), listPage) {
			var r *usage.Record
			if err = cmp.Or(err, ctx.Err()); err == nil {
				if !filter.Before.IsZero() && entry >= end {
					return
				}
				r, err = f.loadUsage(ctx, entry)
			}
			if errors.Is(err, store.ErrNotFound) {
				continue // it expired as we read
			} else if err != nil {
				yield(nil, err)
				return
			}
			if r.Backend = f.Shown(who, r.Backend); filter.Admits(r) && !yield(r, nil) {
				return
			}
		}
	}
}

// UsageTotals sums the caller's usage records, or for an admin everybody's, over the months from one time's to another's.
// It reads none of them. A zero time leaves that end open.
func (f *Federation) UsageTotals(ctx context.Context, who certs.Identity, from, to time.Time) (usage.Totals, error) {
	var own usage.Filter
	if err := ownUsage(who, &own); err != nil {
		return usage.Totals{}, err
	}
	now := f.now()
	oldest := now
	first, err := f.store.Range(ctx, usageIndex, "", 1)
	if len(first) > 0 {
		oldest, _, err = parseDue(first[0])
	}
	if err != nil {
		return usage.Totals{}, err
	}
	from, to = cmp.Or(from, oldest), cmp.Or(to, now)
	sums := map[string]int64{}
	for month := range usage.Months(latest(from, oldest), to, now) {
		counters, err := f.store.Counters(ctx, usageCounters+month)
		if err != nil {
			return usage.Totals{}, err
		}
		for name, n := range counters {
			sums[name] += n
		}
	}
	totals := usage.TotalsOf(sums, own.Owner)
	totals.From, totals.To = usage.MonthOf(from), usage.MonthOf(to)
	return totals, nil
}

// pruneUsage sleeps until the oldest record expires, or the settings change.
func (f *Federation) pruneUsage(ctx context.Context) {
	for {
		wait, err := f.pruneDue(ctx)
		if err != nil {
			f.warn(ctx, "removing expired usage records failed", err)
			wait = pruneEvery
		}
		if !f.pruning.wait(ctx, wait) {
			return
		}
	}
}

// pruneDue returns how long until there is more to remove, or zero for never. The budgets' counters stay.
func (f *Federation) pruneDue(ctx context.Context) (time.Duration, error) {
	keep := f.current.Load().Accounting.Keep
	if keep == 0 {
		return 0, nil
	}
	page, err := f.store.Range(ctx, usageIndex, "", listPage)
	if err != nil || len(page) == 0 {
		return max(keep, pruneEvery), err
	}
	var batch store.Batch
	for _, entry := range page {
		recorded, _, err := parseDue(entry)
		if err != nil {
			return 0, err
		}
		if left := keep - f.now().Sub(recorded); left > 0 && len(batch.Writes) == 0 {
			return max(left, pruneEvery), nil
		} else if left > 0 {
			break
		}
		batch.Writes = append(batch.Writes, store.Write{Key: store.Key{Kind: usageKind, ID: entry}, If: store.AnyVersion})
		stored := footprint{entries: []store.Entry{{Index: usageIndex, Value: entry}}}
		if r, err := f.loadUsage(ctx, entry); err == nil { // one that is damaged must go too
			stored = usageFootprint(entry, r)
		} else if isOutage(err) || ctx.Err() != nil {
			return 0, err
		}
		removed := stored.changeTo(footprint{}, nil)
		batch.Unindex, batch.Counts = append(batch.Unindex, removed.Unindex...), append(batch.Counts, removed.Counts...)
	}
	return time.Nanosecond, f.store.Commit(ctx, &batch)
}
