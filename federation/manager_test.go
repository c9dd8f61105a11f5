package federation_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// manager is a scripted site with a queue and reservations of its own.
type manager struct {
	*scripted
	fixed bool
	held  map[string]reservation.Span
	// fails says what a call answers in place of its work, and hangs which call waits for the gateway to stop, after its work.
	fails map[string]error
	hangs string
	calls map[string]int
}

var errSilent = errors.New("no answer")

func newManager(name string, slots int) *manager {
	m := &manager{scripted: newScripted(name, slots), held: map[string]reservation.Span{}, fails: map[string]error{}, calls: map[string]int{}}
	m.site.HasQueue, m.adjust = true, func(s *federation.BackendSettings) { s.Backend = m }
	return m
}

func (m *manager) call(ctx context.Context, name string, work func() error) (err error) {
	var hangs bool
	m.edit(func() {
		if m.calls[name]++; m.fails[name] == nil {
			err, hangs = work(), m.hangs == name
		} else {
			err = m.fails[name]
		}
	})
	if hangs {
		<-ctx.Done()
		return ctx.Err()
	}
	return err
}

func (m *manager) without(token string) calendar.Least {
	c := calendar.Calendar{Capacity: int64(m.site.Slots)}
	for other, span := range m.held {
		if other != token {
			c = c.With(span.Window, span.Amount)
		}
	}
	return calendar.Least{c}
}

func (m *manager) set(ctx context.Context, name, token string, span reservation.Span) error {
	return m.call(ctx, name, func() error {
		if span.Amount > 0 && m.without(token).Least(span.Window) < span.Amount {
			return job.Errorf(reservation.NoRoom, "busy")
		}
		if m.held[token] = span; span.Amount == 0 {
			delete(m.held, token)
		}
		return nil
	})
}

func (m *manager) Room(ctx context.Context, w reservation.Window) (timelines []reservation.Timeline, err error) {
	err = m.call(ctx, "room", func() error {
		timelines = []reservation.Timeline{{Capacity: int64(m.site.Slots), Steps: m.without("").Steps(w, 1000), Fixed: m.fixed}}
		return nil
	})
	return timelines, err
}

func (m *manager) Prepare(ctx context.Context, h *federation.Hold) (string, error) {
	return "handle-" + h.Token, m.set(ctx, "prepare", h.Token, h.Envelope())
}

func (m *manager) Commit(ctx context.Context, h *federation.Hold) error {
	return m.set(ctx, "commit", h.Token, h.To)
}

func (m *manager) Abort(ctx context.Context, h *federation.Hold) error {
	return m.set(ctx, "abort", h.Token, h.From)
}

func (m *manager) Activate(ctx context.Context, _ *federation.Hold) error {
	return m.call(ctx, "activate", func() error { return nil })
}

func (m *manager) Unbook(ctx context.Context, h *federation.Hold) error {
	return m.set(ctx, "unbook", h.Token, reservation.Span{})
}

func (m *manager) spans() (held map[string]reservation.Span) {
	m.edit(func() { held = maps.Clone(m.held) })
	return held
}

// wantHolds waits until the site has exactly this one span, or with the zero one nothing.
func (m *manager) wantHolds(t *testing.T, want reservation.Span) {
	t.Helper()
	m.await(t, func() bool {
		for _, span := range m.held {
			return len(m.held) == 1 && span.Equal(want)
		}
		return want.Amount == 0
	})
}

// desk is a site at which Alice may reserve.
type desk struct {
	*fedtest.Site
	*clock
	t *testing.T
	// noon is a day ahead.
	noon time.Time
}

func openDesk(t *testing.T, edit func(*fedtest.Site), backends ...*scripted) *desk {
	t.Helper()
	d := &desk{clock: &clock{}, t: t, noon: time.Now().Add(24 * time.Hour).Truncate(time.Hour).UTC()}
	d.Site = start(t, func(s *fedtest.Site) {
		d.install(s)
		if s.Alice.Reserve.Reserve, s.Settings.Limits.KeepFinished = true, 72*time.Hour; edit != nil {
			edit(s)
		}
	}, backends...)
	return d
}

// ask is for ten minutes, from some minutes after noon.
func (d *desk) ask(minutes int, sites ...reservation.Site) reservation.Request {
	return reservation.Request{Start: d.noon.Add(time.Duration(minutes) * time.Minute), Duration: 600, Sites: sites}
}

func on(backend string, slots int) reservation.Site {
	return reservation.Site{Backend: backend, Slots: slots}
}

func (d *desk) until(id job.ID, met func(*reservation.Reservation) bool) *reservation.Reservation {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), testenv.Patience)
	defer cancel()
	r, err := d.AwaitReservation(ctx, d.Admin, id, met)
	if err != nil {
		d.t.Fatalf("waiting for a reservation: %v; it is %+v", err, r)
	}
	return r
}

func (d *desk) reaches(id job.ID, state reservation.State) *reservation.Reservation {
	d.t.Helper()
	return d.until(id, func(r *reservation.Reservation) bool { return r.State == state })
}

// order returns once the command is final, or without Commit prepared.
func (d *desk) order(who certs.Identity, order reservation.Order) (*reservation.Reservation, *reservation.Command) {
	d.t.Helper()
	r, command, err := d.Order(d.t.Context(), who, order)
	if err != nil {
		d.t.Fatalf("the order was refused: %v", err)
	}
	r = d.until(r.ID, func(r *reservation.Reservation) bool {
		state := r.Command(command.ID).State
		return state.Final() || (!order.Commit && state == reservation.Prepared)
	})
	return r, r.Command(command.ID)
}

func (d *desk) try(id job.ID, action reservation.Action, request reservation.Request) (*reservation.Reservation, *reservation.Command) {
	d.t.Helper()
	return d.order(d.Alice, reservation.Order{Reservation: id, Action: action, Request: request, Commit: true})
}

func (d *desk) must(id job.ID, action reservation.Action, request reservation.Request) *reservation.Reservation {
	d.t.Helper()
	r, command := d.try(id, action, request)
	if command.State != reservation.Committed {
		d.t.Fatalf("the command is %s: %v", command.State, command.Failure)
	}
	return r
}

func (d *desk) book(request reservation.Request) *reservation.Reservation {
	d.t.Helper()
	return d.must("", reservation.Reserve, request)
}

// goTo puts the clock forward, and has the coordinator look at it.
func (d *desk) goTo(at time.Time) {
	d.t.Helper()
	d.advance(d.t, d.Site, at.Sub(d.Options.Now()))
	testenv.Must(d.CreateReservation(d.t.Context(), d.Admin))
}
