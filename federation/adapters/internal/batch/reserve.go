package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// Reserving is a Backend that is also a federation.Reserver. It keeps nothing: a reservation's name at the site holds
// the part's token and the change that made it. These systems have no tentative state, so a prepared part is booked.
type Reserving struct {
	*Backend
	booker Booker
}

var _ federation.Reserver = (*Reserving)(nil)

// NewReserving is New for a Booker.
func NewReserving(booker Booker, options Options) *Reserving {
	return &Reserving{New(booker, options), booker}
}

var errGone = job.Errorf(job.NotFound, "the batch system no longer has the reservation as it was booked")

// run takes turns with the commands for jobs.
func (r *Reserving) run(ctx context.Context, command Command) (string, error) {
	if err := r.turns.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer r.turns.Release(1)
	return r.runFor(nil)(ctx, command)
}

func (r *Reserving) stem(hold *federation.Hold) string { return r.prefix + hold.Token + "-" }

// held lists a part's reservations: those that the change at hand made, and the earlier ones.
func (r *Reserving) held(ctx context.Context, hold *federation.Hold) (fresh, old []Booking, err error) {
	all, err := r.booker.Bookings(ctx, r.run, r.stem(hold))
	for _, b := range all {
		if b.Name == r.stem(hold)+hold.Change {
			fresh = append(fresh, b)
		} else {
			old = append(old, b)
		}
	}
	return fresh, old, err
}

// holder picks the booking that covers a span. A lost reply may have left two.
func holder(bookings []Booking, handle string, span reservation.Span) (found *Booking, err error) {
	for i := range bookings {
		switch b := &bookings[i]; {
		case b.Unsettled:
			return nil, fmt.Errorf("the batch system has yet to decide on the reservation %s", b.ID)
		case b.covers(span) && (found == nil || b.ID == handle):
			found = b
		}
	}
	if found == nil {
		return nil, errGone
	}
	return found, nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*job.Error](err)
	return refused
}

// Prepare implements federation.Reserver. A change that the site cannot make in place is booked beside the old one.
func (r *Reserving) Prepare(ctx context.Context, hold *federation.Hold) (string, error) {
	if hold.Link != "" {
		return "", job.Errorf(job.Unsupported, "a batch system manages no links")
	}
	fresh, old, err := r.held(ctx, hold)
	if err != nil {
		return "", err
	}
	if len(fresh) > 0 {
		return r.accept(ctx, hold, fresh)
	}
	var inPlace error
	if hold.From.Amount > 0 {
		current, err := holder(old, hold.Handle, hold.From)
		if err != nil {
			return "", err
		}
		if inPlace = r.stretch(ctx, hold, current); inPlace == nil {
			return current.ID, nil
		} else if !isRefusal(inPlace) || !hold.From.Start.After(time.Now()) { // running jobs cannot follow a replacement
			return "", inPlace
		}
	}
	order := &Order{Hold: hold, Name: r.stem(hold) + hold.Change, User: r.commands.Submitter(hold.Account)}
	if err := r.booker.Book(ctx, r.run, order); job.HasCode(err, reservation.NoRoom) && job.HasCode(inPlace, job.Unsupported) {
		// Room counts the old booking's slots as free for its change, so other times would be tried in vain.
		return "", job.Errorf(job.Unsupported, "%v, and has no room for a replacement beside it", inPlace)
	} else if err != nil {
		return "", err
	}
	if fresh, _, err = r.held(ctx, hold); err != nil {
		return "", err
	}
	return r.accept(ctx, hold, fresh)
}

// accept checks what the site granted, and gives back what falls short.
func (r *Reserving) accept(ctx context.Context, hold *federation.Hold, fresh []Booking) (string, error) {
	nodes, err := r.bookable(ctx)
	if err != nil {
		return "", err
	}
	var refusal error
	switch granted, err := holder(fresh, "", hold.To); {
	case err == nil && granted.shareOf(nodes) >= hold.To.Amount:
		return granted.ID, nil
	case err == nil:
		refusal = job.Errorf(job.Refused, "the batch system reserved nodes that the backend's queue cannot use")
	case !isRefusal(err):
		return "", err
	case len(fresh) == 0:
		refusal = job.Errorf(job.Refused, "the batch system does not list the reservation that it granted")
	default:
		b := fresh[0]
		refusal = job.Errorf(reservation.NoRoom, "the batch system granted %d slots from %s to %s, which is less than was asked for",
			b.Amount, b.Start.UTC().Format(time.RFC3339), b.End.UTC().Format(time.RFC3339))
	}
	if err := r.remove(ctx, fresh, ""); err != nil {
		return "", err
	}
	return "", refusal
}

