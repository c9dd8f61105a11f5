package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

const (
	protocol = "simulated"
	// patience is how long a client waits for its work to end.
	patience = 8 * time.Minute
)

// client submits one piece of work through whichever replica the balancer picks, and judges its end.
type client struct {
	*world
	ctx  context.Context
	who  certs.Identity
	name string
}

// ask repeats a request until it has an answer. A refusal is one, but an outage is not.
func ask[T any](c *client, request func(context.Context, *replica) (T, error)) (T, error) {
	for ; ; time.Sleep(c.upTo(time.Second)) {
		r := c.balance()
		ctx, cancel := context.WithTimeout(c.ctx, 15*time.Second)
		answer, err := request(ctx, r)
		cancel()
		if refusal, refused := errors.AsType[*job.Error](err); c.ctx.Err() != nil {
			return answer, fmt.Errorf("no answer in %s: %w", patience, err)
		} else if (err == nil || (refused && refusal.Code != job.Closed)) && r.process.travel() == nil {
			return answer, err
		}
	}
}

func (c *client) work() {
	var err error
	switch spec := c.describe(); c.below(12) {
	case 0:
		err = c.cancel(spec)
	case 1, 2:
		err = c.commitInTwoPhases(spec)
	case 3:
		err = c.sweepAndFollow(spec)
	case 4, 5:
		err = c.claimAnOffer(spec)
	case 6:
		err = c.reserve()
	default:
		err = c.run(federation.Submission{Spec: spec, Key: c.name})
	}
	if err != nil {
		c.t.Errorf("%s: %v", c.name, err)
	}
}

func (c *client) describe() job.Spec {
	spec := job.Spec{Name: c.name, Executable: "program", Slots: 1 + c.below(2), NotRerunnable: c.chance(0.3), WallTime: 60}
	if c.chance(0.3) {
		spec.StageIn = []job.Transfer{{Path: "in", URL: "https://localhost/in"}}
	}
	if c.chance(0.3) {
		spec.StageOut = []job.Transfer{{Path: "out", URL: "https://localhost/out"}}
	}
	return spec
}

func (c *client) submit(s federation.Submission) (*job.Job, error) {
	if s.Spec.Sweep == nil && s.CommitWithin == 0 {
		s.Callbacks = []job.Callback{{Protocol: protocol, URL: c.name, States: []job.State{job.Finished, job.Failed, job.Cancelled}}}
	}
	return ask(c, func(ctx context.Context, r *replica) (*job.Job, error) { return r.Submit(ctx, c.who, s) })
}

func (c *client) run(s federation.Submission) error {
	j, err := c.submit(s)
	if err != nil {
		return err
	}
	return c.judge(j.ID, false)
}

// judge waits for a job's end and its callback. Only a fault of a site, or its owner's cancel, may keep it from finishing.
func (c *client) judge(id job.ID, cancelled bool) error {
	j, err := ask(c, func(ctx context.Context, r *replica) (*job.Job, error) {
		j, err := r.Wait(ctx, c.who, id, func(j *job.Job) bool { return j.State.Final() && j.NotifyAt.IsZero() })
		if err != nil && j != nil {
			err = fmt.Errorf("it is %s: %w", j.State, err)
		}
		return j, err
	})
	if err != nil {
		return fmt.Errorf("lost: job %s: %w", id, err)
	}
	c.count("jobs " + string(j.State))
	switch truth := c.ledger.of(j); {
	case j.Spec.Sweep != nil:
	case len(j.Callbacks) > 0 && truth.told != j.State:
		return fmt.Errorf("job %s is %s, and its owner was told %q", id, j.State, truth.told)
	case j.State == job.Finished && (truth.sound != 1 || truth.delivered != (len(j.Spec.StageOut) > 0)):
		return fmt.Errorf("job %s is finished, but in truth %+v", id, truth)
	case j.State == job.Finished, j.State == job.Cancelled && cancelled:
	case j.Failure.Code != job.Refused && j.Failure.Code != job.SiteFailed && j.Failure.Code != job.EarlierFailed:
		return fmt.Errorf("failed by the gateway: job %s: %w", id, j.Failure)
	case truth.sound > 0:
		return fmt.Errorf("job %s ran, and is said to have failed: %w", id, j.Failure)
	}
	return nil
}

