package federation

import (
	"context"
	"errors"
	"reflect"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/store"
)

// figures is a backend's reading and gauging, as the replica that drives it tells them to the others.
type figures struct {
	Site      Site               `json:"site"`
	Known     bool               `json:"known"`
	Stale     string             `json:"stale,omitempty"`
	Circular  bool               `json:"circular,omitempty"`
	Variables map[string]float64 `json:"variables,omitempty"`
	Cause     string             `json:"cause,omitempty"`
	Fault     string             `json:"fault,omitempty"`
}

// sharedRecord is a backend's run of failures, which any replica may change.
type sharedRecord struct {
	Writer   string     `json:"writer"`
	Failures int        `json:"failures"`
	Last     *job.Error `json:"last,omitempty"`
	Until    time.Time  `json:"until,omitzero"`
	OnTrial  bool       `json:"on_trial,omitempty"`
}

// watchOf names a backend among the watchers. No job's id has a slash.
func watchOf(backend string) job.ID { return job.ID(backendLease + backend) }

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func errorOf(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}

func (m *monitor) figures() *figures {
	latest, g := m.latest.Load(), m.gauged.Load()
	return &figures{latest.site, latest.known, textOf(latest.stale), latest.circular, g.variables, g.cause, textOf(g.fault)}
}

// publishFigures stores the backend's figures whenever they have changed.
func (f *Federation) publishFigures(ctx context.Context, m *monitor, backend string) {
	var told *figures
	for wait := time.Duration(0); m.measured.wait(ctx, wait); {
		if wait = 0; reflect.DeepEqual(m.figures(), told) {
			continue
		}
		told = m.figures()
		if err := overwrite(ctx, f.store, store.Key{Kind: figuresKind, ID: backend}, told); err != nil {
			told, wait = nil, storeRetry
		}
	}
}

// mirror keeps a backend's figures and its record as the other replicas have stored them.
func (f *Federation) mirror(m *monitor, backend string, first func()) {
	changed, remove := f.watchers.add(watchOf(backend))
	defer remove()
	var seen sharedRecord
	for {
		var wait time.Duration
		if err := errors.Join(f.adoptFigures(m, backend), f.adoptRecord(m, backend, &seen)); err != nil {
			wait = storeRetry
		}
		first()
		if f.placement.ring(); !changed.wait(m.life, wait) {
			return
		}
	}
}

func (f *Federation) adoptFigures(m *monitor, backend string) error {
	told, err := read[figures](m.life, f.store, store.Key{Kind: figuresKind, ID: backend})
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || m.attended {
		return err
	}
	if told == nil {
		told = m.figures() // its own first probe
	}
	if m.deserted != nil {
		told.Stale = m.deserted.Error()
	}
	m.latest.Store(&reading{site: told.Site, known: told.Known, stale: errorOf(told.Stale), circular: told.Circular})
	m.gauged.Store(&gauging{variables: told.Variables, cause: told.Cause, fault: errorOf(told.Fault)})
	return nil
}

func (f *Federation) setDeserted(m *member, why error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if textOf(why) != textOf(m.deserted) {
		m.deserted = why
		f.watchers.ring(watchOf(m.Name))
	}
}

// shareRecord tells the other replicas. If that fails, they learn of the next change.
func (f *Federation) shareRecord(ctx context.Context, m *member) {
	if f.replica == nil {
		return
	}
	r := &m.record
	r.sharing.Lock()
	defer r.sharing.Unlock()
	r.mu.Lock()
	shared := &sharedRecord{f.holder, r.failures, r.last, r.until, r.onTrial}
	r.mu.Unlock()
	if err := overwrite(ctx, f.store, store.Key{Kind: failuresKind, ID: m.Name}, shared); err != nil {
		f.warn(ctx, "a backend's failures cannot be stored", err, "backend", m.Name)
	}
}

func (f *Federation) adoptRecord(m *monitor, backend string, seen *sharedRecord) error {
	shared, err := read[sharedRecord](m.life, f.store, store.Key{Kind: failuresKind, ID: backend})
	if shared == nil || reflect.DeepEqual(shared, seen) {
		return err
	}
	if *seen = *shared; shared.Writer == f.holder {
		return nil
	}
	r := &m.record
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures, r.last, r.until, r.onTrial = shared.Failures, shared.Last, shared.Until, shared.OnTrial; !r.until.IsZero() {
		time.AfterFunc(r.until.Sub(f.now()), f.placement.ring)
	}
	return nil
}
