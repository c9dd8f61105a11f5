package federation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/planner"
)

// admitRequest completes a request, in the site's own names and whole seconds, and refuses one that no time could meet.
func (f *Federation) admitRequest(ctx context.Context, b *booking, r *reservation.Request, fromParent bool) error {
	config := f.current.Load()
	if accepting, err := f.accepting(ctx); err != nil || !accepting {
		return cmp.Or[error](err, job.Errorf(job.Closed, "the site is not accepting new work"))
	}
	r.Start, r.NotBefore, r.EndBy = r.Start.Truncate(time.Second), r.NotBefore.Add(time.Second-1).Truncate(time.Second), r.EndBy.Truncate(time.Second)
	r.Sites, r.Paths = slices.Clone(r.Sites), slices.Clone(r.Paths)
	for i := range r.Sites {
		r.Sites[i].Backend = config.ownName(r.Sites[i].Backend)
	}
	for i, path := range r.Paths {
		r.Paths[i].From, r.Paths[i].To = config.ownName(path.From), config.ownName(path.To)
	}
	if err := b.complete(r); err != nil {
		return err
	}
	if err := r.Validate(); err != nil {
		return err
	}
	return cmp.Or(config.checkTimes(b, r, f.now(), fromParent), config.checkSites(b, r), config.checkPaths(r), f.checkBudgets(ctx, b.Owner, b.VO))
}

// ownName reverses Shown, and leaves any other name as it is.
func (c *configuration) ownName(shown string) string {
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.shown == shown }); i >= 0 {
		return c.members[i].Name
	}
	return shown
}

func (c *configuration) shownAs(name string) string {
	if m := c.byName[name]; m != nil {
		return m.shown
	}
	return name
}

// complete fills what a modification leaves out from what is booked.
func (b *booking) complete(r *reservation.Request) error {
	if len(b.Holds) == 0 {
		return nil
	}
	var booked reservation.Request
	for _, h := range b.Holds {
		if h.Link == "" {
			booked.Sites = append(booked.Sites, reservation.Site{Backend: h.Backend, Slots: h.Slots})
		} else {
			booked.Paths = append(booked.Paths, reservation.Path{Link: h.Link, Bandwidth: h.Bandwidth})
		}
	}
	if r.Start.IsZero() && r.NotBefore.IsZero() && r.EndBy.IsZero() {
		r.Start = b.Start
	}
	r.Duration = cmp.Or(r.Duration, job.Seconds(b.Length()/time.Second))
	r.OS, r.Architecture, r.MemoryBytes = cmp.Or(r.OS, b.Request.OS), cmp.Or(r.Architecture, b.Request.Architecture), cmp.Or(r.MemoryBytes, b.Request.MemoryBytes)
	if len(r.Sites) == 0 && (r.Slots == 0 || (b.Begun && r.Slots == booked.TotalSlots())) {
		r.Sites, r.Slots = booked.Sites, 0
	}
	samePaths := len(r.Paths) == 0 && r.Bandwidth == 0 || slices.Equal(r.Paths, b.Request.Paths) && r.Bandwidth == b.Request.Bandwidth
	if samePaths {
		r.Paths, r.Bandwidth = b.Request.Paths, b.Request.Bandwidth
	}
	if !b.Begun {
		return nil
	}
	if !samePaths || !r.Start.Equal(b.Start) || r.Slots > 0 || !slices.Equal(r.Sites, booked.Sites) {
		return job.Errorf(job.WrongState, "reservation %s has begun, so only its duration can change", b.ID)
	}
	r.Paths, r.Bandwidth = booked.Paths, 0
	return nil
}

func (c *configuration) horizonOf(b *booking, now time.Time) time.Time {
	return now.Add(cmp.Or(time.Duration(b.Right.Horizon), c.Reserving.Horizon)).Truncate(time.Second)
}

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func (c *configuration) checkTimes(b *booking, r *reservation.Request, now time.Time, fromParent bool) error {
	length, first := r.Duration.Duration(), cmp.Or(r.Start, latest(r.NotBefore, now.Add(c.Reserving.Lead)))
	switch past := !r.Start.IsZero() && r.Start.Before(now.Truncate(time.Second)) && !b.Begun; {
	case past && fromParent:
		return job.Errorf(reservation.NoRoom, "the start %s has passed", stamp(r.Start))
	case past:
		return job.Errorf(job.Invalid, "the start %s is in the past: it is %s here", stamp(r.Start), stamp(now))
	case b.Begun && !first.Add(length).After(now):
		return job.Errorf(job.Invalid, "the reservation would have ended at %s: release it instead", stamp(first.Add(length)))
	case length < c.Reserving.MinDuration:
		return job.Errorf(job.Invalid, "a duration of %s is too short: the least is %s (reservations.min_duration)", length, c.Reserving.MinDuration)
	case !r.EndBy.IsZero() && first.Add(length).After(r.EndBy):
		return job.Errorf(job.Invalid, "the window from %s to %s is too short for a duration of %s", stamp(first), stamp(r.EndBy), length)
	case first.Add(length).After(c.horizonOf(b, now)):
		return job.Errorf(job.OverLimit, "the booking would end after %s, which is as far ahead as you may reserve (reserve_horizon, reservations.horizon)", stamp(c.horizonOf(b, now)))
	}
	return nil
}

