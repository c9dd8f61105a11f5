// Package memory is what the broker has learnt from past jobs: who has used how much, how long jobs run, and how
// backends behave. Losing it costs only accuracy.
package memory

import (
	"maps"
	"math"
	"sync"
	"time"

	"gridgate/internal/codec"
)

const (
	// maxKinds bounds the kinds of job that are remembered. Then each new one replaces the oldest of a sample.
	maxKinds, sample = 10_000, 16
	// newWeight is the part of a moving average that one measurement makes up.
	newWeight = 0.3
	// negligible is the usage, in slot-seconds, that is forgotten.
	negligible = 1e-6
)

// Memory is safe for concurrent use. Its zero value is empty.
type Memory struct {
	mu     sync.RWMutex
	learnt learnt
}

type learnt struct {
	Usage    map[string]usage   `json:"usage"`
	Kinds    map[string]*kind   `json:"kinds"`
	Backends map[string]Backend `json:"backends"`
}

// usage is slot-seconds as of a time, from which they decay.
type usage struct {
	Seconds float64   `json:"seconds"`
	At      time.Time `json:"at"`
}

func (u usage) at(now time.Time, halfLife time.Duration) float64 {
	return u.Seconds * math.Exp2(-max(now.Sub(u.At).Seconds(), 0)/halfLife.Seconds())
}

type kind struct {
	// Work is the run time at speed 1, and On the one measured on each backend.
	Work time.Duration            `json:"work"`
	On   map[string]time.Duration `json:"on"`
	Seen time.Time                `json:"seen"`
}

// Backend is one backend's record.
type Backend struct {
	// Run and Wait are moving averages of its jobs' run times, and of their times in its queue.
	Run  time.Duration `json:"run"`
	Wait time.Duration `json:"wait"`
	// Rate is the bytes a second at which inputs have reached it.
	Rate float64 `json:"rate"`
	// Offers counts the claimed ones whose jobs have ended. Kept counts those that ended in time, and Late sums the others' delays.
	Offers int           `json:"offers"`
	Kept   int           `json:"kept"`
	Late   time.Duration `json:"late"`
}

// Average moves an average, which is zero before its first measurement.
func Average[N time.Duration | float64](average, measured N) N {
	if average == 0 {
		return measured
	}
	return average + N(newWeight*float64(measured-average))
}

func (m *Memory) edit(change func(*learnt)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := &m.learnt; l.Usage == nil {
		l.Usage, l.Kinds, l.Backends = map[string]usage{}, map[string]*kind{}, map[string]Backend{}
	}
	change(&m.learnt)
}

// Charge adds to the usage of an identity or a VO.
func (m *Memory) Charge(name string, slotSeconds float64, now time.Time, halfLife time.Duration) {
	m.edit(func(l *learnt) { l.Usage[name] = usage{l.Usage[name].at(now, halfLife) + slotSeconds, now} })
}

// Load is the slots that one would have had to use for ever to have its usage.
func (m *Memory) Load(name string, now time.Time, halfLife time.Duration) float64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.learnt.Usage[name].at(now, halfLife) * math.Ln2 / halfLife.Seconds()
}

// Measure records how long a kind of job ran on a backend of some speed.
func (m *Memory) Measure(name, backend string, speed float64, ran time.Duration, now time.Time) {
	m.edit(func(l *learnt) {
		k := l.Kinds[name]
		if k == nil {
			l.makeRoom()
			k = &kind{On: map[string]time.Duration{}}
			l.Kinds[name] = k
		}
		k.Work, k.On[backend], k.Seen = Average(k.Work, time.Duration(float64(ran)*speed)), Average(k.On[backend], ran), now
	})
}

func (l *learnt) makeRoom() {
	for len(l.Kinds) >= maxKinds {
		oldest, looked := "", 0
		for name, k := range l.Kinds { // in no set order
			if looked == 0 || k.Seen.Before(l.Kinds[oldest].Seen) {
				oldest = name
			}
			if looked++; looked == sample {
				break
			}
		}
		delete(l.Kinds, oldest)
	}
}

// RunTime is what a kind of job has taken on a backend, or else on others at its speed. It is zero for a new kind.
func (m *Memory) RunTime(name, backend string, speed float64) time.Duration {
	m.mu.RLock()
	defer m.mu.RUnlock()
	k := m.learnt.Kinds[name]
	if k == nil {
		return 0
	}
	if measured, ran := k.On[backend]; ran {
		return measured
	}
	return time.Duration(float64(k.Work) / speed)
}

// Backend is zero for one that has run nothing.
func (m *Memory) Backend(name string) Backend {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.learnt.Backends[name]
}

// EditBackend changes a backend's record.
func (m *Memory) EditBackend(name string, change func(*Backend)) {
	m.edit(func(l *learnt) {
		b := l.Backends[name]
		change(&b)
		l.Backends[name] = b
	})
}

// Encode also forgets usage that has decayed to nothing.
func (m *Memory) Encode(now time.Time, halfLife time.Duration) (encoded []byte) {
	m.edit(func(l *learnt) {
		maps.DeleteFunc(l.Usage, func(_ string, u usage) bool { return u.at(now, halfLife) < negligible })
		encoded = codec.Encode(l)
	})
	return encoded
}

// Decode replaces all that is known.
func (m *Memory) Decode(encoded []byte) error {
	decoded, err := codec.Decode[learnt](encoded)
	if err == nil {
		m.edit(func(l *learnt) { *l = *decoded })
	}
	return err
}
