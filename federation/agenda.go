package federation

import (
	"context"
	"slices"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// coordinators bounds the reservations that are worked on at once.
const coordinators = 256

// chore is a step that a booking needs, and when.
type chore struct {
	due time.Time
	do  func(*Federation, context.Context, *booking) error
}

// agenda follows from the stored booking alone, so a restart is no special case. Of the chores that are due, the first is done.
func (b *booking) agenda() (agenda []chore) {
	var now time.Time
	add := func(due time.Time, do func(*Federation, context.Context, *booking) error) {
		agenda = append(agenda, chore{due, do})
	}
	// A site hears of an abort before anything else is asked of it, and before the client is told.
	if slices.ContainsFunc(b.Debts, func(d debt) bool { return d.Due.IsZero() }) {
		add(now, (*Federation).payDebts)
	}
	committing := b.Open != nil && b.Open.Verdict == reservation.Committed
	switch open := b.Open; {
	case b.Ending != "":
		add(now, (*Federation).windUp)
	case open == nil:
	case committing:
		add(open.RetryAt, (*Federation).commitParts)
	case open.Verdict == reservation.Aborted:
		add(now, (*Federation).abortParts)
	case b.Command(open.Command).State == reservation.Initial:
		add(now, (*Federation).prepareParts)
	case open.Ask != "":
		add(earliest(open.RetryAt, b.Command(open.Command).Expires), (*Federation).awaitDecision)
	default:
		add(b.Command(open.Command).Expires, (*Federation).awaitDecision)
	}
	switch {
	case committing || b.Ending != "":
	case b.State == reservation.Reserved:
		add(b.Start, (*Federation).activate)
	case b.State == reservation.Activated:
		add(b.End, (*Federation).runOut)
	case b.Open == nil && len(b.Debts) == 0:
		add(b.ForgetAt, (*Federation).forgetBooking)
	}
	for _, d := range b.Debts {
		add(d.Due, (*Federation).payDebts)
	}
	return agenda
}

// coordinate does a booking's next chore. The schedule never runs it twice at once for one booking.
func (f *Federation) coordinate(ctx context.Context, id job.ID) error {
	b, version, err := f.loadBooking(ctx, id)
	if err != nil {
		return err
	}
	for _, c := range b.agenda() {
		if !c.due.After(f.now()) {
			if err := f.confirm(ctx, keyOf(bookingKind, id), version); err != nil {
				return err
			}
			return c.do(f, ctx, b)
		}
	}
	return nil
}

// settle is the coordinator's write. Only it changes what a booking has in the calendars.
func (f *Federation) settle(ctx context.Context, id job.ID, edit func(*bookingDraft) error) (*booking, error) {
	b, err := f.updateBooking(ctx, id, nil, edit)
	if err == nil {
		f.calendars.updating.Lock()
		f.calendars.set(id, b.entries())
		f.calendars.updating.Unlock()
		f.placement.ring()
	}
	return b, err
}

// advance is settle for a step of the open command. It does nothing if a request has overtaken the step.
func (f *Federation) advance(ctx context.Context, was *booking, edit func(*bookingDraft) error) (*booking, error) {
	return f.settle(ctx, was.ID, func(d *bookingDraft) error {
		if d.Ending != "" || d.Open == nil || d.Open.Command != was.Open.Command || d.Open.Verdict != was.Open.Verdict {
			return errUnchanged
		}
		return edit(d)
	})
}

func (f *Federation) forgetBooking(ctx context.Context, b *booking) error {
	_, err := f.settle(ctx, b.ID, func(d *bookingDraft) error {
		if d.forget = d.Open == nil && d.Ending == "" && len(d.Holds) == 0; !d.forget {
			return errUnchanged
		}
		return nil
	})
	return err
}
