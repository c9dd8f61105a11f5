package federation_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func withLinks(links ...federation.Link) func(*fedtest.Site) {
	return func(s *fedtest.Site) { s.Settings.Reserving.Links = links }
}

func TestTheCoAllocatorFindsTheEarliestSitesAndLinks(t *testing.T) {
	a, b, c := newManager("a", 16), newScripted("b", 16), newManager("c", 8)
	d := openDesk(t, withLinks(
		federation.Link{Name: "a-hub", Between: [2]string{"a", "hub"}, Capacity: 1e9}, federation.Link{Name: "hub-b", Between: [2]string{"hub", "b"}, Capacity: 2e9},
	), a.scripted, b, c.scripted)
	d.book(reservation.Request{Start: d.noon, Duration: 300, Paths: []reservation.Path{{Link: "a-hub", Bandwidth: 1}}})

	r := d.book(reservation.Request{NotBefore: d.noon, Duration: 600, Slots: 32, MaxSites: 3, Bandwidth: 1e9})
	testenv.WantEqual(t, r.Start.Sub(d.noon), 5*time.Minute)
	testenv.WantEqual(t, r.Parts, []reservation.Part{{Backend: "a", Slots: 16}, {Backend: "b", Slots: 16}, {Link: "a-hub", Bandwidth: 1e9}, {Link: "hub-b", Bandwidth: 1e9}})
	a.wantHolds(t, reservation.Span{Window: r.Window, Amount: 16})

	refused, command := d.try("", reservation.Reserve, d.ask(0, on("b", 1), on("c", 1)))
	testenv.WantError(t, command.Failure, "the earliest start that fits is "+r.End.UTC().Format(time.RFC3339))
	if command.Failure.Code != reservation.NoRoom || !command.Earliest.Equal(r.End) || refused.State != reservation.Released {
		t.Errorf("the refusal is %+v", refused)
	}

	testenv.WantEqual(t, d.must(r.ID, reservation.Release, reservation.Request{}).State, reservation.Released)
	testenv.WantEqual(t, len(a.spans())+len(c.spans()), 0)
	d.book(d.ask(0, on("b", 1), on("c", 1)))
}

func TestRequestsThatCouldNeverBeMetAreRefusedByName(t *testing.T) {
	plain := newScripted("plain", 4)
	plain.site.HasQueue = true
	d := openDesk(t, withLinks(federation.Link{Name: "wire", Between: [2]string{"a", "b"}, Capacity: 1e9}), newScripted("a", 4), newScripted("b", 4), plain)
	bounded := d.Alice
	bounded.Reserve = reservation.Grant{Reserve: true, Slots: 5, Horizon: reservation.Horizon(time.Hour)}
	one := []reservation.Site{on("a", 1)}
	for words, c := range map[string]struct {
		who     certs.Identity
		request reservation.Request
	}{
		"may not reserve":                      {d.Bob, d.ask(0, one...)},
		"is in the past":                       {d.Alice, d.ask(-3000, one...)},
		"is too short: the least is 5s":        {d.Alice, reservation.Request{Duration: 1, Sites: one}},
		"too short for a duration of 10m0s":    {d.Alice, reservation.Request{NotBefore: d.noon, EndBy: d.noon.Add(time.Minute), Duration: 600, Sites: one}},
		"as far ahead as you may reserve":      {bounded, d.ask(0, one...)},
		"you may reserve 5":                    {bounded, reservation.Request{Duration: 60, Slots: 6}},
		"a has 4 slots, and the request":       {d.Alice, d.ask(0, on("a", 5))},
		"can be reserved is 8, on 2 sites":     {d.Alice, reservation.Request{Duration: 60, Slots: 9}},
		"can be reserved is 4, on 1 site":      {d.Alice, reservation.Request{Duration: 60, Slots: 5, MaxSites: 1}},
		"plain takes no reservations":          {d.Alice, d.ask(0, on("plain", 1))},
		`no backend "nowhere"`:                 {d.Alice, d.ask(0, on("nowhere", 1))},
		"there is no link between a and plain": {d.Alice, reservation.Request{Duration: 60, Paths: []reservation.Path{{From: "a", To: "plain", Bandwidth: 1}}}},
		"no link named wire can carry 2Gbit":   {d.Alice, reservation.Request{Duration: 60, Paths: []reservation.Path{{Link: "wire", Bandwidth: 2e9}}}},
	} {
		_, _, err := d.Order(t.Context(), c.who, reservation.Order{Action: reservation.Reserve, Request: c.request})
		testenv.WantError(t, err, words)
	}
	for r, err := range d.Reservations(t.Context(), d.Admin) {
		t.Errorf("a refusal has left %+v (%v)", r, err)
	}

	r, bob := d.book(d.ask(0, one...)), d.Bob
	bob.Reserve.Reserve = true
	_, read := d.Reservation(t.Context(), bob, r.ID)
	_, decided := d.Decide(t.Context(), bob, r.ID, r.Commands[0].ID, reservation.Aborted)
	_, used := d.Submit(t.Context(), bob, federation.Submission{Spec: inside(r.ID, 1)})
	errs := []error{read, decided, used}
	for _, action := range []reservation.Action{reservation.Reserve, reservation.Modify, reservation.Release} {
		_, _, err := d.Order(t.Context(), bob, reservation.Order{Reservation: r.ID, Command: r.Commands[0].ID, Action: action})
		errs = append(errs, err)
	}
	for _, err := range errs {
		testenv.WantError(t, err, "you have no reservation")
	}
}

