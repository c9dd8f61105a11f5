package federation

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/audit"
	"gridgate/internal/broker/planner"
	"gridgate/internal/store"
)

const (
	// keptCommands bounds a reservation's record.
	keptCommands = 32
	// unusedLife is how long one that has never had a booking is kept.
	unusedLife = time.Hour
)

// Reserving is how the site takes advance reservations. A zero field takes its default.
type Reserving struct {
	// CommitWithin is how long a prepared command awaits a client's decision, and CoordinatorWait a parent gateway's.
	CommitWithin, CoordinatorWait time.Duration
	// Lead is how soon the earliest start is. It leaves time for the two phases.
	Lead, MinDuration, Horizon time.Duration
	// BarrierWait is how long the first part of a multi-job waits for the last.
	BarrierWait    time.Duration
	MaxPerIdentity int64
	Links          []Link
	Planner        reservation.Planner
	// Ask reads a reservation.Parent's Decision. It may be nil.
	Ask func(ctx context.Context, url string) (reservation.CommandState, error)
}

func (r Reserving) withDefaults() Reserving {
	r.CommitWithin, r.CoordinatorWait = cmp.Or(r.CommitWithin, time.Minute), cmp.Or(r.CoordinatorWait, 10*time.Minute)
	r.Lead, r.MinDuration, r.Horizon = cmp.Or(r.Lead, 5*time.Second), cmp.Or(r.MinDuration, 5*time.Second), cmp.Or(r.Horizon, 30*24*time.Hour)
	r.BarrierWait, r.MaxPerIdentity = cmp.Or(r.BarrierWait, 5*time.Minute), cmp.Or(r.MaxPerIdentity, 100)
	if r.Planner == nil {
		r.Planner = planner.Earliest{}
	}
	return r
}

func mayReserve(who certs.Identity) error {
	if !who.Admin && !who.Reserve.Reserve {
		return job.Errorf(job.Denied, "%s may not reserve here: that takes reserve: true on the identity's rule", who.Name)
	}
	return maySubmit(who)
}

// newBooking is for the caller, or for the owner whom a gateway names. It is the caller's right that counts.
func (f *Federation) newBooking(caller certs.Identity, id job.ID, parent *reservation.Parent) (*booking, error) {
	b, who := &booking{Right: caller.Reserve, ForgetAt: f.now().Add(unusedLife)}, caller
	if err := mayReserve(caller); err != nil {
		return nil, err
	}
	if !validID.MatchString(string(id)) {
		return nil, job.Errorf(job.Invalid, "%.80q cannot be a reservation's id: use up to 64 lower-case letters, digits and hyphens", id)
	}
	if parent != nil {
		if slices.Contains(parent.Via, f.id) {
			return nil, job.Errorf(job.Unsupported, "the request has passed this gateway before: the gateways' backends form a cycle")
		}
		var err error
		if who, b.Agent, err = f.actingFor(caller, parent.Owner, parent.VO); err != nil {
			return nil, err
		}
		b.Via, b.Sender = parent.Via, parent.Sender
	}
	b.Reservation, b.Grant = reservation.Reservation{ID: id, State: reservation.Created, Owner: who.Name, VO: who.VO}, grantOf(who)
	return b, nil
}

// CreateReservation makes one that has no booking yet.
func (f *Federation) CreateReservation(ctx context.Context, who certs.Identity) (*reservation.Reservation, error) {
	fresh, err := f.newBooking(who, f.NewID(), nil)
	if err != nil {
		return nil, err
	}
	r, err := f.showing(who)(f.updateBooking(ctx, fresh.ID, fresh, func(*bookingDraft) error { return nil }))
	return r, auditReservation(ctx, "create", r, err)
}

