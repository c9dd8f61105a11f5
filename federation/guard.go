package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/guard"
	"gridgate/internal/store"
)

const (
	defaultGuardPeriod = 5 * time.Second
	// leastPatience is how long a measurement may take, if the period is shorter.
	leastPatience = 5 * time.Second
)

// Guard lets a backend's owner have it back. Its conditions are expressions over the backend's variables.
type Guard struct {
	// Probe is a command that prints variables. It may be empty.
	Probe []string
	// Every defaults to five seconds.
	Every                   time.Duration
	Cancel, Suspend, Resume string
}

// Gauge is a Backend that can measure what its own users are doing.
type Gauge interface {
	// Measure gives variables by name, and leaves out those that it cannot know. It is called only for a backend with a
	// guard or a limit that needs it, and never twice at once. Admission limits read LocalUsers, LocalJobsRunning and
	// LocalJobsWaiting.
	Measure(ctx context.Context) (map[string]float64, error)
}

// Variables that count what is not the gateway's own.
const (
	LocalUsers       = "local_users"
	LocalJobsRunning = "local_jobs_running"
	LocalJobsWaiting = "local_jobs_waiting"
)

// gauging is a backend's latest measurement.
type gauging struct {
	variables map[string]float64
	// cause is the rule that last closed it.
	cause string
	// fault keeps new jobs off, and changes nothing else.
	fault error
}

func (s *BackendSettings) isGauged() bool {
	return s.Guard != nil || s.Admission.MaxUsers > 0 || s.Admission.MaxJobs > 0
}

func (s *BackendSettings) period() time.Duration {
	return cmp.Or(cmp.Or(s.Guard, &Guard{}).Every, defaultGuardPeriod)
}

// gauge measures the backend once, and says what state follows.
func (s *BackendSettings) gauge(ctx context.Context, now time.Time, state guard.State) (guard.State, *gauging) {
	ctx, cancel := context.WithTimeout(ctx, max(s.period(), leastPatience))
	defer cancel()
	var measure func(context.Context) (map[string]float64, error)
	if own, measures := s.Backend.(Gauge); measures {
		measure = own.Measure
	}
	rules, g := cmp.Or(s.Guard, &Guard{}), &gauging{}
	if g.variables, g.fault = guard.Measure(ctx, now, measure, rules.Probe); g.fault == nil {
		state, g.cause, g.fault = guard.Rules{Cancel: rules.Cancel, Suspend: rules.Suspend, Resume: rules.Resume}.Next(state, g.variables)
	}
	if _, known := g.variables[LocalUsers]; g.fault == nil && !known && s.Admission.MaxUsers > 0 {
		g.fault = fmt.Errorf("limits.max_users needs %s, which this backend does not measure: use max_grid_users, or a probe", LocalUsers)
	}
	return state, g
}

// CheckGuard says why a backend's guard or limits cannot work, by trying them once. It changes nothing.
func (s *BackendSettings) CheckGuard(ctx context.Context, site *Site) error {
	if !s.isGauged() {
		return nil
	}
	_, g := s.gauge(ctx, time.Now(), guard.Open)
	if s.Guard != nil && s.Guard.Suspend != "" && !site.Suspends {
		return errors.Join(g.fault, errors.New("it cannot suspend jobs, so guard.suspend would only close it: use guard.cancel"))
	}
	return g.fault
}

// standGuard keeps the stored state, and the backend's jobs, in line with its load. A backend that has lost its guard
// is opened once.
func (f *Federation) standGuard(ctx context.Context, m *monitor, s BackendSettings) {
	for settled := false; ; {
		began := f.now()
		state, err := f.guardOnce(ctx, m, &s, settled)
		if settled = err == nil && state == guard.Open; err != nil {
			f.warn(ctx, "guarding a backend failed", err, "backend", s.Name)
		}
		if (settled && !s.isGauged()) || !sleep(ctx, min(s.period()-f.now().Sub(began), s.period())) {
			return
		}
	}
}

// guardOnce reads no job while the backend stays open and settled.
func (f *Federation) guardOnce(ctx context.Context, m *monitor, s *BackendSettings, settled bool) (guard.State, error) {
	key := store.Key{Kind: siteKind, ID: guardCounter + s.Name}
	record, err := f.store.Get(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, err
	}
	var was guard.State
	if len(record.Value) > 0 {
		was = guard.State(record.Value[0])
	}
	state, g := guard.Open, &gauging{}
	if s.isGauged() {
		state, g = s.gauge(ctx, f.now(), was)
	}
	if state != was {
		// The record makes the change conditional, and the counter lets placement read it with the slots.
		if err := f.store.Commit(ctx, &store.Batch{
			Writes: []store.Write{{Key: key, If: record.Version, Value: []byte{byte(state)}}},
			Counts: []store.Count{{Group: siteCounters, Name: key.ID, Delta: int64(state - was)}},
		}); err != nil {
			return was, err
		}
		f.log.Info("a guard has opened or closed its backend", "backend", s.Name, "guard", guardNames[state], "cause", g.cause)
	}
	last := m.gauged.Load()
	if g.cause = cmp.Or(g.cause, last.cause); g.fault != nil && ctx.Err() == nil && fmt.Sprint(last.fault) != g.fault.Error() {
		f.log.Warn("a backend takes no new jobs", "backend", s.Name, "error", g.fault)
	}
	m.gauged.Store(g)
	m.measured.ring()
	f.log.Debug("a backend was measured", "backend", s.Name, "variables", g.variables)
	f.placement.ring()
	if settled && state == guard.Open {
		return state, nil
	}
	suspends := m.latest.Load().site.Suspends
	return state, f.eachMember(ctx, placedIndex+s.Name, func(id job.ID) error {
		_, err := f.update(ctx, id, func(d *draft) error { return obeyGuard(d.Job, s.Name, state, suspends) })
		return err
	})
}

var guardNames = map[guard.State]string{guard.Open: "open", guard.Suspended: "suspended", guard.Vacated: "vacated"}

// obeyGuard resumes only what the guard has suspended.
func obeyGuard(j *job.Job, backend string, state guard.State, suspends bool) error {
	switch attempt := j.Attempt(); {
	case !holdsSlots(j.State) || attempt.Backend != backend || attempt.Evicted || isStopped(j):
		return errUnchanged
	case state == guard.Vacated:
		attempt.Evicted = true
	case state == guard.Suspended && suspends && j.State == job.Running && j.Order == "":
		j.Order, attempt.Guarded = job.Suspend, true
	case state == guard.Open && attempt.Guarded:
		j.Order, attempt.Guarded = job.Resume, false
	default:
		return errUnchanged
	}
	return nil
}

// guardReason says why the guard keeps new jobs off, if it does.
func (m *member) guardReason(counters map[string]int64) string {
	g, state := m.gauged.Load(), guard.State(counters[guardCounter+m.Name])
	var reason string
	if state != guard.Open {
		reason = fmt.Sprintf("%s by its guard (%s)", guardNames[state], cmp.Or(g.cause, "until guard.resume holds"))
	}
	switch {
	case g.fault == nil:
		return reason
	case reason == "":
		return "it takes no new jobs: " + g.fault.Error()
	}
	return reason + "; " + g.fault.Error()
}
