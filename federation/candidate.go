package federation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
)

// maxCandidates bounds those that one command tries.
const maxCandidates = 16

// search looks for the next candidate of a booking's open command.
type search struct {
	*outlook
	b       *booking
	request *reservation.Request
	rooms   map[manager]room
}

func (c *configuration) managersFor(b *booking) (managers []manager) {
	r := &b.Open.Request
	for _, site := range r.Sites {
		managers = append(managers, manager{backend: site.Backend})
	}
	for _, m := range c.poolOf(b, r) {
		managers = append(managers, manager{backend: m.Name})
	}
	if len(r.Paths) > 0 || r.Bandwidth > 0 {
		managers = append(managers, c.linkManagers()...)
	}
	return managers
}

// propose stores the next candidate as an intent, which takes its place in the calendars, or else the command's failure.
func (f *Federation) propose(ctx context.Context, b *booking) (*booking, error) {
	config, now := f.current.Load(), f.now().Truncate(time.Second)
	managers := config.managersFor(b)
	answers := f.askSites(ctx, config, managers, reservation.Window{Start: now, End: config.horizonOf(b, now)})

	// Neither another booking nor a job may take the room between the search and the write.
	f.placing.Lock()
	defer f.placing.Unlock()
	turn, err := f.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	o, err := f.lookOut(ctx)
	if err != nil {
		return nil, err
	}
	s := &search{outlook: o, b: b, request: &b.Open.Request, rooms: map[manager]room{}}
	for _, name := range managers {
		r, err := o.roomOf(ctx, name, answers)
		if err != nil {
			return nil, err
		}
		s.rooms[name] = s.adjusted(name, r)
	}
	found, failure, fits := s.run()
	var tried bool
	return f.advance(ctx, b, func(d *bookingDraft) error {
		if tried && turn != nil {
			return errUnchanged // another replica may have taken the room, so the next chore searches again
		}
		if tried, d.beside = true, turn; failure != nil {
			d.Command(d.Open.Command).Earliest = fits
			d.abort(failure)
		} else {
			d.Open.Try, d.Open.Window, d.Open.Holds = f.randomWord(10), found.Window, s.holdsFor(found)
		}
		return nil
	})
}

// holdsFor gives each part of a candidate its token: the old one, where the part can be changed in place.
func (s *search) holdsFor(found reservation.Booking) (holds []held) {
	for _, part := range found.Parts {
		h, kept := s.keeps(managerOf(part), s.rooms[managerOf(part)])
		if !kept || !found.Overlaps(s.b.Window) {
			h = held{Token: s.randomWord(10)}
		}
		holds = append(holds, held{part, h.Token, h.Handle})
	}
	return holds
}

// keeps gives the part that a manager can change in place, or leave as it is.
func (s *search) keeps(name manager, r room) (held, bool) {
	i := slices.IndexFunc(s.b.Holds, func(h held) bool { return managerOf(h.Part) == name })
	if i < 0 {
		return held{}, false
	}
	h := s.b.Holds[i]
	unchanged := s.request.Start.Equal(s.b.Start) && s.request.Duration.Duration() == s.b.Length() &&
		slices.Contains(s.request.Sites, reservation.Site{Backend: h.Backend, Slots: h.Slots})
	return h, !r.fixed || unchanged
}

// adjusted is a manager's room for this command: what the booking has there is its own to use again.
func (s *search) adjusted(name manager, r room) room {
	if i := slices.IndexFunc(s.b.Open.Shunned, func(x shunned) bool { return managerOf(x.Part) == name }); i >= 0 {
		return noRoom(s.b.Open.Shunned[i].Reason)
	}
	h, kept := s.keeps(name, r)
	switch {
	case r.trouble != "":
	case !kept && s.b.Begun:
		return noRoom("cannot change a reservation that has begun")
	case kept && slices.ContainsFunc(s.b.Debts, func(d debt) bool { return d.Part.Token == h.Token }):
		return noRoom("has not yet answered about an earlier command")
	case kept:
		views := make(calendar.Least, len(r.views))
		for i, view := range r.views {
			views[i] = view.With(s.b.Window, -h.Amount())
		}
		r.views = views
	}
	return r
}

