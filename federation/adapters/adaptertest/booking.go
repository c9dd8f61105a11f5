package adaptertest

import (
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
	"gridgate/internal/testenv"
)

// bookingLife makes every call twice, the second time as after a restart.
func bookingLife(d *diary) {
	restarted := *d
	restarted.Reserver = reserverOf(d.t, d.harness.Open)
	hold := d.do(prepare, d.hold(5, 1, 3))
	handle := hold.Handle
	testenv.WantEqual(d.t, restarted.do(prepare, hold).Handle, handle)
	d.wantListed(hold, 1)
	restarted.do(commit, d.do(commit, hold))
	restarted.do(activate, d.do(activate, hold))
	d.wantTaken(hold.To)
	d.end(hold)
	restarted.do(unbook, hold)
	d.wantCode(commit(d, hold), job.NotFound)
	d.wantCode(activate(d, hold), job.NotFound)
}

func aborts(d *diary) {
	other, hold := d.book(d.hold(1, 1, 2)), d.hold(2, 1, 2)
	d.do(prepare, d.do(abort, hold))
	d.wantListed(d.do(abort, d.do(abort, hold)), 0)
	d.wantTaken(other.To)
	d.end(other)
}

func noRoom(d *diary) {
	first, second, huge := d.book(d.hold(6, 1, 3)), d.hold(3, 2, 4), d.hold(siteSlots+1, 8, 9)
	d.wantCode(prepare(d, second), reservation.NoRoom)
	d.wantListed(second, 0)
	if err := prepare(d, huge); !isRefusal(err) {
		d.t.Errorf("asking for more than the site has gave %v", err)
	}
	d.wantListed(huge, 0)

	// What Room offers is granted, to the slot and to the second.
	beside, before, after, room := d.book(d.hold(2, 1, 3)), d.hold(siteSlots, 0, 1), d.hold(siteSlots, 0, 1), d.room()
	start, _ := calendar.Least{calendar.Of(&room)}.Earliest(d.at(1), time.Hour, siteSlots)
	before.To.End, after.To.Window = room.Steps[len(room.Steps)-2].At, reservation.Window{Start: start, End: d.at(4)}
	d.wantTaken(d.book(before).To, first.To, beside.To, d.book(after).To)
	d.end(before, first, beside, after)
}

func changes(d *diary) {
	hold := d.book(d.hold(3, 2, 4))
	// Longer, shorter, later, earlier, wider and narrower.
	for _, to := range []reservation.Span{d.span(3, 2, 6), d.span(3, 2, 5), d.span(3, 3, 6), d.span(3, 1, 4), d.span(5, 1, 4), d.span(2, 1, 4)} {
		dropped := d.do(abort, d.do(abort, d.do(prepare, changed(hold, to))))
		d.wantTaken(dropped.From)
		hold = d.do(commit, d.book(d.do(prepare, changed(d.do(activate, hold), to))))
		d.wantTaken(to)
		d.wantListed(hold, 1)
	}
	d.end(hold)
}

// blockedChange wants the old booking whole after each refusal.
func blockedChange(d *diary) {
	hold, beside, next := d.book(d.hold(6, 1, 2)), d.book(d.hold(1, 1, 4)), d.book(d.hold(6, 4, 5))
	testenv.WantError(d.t, prepare(d, changed(hold, d.span(6, 1, 5))), "no room")
	d.wantTaken(hold.To, beside.To, next.To)

	// These would fit, but not beside the old one.
	wider, longer := changed(hold, d.span(7, 1, 2)), changed(hold, d.span(6, 1, 3))
	testenv.WantError(d.t, prepare(d, wider), "no room for a replacement")
	if d.room().Fixed {
		testenv.WantError(d.t, prepare(d, longer), "no room for a replacement")
	} else {
		hold = d.book(longer)
	}
	d.wantTaken(d.do(activate, hold).To, beside.To, next.To)
	d.end(hold, beside, next)
}

func lostAnswers(d *diary) {
	deaf := *d
	deaf.Reserver = reserverOf(d.t, d.harness.OpenDeaf)
	unheard := func(call func(*diary, *federation.Hold) error, hold *federation.Hold) *federation.Hold {
		d.t.Helper()
		if err := call(&deaf, hold); err == nil || isRefusal(err) {
			d.t.Fatalf("a lost answer gave %v", err)
		}
		return hold
	}
	dropped := unheard(prepare, d.hold(2, 1, 2))
	d.wantListed(dropped, 1)
	d.wantListed(d.do(abort, dropped), 0)

	hold := d.book(unheard(prepare, d.hold(2, 1, 3)))
	d.wantListed(hold, 1)
	for _, to := range []reservation.Span{d.span(2, 2, 5), d.span(3, 2, 5)} {
		d.do(abort, unheard(abort, unheard(prepare, changed(hold, to))))
		d.wantTaken(hold.To)
		hold = d.do(commit, unheard(commit, d.do(prepare, unheard(prepare, changed(hold, to)))))
		d.wantTaken(to)
		d.wantListed(hold, 1)
	}
	// A change that should have been refused is not taken for granted when it is asked for again.
	next := d.book(d.hold(siteSlots, 6, 7))
	testenv.WantError(d.t, prepare(d, unheard(prepare, changed(hold, d.span(3, 2, 7)))), "no room")
	d.wantTaken(hold.To, next.To)
	d.end(unheard(unbook, hold), next)
}
