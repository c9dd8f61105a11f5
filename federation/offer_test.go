package federation_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// bidding is a backend that answers for itself.
type bidding struct {
	*scripted
	bid func(ctx context.Context, task *federation.Task, firm bool) ([]job.Offer, error)
}

func (b bidding) Bid(ctx context.Context, task *federation.Task, firm bool) ([]job.Offer, error) {
	return b.bid(ctx, task, firm)
}

func (b *scripted) bids(bid func(context.Context, *federation.Task, bool) ([]job.Offer, error)) *scripted {
	return b.with(func(s *federation.BackendSettings) { s.Backend, s.Attributes.Price = bidding{b, bid}, job.Unit })
}

func (b *scripted) answers(err error, offers ...job.Offer) *scripted {
	return b.bids(func(context.Context, *federation.Task, bool) ([]job.Offer, error) { return offers, err })
}

// gateway offers two backends for ten minutes, at 5 and 6. It passes a request for a hold to firm.
func (b *scripted) gateway(firm func(ticket string) ([]job.Offer, error)) *scripted {
	return b.bids(func(_ context.Context, task *federation.Task, holds bool) (offers []job.Offer, err error) {
		if holds {
			return firm(task.Spec.Wishes.Ticket)
		}
		now := time.Now()
		for i, name := range []string{"x", "y"} {
			offers = append(offers, job.Offer{
				Backend: name, Start: now, Finish: now.Add(10 * time.Minute), Cost: job.Money(5+i) * job.Unit,
				Now: true, Ticket: "for " + name, Expires: now.Add(30 * time.Second),
			})
		}
		return offers, nil
	})
}

// briefly gives each offer's backend, minutes to its start, minutes of running and cost, and its marks.
func briefly(offers []job.Offer) string {
	var lines []string
	for _, o := range offers {
		line := fmt.Sprintf("%s %.0f+%v $%s", o.Backend, time.Until(o.Start).Abs().Minutes(), o.Finish.Sub(o.Start).Minutes(), o.Cost)
		if o.Counter != nil {
			line += fmt.Sprint(" counter ", *o.Counter)
		}
		lines = append(lines, line+map[bool]string{true: " firm"}[o.Firm]+map[bool]string{true: " no ticket"}[o.Ticket == ""])
	}
	return strings.Join(lines, ", ")
}

func TestOffersComeBestFirstAndWithinTheJobsWishes(t *testing.T) {
	s := start(t, nil, unlikeSites()...)
	spec := wishing(program(2), "estimate", "20m")
	for want, wishes := range map[string][]string{
		"cheap 0+20 $40, fast 0+5 $20, big 0+20 $120": nil, // by its priority
		"big 0+20 $120, cheap 0+20 $40, fast 0+5 $20": {"rank", "cost"},
		"fast 0+5 $20, cheap 0+20 $40":                {"budget", "40"},
		"fast 0+5 $20":                                {"deadline", "10m"},
		"big 0+20 $120":                               {"requirements", "cost > 100"},
		"":                                            {"budget", "19"},
	} {
		testenv.WantEqual(t, briefly(offersTo(t, s, s.Alice, wishing(spec, wishes...), false)), want)
	}
	wantSlots(t, s, job.Slots{Total: 80, Free: 80})
	testenv.WantEqual(t, briefly(offersTo(t, s, s.Alice, spec, true)), "cheap 0+20 $40 firm, fast 0+5 $20 no ticket, big 0+20 $120 no ticket")
	wantSlots(t, s, job.Slots{Total: 80, Free: 78, Used: 2})
	_, err := s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: program(51)})
	wantRefusal(t, err, job.Unsupported, "big has 50 slots, and the job asks for 51; fast has 20")
}