// run returns a candidate, or a failure with the earliest start that would fit outside the request's window.
func (s *search) run() (found reservation.Booking, failure *job.Error, fits time.Time) {
	r, settings, tries := s.request, &s.config.Reserving, len(s.b.Open.Refused)
	p := &reservation.Problem{Length: r.Duration.Duration(), Slots: r.Slots, MaxSites: r.MaxSites, Paths: r.Paths, Bandwidth: r.Bandwidth}
	for _, site := range r.Sites {
		p.Named = append(p.Named, reservation.Option{Backend: site.Backend, Slots: site.Slots, Room: s.rooms[manager{backend: site.Backend}].views})
	}
	for _, m := range s.config.poolOf(s.b, r) {
		if room, asked := s.rooms[manager{backend: m.Name}]; asked {
			p.Pool = append(p.Pool, reservation.Option{Backend: m.Name, Room: room.views})
		}
	}
	for _, link := range settings.Links {
		if room, asked := s.rooms[manager{link: link.Name}]; asked {
			p.Links = append(p.Links, reservation.Link{Name: link.Name, Between: link.Between, Room: room.views})
		}
	}
	// A start that was missed once needs a longer lead.
	soonest := s.at.Add(settings.Lead*time.Duration(1+tries) + time.Second - 1).Truncate(time.Second)
	horizon := s.config.horizonOf(s.b, s.at).Add(-p.Length)
	if p.First, p.Last = latest(r.NotBefore, soonest), horizon; !r.Start.IsZero() {
		p.First, p.Last = r.Start, r.Start
	} else if !r.EndBy.IsZero() {
		p.Last = earliest(horizon, r.EndBy.Add(-p.Length))
	}
	if found, ok := s.first(p); ok && tries < maxCandidates {
		return found, nil, time.Time{}
	} else if ok {
		return found, job.Errorf(reservation.NoRoom, "the sites have refused %d candidates that seemed to fit; the next would start at %s", tries, stamp(found.Start)), found.Start
	}
	p.First, p.Last = latest(p.First, soonest), horizon
	if later, ok := s.first(p); ok {
		return found, job.Errorf(reservation.NoRoom, "there is no room at that time%s; the earliest start that fits is %s", s.troubles(), stamp(later.Start)), later.Start
	}
	return found, job.Errorf(reservation.NoRoom, "there is no room at any time up to %s%s", stamp(horizon.Add(p.Length)), cmp.Or(s.troubles(), s.endless())), time.Time{}
}

func (s *search) first(p *reservation.Problem) (reservation.Booking, bool) {
	for candidate := range s.config.Reserving.Planner.Plan(p) {
		if !slices.ContainsFunc(s.b.Open.Refused, func(old reservation.Booking) bool {
			return old.Start.Equal(candidate.Start) && slices.Equal(old.Parts, candidate.Parts)
		}) {
			return candidate, true
		}
	}
	return reservation.Booking{}, false
}

func (s *search) troubles() string {
	var troubles []string
	for name, r := range s.rooms {
		if r.trouble != "" {
			troubles = append(troubles, s.config.nameOf(name)+" "+r.trouble)
		}
	}
	if slices.Sort(troubles); len(troubles) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s)", strings.Join(troubles, "; "))
}

// endless names the usual cause of a calendar that never clears.
func (s *search) endless() string {
	for name := range s.rooms {
		if v := s.vacancies[name.backend]; name.link == "" && v != nil && v.site.keepsCalendar() && int64(v.claimed) > s.placed[begunCounter+v.Name] {
			return " (a job with no time limit keeps its slots until it ends)"
		}
	}
	return ""
}