// stretch makes a booking cover both ends of a change. After a refusal it is as it was.
func (r *Reserving) stretch(ctx context.Context, hold *federation.Hold, current *Booking) error {
	mover, moves := r.booker.(Mover)
	if !moves {
		return job.Errorf(job.Unsupported, "the batch system cannot change a reservation")
	} else if hold.From.Amount != hold.To.Amount {
		return job.Errorf(job.Unsupported, "the batch system cannot change the slots of a reservation")
	}
	both := hold.Envelope()
	if both.Equal(hold.From) {
		return nil
	}
	refusal := mover.Move(ctx, r.run, current, hold.From.Window, current.reachable(both.Window))
	if refusal != nil && !isRefusal(refusal) {
		return refusal
	}
	_, old, err := r.held(ctx, hold)
	if err != nil {
		return err
	}
	if refusal == nil {
		if _, refusal = holder(old, current.ID, both); !isRefusal(refusal) {
			return refusal
		}
		refusal = job.Errorf(reservation.NoRoom, "the batch system did not grant the new times")
	}
	if err := r.keep(ctx, old, current.ID, hold.From); err != nil {
		return err
	}
	return refusal
}

// reachable leaves the start alone if either has come, as no site changes the past.
func (b *Booking) reachable(w reservation.Window) reservation.Window {
	if now := time.Now(); !b.Start.After(now) || !w.Start.After(now) {
		w.Start = b.Start
	}
	return w
}

// keep cuts some bookings down to one span.
func (r *Reserving) keep(ctx context.Context, bookings []Booking, handle string, span reservation.Span) error {
	kept, err := holder(bookings, handle, span)
	if err != nil {
		return err
	}
	mover, moves := r.booker.(Mover)
	if to := kept.reachable(span.Window); moves && (to.Start.After(kept.Start) || to.End.Before(kept.End)) {
		// A site that will not shorten it still holds the span, and the release gives back the rest.
		if err := mover.Move(ctx, r.run, kept, span.Window, to); err != nil && !isRefusal(err) {
			return err
		}
	}
	return r.remove(ctx, bookings, kept.ID)
}

// remove never refuses, so that it is tried again.
func (r *Reserving) remove(ctx context.Context, bookings []Booking, except string) error {
	for _, b := range bookings {
		if b.ID == except {
			continue
		}
		if err := r.booker.Unbook(ctx, r.run, b.ID); err != nil {
			return fmt.Errorf("removing the reservation %s: %w", b.ID, err)
		}
	}
	return nil
}

// Commit implements federation.Reserver.
func (r *Reserving) Commit(ctx context.Context, hold *federation.Hold) error {
	fresh, old, err := r.held(ctx, hold)
	if err != nil {
		return err
	}
	// Jobs will name the handle, so no other reservation can stand in for it.
	all := slices.Concat(fresh, old)
	i := slices.IndexFunc(all, func(b Booking) bool { return b.ID == hold.Handle })
	if i < 0 {
		return errGone
	}
	if err := r.keep(ctx, all[i:i+1], hold.Handle, hold.To); err != nil {
		return err
	}
	return r.remove(ctx, all, hold.Handle)
}

// Abort implements federation.Reserver.
func (r *Reserving) Abort(ctx context.Context, hold *federation.Hold) error {
	fresh, old, err := r.held(ctx, hold)
	if err == nil {
		err = r.remove(ctx, fresh, "")
	}
	if err != nil || hold.From.Amount == 0 {
		return err
	}
	if err := r.keep(ctx, old, hold.Handle, hold.From); !isRefusal(err) {
		return err
	}
	return nil // Activate reports the loss
}

// Activate implements federation.Reserver.
func (r *Reserving) Activate(ctx context.Context, hold *federation.Hold) error {
	all, err := r.booker.Bookings(ctx, r.run, r.stem(hold))
	if err == nil {
		_, err = holder(slices.DeleteFunc(all, func(b Booking) bool { return b.ID != hold.Handle }), hold.Handle, hold.To)
	}
	return err
}

// Unbook implements federation.Reserver.
func (r *Reserving) Unbook(ctx context.Context, hold *federation.Hold) error {
	all, err := r.booker.Bookings(ctx, r.run, r.stem(hold))
	if err != nil {
		return err
	}
	return r.remove(ctx, all, "")
}
