package storetest

import (
	"errors"
	"time"

	"gridgate/internal/store"
)

const leaseName = "placer"

func (s *subject) acquire(ttl time.Duration) store.Lease {
	s.t.Helper()
	lease, err := s.Acquire(s.t.Context(), leaseName, "me", ttl)
	s.must(err)
	return lease
}

func (s *subject) wantHeld() {
	s.t.Helper()
	_, err := s.Acquire(s.t.Context(), leaseName, "rival", time.Hour)
	s.wantError(err, store.ErrFenced)
}

func (s *subject) writeUnder(lease store.Lease, value string) error {
	return s.Commit(s.t.Context(), &store.Batch{Leases: []store.Lease{lease}, Writes: []store.Write{put("a", store.AnyVersion, value)}})
}

func leasesHaveOneHolder(s *subject) {
	lease := s.acquire(time.Millisecond)
	equal(s, s.acquire(time.Hour), lease)
	s.wantHeld()
	s.must(s.writeUnder(lease, "mine"))
	_, err := s.Acquire(s.t.Context(), "another lease", "rival", time.Hour)
	s.must(err)
}

func leasesCanBeGivenUp(s *subject) {
	holders := func() map[string]string {
		holders, err := s.Holders(s.t.Context())
		s.must(err)
		return holders
	}
	s.acquire(time.Hour)
	equal(s, holders(), map[string]string{leaseName: "me"})
	s.acquire(0)
	equal(s, holders(), nil)
	_, err := s.Acquire(s.t.Context(), leaseName, "heir", time.Hour)
	s.must(err)
	equal(s, holders(), map[string]string{leaseName: "heir"})
}

func leasesFence(s *subject) {
	old := s.acquire(time.Millisecond)
	taken, err := store.Lease{}, store.ErrFenced
	// A lease's end raises no event.
	for deadline := time.Now().Add(time.Minute); errors.Is(err, store.ErrFenced) && time.Now().Before(deadline); {
		taken, err = s.Acquire(s.t.Context(), leaseName, "heir", time.Hour)
	}
	s.must(err)
	if taken.Fence <= old.Fence {
		s.t.Errorf("the fence %d follows %d", taken.Fence, old.Fence)
	}
	s.must(s.writeUnder(taken, "heir's"))
	s.wantError(s.writeUnder(old, "too late"), store.ErrFenced)
	equal(s, string(s.get(key("a")).Value), "heir's")
}
