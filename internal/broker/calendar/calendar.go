// Package calendar says how much of a resource is free over time. A change or a question costs the logarithm of the
// number of bookings.
package calendar

import (
	"math"
	"time"

	"gridgate/federation/reservation"
)

const forever = math.MaxInt64

// Calendar is a value: With leaves the old one as it was. It counts whole seconds, and a window with no End has none.
type Calendar struct {
	Capacity int64
	root     *node
}

// Of reads a timeline.
func Of(timeline *reservation.Timeline) Calendar {
	c, free := Calendar{Capacity: timeline.Capacity}, timeline.Capacity
	for _, step := range timeline.Steps {
		c, free = c.With(reservation.Window{Start: step.At}, free-step.Free), step.Free
	}
	return c
}

// With books an amount, or with a negative one gives it back.
func (c Calendar) With(w reservation.Window, amount int64) Calendar {
	if amount == 0 || endOf(w) <= w.Start.Unix() {
		return c
	}
	if c.root = c.root.add(w.Start.Unix(), amount); !w.End.IsZero() {
		c.root = c.root.add(w.End.Unix(), -amount)
	}
	return c
}

func endOf(w reservation.Window) int64 {
	if w.End.IsZero() {
		return forever
	}
	return w.End.Unix()
}

// IsEmpty reports whether nothing is booked.
func (c Calendar) IsEmpty() bool { return c.root == nil }

// Least implements reservation.Room.
func (c Calendar) Least(w reservation.Window) int64 {
	start := w.Start.Unix()
	return max(c.Capacity-c.root.peak(0, start, endOf(w), c.root.booked(start)), 0)
}

// Earliest implements reservation.Room.
func (c Calendar) Earliest(from time.Time, length time.Duration, amount int64) (time.Time, bool) {
	start, most := from.Unix(), c.Capacity-amount
	for full := c.root.booked(start) > most; most >= 0; full = true {
		if full {
			freed, _, found := c.root.next(0, start, most+1, forever)
			if !found {
				break
			}
			start = freed
		}
		taken, _, found := c.root.next(0, start, -forever, most)
		if !found || taken-start >= int64(length/time.Second) {
			return time.Unix(start, 0).UTC(), true
		}
		start = taken
	}
	return time.Time{}, false
}

// Least is the least of several views of one resource. It is a reservation.Room too.
type Least []Calendar

// Least implements reservation.Room.
func (views Least) Least(w reservation.Window) int64 {
	least := int64(forever)
	for _, c := range views {
		least = min(least, c.Least(w))
	}
	return least
}

// Earliest implements reservation.Room.
func (views Least) Earliest(from time.Time, length time.Duration, amount int64) (time.Time, bool) {
	for i, agreed := 0, 0; agreed < len(views); i, agreed = (i+1)%len(views), agreed+1 {
		start, found := views[i].Earliest(from, length, amount)
		if !found {
			return time.Time{}, false
		}
		if start.After(from) {
			from, agreed = start, 0
		}
	}
	return from, true
}

// Steps lists what is free during a window. If that takes more than limit steps, the last says that nothing is.
func (views Least) Steps(w reservation.Window, limit int) (steps []reservation.Step) {
	for at := w.Start.Unix(); at < endOf(w); {
		free, next := int64(forever), int64(forever)
		for _, c := range views {
			booked := c.root.booked(at)
			if changes, _, found := c.root.next(0, at, booked, booked); found {
				next = min(next, changes)
			}
			free = min(free, max(c.Capacity-booked, 0))
		}
		if len(steps) == limit-1 {
			return append(steps, reservation.Step{At: time.Unix(at, 0).UTC()})
		}
		if len(steps) == 0 || steps[len(steps)-1].Free != free {
			steps = append(steps, reservation.Step{At: time.Unix(at, 0).UTC(), Free: free})
		}
		at = next
	}
	return steps
}

// Sum is several resources as one, during a window.
func Sum(timelines []reservation.Timeline, w reservation.Window) (sum reservation.Timeline) {
	var all Calendar
	for _, timeline := range timelines {
		free := timeline.Capacity
		for _, step := range timeline.Steps {
			all, free = all.With(reservation.Window{Start: step.At}, free-step.Free), step.Free
		}
		all.Capacity += timeline.Capacity
	}
	sum.Capacity, sum.Steps = all.Capacity, Least{all}.Steps(w, math.MaxInt)
	return sum
}