func TestACounterOfferIsUsedOnlyIfClaimed(t *testing.T) {
	a := newScripted("a", 4)
	a.site.WallTime = 3600
	s := start(t, brokering(federation.Brokering{CounterOffers: true}), a)
	s.Await(s.Accept(wishing(program(2), "estimate", "30m")), job.Running)
	spec := wishing(program(4), "estimate", "10m")
	testenv.WantEqual(t, briefly(offersTo(t, s, s.Alice, spec, false)), "a 30+10 $0, a 0+20 $0 counter {2 0}")
	testenv.WantEqual(t, briefly(offersTo(t, s, s.Alice, spec, true)), "")

	spec.WallTime = 7200
	offers := offersTo(t, s, s.Alice, spec, false)
	testenv.WantEqual(t, briefly(offers), "a 0+20 $0 counter {2 3600}")
	wantRefusal(t, refusalOf(t, s, spec), job.Unsupported, "allows 1h")
	spec.Wishes.Ticket = offers[0].Ticket
	_, err := s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: spec, Firm: true})
	wantRefusal(t, err, job.Invalid, "cannot be made firm")
	given := a.given(t, s.Accept(spec)).Spec
	testenv.WantEqual(t, [2]int{given.Slots, int(given.WallTime)}, [2]int{2, 3600})

	plain := start(t, nil, newScripted("a", 4))
	_, err = plain.Offers(t.Context(), plain.Alice, federation.Inquiry{Spec: program(5)})
	wantRefusal(t, err, job.Unsupported, "has 4 slots")
}

func TestASiteCorrectsOrWithholdsItsOwnOffer(t *testing.T) {
	silent := newScripted("silent", 1).bids(func(ctx context.Context, _ *federation.Task, _ bool) ([]job.Offer, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	s := start(t, brokering(federation.Brokering{OfferTimeout: time.Hour}), silent,
		newScripted("busy", 1).answers(nil, job.Offer{Start: time.Now().Add(time.Hour)}),
		newScripted("unsure", 1).answers(errors.ErrUnsupported), newScripted("never", 1).answers(job.Errorf(job.Unsupported, "too odd")))
	offers, err := s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: wishing(program(1), "estimate", "1m"), Within: 50 * time.Millisecond})
	testenv.Check(t, err)
	testenv.WantEqual(t, briefly(offers), "unsure 0+1 $1, busy 60+1 $1")
	testenv.WantEqual(t, briefly(offersTo(t, s, s.Alice, program(1, "busy"), true)), "")
	_, err = s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: program(1, "never")})
	wantRefusal(t, err, job.Unsupported, "never refuses it (too odd)")
}

func TestALowerGatewaysTicketsNestInOurs(t *testing.T) {
	expires := time.Now().Add(20 * time.Second)
	lower := newScripted("lower", 4).gateway(func(ticket string) ([]job.Offer, error) {
		if ticket == "for x" {
			return nil, nil // its slots have just gone
		}
		return []job.Offer{{Firm: true, Ticket: "firm " + ticket, Expires: expires}}, nil
	})
	s := start(t, nil, lower)
	offers := offersTo(t, s, s.Alice, program(1), false)
	testenv.WantEqual(t, briefly(offers), "lower/x 0+10 $15, lower/y 0+10 $16")
	id := s.Accept(wishing(program(1), "ticket", offers[0].Ticket))
	testenv.WantEqual(t, lower.given(t, id).Spec.Wishes.Ticket, "for x")

	offers = offersTo(t, s, s.Alice, program(1), true)
	testenv.WantEqual(t, briefly(offers), "lower/y 0+10 $16 firm")
	testenv.WantEqual(t, offers[0].Expires.Equal(expires), true)
	id = s.Accept(wishing(program(1), "ticket", offers[0].Ticket))
	testenv.WantEqual(t, lower.given(t, id).Spec.Wishes.Ticket, "firm for y")
	testenv.WantEqual(t, s.Await(id, job.Running).Cost(), 16*job.Unit)
}

func TestAGatewayThatFallsSilentIsAskedOnceForAHold(t *testing.T) {
	var asked int
	lower := newScripted("lower", 4).gateway(func(string) ([]job.Offer, error) { asked++; return nil, context.DeadlineExceeded })
	s := start(t, nil, lower, newScripted("here", 1))
	testenv.WantEqual(t, briefly(offersTo(t, s, s.Alice, wishing(program(1), "estimate", "1h"), true)), "here 0+60 $0 firm")
	testenv.WantEqual(t, asked, 1)
}