// unbookable says why no slots of the backend can ever serve a request, in words that follow its name.
func (m *member) unbookable(r *reservation.Request) string {
	latest := m.latest.Load()
	_, reserves := m.Backend.(Reserver)
	switch misfit := latest.site.misfit(&job.Spec{OS: r.OS, Architecture: r.Architecture, MemoryBytes: r.MemoryBytes}); {
	case !latest.known:
		return ""
	case latest.circular:
		return "leads only back to this gateway"
	case !reserves && !latest.site.keepsCalendar():
		return "takes no reservations"
	case misfit != nil:
		return misfit.Message
	}
	return ""
}

// poolOf lists the backends from which a request's unnamed slots may come.
func (c *configuration) poolOf(b *booking, r *reservation.Request) []*member {
	if r.Slots == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.named(b.Grant.Backends, []string{cmp.Or(r.Queue, job.AnyQueue)})), func(m *member) bool {
		return m.unbookable(r) != "" || slices.ContainsFunc(r.Sites, func(site reservation.Site) bool { return site.Backend == m.Name })
	})
}

func (c *configuration) checkSites(b *booking, r *reservation.Request) error {
	if most := b.Right.Slots; most > 0 && r.TotalSlots() > most {
		return job.Errorf(job.OverLimit, "the request asks for %d slots, and you may reserve %d (reserve_slots)", r.TotalSlots(), most)
	}
	allowed := c.named(b.Grant.Backends, nil)
	for _, site := range r.Sites {
		m := c.byName[site.Backend]
		if !slices.Contains(allowed, m) {
			return job.Errorf(job.UnknownQueue, "there is no backend %.64q that %s may use", site.Backend, b.Owner)
		}
		if reason := m.unbookable(r); reason != "" {
			return job.Errorf(job.Unsupported, "%s %s", m.shown, reason)
		}
		if latest := m.latest.Load(); latest.known && site.Slots > latest.site.Slots {
			return job.Errorf(job.Unsupported, "%s has %s, and the request asks for %d", m.shown, count(latest.site.Slots, "slot"), site.Slots)
		}
	}
	var sizes []int
	for _, m := range c.poolOf(b, r) {
		if latest := m.latest.Load(); latest.known {
			sizes = append(sizes, latest.site.Slots)
		} else {
			sizes = append(sizes, r.Slots)
		}
	}
	slices.SortFunc(sizes, func(x, y int) int { return y - x })
	sizes = sizes[:min(cmp.Or(r.MaxSites, len(sizes)), len(sizes))]
	most := 0
	for _, size := range sizes {
		most += size
	}
	if most < r.Slots {
		return job.Errorf(job.Unsupported, "the request asks for %s, and the most that can be reserved is %d, on %s", count(r.Slots, "slot"), most, count(len(sizes), "site"))
	}
	return nil
}

func (c *configuration) checkPaths(r *reservation.Request) error {
	paths := slices.Clone(r.Paths)
	for i := 1; i < len(r.Sites) && r.Bandwidth > 0; i++ {
		paths = append(paths, reservation.Path{From: r.Sites[0].Backend, To: r.Sites[i].Backend, Bandwidth: r.Bandwidth})
	}
	for _, path := range paths {
		var all, wide []reservation.Link
		for _, link := range c.Reserving.Links {
			if all = append(all, reservation.Link{Name: link.Name, Between: link.Between}); link.Capacity >= path.Bandwidth {
				wide = append(wide, all[len(all)-1])
			}
		}
		way := "named " + clip(path.Link)
		if path.Link == "" {
			way = "between " + clip(c.shownAs(path.From)) + " and " + clip(c.shownAs(path.To))
		}
		if !planner.Joins(all, path) {
			return job.Errorf(job.Invalid, "there is no link %s", way)
		}
		if !planner.Joins(wide, path) {
			return job.Errorf(job.Unsupported, "no link %s can carry %s", way, path.Bandwidth)
		}
	}
	return nil
}
