package crash_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/e2e/traffic"
	"gridgate/internal/fedtest"
	"gridgate/translators"
)

// workload is what one user does. It runs beside the test, so it returns its errors, or leaves them in the ledger.
type workload struct {
	name string
	run  func(ctx context.Context, s *site) error
}

// lasting is long enough to be seen running. A job that is over at once passes other points, so both kinds are swept.
const lasting = "sleep 0.1"

var workloads = []workload{
	{"staged", ordering(traffic.Order{Front: traffic.WSGRAM, Queue: "here", Staged: true, Callback: true, Clean: true, Then: lasting})},
	{"two-phase", ordering(traffic.Order{Front: traffic.GRAM, Queue: "here", Callback: true, Then: lasting})},
	{"keyless", ordering(traffic.Order{Front: traffic.ARC, Queue: "here"})},
	{"lower", ordering(traffic.Order{Front: traffic.BES, Queue: "lower", Upload: true, Staged: true})},
	{"cancelled", cancelled},
	{"sweep", sweepWithFollower},
	{"reservation", reservationBelow},
}

func ordering(order traffic.Order) func(context.Context, *site) error {
	return func(ctx context.Context, s *site) error { s.user.Run(ctx, order); return nil }
}

func (s *site) wantEnd(ctx context.Context, id job.ID, want job.State) error {
	end, err := s.user.Await(ctx, id)
	if err == nil && end.State != want {
		return fmt.Errorf("job %s is %s (%s), want %s", id, end.State, end.Reason, want)
	}
	return err
}

func cancelled(ctx context.Context, s *site) error {
	started := "started-" + rand.Text()
	j, err := s.user.Submit(ctx, traffic.Order{Front: traffic.BES, Queue: "here", Then: "touch " + started + " && exec sleep 600"})
	if err != nil {
		return err
	}
	activity := client.Activity(j.ID)
	if err := traffic.Persist(ctx, func(ctx context.Context) error {
		files, err := s.user.BES.Files(ctx, activity, ".")
		if job.HasCode(err, job.NotFound) || err == nil && !strings.Contains(fmt.Sprint(files), started) {
			return errors.New("the job has not started")
		}
		return err
	}); err != nil {
		return err
	}
	if err := traffic.Persist(ctx, func(ctx context.Context) error {
		_, err := s.user.BES.Terminate(ctx, activity) // a repeat may find it ended
		return err
	}); err != nil {
		return err
	}
	return s.wantEnd(ctx, j.ID, job.Cancelled)
}

func (s *site) create(ctx context.Context, spec job.Spec, tokens ...string) (id job.ID, err error) {
	spec.Queues = []string{"here"}
	definition, _ := translators.ToJSDL(&spec) // a gridgate reads all of it
	err = traffic.Persist(ctx, func(ctx context.Context) error {
		activity, err := s.user.BES.Create(ctx, definition, tokens[0])
		id = job.ID(activity)
		return err
	})
	s.Promise(traffic.Once, tokens...)
	return id, err
}

func sweepWithFollower(ctx context.Context, s *site) error {
	members, last := []string{s.NewToken(), s.NewToken()}, s.NewToken()
	spec := fedtest.Shell(s.Mark("MEMBER") + "; echo MEMBER > part")
	spec.StageOut = []job.Transfer{{Path: "part"}}
	spec.Sweep = &job.Sweep{Loops: []job.Loop{{Series: []job.Series{{Words: []string{"MEMBER"}, Values: members}}}}}
	sweep, err := s.create(ctx, spec, members...)
	if err != nil {
		return err
	}
	// It leaves its mark only if it has both members' outputs.
	spec = fedtest.Shell(fmt.Sprintf(`[ "$(echo $(cat members/*/part))" = %q ] && %s`, strings.Join(members, " "), s.Mark(last)))
	spec.Wishes.After = []job.ID{sweep}
	follower, err := s.create(ctx, spec, last)
	if err != nil {
		return err
	}
	return errors.Join(s.wantEnd(ctx, sweep, job.Finished), s.wantEnd(ctx, follower, job.Finished))
}

// reservationBelow books a slot of the lower gridgate, and gives it back.
func reservationBelow(ctx context.Context, s *site) error {
	newID := func() job.ID { return job.ID(strings.ToLower(rand.Text())) }
	order := reservation.Order{Reservation: newID(), Action: reservation.Reserve, Commit: true, Request: reservation.Request{
		Start: time.Now().Add(24 * time.Hour).Truncate(time.Second), Duration: 600, Sites: []reservation.Site{{Backend: "lower", Slots: 1}},
	}}
	for _, want := range []struct {
		state reservation.State
		below int
	}{{reservation.Reserved, 1}, {reservation.Released, 0}} {
		var r *reservation.Reservation
		order.Command = newID()
		if err := traffic.Persist(ctx, func(ctx context.Context) (err error) { r, err = s.user.BES.Order(ctx, order); return err }); err != nil {
			return err
		}
		if r.State != want.state {
			return fmt.Errorf("the reservation is %s (%s), after the command %+v, want %s", r.State, r.Reason, r.Command(order.Command), want.state)
		}
		if below, err := s.below.Reservations(ctx, false); err != nil || len(below) != want.below {
			return fmt.Errorf("with the reservation %s, the lower gridgate has %d (%v)", r.State, len(below), err) //nolint:errorlint // it may be nil
		}
		order = reservation.Order{Reservation: order.Reservation, Action: reservation.Release, Commit: true}
	}
	return nil
}
