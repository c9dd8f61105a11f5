package federation

import (
	"context"
	"slices"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// Tiding is the state of a reservation, or else of one of its commands.
type Tiding struct {
	State   reservation.State        `json:"state,omitempty"`
	Command reservation.CommandState `json:"command,omitempty"`
}

// Listener is a callback on a reservation, or with Command on one of its commands.
type Listener struct {
	Protocol string `json:"protocol"`
	URL      string `json:"url"`
	Command  job.ID `json:"command,omitempty"`
}

// audience is a booking's outbox. It has a schedule of its own, so that no consumer can hold the coordinator up.
type audience struct {
	Listeners []listening `json:"listeners,omitempty"`
	NotifyAt  time.Time   `json:"notify_at,omitzero"`
}

type listening struct {
	Listener
	// Last is the latest that was put in Pending.
	Last     Tiding   `json:"last,omitzero"`
	Pending  []Tiding `json:"pending,omitempty"`
	Failures int      `json:"failures,omitempty"`
}

// Listen adds a callback to the caller's own reservation. It is told the state as it is, since a command does not wait
// for its subscriber, and then each change.
func (f *Federation) Listen(ctx context.Context, who certs.Identity, id job.ID, listener Listener) error {
	if err := who.Need(certs.Read); err != nil {
		return err
	}
	_, err := f.updateBooking(ctx, id, nil, func(d *bookingDraft) error {
		switch {
		case !d.belongsTo(who.Name) && who.Admin:
			return job.Errorf(job.Denied, "only its owner may subscribe to reservation %s", id)
		case !d.belongsTo(who.Name):
			return noReservation(id)
		case len(d.Audience.Listeners) >= maxCallbacks:
			d.Audience.Listeners = d.Audience.Listeners[1:] // the oldest is most likely a client that has gone
		}
		d.Audience.Listeners = append(d.Audience.Listeners, listening{Listener: listener})
		return nil
	})
	return err
}

// queueTidings is called before each write. It keeps a booking in the outbox exactly while it has something to tell.
func (a *audience) queueTidings(r *reservation.Reservation, now time.Time) {
	for i := range a.Listeners {
		l := &a.Listeners[i]
		latest := l.Last
		if l.Command == "" {
			latest.State = r.State
		} else if command := r.Command(l.Command); command != nil {
			latest.Command = command.State
		}
		if latest != l.Last {
			l.Last, l.Pending, a.NotifyAt = latest, append(l.Pending, latest), now
		}
	}
	a.Listeners = slices.DeleteFunc(a.Listeners, func(l listening) bool {
		return len(l.Pending) == 0 && (l.Last.State.Final() || l.Last.Command.Final())
	})
	if !slices.ContainsFunc(a.Listeners, func(l listening) bool { return len(l.Pending) > 0 }) {
		a.NotifyAt = time.Time{}
	}
}

// sendTidings is notify for a booking.
func (f *Federation) sendTidings(ctx context.Context, id job.ID) error {
	b, err := f.loadDurableBooking(ctx, id)
	if err != nil {
		return err
	}
	tried := b.Audience.Listeners
	deliveries := make([]delivery[Tiding], len(tried))
	var sending sync.WaitGroup
	for i, l := range tried {
		sending.Go(func() {
			deliveries[i] = deliver(l.Pending, func(tiding Tiding) error {
				err := f.sendNotice(ctx, l.Protocol, Notice{Tiding: tiding, URL: l.URL, Site: f})
				if err != nil && l.Failures == 0 && ctx.Err() == nil {
					f.log.Info("a callback did not arrive", "reservation", id, "error", err)
				}
				return err
			})
		})
	}
	sending.Wait()

	_, err = f.updateBooking(ctx, id, nil, func(d *bookingDraft) error {
		pause := time.Second << maxNotifyDoublings
		for i := range d.Audience.Listeners {
			l := &d.Audience.Listeners[i]
			var round delivery[Tiding]
			if at := slices.IndexFunc(tried, func(other listening) bool { return other.Listener == l.Listener }); at >= 0 {
				round = deliveries[at]
			}
			if wait := round.applyTo(&l.Pending, &l.Failures); len(l.Pending) > 0 {
				pause = min(pause, wait)
			}
		}
		if !d.Audience.NotifyAt.Equal(b.Audience.NotifyAt) {
			pause = 0 // there is news
		}
		d.Audience.NotifyAt = f.now().Add(pause)
		return nil
	})
	return err
}