func TestADrainedBackendIsNamedInTheRefusal(t *testing.T) {
	d := openDesk(t, nil, newScripted("a", 4))
	testenv.Check(t, d.SetDrained(t.Context(), d.Admin, "a", true))
	_, command := d.try("", reservation.Reserve, d.ask(0, on("a", 1)))
	testenv.WantError(t, command.Failure, "a is closed at present")
}

func TestARefusalAbortsTheOthersAndTheNextCandidateIsTried(t *testing.T) {
	for name, failure := range map[string]error{"silent": errSilent, "unwilling": job.Errorf(job.Refused, "not you"), "busy": job.Errorf(reservation.NoRoom, "busy")} {
		t.Run(name, func(t *testing.T) {
			a, b, c := newManager("a", 8), newManager("b", 6), newManager("c", 4)
			b.fails["prepare"] = failure
			d := openDesk(t, nil, a.scripted, b.scripted, c.scripted)
			r := d.book(reservation.Request{Start: d.noon, Duration: 600, Slots: 12})
			testenv.WantEqual(t, r.Parts, []reservation.Part{{Backend: "a", Slots: 8}, {Backend: "c", Slots: 4}})
			testenv.WantEqual(t, []int{len(a.spans()), len(b.spans()), len(c.spans())}, []int{1, 0, 1})

			_, command := d.try("", reservation.Reserve, d.ask(60, on("a", 1), on("b", 1)))
			testenv.WantError(t, command.Failure, map[string]string{"silent": "b does not answer", "unwilling": "b refuses (not you)", "busy": "no room at that time"}[name])
			testenv.WantEqual(t, len(a.spans()), 1)
		})
	}
}

func TestAPreparedCommandHoldsItsRoomUntilItIsDecidedOrExpires(t *testing.T) {
	a := newManager("a", 4)
	d := openDesk(t, nil, a.scripted)
	id := testenv.Must(d.CreateReservation(t.Context(), d.Alice)).ID
	order := reservation.Order{Reservation: id, Action: reservation.Reserve, Request: d.ask(0, on("a", 4))}
	ends := func(command job.ID) *reservation.Reservation {
		return d.until(id, func(r *reservation.Reservation) bool { return r.Command(command).State.Final() })
	}

	_, aborted := d.order(d.Alice, order)
	_, rival := d.try("", reservation.Reserve, order.Request)
	testenv.WantEqual(t, rival.State, reservation.Aborted)
	testenv.Must(d.Decide(t.Context(), d.Alice, id, aborted.ID, reservation.Aborted))
	testenv.WantEqual(t, ends(aborted.ID).State, reservation.Created)
	testenv.WantEqual(t, len(a.spans()), 0)

	_, expired := d.order(d.Alice, order)
	d.goTo(expired.Expires)
	ends(expired.ID)
	_, err := d.Decide(t.Context(), d.Alice, id, expired.ID, reservation.Committed)
	testenv.WantError(t, err, "not committed in time")
	testenv.WantEqual(t, len(a.spans()), 0)

	order.Command = "mine"
	for range 2 {
		d.order(d.Alice, order)
		testenv.Must(d.Decide(t.Context(), d.Alice, id, "mine", reservation.Committed))
	}
	testenv.WantEqual(t, ends("mine").State, reservation.Reserved)
	testenv.WantEqual(t, len(a.spans()), 1)
}

