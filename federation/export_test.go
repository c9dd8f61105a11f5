package federation

import (
	"context"
	"math"

	"gridgate/internal/store"
	"gridgate/internal/usage"
)

// RoundSize is the most jobs that one round places.
const RoundSize = maxRound

// PlaceNow runs one round of placement, beside any that the federation runs itself.
func (f *Federation) PlaceNow(ctx context.Context) error {
	_, err := f.placeRound(ctx, newPlacer())
	return err
}

// Halt ends all background work, so that jobs are placed only by PlaceNow, and go no further.
func (f *Federation) Halt() {
	f.stop()
	f.workers.Wait()
}

// ReviewKeys is ReviewTickets for idempotency keys.
func (f *Federation) ReviewKeys() { f.retired.ring() }

// ReviewTickets has the federation look at its tickets again, for a clock that has been put forward.
func (f *Federation) ReviewTickets() { f.tickets.ring() }

// PruneNow removes a page of expired usage records.
func (f *Federation) PruneNow(ctx context.Context) error {
	_, err := f.pruneDue(ctx)
	return err
}

// UsageEntries counts the entries in an owner's index of usage records.
func (f *Federation) UsageEntries(ctx context.Context, owner string) int {
	entries, _ := f.store.Range(ctx, usageIndexOf(owner), "", math.MaxInt)
	return len(entries)
}

// AddUsage stores records in one batch.
func (f *Federation) AddUsage(ctx context.Context, records ...*usage.Record) error {
	var batch store.Batch
	for _, r := range records {
		f.addUsage(&batch, r)
	}
	return f.store.Commit(ctx, &batch)
}
