package federation_test

import (
	"context"
	"errors"
	"net/url"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

func inside(id job.ID, slots int) job.Spec {
	return job.Spec{Executable: "program", Slots: slots, Wishes: job.Wishes{Reservation: id}}
}

func (d *desk) wantWhy(id job.ID, words string) {
	d.t.Helper()
	testenv.WantEqual(d.t, testenv.Must(d.Job(d.t.Context(), d.Alice, id)).State, job.Waiting)
	testenv.WantError(d.t, errors.New(testenv.Must(d.Why(d.t.Context(), d.Alice, id))[0].Reason), words)
}

func TestJobsRunInTheirReservationWhichCountsAsUsed(t *testing.T) {
	a, b := newScripted("a", 8), newManager("b", 8)
	a.adjust = func(s *federation.BackendSettings) { s.Attributes.Price = job.Unit }
	d := openDesk(t, nil, a, b.scripted)
	r := d.book(d.ask(0, on("a", 4), on("b", 2)))
	narrow, wide, third := d.Accept(inside(r.ID, 2)), d.Accept(inside(r.ID, 4)), d.Accept(inside(r.ID, 3))
	d.wantWhy(narrow, "is reserved from")
	wantSlots(t, d.Site, job.Slots{Total: 16, Free: 16, Waiting: 3})
	long := inside(r.ID, 1)
	long.WallTime = 601
	for words, spec := range map[string]job.Spec{"it has 4 slots on a, 2 slots on b": inside(r.ID, 5), "lasts 10m0s": long} {
		_, err := d.Submit(t.Context(), d.Alice, federation.Submission{Spec: spec})
		testenv.WantError(t, err, words)
	}

	d.goTo(r.Start)
	testenv.WantEqual(t, []string{d.Await(narrow, job.Queued).Backend(), d.Await(wide, job.Running).Backend()}, []string{"b", "a"})
	wantSlots(t, d.Site, job.Slots{Total: 16, Free: 10, Used: 6, Running: 1, Waiting: 2})
	d.wantWhy(third, "has its reserved slots in use")
	b.edit(func() {
		for token := range b.held {
			testenv.WantEqual(t, b.submitted[narrow].Booking, &federation.Booked{Handle: "handle-" + token, End: r.End})
		}
	})
	a.exit(wide, 0)
	d.Await(third, job.Running)

	r = d.must(r.ID, reservation.Modify, reservation.Request{Duration: 1200})
	d.goTo(r.End)
	d.reaches(r.ID, reservation.Released)
	testenv.WantError(t, d.Await(third, job.Failed).Failure, "its reservation ended")
	wantSlots(t, d.Site, job.Slots{Total: 16, Free: 16})
	_, err := d.Submit(t.Context(), d.Alice, federation.Submission{Spec: inside(r.ID, 1)})
	testenv.WantError(t, err, "has ended")
	var slotSeconds float64
	var cost job.Money
	for record, err := range d.Usage(t.Context(), d.Alice, usage.Filter{}) {
		testenv.Check(t, err)
		if cost += record.Cost; record.Kind == usage.Booking {
			slotSeconds += float64(record.Slots) * record.WallSeconds
		}
	}
	testenv.WantEqual(t, []float64{slotSeconds, float64(cost / job.Unit)}, []float64{6 * 1200, 4 * 20})
}

func TestOrdinaryJobsFillOnlyTheGaps(t *testing.T) {
	a := newScripted("a", 4)
	d := openDesk(t, nil, a)
	r := d.book(d.ask(0, on("a", 3)))
	d.goTo(r.Start.Add(-time.Hour))
	limited := func(minutes job.Seconds) job.Spec { return job.Spec{Executable: "program", WallTime: minutes * 60} }
	endless, kept, long, short := d.Accept(program(1)), d.Accept(program(1)), d.Accept(limited(61)), d.Accept(limited(30))
	d.Await(endless, job.Running)
	d.Await(short, job.Running)
	d.wantWhy(kept, "needs it for a reservation")
	d.wantWhy(long, "needs it for a reservation")

	// The calendar knows the jobs too.
	_, command := d.try("", reservation.Reserve, reservation.Request{Duration: 60, Slots: 4})
	testenv.WantError(t, command.Failure, "a job with no time limit")
	if gap := d.book(reservation.Request{Duration: 60, Slots: 3}); gap.Start.Sub(r.Start.Add(-30*time.Minute)).Abs() > 20*time.Second {
		t.Errorf("the booking starts at %s, and the job's limit ends half an hour before %s", gap.Start, r.Start)
	}

	// This backend does not end the short job at its limit.
	d.goTo(r.Start)
	d.Until(short, func(j *job.Job) bool { return j.State != job.Running })
	d.Await(d.Accept(inside(r.ID, 3)), job.Running)
	d.must(r.ID, reservation.Release, reservation.Request{})
	d.Await(kept, job.Running)
	d.Await(long, job.Running)
}

func TestThePartsOfAMultiJobPassTheirBarrierTogetherOrNotAtAll(t *testing.T) {
	a := newScripted("a", 8)
	d := openDesk(t, func(s *fedtest.Site) { s.Settings.Endpoint.URL = "https://localhost:1" }, a)
	part := func(name string, part, slots int) federation.Submission {
		spec := program(slots)
		spec.Wishes.Together = job.Together{Name: name, Part: part, Parts: 2}
		return federation.Submission{Spec: spec}
	}
	arrive := func(ctx context.Context, id job.ID, host string) ([]string, error) {
		d.Await(id, job.Running)
		var address string
		a.edit(func() { address = a.submitted[id].Spec.Environment["GRIDGATE_BARRIER"] })
		return d.Arrive(ctx, id, testenv.Must(url.Parse(address)).Query().Get("pass"), host)
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()

	first, second := d.AcceptFrom(d.Alice, part("good", 1, 1)), d.AcceptFrom(d.Alice, part("good", 2, 1))
	testenv.WantEqual(t, len(testenv.Must(arrive(impatient, second, "two"))), 0)
	_, err := d.Arrive(t.Context(), first, "guess", "one")
	testenv.WantError(t, err, "pass is wrong")
	testenv.WantEqual(t, testenv.Must(arrive(t.Context(), first, "one")), []string{"one", "two"})
	a.exit(first, 1)
	d.Await(first)
	testenv.WantEqual(t, testenv.Must(arrive(t.Context(), second, "two")), []string{"one", "two"})
	_, err = d.Submit(t.Context(), d.Alice, part("good", 1, 1))
	testenv.WantError(t, err, "has its part 1 already")

	first, second = d.AcceptFrom(d.Alice, part("dies", 1, 1)), d.AcceptFrom(d.Alice, part("dies", 2, 1))
	d.Await(second, job.Running)
	a.exit(second, 127)
	testenv.WantError(t, d.Await(first, job.Cancelled).Failure, "part 2 ended before its program could start")

	first = d.AcceptFrom(d.Alice, part("refused", 1, 1))
	_, err = d.Submit(t.Context(), d.Alice, part("refused", 2, 9))
	testenv.WantError(t, err, "has 8 slots")
	testenv.WantError(t, d.Await(first, job.Cancelled).Failure, "part 2 was refused")

	first, second = d.AcceptFrom(d.Alice, part("late", 1, 1)), d.AcceptFrom(d.Alice, part("late", 2, 8))
	testenv.Must(arrive(impatient, first, "one"))
	d.advance(t, d.Site, 5*time.Minute)
	_, err = arrive(t.Context(), first, "one")
	testenv.WantError(t, err, "part 2 did not arrive within 5m0s")
	d.Await(second, job.Cancelled)
}