// Order starts a command, and returns it as soon as it is stored. A request that could never be met is refused instead.
func (f *Federation) Order(ctx context.Context, who certs.Identity, order reservation.Order) (*reservation.Reservation, *reservation.Command, error) {
	order.Command = cmp.Or(order.Command, f.NewID())
	var fresh *booking
	var err error
	switch order.Action {
	case reservation.Reserve:
		order.Reservation = cmp.Or(order.Reservation, f.NewID())
		if fresh, err = f.newBooking(who, order.Reservation, order.Parent); err == nil {
			fresh.Implicit = true
		}
	case reservation.Modify:
		err = mayReserve(who)
	case reservation.Release:
		err = who.Need(certs.Cancel)
	default:
		err = job.Errorf(job.Invalid, "the action %.40q is none of reserve, modify and release", order.Action)
	}
	if err == nil && !validID.MatchString(string(order.Command)) {
		err = job.Errorf(job.Invalid, "%.80q cannot be a command's id: use up to 64 lower-case letters, digits and hyphens", order.Command)
	}
	if err != nil {
		return nil, nil, err
	}
	r, err := f.showing(who)(f.updateBooking(ctx, order.Reservation, fresh, func(d *bookingDraft) error {
		switch {
		case !who.Admin && !d.belongsTo(who.Name):
			return noReservation(order.Reservation)
		case d.Command(order.Command) != nil:
			return errUnchanged
		}
		return f.open(ctx, who, d.booking, &order)
	}))
	if err := auditReservation(ctx, string(order.Action), r, err); err != nil {
		return nil, nil, err
	}
	return r, r.Command(order.Command), nil
}

// open adds a command to a booking.
func (f *Federation) open(ctx context.Context, who certs.Identity, b *booking, order *reservation.Order) error {
	settings, c := &f.current.Load().Reserving, &change{Command: order.Command, Request: order.Request, AtOnce: order.Commit}
	command := reservation.Command{ID: order.Command, Action: order.Action, State: reservation.Initial, Expires: f.now().Add(settings.CommitWithin)}
	if order.Parent != nil && order.Parent.Decision != "" {
		c.Ask, command.Expires = order.Parent.Decision, f.now().Add(settings.CoordinatorWait)
	}
	switch releases := order.Action == reservation.Release; {
	case releases && b.State.Final():
		command.State, c = reservation.Committed, nil
	case releases && (order.Commit || b.Ending != ""):
		command.State, c = reservation.Prepared, b.Open
		b.release(who)
	case b.Ending != "" || b.State.Final():
		return job.Errorf(job.WrongState, "reservation %s has ended", b.ID)
	case b.Open != nil:
		return job.Errorf(job.WrongState, "reservation %s still has the command %s open: commit or abort that first", b.ID, b.Open.Command)
	case releases:
		command.State, c.Ask = reservation.Prepared, ""
	case order.Action == reservation.Reserve && b.State != reservation.Created:
		return job.Errorf(job.WrongState, "reservation %s has a booking already: modify it instead", b.ID)
	case order.Action == reservation.Modify && b.State == reservation.Created:
		return job.Errorf(job.WrongState, "reservation %s has no booking to modify: reserve first", b.ID)
	default:
		if b.belongsTo(who.Name) {
			b.Right = who.Reserve
		}
		if err := f.admitRequest(ctx, b, &c.Request, order.Parent != nil); err != nil {
			return err
		}
	}
	b.Open, b.Commands = c, append(b.Commands[max(len(b.Commands)-keptCommands+1, 0):], command)
	return nil
}

func (b *booking) release(who certs.Identity) {
	if b.belongsTo(who.Name) {
		b.end(reservation.Released, job.Errorf(job.UserCancelled, "its reservation was released"))
	} else {
		b.end(reservation.Released, job.Errorf(job.SystemCancelled, "its reservation was released by an admin of the site"))
	}
}

// Decide commits or aborts a command. It returns once the decision is durable, and the command's state follows when the
// sites have heard of it. Deciding the same again changes nothing.
func (f *Federation) Decide(ctx context.Context, who certs.Identity, id, command job.ID, verdict reservation.CommandState) (*reservation.Reservation, error) {
	if !verdict.Final() {
		return nil, job.Errorf(job.Invalid, "a command is either committed or aborted")
	}
	if err := who.Need(certs.Modify); err != nil {
		return nil, err
	}
	r, err := f.showing(who)(f.updateBooking(ctx, id, nil, func(d *bookingDraft) error {
		if !who.Admin && !d.belongsTo(who.Name) {
			return noReservation(id)
		}
		return f.decide(who, d.booking, command, verdict)
	}))
	if verdict == reservation.Committed {
		return r, auditReservation(ctx, "commit", r, err)
	}
	return r, auditReservation(ctx, "abort", r, err)
}

