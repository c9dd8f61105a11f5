package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

var errTicketFirm = badTicket("has been made firm already")

// firmOffers holds the first bid whose slots are still there, and lists those after it without tickets.
func (a *appraiser) firmOffers(ctx context.Context, who certs.Identity, bids []bid, patience func() time.Duration) ([]job.Offer, error) {
	offers, unwilling := []job.Offer{}, map[string]bool{}
	for i := range bids {
		b := &bids[i]
		var t *ticket
		if unwilling[b.Name] {
			continue
		}
		if len(offers) == 0 {
			t = a.ticketFor(b)
			switch err := a.hold(ctx, b, t, patience()); {
			case errors.Is(err, errUnwilling):
				unwilling[b.Name] = true
				continue
			case err != nil:
				return nil, err
			case !t.Firm:
				continue // another has just taken the slots
			}
		}
		offer, err := a.offer(who, b, t)
		if err != nil {
			return nil, err
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

// errUnwilling says that a gateway below has refused to hold slots, or has not answered.
var errUnwilling = errors.New("a backend would not hold slots")

// hold makes a ticket firm, unless its slots have gone meanwhile.
func (a *appraiser) hold(ctx context.Context, b *bid, t *ticket, patience time.Duration) error {
	holds, most := counter{placedCounters, holdsCounter + a.job.Owner}, a.config.Brokering.MaxHolds
	tooMany := job.Errorf(job.OverLimit, "you hold slots with %s, which is the limit (broker.max_holds): use one, or let it expire", count(int(most), "ticket"))
	if a.placed[holds.name] >= most {
		return tooMany
	}
	ceiling := b.site.share()
	if b.below != "" {
		asking, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		offers, err := a.ask(asking, b.vacancy, b.below)
		if err != nil {
			a.log.Info(errUnwilling.Error(), "backend", b.Name, "error", err)
			return errUnwilling
		}
		if len(offers) == 0 || !offers[0].Firm {
			return nil
		}
		// The gateway below is the judge of its slots.
		if ceiling, t.Below = 0, offers[0].Ticket; offers[0].Expires.Before(t.Until) {
			t.Until = offers[0].Expires
		}
	}
	j, claim := a.job, t.Claim
	claim.Firm = true
	s := stub{t.Until, &job.Job{Owner: j.Owner, VO: j.VO, Agent: j.Agent, Sender: j.Sender, Claim: &claim}}
	ceilings := a.ceilings(j, b.vacancy, ceiling)
	ceilings[holds] = most
	batch := footprint{}.changeTo(s.footprint(t.ID), ceilings)
	batch.Writes = []store.Write{{Key: keyOf(ticketKind, t.ID), Value: codec.Encode(&s)}}
	err := errTurnLost
	for try := 0; try < maxTurns && errors.Is(err, errTurnLost); try++ {
		err = a.storeHold(ctx, b, *batch)
	}
	switch full, isFull := errors.AsType[*store.FullError](err); {
	case isFull && full.Count.Name == holds.name:
		return tooMany
	case isFull, errors.Is(err, errTurnLost), errors.Is(err, errTaken):
		return nil
	}
	t.Firm = err == nil
	return err
}

// maxTurns bounds the tries of a hold that other replicas' decisions keep overtaking.
const maxTurns = 16

var (
	errTaken    = errors.New("the slots have been taken")
	errTurnLost = errors.New("another replica has decided first")
)

// storeHold commits a batch whose first write is the ticket's stub.
func (a *appraiser) storeHold(ctx context.Context, b *bid, batch store.Batch) error {
	if b.users != nil || b.site.keepsCalendar() {
		a.placing.Lock()
		defer a.placing.Unlock()
		turn, err := a.takeTurn(ctx)
		if err != nil {
			return err
		}
		now, err := a.lookOut(ctx)
		if err != nil {
			return err
		}
		// Nobody knows when the held slots will be given back, so they count as those of a job with no limit.
		if v := now.vacancies[b.Name]; v == nil || !v.admits(a.job.Owner) || !v.fitsGap(now.at, &job.Spec{}, b.slots) {
			return errTaken
		}
		batch.Writes = slices.Concat(batch.Writes, turn)
	}
	if err := a.store.Commit(ctx, &batch); !errors.Is(err, store.ErrConflict) {
		return err
	}
	_, err := a.store.Get(ctx, batch.Writes[0].Key)
	if errors.Is(err, store.ErrNotFound) {
		return errTurnLost
	}
	return cmp.Or(err, errTicketFirm)
}

// bidAgain is the offer for which a ticket was given, so that it can be made firm. It keeps the ticket's id and its
// expiry, so that the two are good once between them.
func (a *appraiser) bidAgain(ctx context.Context, text string, firm bool) ([]bid, error) {
	t, err := a.unseal(text, a.job)
	if err != nil {
		return nil, err
	}
	s, _, err := a.loadStub(ctx, t.ID)
	switch {
	case err != nil:
		return nil, err
	case !firm:
		return nil, badTicket("may come with a request for offers only to be made firm")
	case t.Counter != nil:
		return nil, badTicket("is for a counter-offer, which cannot be made firm")
	case s != nil && s.Holder == nil:
		return nil, errTicketUsed
	case s != nil:
		return nil, errTicketFirm
	}
	v := a.vacancies[t.Backend]
	if v == nil {
		return nil, nil
	}
	size, _ := v.sized(&a.job.Spec) // it did fit
	b := a.ownBid(v, size)
	if t.Below != "" {
		b.now = a.unhindered(&b)
	}
	if !b.now {
		return nil, nil
	}
	b.path, b.below, b.Cost, b.start, b.Run, b.id, b.until = t.Path, t.Below, t.Cost, 0, t.Takes, t.ID, t.Until
	return []bid{b}, nil
}
