package metrics

import (
	"context"
	"errors"
	"time"

	"gridgate/internal/store"
)

// Timing returns the same store, with its commits measured.
func (m *Metrics) Timing(s store.Store) store.Store { return timedStore{s, m} }

type timedStore struct {
	store.Store
	metrics *Metrics
}

func (s timedStore) Commit(ctx context.Context, batch *store.Batch) error {
	begun := time.Now()
	err := s.Store.Commit(ctx, batch)
	switch {
	case err == nil:
		s.metrics.commits.Observe(time.Since(begun).Seconds())
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, store.ErrUnsure), errors.Is(err, store.ErrDamaged):
		s.metrics.failedCommits.Inc()
	}
	return err
}
