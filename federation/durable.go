package federation

import (
	"context"
	"errors"

	"gridgate/federation/job"
	"gridgate/internal/store"
)

// synced returns once all that has been read is durable, unless the store has failed over since.
func (f *Federation) synced(ctx context.Context) error { return f.store.Commit(ctx, &store.Batch{}) }

// confirm returns once a record that has been read is durable, so that nobody acts on what a crash could undo. It is
// store.ErrConflict if the record must be read again.
func (f *Federation) confirm(ctx context.Context, key store.Key, version uint64) error {
	if err := f.synced(ctx); err != nil || f.replica == nil {
		return err
	}
	// A shared store can lose a write and go on.
	now, err := f.store.Get(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if now.Version != version {
		return store.ErrConflict
	}
	return nil
}

// confirmJob spares an embedded store the sync, since what that loses it loses with the process.
func (f *Federation) confirmJob(ctx context.Context, id job.ID, version uint64) error {
	if f.replica == nil {
		return nil
	}
	return f.confirm(ctx, keyOf(jobKind, id), version)
}

// loadDurableBooking also confirms that there is none.
func (f *Federation) loadDurableBooking(ctx context.Context, id job.ID) (*booking, error) {
	for {
		b, version, err := f.loadBooking(ctx, id)
		if err != nil && !job.HasCode(err, job.NotFound) {
			return nil, err
		}
		if unsure := f.confirm(ctx, keyOf(bookingKind, id), version); unsure == nil {
			return b, err
		} else if !errors.Is(unsure, store.ErrConflict) {
			return nil, unsure
		}
	}
}
