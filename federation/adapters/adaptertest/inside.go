package adaptertest

import (
	"context"
	"strings"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// jobsAndBookings books the whole site through a federation, so that a job can run there only inside the booking.
func jobsAndBookings(t *testing.T, harness ReserverHarness) {
	empty, tr := harness.List(), &trial{t: t, Site: fedtest.New(t)}
	tr.Alice.Reserve.Reserve = true
	backend := harness.Open(t)
	tr.start(backend)
	whole := reservation.Request{Duration: 600, Sites: []reservation.Site{{Backend: "site", Slots: siteSlots}}}

	// A job outside has its slots until its limit.
	early := testenv.NewGate(t, tr.Shared, "early")
	spec := fedtest.Shell(early.Wait())
	spec.WallTime = 3600
	outside := tr.Accept(spec)
	early.Reached()
	tr.Await(outside, job.Running)
	behind := tr.commits("", reservation.Reserve, whole)
	if wait := time.Until(behind.Start); wait < 55*time.Minute || wait > 65*time.Minute {
		t.Errorf("behind a job of an hour, the booking is %+v", behind)
	}
	tr.commits(behind.ID, reservation.Release, reservation.Request{})
	early.Open()
	tr.finishes(outside, 0)
	tr.until("the site to be idle", func() bool { return isIdle(t, backend) })

	r := tr.commits("", reservation.Reserve, whole)
	inside := func(script string, slots int) job.ID {
		spec := fedtest.Shell(script)
		spec.Slots, spec.Wishes.Reservation = slots, r.ID
		return tr.Accept(spec)
	}
	gate := tr.gate()
	brief, endless := inside("echo inside", 2), inside(gate.Wait(), 1)
	tr.finishes(brief, 0)
	tr.holds(brief, "out", "inside\n")
	gate.Reached()
	tr.Await(endless, job.Running)
	testenv.WantEqual(t, tr.Slots().Used, siteSlots)
	site := testenv.Must(backend.Probe(t.Context()))
	testenv.WantEqual(t, [2]int{site.Slots, site.Foreign}, [2]int{siteSlots, 0})

	longer, failure := tr.order(r.ID, reservation.Modify, reservation.Request{Duration: 1200})
	if testenv.Must(tr.Availability(t.Context(), tr.Alice, "", reservation.Window{}))[0].Fixed {
		testenv.WantError(t, failure, "cannot change a reservation that has begun")
	} else if longer.Length() != 20*time.Minute {
		t.Errorf("the booking was not extended: %v", failure)
	}
	tr.finishes(inside("exit 3", 1), 3)

	tr.commits(r.ID, reservation.Release, reservation.Request{})
	tr.Await(endless, job.Cancelled)
	tr.until("the site to drop the reservation", func() bool { return strings.TrimSpace(harness.List()) == strings.TrimSpace(empty) })
	tr.finishes(tr.Accept(fedtest.Shell("true")), 0)
}

func isIdle(t *testing.T, backend federation.Backend) bool {
	hour := reservation.Window{Start: time.Now(), End: time.Now().Add(time.Hour)}
	steps := testenv.Must(backend.(federation.Reserver).Room(t.Context(), hour))[0].Steps
	return len(steps) == 0 || (len(steps) == 1 && steps[0].Free == siteSlots)
}

// order commits a command of Alice's, and says why if it was aborted.
func (tr *trial) order(id job.ID, action reservation.Action, request reservation.Request) (*reservation.Reservation, error) {
	tr.t.Helper()
	ctx, cancel := context.WithTimeout(tr.t.Context(), testenv.Patience)
	defer cancel()
	r, command, err := tr.Order(ctx, tr.Alice, reservation.Order{Reservation: id, Action: action, Request: request, Commit: true})
	testenv.Check(tr.t, err)
	r, err = tr.AwaitReservation(ctx, tr.Alice, r.ID, func(r *reservation.Reservation) bool { return r.Command(command.ID).State.Final() })
	testenv.Check(tr.t, err)
	if failure := r.Command(command.ID).Failure; failure != nil {
		return r, failure
	}
	return r, nil
}

func (tr *trial) commits(id job.ID, action reservation.Action, request reservation.Request) *reservation.Reservation {
	tr.t.Helper()
	r, err := tr.order(id, action, request)
	testenv.Check(tr.t, err)
	return r
}

// until polls for what only the site knows.
func (tr *trial) until(what string, met func() bool) {
	tr.t.Helper()
	for deadline := time.Now().Add(testenv.Patience); !met(); <-time.After(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			tr.t.Fatal("gave up waiting for " + what)
		}
	}
}
