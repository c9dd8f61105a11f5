package calendar

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gridgate/federation/reservation"
	"gridgate/internal/testenv"
)

const (
	seconds, capacity = 60, 6
	epoch             = 1_800_000_000
)

func window(start, end int) reservation.Window {
	return reservation.Window{Start: time.Unix(epoch+int64(start), 0).UTC(), End: time.Unix(epoch+int64(end), 0).UTC()}
}

// random books and cancels, in a calendar and second by second.
func random(r *rand.Rand) (c Calendar, free []int64) {
	c, free = Calendar{Capacity: capacity}, slices.Repeat([]int64{capacity}, 3*seconds)
	for range r.IntN(30) {
		start, amount := r.IntN(seconds), 1+r.Int64N(2)
		end := start + 1 + r.IntN(10)
		if c = c.With(window(start, end), amount); r.IntN(3) == 0 {
			c, amount = c.With(window(start, end), -amount), 0
		}
		for i := start; i < end; i++ {
			free[i] = max(free[i]-amount, 0)
		}
	}
	return c, free
}

func TestAnswersAgreeWithACountOfEachSecond(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		one, free := random(r)
		other, otherFree := random(r)
		for i := range free {
			free[i] = min(free[i], otherFree[i])
		}
		views := Least{one, other}
		reread := Of(&reservation.Timeline{Capacity: capacity, Steps: views.Steps(window(0, len(free)), 1000)})
		for range 20 {
			from, length, amount := r.IntN(seconds), 1+r.IntN(20), 1+r.Int64N(capacity)
			first := from
			for slices.Min(free[first:first+length]) < amount {
				first++
			}
			for _, room := range []reservation.Room{views, reread} {
				start, found := room.Earliest(window(from, 0).Start, time.Duration(length)*time.Second, amount)
				if least := room.Least(window(from, from+length)); least != slices.Min(free[from:from+length]) || !found || start.Unix() != epoch+int64(first) {
					t.Fatalf("seed %d: %d for %d s from %d: least %d, earliest %d, want %d in %v", seed, amount, length, from, least, start.Unix()-epoch, first, free)
				}
			}
		}
	}
}

func TestWhatHasNoEndOrNoRoom(t *testing.T) {
	c := Calendar{Capacity: capacity}.With(reservation.Window{Start: window(10, 0).Start}, 4)
	for amount, fits := range map[int64]bool{2: true, 3: false, capacity + 1: false} {
		_, found := c.Earliest(window(5, 0).Start, time.Minute, amount)
		testenv.WantEqual(t, found, fits)
	}
	testenv.WantEqual(t, c.Least(reservation.Window{Start: window(0, 0).Start}), 2)
	testenv.WantEqual(t, c.With(reservation.Window{Start: window(10, 0).Start}, -4).IsEmpty(), true)
	testenv.WantEqual(t, Least{c}.Steps(window(0, 20), 2), []reservation.Step{{At: window(0, 0).Start, Free: capacity}, {At: window(10, 0).Start}})
}
