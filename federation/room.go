package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
)

const (
	// roomPatience is how long a site may take to say what is free.
	roomPatience = 10 * time.Second
	maxSteps     = 10_000
)

// answer is what one site says is free, or why it does not, in words that follow its name.
type answer struct {
	timelines []reservation.Timeline
	trouble   string
}

// askSites asks those of some managers that do not go by the gateway's calendar, all at once.
func (f *Federation) askSites(ctx context.Context, config *configuration, managers []manager, window reservation.Window) map[string]*answer {
	ctx, cancel := context.WithTimeout(ctx, roomPatience)
	defer cancel()
	answers := map[string]*answer{}
	var asking sync.WaitGroup
	for _, name := range managers {
		m := config.siteOf(name)
		if m == nil || answers[m.Name] != nil {
			continue
		}
		a := &answer{}
		answers[m.Name] = a
		reserver, reserves := m.Backend.(Reserver)
		if a.trouble = "takes no reservations"; !reserves {
			continue
		}
		asking.Go(func() {
			timelines, err := reserver.Room(ctx, window)
			if refusal, refused := errors.AsType[*job.Error](err); refused {
				a.trouble = "refuses (" + config.wordsOf(refusal) + ")"
			} else if err == nil {
				*a = answer{timelines: timelines}
			} else if !errors.Is(err, errors.ErrUnsupported) {
				a.trouble = "does not answer"
				f.warn(f.life, "a site does not say what can be reserved", err, "backend", m.Name)
			}
		})
	}
	asking.Wait()
	return answers
}

// siteOf is the backend whose site has a say in a manager's bookings, or nil if the gateway decides alone.
func (c *configuration) siteOf(name manager) *member {
	if name.link != "" {
		return c.byName[c.link(name.link).Backend]
	}
	m := c.byName[name.backend]
	if m == nil {
		return nil
	}
	if _, reserves := m.Backend.(Reserver); !reserves && m.latest.Load().site.keepsCalendar() {
		return nil
	}
	return m
}

// wordsOf keeps back a site's own words where they might name what is behind it.
func (c *configuration) wordsOf(refusal *job.Error) string {
	if c.Brokering.OpaqueNames {
		return string(refusal.Code)
	}
	return refusal.Message
}

func (c *configuration) nameOf(m manager) string {
	if m.link != "" {
		return "the link " + m.link
	}
	return c.shownAs(m.backend)
}

// room is what one manager has free, by the gateway's calendar and by its site's.
type room struct {
	views calendar.Least
	fixed bool
	// trouble says why nothing is, in words that follow the manager's name.
	trouble string
}

func noRoom(trouble string) room { return room{views: calendar.Least{{}}, trouble: trouble} }

func (o *outlook) roomOf(ctx context.Context, name manager, answers map[string]*answer) (r room, err error) {
	own := o.calendars.of(name, int64(o.config.link(name.link).Capacity))
	if name.link == "" {
		v := o.vacancies[name.backend]
		if v == nil {
			return noRoom("is closed at present"), nil
		}
		if own = o.calendarOf(v); v.site.keepsCalendar() {
			own, err = o.withJobs(ctx, v, own)
		}
	}
	m := o.config.siteOf(name)
	if r.views = (calendar.Least{own}); m == nil {
		return r, err
	}
	a := cmp.Or(answers[m.Name], &answer{trouble: "does not answer"})
	i := slices.IndexFunc(a.timelines, func(t reservation.Timeline) bool { return t.Link == name.link })
	if i < 0 {
		return noRoom(cmp.Or(a.trouble, "is not known to its manager")), err
	}
	r.views, r.fixed = append(r.views, calendar.Of(&a.timelines[i])), a.timelines[i].Fixed
	return r, err
}

// Availability says what the caller could reserve during a window, of each backend in a queue and then of each link.
// The window defaults to the time from now to the caller's horizon.
func (f *Federation) Availability(ctx context.Context, who certs.Identity, queue string, window reservation.Window) ([]reservation.Timeline, error) {
	if err := who.Need(certs.Read); err != nil {
		return nil, err
	}
	config := f.current.Load()
	if !window.End.IsZero() && !window.End.After(latest(window.Start, f.now())) {
		return nil, job.Errorf(job.Invalid, "the window must end after its start, and not in the past")
	}
	window.Start = latest(window.Start, f.now()).Truncate(time.Second)
	window.End = cmp.Or(window.End, latest(config.horizonOf(&booking{Right: who.Reserve}, f.now()), window.Start.Add(time.Second)))
	members := config.named(who.Backends, []string{cmp.Or(queue, job.AnyQueue)})
	if len(members) == 0 {
		return nil, job.Errorf(job.UnknownQueue, "there is no queue %.64q that %s may use", queue, who.Name)
	}
	var managers []manager
	for _, m := range members {
		if m.unbookable(&reservation.Request{}) == "" {
			managers = append(managers, manager{backend: m.Name})
		}
	}
	managers = append(managers, config.linkManagers()...)
	answers := f.askSites(ctx, config, managers, window)
	if err := f.catchUp(ctx); err != nil {
		return nil, err
	}
	o, err := f.lookOut(ctx)
	if err != nil {
		return nil, err
	}
	timelines := []reservation.Timeline{}
	for _, name := range managers {
		r, err := o.roomOf(ctx, name, answers)
		if err != nil {
			return nil, err
		}
		t := reservation.Timeline{
			Backend: f.Shown(who, name.backend), Link: name.link, Steps: r.views.Steps(window, maxSteps), Fixed: r.fixed, Trouble: r.trouble,
			Capacity: slices.MinFunc(r.views, func(x, y calendar.Calendar) int { return cmp.Compare(x.Capacity, y.Capacity) }).Capacity,
		}
		for _, end := range config.link(name.link).Between {
			if config.byName[end] != nil {
				end = f.Shown(who, end)
			}
			if end != "" {
				t.Between = append(t.Between, end)
			}
		}
		timelines = append(timelines, t)
	}
	return timelines, nil
}
