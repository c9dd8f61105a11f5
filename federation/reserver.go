package federation

import (
	"context"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// Reserver is a Backend whose site takes advance reservations. A backend whose Site has no queue needs none: the
// gateway's own calendar is enough.
//
// Every call may be repeated, in this process or a later one. Calls for one Hold.Token come one at a time. A *job.Error
// is the site's answer, and any other error means that there was none.
type Reserver interface {
	// Room says what can be booked during a window: first the slots, then any links that the site manages. What is
	// booked already counts as taken. The error is errors.ErrUnsupported where this gateway can book nothing.
	Room(ctx context.Context, window reservation.Window) ([]reservation.Timeline, error)
	// Prepare secures both Hold.From and Hold.To, checks what the site granted, and returns the site's name for it. A
	// refusal leaves only From. Its code is reservation.NoRoom if another time could mend it.
	Prepare(ctx context.Context, hold *Hold) (handle string, err error)
	// Commit keeps To, and gives up the rest. A refusal says that To is lost.
	Commit(ctx context.Context, hold *Hold) error
	// Abort goes back to From. It also follows a Prepare that had no answer, or was never made, and so has no Handle.
	Abort(ctx context.Context, hold *Hold) error
	// Activate is called once To has begun. A refusal says that the site no longer has it.
	Activate(ctx context.Context, hold *Hold) error
	// Unbook removes all that the site has under the token, also if that is nothing. The jobs in it have been cancelled.
	Unbook(ctx context.Context, hold *Hold) error
}

// Hold is one part of a reservation, as its manager sees it.
type Hold struct {
	// Token names the part for its whole life, and Change the command at hand. Both hold lower-case letters and digits.
	Token, Change string
	// Handle is what Prepare returned, once that is stored.
	Handle string
	// Link is set where the amounts are a link's bits a second, and not slots.
	Link string
	// From is zero for a new part. Otherwise the two overlap in time, and the site's Timeline is not Fixed.
	From, To reservation.Span
	// Repeated says that an earlier Prepare of this change may have reached the site.
	Repeated bool

	// Account runs the owner's jobs on this backend, and Batch is what the backend and the owner's rule add to them.
	Account string
	Batch   job.Batch
	// These hold for every slot.
	OS, Architecture string
	MemoryBytes      int64
	// Parent is for a site that is a gateway.
	Parent reservation.Parent
}

// Envelope is the smallest span that holds both From and To.
func (h *Hold) Envelope() reservation.Span {
	both := h.To
	if h.From.Amount == 0 {
		return both
	}
	if both.Amount = max(both.Amount, h.From.Amount); h.From.Start.Before(both.Start) {
		both.Start = h.From.Start
	}
	if h.From.End.After(both.End) {
		both.End = h.From.End
	}
	return both
}

// Booked is the part of a reservation in which a Task runs. It has begun.
type Booked struct {
	// Handle is what Reserver.Prepare returned.
	Handle string
	// End is when the gateway cancels the task, if it still runs.
	End time.Time
}
