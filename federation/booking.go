package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/codec"
	"gridgate/internal/store"
	"gridgate/internal/usage"
)

// booking is a reservation as it is stored. A request only writes what it wants into it. The coordinator alone changes
// what is held, and stores each intent before a site hears of it.
type booking struct {
	reservation.Reservation
	Grant job.Grant         `json:"grant"`
	Right reservation.Grant `json:"right"`
	// Agent, Sender and Via are as in a job.Job.
	Agent  string   `json:"agent,omitempty"`
	Sender string   `json:"sender,omitempty"`
	Via    []string `json:"via,omitempty"`
	// Implicit says that its first command made it, so that it ends if that does not succeed.
	Implicit bool `json:"implicit,omitempty"`

	// Request and Holds are what is in force. Begun says that they count as used.
	Request reservation.Request `json:"request,omitzero"`
	Holds   []held              `json:"holds,omitempty"`
	Begun   bool                `json:"begun,omitempty"`
	Open    *change             `json:"open,omitempty"`
	Debts   []debt              `json:"debts,omitempty"`
	// Ending is the final state that it is on its way to, and Cause what the jobs in it are told.
	Ending   reservation.State `json:"ending,omitempty"`
	Cause    *job.Error        `json:"cause,omitempty"`
	ForgetAt time.Time         `json:"forget_at,omitzero"`

	Audience audience `json:"audience,omitzero"`
}

// manager names who decides on a part: a backend or a link.
type manager struct{ backend, link string }

func managerOf(part reservation.Part) manager { return manager{part.Backend, part.Link} }

// held is a part that a site has, or may have.
type held struct {
	reservation.Part
	Token  string `json:"token"`
	Handle string `json:"handle,omitempty"`
}

// change is the work on the open command.
type change struct {
	Command job.ID              `json:"command"`
	Request reservation.Request `json:"request,omitzero"`
	// AtOnce commits it as soon as it is prepared. Ask is where its coordinator tells its decision.
	AtOnce bool   `json:"at_once,omitempty"`
	Ask    string `json:"ask,omitempty"`
	// Verdict is the decision: Committed or Aborted. A commit is given up at GiveUp.
	Verdict reservation.CommandState `json:"verdict,omitempty"`
	GiveUp  time.Time                `json:"give_up,omitzero"`
	// RetryAt is when the commit is next sent, or the coordinator next asked.
	RetryAt  time.Time `json:"retry_at,omitzero"`
	Failures int       `json:"failures,omitempty"`

	// Try names the candidate at hand, which is Holds for Window.
	Try    string             `json:"try,omitempty"`
	Window reservation.Window `json:"window,omitzero"`
	Holds  []held             `json:"holds,omitempty"`
	// Refused lists the candidates that have been tried, and Shunned the parts whose managers are not asked again.
	Refused []reservation.Booking `json:"refused,omitempty"`
	Shunned []shunned             `json:"shunned,omitempty"`
}

type shunned struct {
	Part   reservation.Part `json:"part"`
	Reason string           `json:"reason"`
}

// debt is an abort or a release that a site must still hear of.
type debt struct {
	Part held `json:"part"`
	// Try is empty for a release.
	Try  string           `json:"try,omitempty"`
	From reservation.Span `json:"from,omitzero"`
	To   reservation.Span `json:"to,omitzero"`
	// Begun says that a link's start command may have run.
	Begun bool `json:"begun,omitempty"`
	// Twice has it sent again after a while, since an unanswered prepare may overtake the first.
	Twice bool `json:"twice,omitempty"`
	// Due is zero until it has been sent once.
	Due      time.Time `json:"due,omitzero"`
	Failures int       `json:"failures,omitempty"`
}

func (b *booking) belongsTo(name string) bool {
	return name == b.Owner || (name == b.Agent && name != "")
}

// inForce is what a token holds as long as the open command is not committed.
func (b *booking) inForce(token string) (span reservation.Span) {
	if i := slices.IndexFunc(b.Holds, func(h held) bool { return h.Token == token }); i >= 0 {
		span = reservation.Span{Window: b.Window, Amount: b.Holds[i].Amount()}
	}
	return span
}

func (c *change) spanOf(h held) reservation.Span {
	return reservation.Span{Window: c.Window, Amount: h.Amount()}
}

// entry is one line in a manager's calendar.
type entry struct {
	manager
	reservation.Span
}

// entries counts a part that is being changed for the larger of its two amounts at each moment.
func (b *booking) entries() (entries []entry) {
	for _, h := range b.Holds {
		entries = append(entries, entry{managerOf(h.Part), b.inForce(h.Token)})
	}
	for _, h := range cmp.Or(b.Open, &change{}).Holds {
		from, to := b.inForce(h.Token), b.Open.spanOf(h)
		if entries = append(entries, entry{managerOf(h.Part), to}); from.Amount > 0 {
			both := reservation.Window{Start: latest(from.Start, to.Start), End: earliest(from.End, to.End)}
			entries = append(entries, entry{managerOf(h.Part), reservation.Span{Window: both, Amount: -min(from.Amount, to.Amount)}})
		}
	}
	return entries
}

