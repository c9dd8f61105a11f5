package federation

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/broker/memory"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

const (
	// saveEvery bounds what a crash forgets.
	saveEvery = time.Minute
	// sendEvery lets many lessons reach the leader in one record.
	sendEvery = time.Second
)

// lesson is what the broker can learn from an attempt that has ended. Only the replica that leads learns.
type lesson struct {
	Backend string        `json:"backend"`
	Shares  []string      `json:"shares"`
	Slots   int           `json:"slots"`
	At      time.Time     `json:"at"`
	Ran     time.Duration `json:"ran"`
	// The rest is set only for a job that succeeded. Another's time says little of the next one's.
	Kinds []string `json:"kinds,omitempty"`
	Speed float64  `json:"speed,omitempty"`
	// Waited is its time in the backend's queue, and Rate that of its inputs in bytes a second.
	Waited *time.Duration `json:"waited,omitempty"`
	Rate   float64        `json:"rate,omitempty"`
	// Offered is the time that its ticket promised, and Took the time from its claim to its end.
	Offered *time.Duration `json:"offered,omitempty"`
	Took    time.Duration  `json:"took,omitempty"`
}

// lessons are those on their way to the leader.
type lessons struct {
	mu     sync.Mutex
	unsent []lesson
	// due rings where they are learnt, and arrived at the leader.
	due, arrived alarm
}

// learn takes in an attempt that has just ended.
func (d *driver) learn(m *member, j *job.Job, status Status) {
	attempt, now := j.Attempt(), d.now()
	if status.Failure != nil && neverRan(status.Failure) {
		return
	}
	started := cmp.Or(attempt.Started, attempt.Placed)
	l := lesson{
		Backend: m.Name, Shares: []string{ownerShare + j.Owner, voShare + j.VO}, Slots: attempt.Slots, At: now, Ran: max(now.Sub(started), time.Millisecond),
	}
	if status.ExitCode != nil && *status.ExitCode == 0 {
		k := kindsOf(j)
		l.Kinds, l.Speed = []string{k.sweep, k.command, k.program}, m.Attributes.speed()
		if bytes, _ := d.current.Load().inputsOf(j); attempt.Queues {
			l.Waited = new(started.Sub(attempt.Placed))
		} else if sending := started.Sub(d.handedOver); attempt.Remote && bytes >= telltaleBytes && !d.handedOver.IsZero() && sending > 0 {
			l.Rate = float64(bytes) / sending.Seconds()
		}
		if claim := j.Claim; claim != nil && len(j.Attempts) == 1 {
			l.Offered, l.Took = &claim.Takes, now.Sub(j.Submitted())
		}
	}
	if d.leads() {
		d.absorb(l)
		return
	}
	d.lessons.mu.Lock()
	defer d.lessons.mu.Unlock()
	d.lessons.unsent = append(d.lessons.unsent, l)
	d.lessons.due.ring()
}

func (f *Federation) absorb(l lesson) {
	defer f.learnt.ring()
	for _, name := range l.Shares {
		f.memory.Charge(name, float64(l.Slots)*l.Ran.Seconds(), l.At, f.current.Load().Brokering.HalfLife)
	}
	if len(l.Kinds) == 0 {
		return
	}
	for _, name := range l.Kinds {
		if name != "" {
			f.memory.Measure(name, l.Backend, l.Speed, l.Ran, l.At)
		}
	}
	f.memory.EditBackend(l.Backend, func(b *memory.Backend) {
		if b.Run = memory.Average(b.Run, l.Ran); l.Waited != nil {
			b.Wait = memory.Average(b.Wait, *l.Waited)
		} else if l.Rate > 0 {
			b.Rate = memory.Average(b.Rate, l.Rate)
		}
		if l.Offered != nil {
			judgeOffer(b, *l.Offered, l.Took)
		}
	})
}

// judgeOffer forgives a tenth and two seconds.
func judgeOffer(b *memory.Backend, offered, took time.Duration) {
	if b.Offers++; took <= offered+offered/10+2*time.Second {
		b.Kept++
	} else {
		b.Late += took - offered
	}
}

// sendLessons drops what cannot be stored, which costs only accuracy.
func (f *Federation) sendLessons(ctx context.Context) {
	for f.lessons.due.wait(ctx, 0) && sleep(ctx, sendEvery) {
		f.lessons.mu.Lock()
		unsent := f.lessons.unsent
		f.lessons.unsent = nil
		f.lessons.mu.Unlock()
		if id := f.NewID(); len(unsent) > 0 {
			if err := f.store.Commit(ctx, &store.Batch{
				Writes: []store.Write{{Key: keyOf(lessonKind, id), Value: codec.Encode(&unsent)}}, Index: []store.Entry{{Index: lessonIndex, Value: string(id)}},
			}); err != nil {
				f.warn(ctx, "what the broker has learnt cannot be stored", err)
			}
		}
	}
}

func (f *Federation) takeLessons(ctx context.Context) {
	for {
		if err := f.eachMember(ctx, lessonIndex, func(id job.ID) error {
			sent, err := read[[]lesson](ctx, f.store, keyOf(lessonKind, id))
			if isOutage(err) {
				return err
			}
			// One that is damaged goes too.
			err = f.store.Commit(ctx, &store.Batch{
				Writes: []store.Write{{Key: keyOf(lessonKind, id), If: store.AnyVersion}}, Unindex: []store.Entry{{Index: lessonIndex, Value: string(id)}},
			})
			if err == nil && sent != nil {
				for _, l := range *sent {
					f.absorb(l)
				}
			}
			return err
		}); err != nil {
			f.warn(ctx, "reading the store failed", err, "index", lessonIndex)
		}
		if !f.lessons.arrived.wait(ctx, 0) {
			return
		}
	}
}

// recall reads what was last stored. The leader knows better.
func (f *Federation) recall(ctx context.Context) error {
	record, err := f.store.Get(ctx, memoryKey)
	if errors.Is(err, store.ErrNotFound) || f.remembers.Load() {
		return nil
	}
	if err != nil {
		return err
	}
	return f.memory.Decode(record.Value)
}

// keepMemory stores what has been learnt a while after it was, and at the end.
func (f *Federation) keepMemory(ctx context.Context) {
	f.remembers.Store(true)
	defer f.remembers.Store(false)
	for f.learnt.wait(ctx, 0) {
		sleep(ctx, saveEvery)
		write := store.Write{Key: memoryKey, If: store.AnyVersion, Value: f.memory.Encode(f.now(), f.current.Load().Brokering.HalfLife)}
		if err := f.store.Commit(context.WithoutCancel(ctx), &store.Batch{Writes: []store.Write{write}}); err != nil && !errors.Is(err, store.ErrFenced) {
			f.log.Warn("what the broker has learnt cannot be stored", "error", err)
		}
	}
}
