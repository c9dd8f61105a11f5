package pbs

import (
	"os"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/testenv"
)

// hours lies on a day that stays in the future, so that the commands stay the same.
func hours(from, to int) reservation.Window {
	return reservation.Window{Start: time.Date(2090, 1, 2, from, 0, 0, 0, time.UTC), End: time.Date(2090, 1, 2, to, 0, 0, 0, time.UTC)}
}

func (tp *tape) book(name string, slots int64, window reservation.Window) error {
	hold := &federation.Hold{To: reservation.Span{Window: window, Amount: slots}, MemoryBytes: 100 << 20}
	return scheduler{}.Book(tp.t.Context(), tp.run, &batch.Order{Hold: hold, Name: name, User: "nobody"})
}

func (tp *tape) booking(name string) *batch.Booking {
	found := testenv.Must(scheduler{}.Bookings(tp.t.Context(), tp.run, name))
	if len(found) != 1 {
		tp.t.Fatalf("%s names the reservations %+v", name, found)
	}
	return &found[0]
}

func (tp *tape) unbook(id string) {
	testenv.Check(tp.t, scheduler{}.Unbook(tp.t.Context(), tp.run, id))
}

func (tp *tape) reservations() {
	t, s := tp.t, scheduler{}
	testenv.Check(t, tp.book("gg-first", 6, hours(1, 2)))
	testenv.Check(t, tp.book("gg-next", 3, hours(4, 5)))
	tp.wantCode(tp.book("gg-crowded", 3, hours(1, 2)), reservation.NoRoom, "no room")
	first := tp.booking("gg-first")
	testenv.WantEqual(t, first.Span, reservation.Span{Window: hours(1, 2), Amount: 6})
	tp.wantCode(s.Move(t.Context(), tp.run, first, first.Window, hours(1, 5)), reservation.NoRoom, "no room")
	testenv.Check(t, s.Move(t.Context(), tp.run, first, first.Window, hours(2, 4)))

	outside := testenv.Must(tp.submit("", "gg-outside", endless, job.Spec{Slots: 2, WallTime: 3600}, job.Batch{}))
	tp.await(outside, batch.Running)
	taken := testenv.Must(s.Taken(t.Context(), tp.run))
	testenv.WantEqual(t, []reservation.Span{taken[0].Span, taken[1].Span}, []reservation.Span{{Window: hours(2, 4), Amount: 6}, {Window: hours(4, 5), Amount: 3}})
	if running := taken[2]; running.Amount != 2 || running.End.Year() < 2020 || len(running.Nodes) != 1 || running.Nodes[0] != first.Nodes[5] {
		t.Errorf("the job takes %+v", running)
	}
	tp.cancel(outside)
	tp.await(outside, batch.Ended)
	for _, id := range []string{first.ID, first.ID, tp.booking("gg-next").ID} {
		tp.unbook(id)
	}

	tp.admin(`qmgr -c 'set server acl_resv_user_enable=true, acl_resv_users=daemon'`)
	tp.wantCode(tp.book("gg-barred", 1, hours(1, 2)), job.Refused, "must admit the gateway's account")
	tp.admin(`qmgr -c 'set server acl_resv_user_enable=false'`)
}

func (tp *tape) jobInReservation() {
	t, s := tp.t, scheduler{}
	tp.admin(`runuser -u nobody -- pbs_rsub -N gg-begun -l select=8:ncpus=1 -R $(date -d '5 seconds' +%Y%m%d%H%M.%S) -D 600 -I 15`)
	begun := tp.booking("gg-begun")
	task := &federation.Task{Workspace: &federation.Workspace{Spec: job.Spec{Slots: 2}}, Booking: &federation.Booked{Handle: begun.ID}}
	id := testenv.Must(s.Submit(t.Context(), tp.run, &batch.Submission{Task: task, Name: "gg-inside", Script: []byte(endless), Log: os.DevNull, Limit: 500}))
	testenv.WantEqual(t, tp.await(id, batch.Running).Booked, true)
	testenv.WantEqual(t, testenv.Must(s.Taken(t.Context(), tp.run)), []batch.Occupation{begun.Occupation})
	tp.cancel(id)
	tp.await(id, batch.Ended)
	tp.unbook(begun.ID)
	testenv.WantEqual(t, len(testenv.Must(s.Bookings(t.Context(), tp.run, ""))), 0)
}