func earliest(times ...time.Time) time.Time { return slices.MinFunc(times, time.Time.Compare) }
func latest(times ...time.Time) time.Time   { return slices.MaxFunc(times, time.Time.Compare) }

func (b *booking) footprint() footprint {
	fp, id := footprint{counts: map[counter]int64{}}, string(b.ID)
	fp.index(bookingIndex, id)
	if fp.index(bookingIndex+"/"+b.Owner, id); !b.State.Final() {
		fp.counts[counter{bookingCounters, b.Owner}] = 1
	}
	if len(b.entries()) > 0 {
		fp.index(calendarIndex, id)
	}
	if due := b.Audience.NotifyAt; !due.IsZero() {
		fp.index(tidingIndex, dueEntry(due, b.ID))
	}
	if agenda := b.agenda(); len(agenda) > 0 {
		fp.index(choreIndex, dueEntry(slices.MinFunc(agenda, func(x, y chore) int { return x.due.Compare(y.due) }).due, b.ID))
	}
	for _, h := range b.Holds {
		if b.Begun && h.Link != "" {
			fp.counts[counter{linkCounters, h.Link}] += h.Amount()
		} else if b.Begun {
			fp.addSlots(&job.Job{Owner: b.Owner, Agent: b.Agent, Sender: b.Sender}, claimedCounter+h.Backend, h.Amount())
			fp.counts[counter{placedCounters, dueCounter + h.Backend}] += dueOf(h.Slots, b.End)
			fp.counts[counter{placedCounters, begunCounter + h.Backend}] += h.Amount()
		}
	}
	return fp
}

func noReservation(id job.ID) error {
	return job.Errorf(job.NotFound, "you have no reservation %.64q", id)
}

func (f *Federation) loadBooking(ctx context.Context, id job.ID) (*booking, uint64, error) {
	record, err := f.store.Get(ctx, keyOf(bookingKind, id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, store.Absent, noReservation(id)
	}
	if err != nil {
		return nil, 0, err
	}
	b, err := codec.Decode[booking](record.Value)
	if err != nil {
		return nil, 0, fmt.Errorf("the record of reservation %s is damaged: %w", id, err)
	}
	return b, record.Version, nil
}

// bookingDraft is a booking being changed, and what must be stored with it.
type bookingDraft struct {
	*booking
	usage  []*usage.Record
	beside []store.Write
	forget bool
}

// updateBooking applies edit to the latest version, again if another writer came between. Where there is none, it
// starts from fresh, if that is not nil.
func (f *Federation) updateBooking(ctx context.Context, id job.ID, fresh *booking, edit func(*bookingDraft) error) (*booking, error) {
	for {
		var before footprint
		b, version, err := f.loadBooking(ctx, id)
		switch {
		case err == nil:
			before = b.footprint()
		case fresh != nil && job.HasCode(err, job.NotFound):
			b = new(*fresh)
		default:
			return nil, err
		}
		d, was := &bookingDraft{booking: b}, b.State
		if err = edit(d); errors.Is(err, errUnchanged) {
			if err = f.confirm(ctx, keyOf(bookingKind, id), version); !errors.Is(err, store.ErrConflict) {
				return b, err
			}
		} else if err == nil {
			err = f.writeBooking(ctx, d, version, before)
		}
		if err == nil && b.State != was {
			f.logBookingState(b)
		}
		if !errors.Is(err, store.ErrConflict) {
			return b, err
		}
	}
}

func (f *Federation) logBookingState(b *booking) {
	log := f.log.With("reservation", b.ID, "state", b.State, "owner", b.Owner)
	if !b.Start.IsZero() {
		log = log.With("start", b.Start, "end", b.End)
	}
	if b.Reason != "" {
		log = log.With("reason", b.Reason)
	}
	log.Info("reservation changed state")
}

func (f *Federation) writeBooking(ctx context.Context, d *bookingDraft, version uint64, before footprint) error {
	record, after := store.Write{Key: keyOf(bookingKind, d.ID), If: version}, footprint{}
	if !d.forget {
		d.Audience.queueTidings(&d.Reservation, f.now())
		record.Value, after = codec.Encode(d.booking), d.footprint()
	}
	batch := before.changeTo(after, map[counter]int64{{bookingCounters, d.Owner}: f.current.Load().Reserving.MaxPerIdentity})
	batch.Writes = append([]store.Write{record}, d.beside...)
	for _, r := range d.usage {
		f.addUsage(batch, r)
	}
	err := f.store.Commit(ctx, batch)
	if full, isFull := errors.AsType[*store.FullError](err); isFull {
		return job.Errorf(job.OverLimit, "you have %s, which is the limit (reservations.max_per_identity)", count(int(full.Count.Max), "reservation"))
	}
	return err
}
