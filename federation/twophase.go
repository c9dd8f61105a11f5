package federation

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/crashpoint"
)

const (
	// sitePatience is how long a site may take over one call.
	sitePatience = 30 * time.Second
	// askEvery is the pause between a participant's questions to its coordinator.
	askEvery = 3 * time.Second
	// lastDebtRetry bounds the pause before a silent site is told again.
	lastDebtRetry = 5 * time.Minute
)

var errExpired = job.Errorf(job.HoldExpired, "it was not committed in time")

// pauseAfter grows slowly, so that a site which only restarts soon hears again.
func pauseAfter(failures int) time.Duration { return 500 * time.Millisecond << min(failures/4, 16) }

// reserverOf is nil where the gateway's calendar is all that there is.
func (f *Federation) reserverOf(part reservation.Part) (Reserver, error) {
	config := f.current.Load()
	if m := config.siteOf(managerOf(part)); m != nil {
		if reserver, reserves := m.Backend.(Reserver); reserves {
			return reserver, nil
		}
	} else if part.Link != "" || config.byName[part.Backend] != nil {
		return nil, nil
	}
	return nil, job.Errorf(job.Unsupported, "it is no longer configured to take reservations")
}

func (f *Federation) holdOf(b *booking, h held, try string, from, to reservation.Span) *Hold {
	config, request := f.current.Load(), &cmp.Or(b.Open, &change{Request: b.Request}).Request
	hold := &Hold{
		Token: h.Token, Change: try, Handle: h.Handle, Link: h.Link, From: from, To: to, Account: b.Grant.AccountOn(h.Backend),
		OS: request.OS, Architecture: request.Architecture, MemoryBytes: request.MemoryBytes,
		Parent: reservation.Parent{Owner: b.Owner, VO: b.VO, Via: append(slices.Clone(b.Via), f.id)},
	}
	if m := config.byName[h.Backend]; m != nil {
		hold.Batch = (&job.Job{Grant: b.Grant}).BatchOn(m.Name, m.Batch)
	}
	if config.Endpoint.URL != "" && try != "" {
		hold.Parent.Decision = config.Endpoint.URL + "/reservations/" + string(b.ID) + "/decisions/" + try + "?pass=" + f.decisionPass(b.ID, try)
	}
	return hold
}

// inParallel makes one call for each item, all in parallel.
func inParallel[T any](ctx context.Context, items []T, call func(ctx context.Context, item *T) error) []error {
	ctx, cancel := context.WithTimeout(ctx, sitePatience)
	defer cancel()
	errs := make([]error, len(items))
	var calls sync.WaitGroup
	for i := range items {
		calls.Go(func() { errs[i] = call(ctx, &items[i]) })
	}
	calls.Wait()
	return errs
}

// eachChanged calls the site of each part that the open command changes.
func (f *Federation) eachChanged(ctx context.Context, b *booking, call func(context.Context, Reserver, *Hold, *held) error) []error {
	return inParallel(ctx, b.Open.Holds, func(ctx context.Context, h *held) error {
		from, to := b.inForce(h.Token), b.Open.spanOf(*h)
		reserver, err := f.reserverOf(h.Part)
		if reserver == nil || from.Equal(to) {
			return err
		}
		return call(ctx, reserver, f.holdOf(b, *h, b.Open.Try, from, to), h)
	})
}

// blamePart puts a site's error in words that follow its name, and logs what users may not see.
func (f *Federation) blamePart(b *booking, part reservation.Part, err error) string {
	f.warn(f.life, "a part of a reservation failed", err, "reservation", b.ID, "backend", part.Backend, "link", part.Link)
	if refusal, refused := errors.AsType[*job.Error](err); refused {
		return "refuses (" + f.current.Load().wordsOf(refusal) + ")"
	}
	return "does not answer"
}

func isAnswer(err error) bool {
	_, refused := errors.AsType[*job.Error](err)
	return refused
}

