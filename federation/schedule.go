package federation

import (
	"context"
	"errors"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/store"
)

// schedule works through an index of due entries. Its handler must move or remove the job's entry. After a conflict it is called again at once.
type schedule struct {
	*Federation
	tenure  *tenure
	index   string
	changed alarm
	width   int
	handle  func(context.Context, job.ID) error

	mu   slowLock
	busy map[job.ID]bool
}

func (f *Federation) runSchedule(t *tenure, index string, changed alarm, width int, handle func(context.Context, job.ID) error) {
	ctx, s := t.ctx, &schedule{Federation: f, tenure: t, index: index, changed: changed, width: width, handle: handle, busy: map[job.ID]bool{}}
	for {
		wait, err := s.startDue(ctx)
		if err != nil {
			f.warn(ctx, "reading the store failed", err, "index", index)
			wait = storeRetry
		}
		if !changed.wait(ctx, wait) {
			return
		}
	}
}

// startDue returns how long until the next entry is due, or zero if only a change can bring one.
func (s *schedule) startDue(ctx context.Context) (time.Duration, error) {
	// Held while reading, so that a handler which ends meanwhile is not started again on its old entry.
	s.mu.Lock()
	defer s.mu.Unlock()
	for entry, err := range s.entries(ctx, s.index, 16) {
		if err != nil || len(s.busy) >= s.width {
			return 0, err
		}
		due, id, err := parseDue(entry)
		if err != nil {
			return 0, err
		}
		if wait := due.Sub(s.now()); wait > 0 {
			return wait, nil
		}
		if !s.busy[id] {
			s.busy[id] = true
			s.tenure.work(func(ctx context.Context) { s.work(ctx, id) })
		}
	}
	return 0, nil
}

func (s *schedule) work(ctx context.Context, id job.ID) {
	if err := s.handle(ctx, id); err != nil && !errors.Is(err, store.ErrConflict) {
		if !job.HasCode(err, job.NotFound) {
			s.warn(ctx, "scheduled work failed", err, "job", id, "index", s.index)
		}
		sleep(ctx, storeRetry)
	}
	s.mu.Lock()
	delete(s.busy, id)
	s.mu.Unlock()
	s.changed.ring()
}
