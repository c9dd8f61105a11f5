package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
)

// bid is an offer before it has its ticket.
type bid struct {
	prospect
	// path leads on from a backend that is a gateway, whose ticket is below.
	path, below string
	// until, if set, is the latest that its ticket may expire. id is set for one that has had a ticket.
	until   time.Time
	id      job.ID
	now     bool
	counter *job.Counter
}

// bids asks all backends at once, and sorts what comes in time.
func (a *appraiser) bids(ctx context.Context, firm bool, patience time.Duration) ([]bid, error) {
	_, hopeless := a.config.eligible(a.job)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	members := a.config.named(a.job.Grant.Backends, a.job.Spec.Queues)
	each, nevers := make([][]bid, len(members)), make([]string, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { each[i], nevers[i] = a.bidsOf(ctx, m) })
	}
	asking.Wait()
	wishes := &a.job.Spec.Wishes
	bids := slices.DeleteFunc(slices.Concat(each...), func(b bid) bool {
		late := !wishes.Deadline.IsZero() && a.at.Add(b.start+b.Run).Truncate(time.Second).After(wishes.Deadline)
		return b.unmet != "" || late || (wishes.Budget != nil && b.Cost > *wishes.Budget) || (firm && (!b.now || b.counter != nil))
	})
	switch {
	case len(bids) > 0:
		slices.SortStableFunc(bids, a.compareBids)
		return bids, nil
	case hopeless == nil && !slices.Contains(nevers, ""):
		return nil, job.Errorf(job.Unsupported, "no backend can run the job: %s", strings.Join(nevers, "; "))
	}
	return nil, hopeless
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
	b := bid{prospect: a.sketch(v, size)}
	a.estimate(&b.prospect)
	b.now = b.Free > 0 && a.atCap(a.job) == ""
	return b
}

// bidsOf also says, with the backend's name, why it could never run the job as asked.
func (a *appraiser) bidsOf(ctx context.Context, m *member) (bids []bid, never string) {
	v := a.vacancies[m.Name]
	if misfit := a.config.misfit(m, a.job, a.criteria); misfit != nil {
		never = m.shown + " " + misfit.Message
	} else if v != nil {
		bids, never = a.fullBids(ctx, v)
	}
	if v != nil {
		bids = append(bids, a.counterBids(v)...)
	}
	for i := range bids {
		a.judge(&bids[i].prospect)
	}
	return bids, never
}

func (a *appraiser) fullBids(ctx context.Context, v *vacancy) (bids []bid, never string) {
	size, _ := v.sized(&a.job.Spec) // it fits
	own := a.ownBid(v, size)
	offers, err := a.ask(ctx, v, "")
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		bids = append(bids, own)
	case job.HasCode(err, job.Unsupported) && a.config.Brokering.OpaqueNames:
		never = v.shown + " refuses it" // its own words name what is behind it
	case job.HasCode(err, job.Unsupported):
		never = v.shown + " refuses it (" + job.AsError(err).Message + ")"
	case err != nil:
		a.log.Info("a backend made no offer", "backend", v.Name, "error", err)
	}
	for _, offer := range offers {
		bids = append(bids, a.adopt(own, offer))
	}
	return bids, never
}

// ask has a backend bid, or with one of its own tickets hold that offer's slots.
func (a *appraiser) ask(ctx context.Context, v *vacancy, ticket string) ([]job.Offer, error) {
	bidder, bids := v.Backend.(Bidder)
	if !bids {
		return nil, errors.ErrUnsupported
	}
	j := *a.job
	j.Attempts = []job.Attempt{{Backend: v.Name, Token: a.randomWord(10), Remote: v.site.Remote, Placed: a.at}}
	_, task, err := a.task(context.WithoutCancel(ctx), &j) // only the site is held to the deadline
	if err != nil {
		return nil, err
	}
	task.Spec.Wishes.Ticket = ticket
	return bidder.Bid(ctx, task, ticket != "")
}

// unhindered is all that this gateway asks of a bid from one below. Its figures are older than that one's, but it alone
// knows who waits here.
func (a *appraiser) unhindered(b *bid) bool {
	return a.backlog[b.Name] == 0 && b.atLimit(a.job.Owner) == "" && a.atCap(a.job) == ""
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
	if b.now = offer.Now && a.unhindered(&b); b.now {
		b.start = 0
	} else {
		b.start = max(b.start, start)
	}
	b.path, b.below, b.counter, b.Run = "/"+offer.Backend, offer.Ticket, offer.Counter, max(offer.Finish.Sub(offer.Start), time.Millisecond)
	if b.counter != nil && b.counter.Slots > 0 {
		b.slots = b.counter.Slots
	}
	b.Cost, b.until = costOf(b.Attributes.Price, b.slots, b.Run)+min(max(offer.Cost, 0), policy.Unlimited>>10), offer.Expires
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
