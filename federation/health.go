package federation

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/store"
)

// atOnce is how soon after its start a job's failure suggests that the site fails every job.
const atOnce = time.Minute

// Health says whether a backend takes jobs.
type Health string

// The healths.
const (
	Healthy  Health = "healthy"
	Degraded Health = "degraded" // part of it is out of use, or it is set aside for failing jobs
	Down     Health = "down"     // its figures are stale, so it offers no slots
)

// record is a backend's run of failed jobs. After enough of them it is set aside. When that time is up it
// is given one job, and is back unless that fails too.
type record struct {
	// sharing keeps what is told to other replicas in order.
	sharing slowLock

	mu       sync.Mutex
	failures int
	last     *job.Error
	// until is when it is next tried, or zero while it is not set aside.
	until   time.Time
	onTrial bool
}

// standing says why the backend is set aside, if it is, and whether one job may try it now.
func (r *record) standing(now time.Time) (reason string, mayTry bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := !now.Before(r.until)
	if r.onTrial && due { // the job on trial has outlasted those that failed
		r.failures, r.until, r.onTrial = 0, time.Time{}, false
	}
	if r.until.IsZero() {
		return "", false
	}
	return fmt.Sprintf("set aside after %s in a row failed at once, and tried again from %s; the last: %s",
		count(r.failures, "job"), r.until.Format(time.TimeOnly), r.last.Message), due
}

func (f *Federation) clearRecord(ctx context.Context, m *member) {
	r := &m.record
	r.mu.Lock()
	changes := r.failures > 0
	r.failures, r.until, r.onTrial = 0, time.Time{}, false
	r.mu.Unlock()
	if changes {
		f.shareRecord(ctx, m)
	}
}

func (f *Federation) startTrial(r *record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.until, r.onTrial = f.now().Add(atOnce), true
	time.AfterFunc(atOnce, f.placement.ring)
}

// judge counts how an attempt ended for or against its backend. What a job does to itself is neither.
func (f *Federation) judge(ctx context.Context, attempt *job.Attempt, status Status) {
	config := f.current.Load()
	m, failure := config.byName[attempt.Backend], status.Failure
	switch {
	case m == nil:
	case failure == nil && status.ExitCode != nil:
		f.clearRecord(ctx, m)
	case failure == nil:
	case failure.Code == job.Refused, failure.Code == job.SiteFailed && (attempt.Started.IsZero() || f.now().Sub(attempt.Started) < atOnce):
		defer f.shareRecord(ctx, m)
		r := &m.record
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.failures, r.last = r.failures+1, failure; config.Retry.SetAsideAfter > 0 && r.failures >= config.Retry.SetAsideAfter {
			r.until, r.onTrial = f.now().Add(config.Retry.SetAsideFor), false
			time.AfterFunc(config.Retry.SetAsideFor, f.placement.ring)
			f.log.Warn("backend is set aside", "backend", m.Name, "for", config.Retry.SetAsideFor, "error", failure)
		}
	}
}

// SetDrained stops or resumes the placing of jobs on a backend, until an admin says otherwise. The jobs that
// it has run on. Resuming also brings back one that is set aside.
func (f *Federation) SetDrained(ctx context.Context, who certs.Identity, backend string, drained bool) (err error) {
	defer func() {
		if err == nil {
			auditSite(ctx, map[bool]string{true: "drain", false: "resume-backend"}[drained], backend)
		}
	}()
	m := f.current.Load().byName[backend]
	switch {
	case !who.Admin:
		return job.Errorf(job.Denied, "only an admin may drain or resume a backend")
	case m == nil:
		return job.Errorf(job.NotFound, "there is no backend %q", backend)
	case !drained:
		f.clearRecord(ctx, m)
		f.placement.ring()
	}
	// The record makes the change conditional, and the counter lets placement read it with the slots.
	key := store.Key{Kind: siteKind, ID: drainedCounter + backend}
	known, err := f.store.Get(ctx, key)
	if absent := errors.Is(err, store.ErrNotFound); absent != drained && (absent || err == nil) {
		return nil
	} else if err != nil && !absent {
		return err
	}
	write, change := store.Write{Key: key, If: known.Version}, store.Count{Group: siteCounters, Name: key.ID, Delta: -1}
	if drained {
		write.Value, change.Delta = []byte(who.Name), 1
	}
	err = f.store.Commit(ctx, &store.Batch{Writes: []store.Write{write}, Counts: []store.Count{change}})
	if err != nil && !errors.Is(err, store.ErrConflict) { // a conflict is another admin doing the same
		return err
	}
	f.log.Info("backend drained or resumed", "backend", backend, "drained", drained, "by", who.Name)
	return nil
}
