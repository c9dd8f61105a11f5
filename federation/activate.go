package federation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/crashpoint"
	"gridgate/internal/usage"
)

// confirmPatience is how long a site may keep a booking's jobs waiting. No news is not bad news.
const confirmPatience = 3 * time.Second

// activate counts a booking as used, starts its links and asks each site whether it still has its part.
func (f *Federation) activate(ctx context.Context, b *booking) error {
	if !f.now().Before(b.End) {
		return f.runOut(ctx, b)
	}
	b, err := f.settle(ctx, b.ID, func(d *bookingDraft) error {
		switch {
		case d.Ending != "" || (d.Open != nil && d.Open.Verdict != ""):
			return errUnchanged
		case d.Open != nil && d.Command(d.Open.Command).Action == reservation.Modify && !d.Begun:
			d.abort(job.Errorf(job.WrongState, "the reservation began before it was committed"))
		default:
			d.Begun = true
		}
		return nil
	})
	if err != nil || !b.Begun {
		return err
	}
	errs := inParallel(ctx, b.Holds, func(ctx context.Context, h *held) error {
		site, err := f.reserverOf(h.Part)
		if site == nil && h.Link != "" {
			return f.shapeLink(ctx, b, *h, func(l *Link) []string { return l.Start })
		} else if site == nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, confirmPatience)
		defer cancel()
		defer crashpoint.Around("backend activate")()
		return site.Activate(ctx, f.holdOf(b, *h, "", reservation.Span{}, b.inForce(h.Token)))
	})
	if err := cmp.Or(ctx.Err(), f.evictOverdue(ctx, b)); err != nil {
		return err
	}
	_, err = f.settle(ctx, b.ID, func(d *bookingDraft) error {
		if lost := slices.IndexFunc(errs, isAnswer); lost >= 0 && d.Ending == "" {
			f.lose(d.booking, b.Holds[lost].Part, "could not begin", errs[lost])
		} else {
			d.State = reservation.Activated
		}
		return nil
	})
	return err
}

// end sets a booking on its way to a final state, unless it is on one already.
func (b *booking) end(state reservation.State, cause *job.Error) {
	if b.Ending == "" {
		b.Ending, b.Cause = state, cause
	}
}

func (f *Federation) runOut(ctx context.Context, b *booking) error {
	_, err := f.settle(ctx, b.ID, func(d *bookingDraft) error {
		if d.Open != nil && d.Open.Verdict == reservation.Committed {
			return errUnchanged
		}
		d.end(reservation.Released, job.Errorf(job.TimeLimit, "its reservation ended at %s", stamp(d.End)))
		return nil
	})
	return err
}

// windUp takes two turns: it stops the jobs and owes each site a release, and once those are sent it ends the booking.
func (f *Federation) windUp(ctx context.Context, b *booking) error {
	if err := f.stopJobsIn(ctx, b); err != nil {
		return err
	}
	_, err := f.settle(ctx, b.ID, func(d *bookingDraft) error {
		if len(d.entries()) > 0 {
			d.usage = f.usageOf(d.booking)
			d.releaseAll()
			return nil
		}
		for i := range d.Commands {
			command := &d.Commands[i]
			if fate := d.fateOf(command); fate != command.State {
				if command.State = fate; fate == reservation.Aborted {
					command.Failure = cmp.Or(command.Failure, job.Errorf(job.SystemCancelled, "%s", cmp.Or(d.Reason, "the reservation has ended")))
				}
			}
		}
		d.State, d.Ending, d.Open, d.ForgetAt = d.Ending, "", nil, f.now().Add(f.current.Load().Limits.KeepFinished)
		return nil
	})
	return err
}

// releaseAll covers a candidate's parts too, which may have been committed.
func (b *booking) releaseAll() {
	b.Debts = slices.DeleteFunc(b.Debts, func(d debt) bool { return b.inForce(d.Part.Token).Amount > 0 })
	for _, h := range b.Holds {
		b.Debts = append(b.Debts, debt{Part: h, From: b.inForce(h.Token), Begun: b.Begun})
	}
	if open := b.Open; open != nil {
		for _, h := range open.Holds {
			if b.inForce(h.Token).Amount == 0 {
				b.Debts = append(b.Debts, debt{Part: h, From: open.spanOf(h), Twice: b.Command(open.Command).State == reservation.Initial})
			}
		}
		open.Try, open.Holds = "", nil
	}
	b.Holds, b.Begun = nil, false
}

func (f *Federation) usageOf(b *booking) (records []*usage.Record) {
	ended := latest(earliest(f.now(), b.End), b.Start)
	for i, h := range b.Holds {
		if !b.Begun || h.Link != "" {
			continue
		}
		r := &usage.Record{
			ID: fmt.Sprintf("%s.%s.%d", b.ID, h.Token[:4], i+1), Kind: usage.Booking, Reservation: b.ID, Owner: b.Owner, VO: b.VO, Agent: b.Agent, Via: b.Via,
			Account: b.Grant.AccountOn(h.Backend), Backend: h.Backend, Slots: h.Slots,
			Started: b.Start, Ended: ended, WallSeconds: ended.Sub(b.Start).Round(time.Millisecond).Seconds(), Outcome: string(job.Finished),
		}
		if b.Ending == reservation.Error {
			r.Outcome = string(job.Failed)
		}
		if m := f.current.Load().byName[h.Backend]; m != nil {
			r.Cost = costOf(m.Attributes.Price, h.Slots, ended.Sub(b.Start))
		}
		records = append(records, r)
	}
	return records
}