// prepareParts tries one candidate. A part with no answer counts as refused.
func (f *Federation) prepareParts(ctx context.Context, b *booking) (err error) {
	repeated := b.Open.Try != ""
	if !repeated {
		if b, err = f.propose(ctx, b); err != nil || b.Open == nil || b.Open.Try == "" {
			return err
		}
	}
	errs := f.eachChanged(ctx, b, func(ctx context.Context, site Reserver, hold *Hold, h *held) error {
		hold.Repeated = repeated
		defer crashpoint.Around("backend prepare")()
		handle, err := site.Prepare(ctx, hold)
		h.Handle = cmp.Or(handle, h.Handle)
		return err
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var shun []shunned
	for i, err := range errs {
		if part := b.Open.Holds[i].Part; err != nil && !job.HasCode(err, reservation.NoRoom) {
			shun = append(shun, shunned{part, f.blamePart(b, part, err)})
		}
	}
	refused := slices.ContainsFunc(errs, func(err error) bool { return err != nil })
	_, err = f.settle(ctx, b.ID, func(d *bookingDraft) error {
		if d.Open == nil || d.Open.Try != b.Open.Try {
			return errUnchanged // another replica has taken over
		}
		open, command := d.Open, d.Command(d.Open.Command)
		if open.Holds = b.Open.Holds; refused {
			open.Refused, open.Shunned = append(open.Refused, open.booking()), append(open.Shunned, shun...)
			d.dropCandidate(func(i int) bool { return repeated || (errs[i] != nil && !isAnswer(errs[i])) })
			return nil
		}
		command.State, command.Booking = reservation.Prepared, open.booking()
		command.Expires, open.RetryAt = earliest(f.now().Add(f.current.Load().Reserving.waitFor(open)), open.Window.End), f.now().Add(askEvery)
		if open.AtOnce && open.Verdict == "" && d.Ending == "" {
			f.resolve(d.booking)
		}
		return nil
	})
	return err
}

func (r *Reserving) waitFor(c *change) time.Duration {
	if c.Ask != "" {
		return r.CoordinatorWait
	}
	return r.CommitWithin
}

func (c *change) booking() reservation.Booking {
	booking := reservation.Booking{Window: c.Window}
	for _, h := range c.Holds {
		booking.Parts = append(booking.Parts, h.Part)
	}
	return booking
}

// dropCandidate owes each site an abort. Unsure picks the parts whose prepare may still be on its way.
func (b *booking) dropCandidate(unsure func(part int) bool) {
	open := b.Open
	for i, h := range open.Holds {
		if from, to := b.inForce(h.Token), open.spanOf(h); !from.Equal(to) {
			b.Debts = append(b.Debts, debt{Part: h, Try: open.Try, From: from, To: to, Twice: from.Amount == 0 && unsure(i)})
		}
	}
	open.Try, open.Holds = "", nil
}

// resolve decides to commit. Until the booking is due, a silent site may still come back.
func (f *Federation) resolve(b *booking) {
	start := earliest(b.Open.Window.Start, cmp.Or(b.Start, b.Open.Window.Start))
	b.Open.Verdict, b.Open.RetryAt = reservation.Committed, time.Time{}
	b.Open.GiveUp = latest(start, f.now().Add(f.current.Load().Reserving.CommitWithin))
}

func (b *booking) abort(failure *job.Error) {
	b.Open.Verdict, b.Command(b.Open.Command).Failure = reservation.Aborted, failure
}

// commitParts carries out a stored decision. If one part is lost, all the others are released.
func (f *Federation) commitParts(ctx context.Context, b *booking) error {
	errs := f.eachChanged(ctx, b, func(ctx context.Context, site Reserver, hold *Hold, _ *held) error {
		defer crashpoint.Around("backend commit")()
		return site.Commit(ctx, hold)
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	lost := slices.IndexFunc(errs, func(err error) bool { return isAnswer(err) || (err != nil && f.now().After(b.Open.GiveUp)) })
	_, err := f.advance(ctx, b, func(d *bookingDraft) error {
		switch open := d.Open; {
		case lost >= 0:
			f.lose(d.booking, open.Holds[lost].Part, "could not be committed", errs[lost])
		case cmp.Or(errs...) != nil:
			open.RetryAt, open.Failures = f.now().Add(min(pauseAfter(open.Failures), lastRetry)), open.Failures+1
		default:
			for _, old := range d.Holds {
				if !slices.ContainsFunc(open.Holds, func(h held) bool { return h.Token == old.Token }) {
					d.Debts = append(d.Debts, debt{Part: old, From: d.inForce(old.Token)})
				}
			}
			if d.State == reservation.Created {
				d.State = reservation.Reserved
			}
			d.Command(open.Command).State = reservation.Committed
			d.Booking, d.Holds, d.Request, d.Open = open.booking(), open.Holds, open.Request, nil
		}
		return nil
	})
	return err
}

func (f *Federation) lose(b *booking, part reservation.Part, what string, cause error) {
	b.Reason = "a part " + what + ", so all were released: " + f.current.Load().nameOf(managerOf(part)) + " " + f.blamePart(b, part, cause)
	b.end(reservation.Error, job.Errorf(job.SystemCancelled, "its reservation was lost: %s", b.Reason))
}

// abortParts takes two turns where there is a candidate: its debts are paid in between.
func (f *Federation) abortParts(ctx context.Context, b *booking) error {
	_, err := f.advance(ctx, b, func(d *bookingDraft) error {
		command := d.Command(d.Open.Command)
		if d.Open.Try != "" {
			d.dropCandidate(func(int) bool { return command.State == reservation.Initial })
			return nil
		}
		if command.State, d.Open = reservation.Aborted, nil; d.State == reservation.Created {
			if d.ForgetAt = f.now().Add(unusedLife); d.Implicit {
				d.State = reservation.Released
			}
		}
		return nil
	})
	return err
}

// awaitDecision asks the coordinator, if there is one, and aborts a command whose time has run out.
func (f *Federation) awaitDecision(ctx context.Context, b *booking) error {
	var verdict reservation.CommandState
	if ask := f.current.Load().Reserving.Ask; ask != nil && b.Open.Ask != "" {
		asking, cancel := context.WithTimeout(ctx, askEvery)
		defer cancel()
		verdict, _ = ask(asking, b.Open.Ask) // a coordinator that has vanished is asked again
	}
	_, err := f.advance(ctx, b, func(d *bookingDraft) error {
		switch {
		case verdict == reservation.Committed:
			f.resolve(d.booking)
		case verdict == reservation.Aborted:
			d.abort(job.Errorf(job.SystemCancelled, "its coordinator has aborted it"))
		case !f.now().Before(d.Command(d.Open.Command).Expires):
			d.abort(errExpired)
		default:
			d.Open.RetryAt = f.now().Add(askEvery)
		}
		return nil
	})
	return err
}

func (f *Federation) decisionPass(id job.ID, try string) string {
	return idAlphabet.EncodeToString(f.secret.Sign("decision " + string(id) + " " + try))
}

// Decision answers the bearer of a reservation.Parent's Decision. A candidate of which there is no record was aborted,
// since one that was committed is kept until every site has said so.
func (f *Federation) Decision(ctx context.Context, id job.ID, try, pass string) (reservation.CommandState, error) {
	if subtle.ConstantTimeCompare([]byte(pass), []byte(f.decisionPass(id, try))) != 1 {
		return "", job.Errorf(job.Denied, "the URL's pass is wrong")
	}
	verdict := reservation.Aborted
	b, err := f.loadDurableBooking(ctx, id)
	if err != nil && !job.HasCode(err, job.NotFound) {
		return "", err
	}
	if err == nil && b.Ending == "" && b.Open != nil && b.Open.Try == try {
		verdict = cmp.Or(b.Open.Verdict, reservation.Prepared)
	}
	return verdict, nil
}

// payDebts sends the aborts and releases that are due, until each has had an answer or its booking is long over.
func (f *Federation) payDebts(ctx context.Context, b *booking) error {
	now := f.now()
	errs := inParallel(ctx, b.Debts, func(ctx context.Context, d *debt) error {
		if d.Due.After(now) {
			return nil
		}
		return f.pay(ctx, b, d)
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var left []debt
	for i, d := range b.Debts {
		switch over := latest(d.From.End, d.To.End).Add(f.current.Load().Limits.KeepFinished); {
		case d.Due.After(now):
		case errs[i] != nil && now.Before(over):
			f.warn(ctx, "a site has yet to give up a part of a reservation", errs[i], "reservation", b.ID, "backend", d.Part.Backend, "link", d.Part.Link)
			d.Due, d.Failures = f.now().Add(min(pauseAfter(d.Failures), lastDebtRetry)), d.Failures+1
		case errs[i] == nil && d.Twice:
			d.Due, d.Twice = f.now().Add(sitePatience), false
		default:
			continue
		}
		left = append(left, d)
	}
	_, err := f.settle(ctx, b.ID, func(d *bookingDraft) error {
		d.Debts = left
		return nil
	})
	return err
}

func (f *Federation) pay(ctx context.Context, b *booking, d *debt) error {
	defer crashpoint.Around("backend unbook")()
	site, err := f.reserverOf(d.Part.Part)
	switch hold := f.holdOf(b, d.Part, d.Try, d.From, d.To); {
	case site == nil && d.Begun && d.Part.Link != "":
		return f.shapeLink(ctx, b, d.Part, func(l *Link) []string { return l.End })
	case site == nil:
		return err
	case d.Try == "":
		return site.Unbook(ctx, hold)
	default:
		return site.Abort(ctx, hold)
	}
}
