package federation_test

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func offersTo(t *testing.T, s *fedtest.Site, who certs.Identity, spec job.Spec, firm bool) []job.Offer {
	t.Helper()
	offers, err := s.Offers(t.Context(), who, federation.Inquiry{Spec: spec, Firm: firm})
	testenv.Check(t, err)
	return offers
}

// held is the job with the ticket of a firm offer for it.
func held(t *testing.T, s *fedtest.Site, spec job.Spec) job.Spec {
	t.Helper()
	offers := offersTo(t, s, s.Alice, spec, true)
	if len(offers) == 0 || !offers[0].Firm {
		t.Fatalf("no firm offer in %+v", offers)
	}
	return wishing(spec, "ticket", offers[0].Ticket)
}

func (c *clock) outliveTickets(t *testing.T, s *fedtest.Site) {
	t.Helper()
	c.advance(t, s, time.Minute)
	s.ReviewTickets()
}

func TestABadTicketIsRefusedWithItsReason(t *testing.T) {
	var c clock
	s, other := start(t, c.install, newScripted("a", 8)), start(t, nil, newScripted("a", 8))
	good := held(t, s, program(2))
	ticket := good.Wishes.Ticket
	for i := range ticket {
		altered := ticket[:i] + map[bool]string{true: "b", false: "a"}[ticket[i] == 'a'] + ticket[i+1:]
		words := map[bool]string{true: "another site", false: "altered"}[i < len(s.ID())]
		wantRefusal(t, refusalOf(t, s, wishing(good, "ticket", altered)), job.Invalid, words)
	}
	for _, broken := range []string{"x", ".", s.ID() + ".", ticket[:len(ticket)-4], ticket + "AAAA"} {
		wantRefusal(t, refusalOf(t, s, wishing(good, "ticket", broken)), job.Invalid, "altered")
	}
	wantRefusal(t, refusalOf(t, other, good), job.Invalid, "from another site")
	wantRefusal(t, refusalOf(t, s, sweepOf(2, good)), job.Invalid, "not a sweep")
	_, err := s.Submit(t.Context(), s.Bob, federation.Submission{Spec: good})
	wantRefusal(t, err, job.Invalid, "given to somebody else")
	for _, edit := range []func(*job.Spec){
		func(s *job.Spec) { s.Slots = 3 }, func(s *job.Spec) { s.Slots = 1 }, func(s *job.Spec) { s.WallTime = 60 },
		func(s *job.Spec) { s.MemoryBytes = 1 }, func(s *job.Spec) { s.Queues = []string{"a"} }, func(s *job.Spec) { s.Exclusive = true },
		func(s *job.Spec) { s.Wishes.Requirements = "slots > 1" }, func(s *job.Spec) { s.Wishes.Terms = map[string]float64{"mesh": 2} },
	} {
		changed := good
		edit(&changed)
		wantRefusal(t, refusalOf(t, s, changed), job.Invalid, "other requirements")
	}
	testenv.WantEqual(t, stored(t, s), 0)

	// None of that has spent it, and its arguments are free.
	good.Arguments = []string{"late"}
	first := s.AcceptFrom(s.Alice, federation.Submission{Spec: good, Key: "key"})
	wantRefusal(t, refusalOf(t, s, good), job.Invalid, "has been used")
	testenv.WantEqual(t, s.AcceptFrom(s.Alice, federation.Submission{Spec: good, Key: "key"}), first)

	late := held(t, s, program(1))
	c.outliveTickets(t, s)
	wantRefusal(t, refusalOf(t, s, late), job.Invalid, "expired at")
}

func TestATicketIsGoodOnceInARace(t *testing.T) {
	s := start(t, nil, newScripted("a", 30))
	for _, firm := range []bool{false, true} {
		spec := wishing(program(1), "ticket", offersTo(t, s, s.Alice, program(1), firm)[0].Ticket)
		var accepted atomic.Int32
		var racing sync.WaitGroup
		for range 10 {
			racing.Go(func() {
				if err := refusalOf(t, s, spec); err == nil {
					accepted.Add(1)
				} else {
					wantRefusal(t, err, job.Invalid, "has been used")
				}
			})
		}
		racing.Wait()
		testenv.WantEqual(t, accepted.Load(), 1)
	}
	testenv.WantEqual(t, s.Slots().Used, 2)
}

func TestHeldSlotsAreUsedUntilTheTicketIsClaimedOrExpires(t *testing.T) {
	var c clock
	s := start(t, c.install, newScripted("a", 3))
	claimed, _ := held(t, s, program(1)), held(t, s, program(2))
	wantSlots(t, s, job.Slots{Total: 3, Used: 3})
	testenv.WantEqual(t, offersTo(t, s, s.Bob, program(1), true), []job.Offer{})

	earlier := s.AcceptFrom(s.Bob, federation.Submission{Spec: program(2)})
	s.Await(s.Accept(claimed), job.Running)
	wantSlots(t, s, job.Slots{Total: 3, Used: 3, Running: 1, Waiting: 1})
	c.outliveTickets(t, s)
	s.Await(earlier, job.Running)
	wantSlots(t, s, job.Slots{Total: 3, Used: 3, Running: 2})
}

