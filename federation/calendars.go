package federation

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
)

// calendars is what the stored bookings hold of each manager, arranged for searching.
type calendars struct {
	// updating keeps a booking that was read from the store from replacing a later one.
	updating slowLock

	mu        sync.Mutex
	byManager map[manager]calendar.Calendar
	byBooking map[job.ID][]entry
}

func (c *calendars) set(id job.ID, entries []entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byManager == nil {
		c.byManager, c.byBooking = map[manager]calendar.Calendar{}, map[job.ID][]entry{}
	}
	for _, e := range c.byBooking[id] {
		c.byManager[e.manager] = c.byManager[e.manager].With(e.Window, -e.Amount)
	}
	for _, e := range entries {
		c.byManager[e.manager] = c.byManager[e.manager].With(e.Window, e.Amount)
	}
	if c.byBooking[id] = entries; len(entries) == 0 {
		delete(c.byBooking, id)
	}
}

func (c *calendars) of(m manager, capacity int64) calendar.Calendar {
	c.mu.Lock()
	defer c.mu.Unlock()
	booked := c.byManager[m]
	booked.Capacity = capacity
	return booked
}

func (c *calendars) bookings() []job.ID {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.byBooking))
}

func (c *calendars) isEmpty() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byBooking) == 0
}

func (f *Federation) recallCalendars(ctx context.Context) error {
	ids := f.calendars.bookings()
	for id, err := range f.entries(ctx, calendarIndex, listPage) {
		if err != nil {
			return err
		}
		ids = append(ids, job.ID(id))
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if err := f.recallCalendar(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (f *Federation) recallCalendar(ctx context.Context, id job.ID) error {
	f.calendars.updating.Lock()
	defer f.calendars.updating.Unlock()
	b, _, err := f.loadBooking(ctx, id)
	if job.HasCode(err, job.NotFound) {
		b, err = &booking{}, nil
	}
	if err == nil {
		f.calendars.set(id, b.entries())
	}
	return err
}

// keepsCalendar reports whether the gateway is the only one to hand out the site's slots.
func (s *Site) keepsCalendar() bool { return !s.HasQueue }

func (o *outlook) calendarOf(v *vacancy) calendar.Calendar {
	return o.calendars.of(manager{backend: v.Name}, int64(v.site.Slots))
}

// withJobs adds what the jobs outside any booking take: each its slots until its time limit, or with none for ever.
func (o *outlook) withJobs(ctx context.Context, v *vacancy, booked calendar.Calendar) (calendar.Calendar, error) {
	limited, err := o.store.Counters(ctx, untilCounters+v.Name)
	now, endless := o.at.Truncate(time.Second), int64(v.claimed)-o.placed[begunCounter+v.Name]
	for until, slots := range limited {
		end, _ := strconv.ParseInt(until, 10, 64) // a footprint has written it
		booked, endless = booked.With(reservation.Window{Start: now, End: time.Unix(max(end, now.Unix()+1), 0)}, slots), endless-slots
	}
	return booked.With(reservation.Window{Start: now}, max(endless, 0)+int64(v.site.Foreign)), err
}

// findGaps gives each backend that has bookings in the gateway's own calendar what is left between them.
func (o *outlook) findGaps(ctx context.Context) error {
	for _, v := range o.vacancies {
		if booked := o.calendarOf(v); v.site.keepsCalendar() && !booked.IsEmpty() {
			gaps, err := o.withJobs(ctx, v, booked)
			if v.gaps = &gaps; err != nil {
				return err
			}
		}
	}
	return nil
}

// untilOf is when a job that is placed now has run out of time. It is zero without a limit.
func untilOf(now time.Time, spec *job.Spec) time.Time {
	if spec.WallTime == 0 {
		return time.Time{}
	}
	return now.Add(spec.WallTime.Duration() + time.Second).Truncate(time.Second)
}

// fitsGap reports whether a job would be out of the way of every booking.
func (v *vacancy) fitsGap(now time.Time, spec *job.Spec, slots int) bool {
	return v.gaps == nil || v.gaps.Least(reservation.Window{Start: now, End: untilOf(now, spec)}) >= int64(slots)
}

// evictOverdue clears the way for a booking. Staging or a suspension can keep a job past the end that it was given.
func (f *Federation) evictOverdue(ctx context.Context, b *booking) error {
	o, err := f.lookOut(ctx)
	if err != nil {
		return err
	}
	for name, v := range o.vacancies {
		if !v.site.keepsCalendar() || v.claimed <= v.site.Slots || !slices.ContainsFunc(b.Holds, func(h held) bool { return h.Backend == name && h.Slots > 0 }) {
			continue
		}
		if err := f.eachMember(ctx, placedIndex+name, func(id job.ID) error {
			_, err := f.update(ctx, id, func(d *draft) error {
				attempt := d.Attempt()
				if !holdsSlots(d.State) || attempt.Backend != name || isBooked(d.Job) || attempt.Until.IsZero() || attempt.Until.After(o.at) {
					return errUnchanged
				}
				attempt.Evicted = true
				return nil
			})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
