package federation

import (
	"cmp"
	"context"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
)

// Bidder is a Backend that can say when it would run a job.
type Bidder interface {
	// Bid asks the site about a task that will not be submitted, and has no files. A batch system gives one offer with
	// only a Start. A gateway gives its own, each with a Ticket, and with firm holds the slots for the one whose ticket is
	// in the task's wishes. With errors.ErrUnsupported the federation estimates by itself. With any other, there is no offer,
	// and the code job.Unsupported says that the site would never run the job.
	Bid(ctx context.Context, task *Task, firm bool) ([]job.Offer, error)
}

// Inquiry asks for offers.
type Inquiry struct {
	Spec job.Spec
	// Firm asks only for offers that can start now, and holds the best one's slots. With a ticket in the
	// Spec's wishes, it holds that offer's.
	Firm bool
	// Within is how long the caller will wait, if it says.
	Within time.Duration
}

// Offers lists where a job could run, the best first and counter-offers last. Only a firm one stores anything.
func (f *Federation) Offers(ctx context.Context, who certs.Identity, inquiry Inquiry) ([]job.Offer, error) {
	patience := f.patience(inquiry.Within)
	j, err := f.inquirer(ctx, who, inquiry.Spec)
	if err != nil {
		return nil, err
	}
	o, err := f.lookAhead(ctx)
	if err != nil {
		return nil, err
	}
	a, err := o.appraise(j)
	if err != nil {
		return nil, err
	}
	var bids []bid
	if text := j.Spec.Wishes.Ticket; text != "" {
		bids, err = a.bidAgain(ctx, text, inquiry.Firm)
	} else {
		bids, err = a.bids(ctx, inquiry.Firm, patience())
	}
	if err != nil {
		return nil, err
	}
	if inquiry.Firm {
		offers, err := a.firmOffers(ctx, who, bids, patience)
		for _, offer := range offers {
			if offer.Firm {
				auditSite(ctx, "hold-slots", offer.Backend)
			}
		}
		return offers, err
	}
	offers := make([]job.Offer, len(bids))
	for i := range bids {
		if offers[i], err = a.offer(who, &bids[i], a.ticketFor(&bids[i])); err != nil {
			return nil, err
		}
	}
	return offers, nil
}

// patience tells how long a backend may take from now on. It keeps a fifth of what the caller has left, so that
// a silent site costs each level only its own offers.
func (f *Federation) patience(within time.Duration) func() time.Duration {
	most, asked := f.current.Load().Brokering.OfferTimeout, time.Now()
	return func() time.Duration {
		if within > 0 {
			return min(most, (within-time.Since(asked))/5*4)
		}
		return most
	}
}

// offer has no ticket if t is nil.
func (a *appraiser) offer(who certs.Identity, b *bid, t *ticket) (offer job.Offer, err error) {
	offer = job.Offer{
		Backend: a.Shown(who, b.Name), Start: a.at.Add(b.start), Finish: a.at.Add(b.start + b.Run), Cost: b.Cost, Now: b.now, Counter: b.counter,
	}
	if b.path != "" && offer.Backend != b.Name {
		offer.Backend += "/" + a.Shown(who, b.Name+b.path) // the names below would give this one's away
	} else {
		offer.Backend += b.path
	}
	if t != nil {
		offer.Firm, offer.Expires = t.Firm, t.Until
		offer.Ticket, err = a.seal(t)
	}
	return offer, err
}

// inquirer is the job that a description would become.
func (f *Federation) inquirer(ctx context.Context, who certs.Identity, spec job.Spec) (*job.Job, error) {
	if err := cmp.Or(maySubmit(who), spec.Validate(), f.checkOpen(ctx, f.current.Load().Limits)); err != nil {
		return nil, err
	}
	if spec.Sweep != nil || !spec.RunsProgram() {
		return nil, job.Errorf(job.Unsupported, "offers are for one job that runs a program")
	}
	if spec.Wishes.Reservation != "" {
		return nil, job.Errorf(job.Unsupported, "a job that names a reservation has its slots, and needs no offer")
	}
	d, err := f.draftJob(who, &Submission{Spec: spec})
	if err != nil {
		return nil, err
	}
	d.HasSecrets, d.History = false, []job.Event{{State: job.Waiting, Time: f.now()}}
	return d.Job, f.checkBudgets(ctx, d.Owner, d.VO)
}
