// Package reservation is the model of an advance reservation: what is asked for, what is booked, and the commands
// by which one becomes the other in two phases. Its times are whole seconds.
package reservation

import (
	"slices"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/duration"
)

// State is where a reservation is in its life.
type State string

// The states.
const (
	Created   State = "created" // it has no booking yet
	Reserved  State = "reserved"
	Activated State = "activated" // its time has come
	Released  State = "released"  // by its owner, or at its end
	Error     State = "error"     // a part was lost, so all the others were released
)

// Final reports whether the reservation can no longer change.
func (s State) Final() bool { return s == Released || s == Error }

// CommandState is where a command is in the two phases.
type CommandState string

// The states of a command.
const (
	Initial   CommandState = "initial"
	Prepared  CommandState = "prepared" // every part is held, until a commit, an abort or the time-out
	Committed CommandState = "committed"
	Aborted   CommandState = "aborted"
)

// Final reports whether the command is over.
func (s CommandState) Final() bool { return s == Committed || s == Aborted }

// Action is what a command does.
type Action string

// The actions.
const (
	Reserve Action = "reserve"
	Modify  Action = "modify"
	Release Action = "release"
)

// NoRoom is the code of a refusal that another time would mend.
const NoRoom job.Code = "no-room"

// Reservation is a booking and the commands that have shaped it.
type Reservation struct {
	ID    job.ID `json:"id"`
	State State  `json:"state"`
	Owner string `json:"owner"`
	VO    string `json:"vo,omitempty"`
	// Booking is empty while the state is Created.
	Booking
	// Reason explains the state Error.
	Reason string `json:"reason,omitempty"`
	// Commands are the latest ones, oldest first. Only the last can be open.
	Commands []Command `json:"commands,omitempty"`
}

// Command returns one by its id, or nil.
func (r *Reservation) Command(id job.ID) *Command {
	if i := slices.IndexFunc(r.Commands, func(c Command) bool { return c.ID == id }); i >= 0 {
		return &r.Commands[i]
	}
	return nil
}

// Command is one change to a reservation.
type Command struct {
	ID     job.ID       `json:"id"`
	Action Action       `json:"action"`
	State  CommandState `json:"state"`
	// Booking is what a commit would put in force.
	Booking Booking `json:"booking,omitzero"`
	// Expires is when it is aborted, unless it has been committed.
	Expires time.Time `json:"expires"`
	// Failure says why it was aborted, unless the client did that. With NoRoom, Earliest is the first start that would fit, if any.
	Failure  *job.Error `json:"failure,omitempty"`
	Earliest time.Time  `json:"earliest,omitzero"`
}

// Booking is some parts for one window.
type Booking struct {
	Window
	Parts []Part `json:"parts,omitempty"`
}

// Part is slots of a backend, or bandwidth of a link.
type Part struct {
	Backend   string    `json:"backend,omitempty"`
	Slots     int       `json:"slots,omitempty"`
	Link      string    `json:"link,omitempty"`
	Bandwidth Bandwidth `json:"bandwidth,omitempty"`
}

// Amount is its slots or its bandwidth.
func (p Part) Amount() int64 { return int64(p.Slots) + int64(p.Bandwidth) }

// Window runs from Start up to End, which it leaves out.
type Window struct {
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
}

// Length is how long it lasts.
func (w Window) Length() time.Duration { return w.End.Sub(w.Start) }

// Overlaps reports whether the two share a moment.
func (w Window) Overlaps(other Window) bool {
	return w.Start.Before(other.End) && other.Start.Before(w.End)
}

// Span is an amount of slots or bandwidth for a window.
type Span struct {
	Window
	Amount int64 `json:"amount,omitempty"`
}

// Equal reports whether the two are the same amount at the same times.
func (s Span) Equal(other Span) bool {
	return s.Amount == other.Amount && s.Start.Equal(other.Start) && s.End.Equal(other.End)
}

// Order asks for a command.
type Order struct {
	// Reservation is made by a Reserve if there is none of that id. With a Command of the caller's choice, the order is
	// safe to repeat.
	Reservation job.ID `json:"-"`
	Command     job.ID `json:"-"`
	Action      Action `json:"action"`
	// Request keeps what it leaves out as it is, in a Modify.
	Request Request `json:"request,omitzero"`
	// Commit commits the command as soon as it is prepared.
	Commit bool    `json:"commit,omitempty"`
	Parent *Parent `json:"parent,omitempty"`
}

// Parent is what a gateway adds to an order that is a part of one of its own.
type Parent struct {
	// Owner and VO count only from a gateway that the site believes.
	Owner string `json:"owner"`
	VO    string `json:"vo,omitempty"`
	// Via lists the ids of the gateways that it has passed, and Sender is the last one's word for its backend.
	Via    []string `json:"via"`
	Sender string   `json:"sender,omitempty"`
	// Decision is a URL that gives the command's fate to anybody. It is a secret: never log it.
	Decision string `json:"decision,omitempty"`
}

// Grant is an identity's right to reserve.
type Grant struct {
	Reserve bool `json:"reserve,omitempty" yaml:"reserve,omitempty"`
	// Slots bounds one reservation, and Horizon how far ahead it may end. Zero leaves each to the site.
	Slots   int     `json:"reserve_slots,omitempty" yaml:"reserve_slots,omitempty"`
	Horizon Horizon `json:"reserve_horizon,omitempty" yaml:"reserve_horizon,omitempty"`
}

// Horizon is a length of time, written with its unit, such as 12h or 7d.
type Horizon time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Horizon) UnmarshalText(text []byte) error {
	return (*duration.Duration)(h).UnmarshalText(text)
}

// MarshalText implements encoding.TextMarshaler.
func (h Horizon) MarshalText() ([]byte, error) { return duration.Duration(h).MarshalText() }