func (f *Federation) decide(who certs.Identity, b *booking, id job.ID, verdict reservation.CommandState) error {
	command := b.Command(id)
	if command == nil {
		return job.Errorf(job.NotFound, "reservation %s has no command %.64q", b.ID, id)
	}
	switch fate := b.fateOf(command); {
	case fate == verdict:
		return errUnchanged
	case fate.Final() && command.Failure != nil:
		return job.Errorf(job.WrongState, "the command has been %s: %s", fate, command.Failure.Message)
	case fate.Final():
		return job.Errorf(job.WrongState, "the command has been %s", fate)
	case verdict == reservation.Aborted:
		b.Open.Verdict = verdict
	case command.State == reservation.Initial:
		return job.Errorf(job.WrongState, "the command is not prepared yet")
	case !f.now().Before(command.Expires):
		return job.Errorf(job.WrongState, "the command has been aborted: %s", errExpired.Message)
	case command.Action == reservation.Release:
		b.Open = nil
		b.release(who)
	default:
		f.resolve(b)
	}
	return nil
}

// fateOf is a command's state, or the one that it has been decided to have.
func (b *booking) fateOf(command *reservation.Command) reservation.CommandState {
	switch {
	case command.State.Final():
		return command.State
	case b.Ending != "" && command.Action == reservation.Release:
		return reservation.Committed
	case b.Ending != "":
		return reservation.Aborted
	}
	return cmp.Or(b.Open.Verdict, command.State)
}

// showing gives a booking that has just been read as an identity sees it.
func (f *Federation) showing(who certs.Identity) func(*booking, error) (*reservation.Reservation, error) {
	return func(b *booking, err error) (*reservation.Reservation, error) {
		if err != nil {
			return nil, err
		}
		if !who.Admin && !b.belongsTo(who.Name) {
			return nil, noReservation(b.ID)
		}
		mask := func(parts []reservation.Part) {
			for i := range parts {
				parts[i].Backend = f.Shown(who, parts[i].Backend)
			}
		}
		mask(b.Parts)
		for _, command := range b.Commands {
			mask(command.Booking.Parts)
		}
		return &b.Reservation, nil
	}
}

// Reservation returns one to its owner or an admin. To anybody else it does not exist.
func (f *Federation) Reservation(ctx context.Context, who certs.Identity, id job.ID) (*reservation.Reservation, error) {
	return f.AwaitReservation(ctx, who, id, func(*reservation.Reservation) bool { return true })
}

// AwaitReservation blocks until one meets a condition. If ctx ends first, the latest comes with its error.
func (f *Federation) AwaitReservation(ctx context.Context, who certs.Identity, id job.ID, until func(*reservation.Reservation) bool) (*reservation.Reservation, error) {
	if err := who.Need(certs.Read); err != nil {
		return nil, err
	}
	changed, remove := f.watchers.add(id)
	defer remove()
	for {
		b, version, err := f.loadBooking(context.WithoutCancel(ctx), id)
		r, err := f.showing(who)(b, err)
		if err != nil {
			return nil, err
		}
		var cutShort error
		if !until(r) {
			if audit.From(ctx).Waits(); changed.wait(ctx, 0) {
				continue
			}
			cutShort = ctx.Err()
		}
		if err := f.confirm(context.WithoutCancel(ctx), keyOf(bookingKind, id), version); !errors.Is(err, store.ErrConflict) {
			return r, cmp.Or(err, cutShort)
		}
	}
}

// Reservations lists the caller's, or for an admin everybody's, in the order of their ids.
func (f *Federation) Reservations(ctx context.Context, who certs.Identity) iter.Seq2[*reservation.Reservation, error] {
	index := bookingIndex
	if !who.Admin {
		index += "/" + who.Name
	}
	return func(yield func(*reservation.Reservation, error) bool) {
		if err := who.Need(certs.Read); err != nil {
			yield(nil, err)
			return
		}
		for id, err := range f.entries(ctx, index, listPage) {
			var b *booking
			if err == nil {
				b, _, err = f.loadBooking(ctx, job.ID(id))
			}
			if !job.HasCode(err, job.NotFound) && (!yield(f.showing(who)(b, err)) || err != nil) {
				return
			}
		}
	}
}
