package batch

import (
	"context"
	"errors"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// Booker is a Scheduler that takes advance reservations. Its commands run as the gateway's own account.
// A *job.Error is the site's refusal.
type Booker interface {
	Scheduler
	// Taken lists what stands in a new booking's way: everybody's reservations, and the jobs that run outside them.
	Taken(ctx context.Context, run Run) ([]Occupation, error)
	// Bookings lists the reservations whose names start with a prefix.
	Bookings(ctx context.Context, run Run, prefix string) ([]Booking, error)
	// Book asks for Hold.To. What was granted is read back, so it need not check.
	Book(ctx context.Context, run Run, order *Order) error
	// Unbook removes a reservation. One that has gone is no error.
	Unbook(ctx context.Context, run Run, id string) error
}

// Mover is a Booker that can change a reservation's times.
type Mover interface {
	// Move may leave the new times in force although it refuses them: the caller then moves the booking back.
	// So only granted is known to be the booking's own.
	Move(ctx context.Context, run Run, booking *Booking, granted, to reservation.Window) error
}

// Order is a reservation to make.
type Order struct {
	*federation.Hold
	// Name is like a Submission's, and User is the account that will submit the jobs.
	Name, User string
}

// Occupation is some slots for a time. A running job's has no Start, and no End if it has no limit.
type Occupation struct {
	reservation.Span
	// Nodes share the slots equally. A name may be repeated.
	Nodes []string
}

// Booking is a reservation at the site. Its window is the time in which jobs can run.
type Booking struct {
	ID, Name string
	Occupation
	// Unsettled says that the site has yet to grant, change or remove it.
	Unsettled bool
}

// Lateness is how far ahead a Booker may put a start that has come already, since sites refuse one in the past.
const Lateness = 3 * time.Second

// InUTC is the environment of a command that reads or prints local times.
var InUTC = []string{"TZ=UTC0"}

// covers reports whether the booking holds all that is still to come of a span.
func (b *Booking) covers(span reservation.Span) bool {
	inTime := !b.Start.After(span.Start) || time.Until(b.Start) <= Lateness
	return inTime && !b.End.Before(span.End) && b.Amount >= span.Amount
}

// Refusal turns what a Run of a reservation command gave into what a Booker returns. The phrases mean a lack of room.
func (r *Replies) Refusal(err error, noRoom ...string) error {
	switch complaint, failed := errors.AsType[*Complaint](err); {
	case !failed || complaint.Says(r.Unanswered...):
		return err
	case complaint.Says(noRoom...):
		return r.NoRoom()
	case complaint.Says(r.Forbidden...):
		return job.Errorf(job.Refused, "%s refused the reservation: %s; %s", r.System, complaint.Text, r.Rights)
	default:
		return job.Errorf(job.Refused, "%s refused the reservation: %s", r.System, complaint.Text)
	}
}

// NoRoom is the refusal that another time could mend.
func (r *Replies) NoRoom() error {
	return job.Errorf(reservation.NoRoom, "%s has no room for the reservation at that time", r.System)
}
