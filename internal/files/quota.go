package files

import (
	"net/http"
	"sync"

	"gridgate/federation/job"
)

// uploads counts the bytes of the jobs that are being uploaded to, which their records show only afterwards.
type uploads struct {
	mu      sync.Mutex
	tallies map[job.ID]*tally
}

// tally lasts as long as one job has an upload under way.
type tally struct {
	members int
	started bool
	// used is what the job's record held at the start, and all that has been claimed since.
	used int64
}

// share is one upload's part of a tally.
type share struct {
	uploads        *uploads
	id             job.ID
	tally          *tally
	limit, claimed int64
}

func (u *uploads) join(id job.ID) *share {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.tallies == nil {
		u.tallies = map[job.ID]*tally{}
	}
	if u.tallies[id] == nil {
		u.tallies[id] = &tally{}
	}
	u.tallies[id].members++
	return &share{uploads: u, id: id, tally: u.tallies[id]}
}

// start claims an upload's announced size, if it has one. recorded must have been read after join. Only the
// first to start is believed: the record of a later one may include bytes that the tally counts already.
func (s *share) start(recorded, limit, announced int64) error {
	s.uploads.mu.Lock()
	if s.limit = limit; !s.tally.started {
		s.tally.started, s.tally.used = true, recorded
	}
	s.uploads.mu.Unlock()
	return s.growTo(announced)
}

// growTo raises the claim to size bytes.
func (s *share) growTo(size int64) error {
	if size <= s.claimed {
		return nil
	}
	s.uploads.mu.Lock()
	defer s.uploads.mu.Unlock()
	left := s.limit - (s.tally.used - s.claimed)
	if size > left {
		return refusef(http.StatusRequestEntityTooLarge,
			"the upload passes the limit of %d bytes for one job (limits.staged_bytes), of which %d are left", s.limit, max(left, 0))
	}
	s.tally.used, s.claimed = s.tally.used-s.claimed+size, size
	return nil
}

// keep leaves the claim in the tally for good.
func (s *share) keep() { s.claimed = 0 }

func (s *share) leave() {
	s.uploads.mu.Lock()
	defer s.uploads.mu.Unlock()
	s.tally.used -= s.claimed
	if s.tally.members--; s.tally.members == 0 {
		delete(s.uploads.tallies, s.id)
	}
}
