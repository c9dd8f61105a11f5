package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
)

// Bidder is a Backend that can say when it would run a job.
type Bidder interface {
	// Bid asks the site about a task that will not be submitted, and has no files. A batch system gives one offer with
	// only a Start. A gateway gives its own, each with a Ticket, and with firm holds the slots for the one whose ticket is
	// in the task's wishes. With errors.ErrUnsupported the federation estimates by itself. With any other, there is no offer.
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

// bid is an offer before it has its ticket.
type bid struct {
	prospect
	// path leads on from a backend that is a gateway, whose ticket is below.
	path, below string
	until       time.Time
	now         bool
	counter     *job.Counter
}

// Offers lists where a job could run, the best first and counter-offers last. Only a firm one stores anything.
func (f *Federation) Offers(ctx context.Context, who certs.Identity, inquiry Inquiry) ([]job.Offer, error) {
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
	patience := o.config.Brokering.OfferTimeout
	if inquiry.Within > 0 {
		patience = min(patience, inquiry.Within*4/5) // so that a silent site costs each level only its own offers
	}
	bids, err := a.bids(ctx, inquiry.Firm, patience)
	offers := []job.Offer{}
	for _, b := range bids {
		if err != nil {
			break
		}
		t := a.ticketFor(&b)
		if inquiry.Firm && len(offers) == 0 {
			if err = a.hold(ctx, &b, t, patience); !t.Firm {
				continue // another has just taken the slots
			}
		}
		offer := job.Offer{
			Backend: f.Shown(who, b.Name) + b.path, Start: o.at.Add(b.start), Finish: o.at.Add(b.start + b.Run), Cost: b.Cost,
			Firm: t.Firm, Now: b.now, Counter: b.counter,
		}
		if t.Firm || !inquiry.Firm {
			offer.Expires = t.Until
			offer.Ticket, err = f.seal(t)
		}
		offers = append(offers, offer)
	}
	return offers, err
}

// inquirer is the job that a description would become.
func (f *Federation) inquirer(ctx context.Context, who certs.Identity, spec job.Spec) (*job.Job, error) {
	if err := cmp.Or(maySubmit(who), spec.Validate(), f.checkOpen(ctx, f.current.Load().Limits)); err != nil {
		return nil, err
	}
	if spec.Sweep != nil || !spec.RunsProgram() {
		return nil, job.Errorf(job.Unsupported, "offers are for one job that runs a program")
	}
	d, err := f.draftJob(who, &Submission{Spec: spec})
	if err != nil {
		return nil, err
	}
	d.HasSecrets, d.History = false, []job.Event{{State: job.Waiting, Time: f.now()}}
	return d.Job, nil
}

func (a *appraiser) bids(ctx context.Context, firm bool, patience time.Duration) ([]bid, error) {
	if text := a.job.Spec.Wishes.Ticket; text != "" {
		return a.bidAgain(text, firm)
	}
	_, hopeless := a.config.eligible(a.job)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	members := a.config.named(a.job.Grant.Backends, a.job.Spec.Queues)
	each := make([][]bid, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if v := a.vacancies[m.Name]; v != nil {
			asking.Go(func() { each[i] = append(a.bidsOf(ctx, v), a.counterBids(v)...) })
		}
	}
	asking.Wait()
	wishes := &a.job.Spec.Wishes
	bids := slices.DeleteFunc(slices.Concat(each...), func(b bid) bool {
		late := !wishes.Deadline.IsZero() && a.at.Add(b.start+b.Run).Truncate(time.Second).After(wishes.Deadline)
		return b.unmet != "" || late || (wishes.Budget != nil && b.Cost > *wishes.Budget) || (firm && (!b.now || b.counter != nil))
	})
	if len(bids) == 0 {
		return nil, hopeless
	}
	slices.SortStableFunc(bids, a.compareBids)
	return bids, nil
}

func (a *appraiser) compareBids(x, y bid) int {
	lesser := func(b *bid) int { return map[bool]int{true: 1}[b.counter != nil] }
	cost, finish := cmp.Compare(x.Cost, y.Cost), cmp.Compare(x.start+x.Run+x.Transfer, y.start+y.Run+y.Transfer)
	if a.policy == policy.Cost || a.policy == policy.CostTime {
		return cmp.Or(lesser(&x)-lesser(&y), cost, finish)
	}
	return cmp.Or(lesser(&x)-lesser(&y), cmp.Compare(y.Rank, x.Rank), finish, cost, y.Room-x.Room)
}

// ownBid is what the gateway itself expects of a backend.
func (a *appraiser) ownBid(v *vacancy, size sized) bid {
	b := bid{prospect: a.sketch(v, size), until: a.at.Add(a.config.Brokering.TicketTTL)}
	a.estimate(&b.prospect)
	b.now = b.Free > 0 && a.atCap(a.job) == ""
	return b
}

func (a *appraiser) bidsOf(ctx context.Context, v *vacancy) (bids []bid) {
	if a.config.misfit(v.member, a.job, a.criteria) != nil {
		return nil
	}
	size, _ := v.sized(&a.job.Spec) // it fits
	own := a.ownBid(v, size)
	offers, err := a.ask(ctx, v, "")
	if errors.Is(err, errors.ErrUnsupported) {
		bids = []bid{own}
	} else if err != nil {
		a.log.Info("a backend made no offer", "backend", v.Name, "error", err)
	}
	for _, offer := range offers {
		bids = append(bids, a.adopt(own, offer))
	}
	for i := range bids {
		a.judge(&bids[i].prospect)
	}
	return bids
}

// ask has a backend bid, or with one of its own tickets hold that offer's slots.
func (a *appraiser) ask(ctx context.Context, v *vacancy, ticket string) ([]job.Offer, error) {
	bidder, bids := v.Backend.(Bidder)
	if !bids {
		return nil, errors.ErrUnsupported
	}
	j := *a.job
	j.Attempts = []job.Attempt{{Backend: v.Name, Token: a.randomWord(10), Remote: v.site.Remote, Placed: a.at}}
	_, task, err := a.task(ctx, &j)
	if err != nil {
		return nil, err
	}
	task.Spec.Wishes.Ticket = ticket
	return bidder.Bid(ctx, task, ticket != "")
}

// adopt corrects the gateway's own bid by a site's offer.
func (a *appraiser) adopt(b bid, offer job.Offer) bid {
	// A site counts in whole seconds, and its clock may differ.
	const soon = 5 * time.Second
	start := offer.Start.Sub(a.at)
	if offer.Ticket == "" {
		if start > soon {
			b.start, b.now = max(b.start, start), false
		}
		return b
	}
	// What this gateway knows of the one below is older than its offer, but it alone knows who waits here.
	unhindered := a.backlog[b.Name] == 0 && !b.capped() && a.atCap(a.job) == ""
	if b.now = offer.Now && unhindered; b.now {
		b.start = 0
	} else {
		b.start = max(b.start, start)
	}
	b.path, b.below, b.counter, b.Run = "/"+offer.Backend, offer.Ticket, offer.Counter, max(offer.Finish.Sub(offer.Start), time.Millisecond)
	if b.counter != nil && b.counter.Slots > 0 {
		b.slots = b.counter.Slots
	}
	if b.Cost = costOf(b.Attributes.Price, b.slots, b.Run) + min(max(offer.Cost, 0), policy.Unlimited>>10); offer.Expires.Before(b.until) {
		b.until = offer.Expires
	}
	return b
}

// counterBids offers the slots that are free now, or all that there are, and the longest limit that the site allows.
func (a *appraiser) counterBids(v *vacancy) []bid {
	spec, counter := &a.job.Spec, job.Counter{}
	if most := cmp.Or(v.free(), v.site.JobSlots, v.site.Slots); most < spec.SlotCount() {
		counter.Slots = most
	}
	if most := v.site.WallTime; most > 0 && most < spec.WallTime {
		counter.WallTime = most
	}
	less := *a.job
	// A gateway below makes its own.
	if less.Spec = countered(*spec, &counter); !a.config.Brokering.CounterOffers || counter == (job.Counter{}) || v.site.Judges || a.config.misfit(v.member, &less, a.criteria) != nil {
		return nil
	}
	size, _ := v.sized(&less.Spec) // it fits
	b := a.ownBid(v, size)
	b.counter = &counter
	a.judge(&b.prospect)
	return []bid{b}
}

// countered takes the work to stay the same, so fewer slots need longer.
func countered(spec job.Spec, counter *job.Counter) job.Spec {
	if counter == nil {
		return spec
	}
	if slots := counter.Slots; slots > 0 {
		spec.Wishes.Estimate = min(spec.Wishes.Estimate*job.Seconds(spec.SlotCount())/job.Seconds(slots), 1<<31-1)
		spec.Slots, spec.Processes, spec.Hosts = slots, min(spec.Processes, slots), min(spec.Hosts, slots)
	}
	spec.WallTime = cmp.Or(counter.WallTime, spec.WallTime)
	return spec
}

// bidAgain is the offer for which a ticket was given, so that it can be made firm.
func (a *appraiser) bidAgain(text string, firm bool) ([]bid, error) {
	t, err := a.unseal(text, a.job)
	if err == nil && (!firm || t.Counter != nil) {
		err = job.Errorf(job.Invalid, "a ticket may come with a request for offers only to make its own firm, unless it is a counter-offer").In("wishes")
	}
	if err != nil {
		return nil, err
	}
	v := a.vacancies[t.Backend]
	if v == nil {
		return nil, nil
	}
	size, _ := v.sized(&a.job.Spec) // it did fit
	b := a.ownBid(v, size)
	b.path, b.below, b.Cost, b.start, b.Run, b.now = t.Path, t.Below, t.Cost, 0, t.Takes, b.now || t.Below != ""
	return slices.DeleteFunc([]bid{b}, func(b bid) bool { return !b.now }), nil
}
