package simulation

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// ledger is what truly happened to each piece of work, by its name. The gateway cannot write it.
type ledger struct {
	t        *testing.T
	mu       sync.Mutex
	entries  map[string]*entry
	bookings []reservation.Window
}

type entry struct {
	// starts counts the program's starts, and sound those of them that the site did not wreck.
	starts, sound int
	delivered     bool
	told          job.State
}

// nameOf tells a sweep's members apart.
func nameOf(j *job.Job) string {
	if sweep, _, isMember := j.ID.InSweep(); isMember {
		return j.Spec.Name + strings.TrimPrefix(string(j.ID), string(sweep))
	}
	return j.Spec.Name
}

func (l *ledger) edit(j *job.Job, change func(*entry)) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries[nameOf(j)] == nil {
		l.entries[nameOf(j)] = &entry{}
	}
	change(l.entries[nameOf(j)])
	return *l.entries[nameOf(j)]
}

func (l *ledger) of(j *job.Job) entry { return l.edit(j, func(*entry) {}) }

func (l *ledger) started(j *job.Job, sound bool) {
	l.edit(j, func(e *entry) {
		if e.sound > 0 || (e.starts > 0 && j.Spec.NotRerunnable) {
			l.t.Errorf("doubled: %s (%s) starts again", nameOf(j), j.ID)
		}
		if e.told != "" {
			l.t.Errorf("unexpected: %s (%s) starts after its owner was told that it is %s", nameOf(j), j.ID, e.told)
		}
		if e.starts++; sound {
			e.sound++
		}
	})
}

func (l *ledger) told(j *job.Job, state job.State) {
	l.edit(j, func(e *entry) {
		if state == job.Finished && len(j.Spec.StageOut) > 0 && !e.delivered {
			l.t.Errorf("%s (%s) is told as finished before its output has arrived", nameOf(j), j.ID)
		}
		if e.told != "" && e.told != state {
			l.t.Errorf("%s (%s) was told as %s, and now as %s", nameOf(j), j.ID, e.told, state)
		}
		e.told = state
	})
}

func (l *ledger) booked(window reservation.Window) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.ContainsFunc(l.bookings, window.Overlaps) {
		l.t.Errorf("overbooked: %v overlaps one of %v", window, l.bookings)
	}
	l.bookings = append(l.bookings, window)
}