func TestAModifyTakesEffectWholeOrNotAtAll(t *testing.T) {
	a, fixed := newManager("a", 4), newManager("fixed", 4)
	fixed.fixed = true
	d := openDesk(t, nil, a.scripted, fixed.scripted)
	r := d.book(d.ask(0, on("a", 4), on("fixed", 2)))
	wantWhole := func(slots, beside int64) {
		t.Helper()
		testenv.WantEqual(t, testenv.Must(d.Reservation(t.Context(), d.Alice, r.ID)).Booking, r.Booking)
		a.wantHolds(t, reservation.Span{Window: r.Window, Amount: slots})
		fixed.wantHolds(t, reservation.Span{Window: r.Window, Amount: beside})
	}
	r = d.must(r.ID, reservation.Modify, reservation.Request{Duration: 1200})
	testenv.WantEqual(t, r.Length(), 20*time.Minute)
	wantWhole(4, 2)

	// The replacement has no room beside the old one.
	_, command := d.try(r.ID, reservation.Modify, reservation.Request{Sites: []reservation.Site{on("a", 1), on("fixed", 3)}})
	testenv.WantError(t, command.Failure, "no room at that time")
	fixed.edit(func() { fixed.fails["prepare"] = errSilent })
	_, command = d.try(r.ID, reservation.Modify, reservation.Request{Duration: 2400})
	testenv.WantError(t, command.Failure, "fixed does not answer")
	wantWhole(4, 2)

	// A part that stays as it is needs no word from its site.
	r = d.must(r.ID, reservation.Modify, reservation.Request{Sites: []reservation.Site{on("a", 1), on("fixed", 2)}})
	wantWhole(1, 2)
	fixed.edit(func() { delete(fixed.fails, "prepare") })
	r = d.must(r.ID, reservation.Modify, d.ask(60))
	wantWhole(1, 2)

	d.goTo(r.Start)
	d.reaches(r.ID, reservation.Activated)
	_, command = d.try(r.ID, reservation.Modify, reservation.Request{Duration: 2400})
	testenv.WantError(t, command.Failure, "fixed cannot change a reservation that has begun")
	_, _, err := d.Order(t.Context(), d.Alice, reservation.Order{Reservation: r.ID, Action: reservation.Modify, Request: d.ask(90)})
	testenv.WantError(t, err, "only its duration can change")
	wantWhole(1, 2)
}

func TestALostPartEndsInErrorWithTheOthersReleased(t *testing.T) {
	for _, call := range []string{"commit", "activate"} {
		t.Run(call, func(t *testing.T) {
			a, b := newManager("a", 4), newManager("b", 4)
			b.fails[call] = job.Errorf(job.WrongState, "too late")
			d := openDesk(t, nil, a.scripted, b.scripted)
			r, _ := d.try("", reservation.Reserve, d.ask(0, on("a", 1), on("b", 1)))
			d.goTo(d.noon)
			if r = d.reaches(r.ID, reservation.Error); len(a.spans())+len(b.spans()) > 0 {
				t.Errorf("the sites keep %v and %v", a.spans(), b.spans())
			}
			testenv.WantError(t, fmt.Errorf("%s", r.Reason), "b refuses (too late)")
			testenv.WantEqual(t, d.Slots().Used, 0)
		})
	}
}

func TestASiteThatIsSilentUntilTheStartLosesTheBooking(t *testing.T) {
	a, b := newManager("a", 4), newManager("b", 4)
	b.fails["commit"], b.fails["unbook"] = errSilent, errSilent
	d := openDesk(t, nil, a.scripted, b.scripted)
	r, _, err := d.Order(t.Context(), d.Alice, reservation.Order{Action: reservation.Reserve, Request: d.ask(0, on("a", 1), on("b", 1)), Commit: true})
	testenv.Check(t, err)
	b.await(t, func() bool { return b.calls["commit"] > 0 })
	d.goTo(d.noon.Add(time.Minute))
	d.reaches(r.ID, reservation.Error)
	testenv.WantEqual(t, []int{len(a.spans()), len(b.spans())}, []int{0, 1})
	b.edit(func() { clear(b.fails) })
	b.wantHolds(t, reservation.Span{})
}

func TestARestartAtAnyCallLeavesTheBookingWholeOrAbsent(t *testing.T) {
	for _, call := range []string{"room", "prepare", "commit", "abort", "unbook"} {
		t.Run(call, func(t *testing.T) {
			a, b := newManager("a", 4), newManager("b", 4)
			if b.hangs = call; call == "abort" {
				a.fails["prepare"] = job.Errorf(job.Refused, "no")
			}
			d := openDesk(t, nil, a.scripted, b.scripted)
			order, want := reservation.Order{Action: reservation.Reserve, Request: d.ask(0, on("a", 4), on("b", 4)), Commit: true}, 1
			if call == "unbook" {
				order.Reservation, order.Action = d.book(order.Request).ID, reservation.Release
			}
			r, command, err := d.Order(t.Context(), d.Alice, order)
			testenv.Check(t, err)
			b.await(t, func() bool { return b.calls[call] > 0 })
			d.Stop()
			b.edit(func() { b.hangs = "" })
			d.Start(settingsOf(a.scripted, b.scripted)...)

			r = d.until(r.ID, func(r *reservation.Reservation) bool { return r.Command(command.ID).State.Final() })
			if call == "abort" || call == "unbook" {
				want = 0
			}
			testenv.WantEqual(t, r.State, []reservation.State{reservation.Released, reservation.Reserved}[want])
			testenv.WantEqual(t, []int{len(a.spans()), len(b.spans())}, []int{want, want})
		})
	}
}