func (c *client) cancel(spec job.Spec) error {
	j, err := c.submit(federation.Submission{Spec: spec, Key: c.name})
	if err != nil {
		return err
	}
	time.Sleep(c.upTo(time.Duration(1<<c.below(13)) * time.Millisecond))
	if _, err := ask(c, func(ctx context.Context, r *replica) (*job.Job, error) { return r.Cancel(ctx, c.who, j.ID) }); err != nil && !job.HasCode(err, job.WrongState) {
		return err
	}
	return c.judge(j.ID, true)
}

// commitInTwoPhases has no key, so a repeat leaves a twin behind, which must never run.
func (c *client) commitInTwoPhases(spec job.Spec) error {
	j, err := c.submit(federation.Submission{Spec: spec, CommitWithin: 3 * time.Minute})
	if err == nil {
		_, err = ask(c, func(ctx context.Context, r *replica) (*job.Job, error) { return r.Commit(ctx, c.who, j.ID) })
	}
	if err != nil {
		return err
	}
	return c.judge(j.ID, false)
}

func (c *client) sweepAndFollow(spec job.Spec) error {
	const members = 3
	follower := job.Spec{Name: c.name + " follower", Executable: "program", WallTime: 60}
	spec.Sweep, spec.StageOut = &job.Sweep{Loops: []job.Loop{{Series: []job.Series{{Words: []string{"${N}"}, Step: 1, Count: members}}}}}, nil
	sweep, err := c.submit(federation.Submission{Spec: spec, Key: c.name})
	if err != nil {
		return err
	}
	follower.Wishes.After = []job.ID{sweep.ID}
	if err = c.run(federation.Submission{Spec: follower, Key: follower.Name}); job.HasCode(err, job.Invalid) {
		err = nil // the sweep had failed already
	}
	for i := range int64(members) {
		err = errors.Join(err, c.judge(sweep.ID.Member(i), false))
	}
	return errors.Join(err, c.judge(sweep.ID, false))
}

func (c *client) claimAnOffer(spec job.Spec) error {
	offers, err := ask(c, func(ctx context.Context, r *replica) ([]job.Offer, error) {
		return r.Offers(ctx, c.who, federation.Inquiry{Spec: spec, Firm: true})
	})
	if err != nil || len(offers) == 0 {
		return err
	}
	c.count("firm tickets")
	spec.Wishes.Ticket = offers[0].Ticket
	if err = c.run(federation.Submission{Spec: spec, Key: c.name}); job.HasCode(err, job.Invalid) {
		return nil // it has expired
	}
	return err
}

// reserve books most of the first site, so that no two bookings can overlap.
func (c *client) reserve() error {
	site, id := c.sites[0], job.ID(c.name)
	order := reservation.Order{Action: reservation.Reserve, Reservation: id, Command: id, Commit: true, Request: reservation.Request{
		Duration: 10, Sites: []reservation.Site{{Backend: site.name, Slots: site.slots/2 + 1}},
	}}
	if _, err := ask(c, func(ctx context.Context, r *replica) (*reservation.Reservation, error) {
		booked, _, err := r.Order(ctx, c.who, order)
		return booked, err
	}); err != nil {
		return err
	}
	booked, err := ask(c, func(ctx context.Context, r *replica) (*reservation.Reservation, error) {
		return r.AwaitReservation(ctx, c.who, id, func(r *reservation.Reservation) bool { return r.State.Final() })
	})
	if err == nil && booked.Command(id).State == reservation.Committed {
		c.count("bookings")
		c.ledger.booked(booked.Window)
	}
	return err
}