func TestHoldsAreCappedForEachIdentity(t *testing.T) {
	s := start(t, brokering(federation.Brokering{MaxHolds: 2}), newScripted("a", 20))
	specs := make(chan job.Spec, 10)
	var racing sync.WaitGroup
	for range cap(specs) {
		racing.Go(func() {
			if offers, err := s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: program(1), Firm: true}); err != nil {
				wantRefusal(t, err, job.OverLimit, "broker.max_holds")
			} else {
				specs <- wishing(program(1), "ticket", offers[0].Ticket)
			}
		})
	}
	racing.Wait()
	testenv.WantEqual(t, len(specs), 2)
	testenv.WantEqual(t, offersTo(t, s, s.Bob, program(1), true)[0].Firm, true)
	s.Await(s.Accept(<-specs), job.Running)
	held(t, s, program(1))
}

func TestAClaimThatAwaitsUploadsKeepsItsSlotsUntilTheTicketExpires(t *testing.T) {
	var c clock
	a := newScripted("a", 3)
	s := start(t, c.install, a)
	spec := program(1)
	spec.StageIn = []job.Transfer{{Path: "in"}}
	prompt, slow, cancelled := s.Accept(held(t, s, spec)), s.Accept(held(t, s, spec)), s.Accept(held(t, s, spec))
	wantSlots(t, s, job.Slots{Total: 3, Used: 3})
	testenv.Must(s.Cancel(t.Context(), s.Alice, cancelled))
	s.Await(cancelled, job.Cancelled)
	wantSlots(t, s, job.Slots{Total: 3, Free: 1, Used: 2})

	upload := func(id job.ID) {
		put(t, s, id, "in", "x")
		testenv.Must(s.Uploaded(t.Context(), s.Alice, id, "in", 1))
	}
	wide := s.AcceptFrom(s.Bob, federation.Submission{Spec: program(2)})
	upload(prompt)
	s.Await(prompt, job.Running)
	c.outliveTickets(t, s)
	s.Await(wide, job.Running)
	upload(slow)
	wantSlots(t, s, job.Slots{Total: 3, Used: 3, Running: 2, Waiting: 1})
	a.exit(wide, 0)
	s.Await(slow, job.Running)
}

func TestTicketsAndHoldsOutliveARestart(t *testing.T) {
	var c clock
	a := newScripted("a", 3)
	s := start(t, c.install, a)
	used, kept, _ := held(t, s, program(1)), held(t, s, program(1)), held(t, s, program(1))
	s.Await(s.Accept(used), job.Running)
	s.Start(a.settings())
	wantSlots(t, s, job.Slots{Total: 3, Used: 3, Running: 1})
	wantRefusal(t, refusalOf(t, s, used), job.Invalid, "has been used")
	s.Await(s.Accept(kept), job.Running)
	waiting := s.Accept(program(1))
	c.outliveTickets(t, s)
	s.Await(waiting, job.Running)
}

func TestAFederationWithTheSameSecretChecksATicket(t *testing.T) {
	sites := func() []*scripted { return []*scripted{newScripted("big", 9), newScripted("small", 1)} }
	s := start(t, nil, sites()...)
	twin := start(t, func(twin *fedtest.Site) { twin.Options.Secret = s.Options.Secret }, sites()...)
	spec := wishing(program(1), "ticket", offersTo(t, s, s.Alice, program(1), false)[1].Ticket)
	_, err := twin.Submit(t.Context(), twin.Bob, federation.Submission{Spec: spec})
	wantRefusal(t, err, job.Invalid, "somebody else")
	testenv.WantEqual(t, ranOn(twin, twin.Alice, spec), "small")
}

func TestAClaimedJobMovesAfterAKnownFailure(t *testing.T) {
	big := newScripted("big", 9)
	s := start(t, retrying(federation.Retry{Moves: 1}), big, newScripted("small", 1))
	id := s.Accept(held(t, s, program(1)))
	big.fails(t, id, job.SiteFailed)
	s.Until(id, func(j *job.Job) bool { return j.State == job.Running && j.Backend() == "small" })
	wantSlots(t, s, job.Slots{Total: 10, Free: 9, Used: 1, Running: 1})
}

func TestATicketThatIsMadeFirmIsStillGoodOnce(t *testing.T) {
	s := start(t, nil, newScripted("big", 9), newScripted("small", 2))
	loose := wishing(program(1), "ticket", offersTo(t, s, s.Alice, program(1), false)[1].Ticket)
	again := func(firm bool) error {
		_, err := s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: loose, Firm: firm})
		return err
	}
	wantRefusal(t, again(false), job.Invalid, "only to be made firm")
	firm := held(t, s, loose)
	wantRefusal(t, again(true), job.Invalid, "made firm already")
	testenv.WantEqual(t, ranOn(s, s.Alice, loose), "small")
	wantSlots(t, s, job.Slots{Total: 11, Free: 10, Used: 1, Running: 1})
	testenv.WantEqual(t, strings.Count(errors.Join(again(true), refusalOf(t, s, firm)).Error(), "has been used"), 2)
}