func TestConcurrentRequestsNeverOverbook(t *testing.T) {
	a, b, c := newManager("a", 8), newScripted("b", 8), newScripted("c", 8)
	d := openDesk(t, withLinks(federation.Link{Name: "wire", Between: [2]string{"a", "b"}, Capacity: 10}), a.scripted, b, c)
	random, names := rand.New(rand.NewPCG(8, 8)), []string{"a", "b", "c"}
	orders, ids := make([]reservation.Order, 50), make(chan job.ID)
	for i := range orders {
		sites := random.Perm(3)
		request := d.ask(random.IntN(20), on(names[sites[0]], 1+random.IntN(8)), on(names[sites[1]], 1+random.IntN(8)))
		if request.Paths = []reservation.Path{{Link: "wire", Bandwidth: 4}}; i%5 > 0 {
			request.Start, request.NotBefore = time.Time{}, request.Start
		}
		go func() {
			r, _, err := d.Order(t.Context(), d.Alice, reservation.Order{Action: reservation.Reserve, Request: request, Commit: true})
			if err != nil {
				panic(err)
			}
			ids <- r.ID
		}()
	}
	var booked []*reservation.Reservation
	for range orders {
		if r := d.until(<-ids, func(r *reservation.Reservation) bool { return r.State != reservation.Created }); r.State == reservation.Reserved {
			booked = append(booked, r)
		}
	}
	if len(booked) < 40 {
		t.Errorf("%d were booked, and 40 could start at any time", len(booked))
	}
	for _, at := range booked {
		used := map[string]int64{}
		for _, r := range booked {
			for _, part := range r.Parts {
				if r.Overlaps(reservation.Window{Start: at.Start, End: at.Start.Add(time.Second)}) {
					used[part.Backend+part.Link] += part.Amount()
				}
			}
		}
		if max(used["a"], used["b"], used["c"]) > 8 || used["wire"] > 10 {
			t.Errorf("at %s the bookings take %v", at.Start, used)
		}
	}

	before := testenv.Must(d.Availability(t.Context(), d.Alice, "b", reservation.Window{Start: d.noon, End: d.noon.Add(24 * time.Hour)}))
	d.Start(settingsOf(a.scripted, b, c)...)
	testenv.WantEqual(t, testenv.Must(d.Availability(t.Context(), d.Alice, "b", reservation.Window{Start: d.noon, End: d.noon.Add(24 * time.Hour)})), before)
	if calendar.Of(&before[0]).IsEmpty() {
		t.Error("the timeline shows no booking")
	}
}

func TestALinksCommandsRunAtTheStartAndTheEnd(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	note := func(word string) []string {
		return []string{"sh", "-c", `echo $1 $GRIDGATE_LINK $GRIDGATE_BANDWIDTH $GRIDGATE_TOTAL_BANDWIDTH >>"$0"`, log, word}
	}
	d := openDesk(t, withLinks(
		federation.Link{Name: "wire", Between: [2]string{"x", "y"}, Capacity: 10, Start: note("start"), End: note("end")},
		federation.Link{Name: "broken", Between: [2]string{"y", "z"}, Capacity: 10, Start: []string{"false"}},
	), newScripted("a", 1))
	over := func(minutes int, to string, bandwidth reservation.Bandwidth) *reservation.Reservation {
		request := d.ask(minutes)
		request.Paths = []reservation.Path{{From: "x", To: to, Bandwidth: bandwidth}}
		return d.book(request)
	}
	first, second, third := over(0, "y", 3), over(5, "y", 4), over(20, "z", 1)
	d.must(over(60, "y", 9).ID, reservation.Release, reservation.Request{})
	for _, step := range []struct {
		at    time.Time
		id    job.ID
		state reservation.State
	}{
		{first.Start, first.ID, reservation.Activated}, {second.Start, second.ID, reservation.Activated}, {first.End, first.ID, reservation.Released},
		{second.End, second.ID, reservation.Released}, {third.Start, third.ID, reservation.Error},
	} {
		d.goTo(step.at)
		d.reaches(step.id, step.state)
	}
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(log))), "start wire 3 3\nstart wire 4 7\nend wire 3 4\nend wire 4 0\nstart wire 1 1\nend wire 1 0\n")
}
