package bes

import (
	"cmp"
	"context"
	"errors"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
)

// At a gridgate, a hold is a reservation whose id is the token, and a change is one of its commands.
var _ federation.Reserver = (*Backend)(nil)

// Room implements federation.Reserver. The slots are those of all the gateway's backends, summed.
func (b *Backend) Room(ctx context.Context, window reservation.Window) ([]reservation.Timeline, error) {
	if atGateway, err := b.atGateway(ctx); err != nil || !atGateway {
		return nil, cmp.Or(unanswered(err), errors.ErrUnsupported)
	}
	timelines, err := b.client().Availability(ctx, b.options.Queue, window)
	if err != nil {
		return nil, err
	}
	var backends, links []reservation.Timeline
	for _, timeline := range timelines {
		if timeline.Link == "" {
			backends = append(backends, timeline)
		} else {
			links = append(links, timeline)
		}
	}
	return append([]reservation.Timeline{calendar.Sum(backends, window)}, links...), nil
}

// Prepare implements federation.Reserver.
func (b *Backend) Prepare(ctx context.Context, hold *federation.Hold) (string, error) {
	order := reservation.Order{
		Reservation: job.ID(hold.Token), Command: job.ID(hold.Change), Action: reservation.Reserve, Parent: new(hold.Parent),
		Request: reservation.Request{Start: hold.To.Start, Duration: job.Seconds(hold.To.Length() / time.Second)},
	}
	if order.Parent.Sender = b.options.Sender; hold.From.Amount > 0 {
		order.Action = reservation.Modify
	}
	if r := &order.Request; hold.Link != "" {
		r.Paths = []reservation.Path{{Link: hold.Link, Bandwidth: reservation.Bandwidth(hold.To.Amount)}}
	} else {
		r.Slots, r.Queue, r.OS, r.Architecture, r.MemoryBytes = int(hold.To.Amount), b.options.Queue, hold.OS, hold.Architecture, hold.MemoryBytes
	}
	r, err := b.client().Order(ctx, order)
	if err != nil {
		return "", err
	}
	if command := r.Command(order.Command); command.State == reservation.Aborted {
		return "", cmp.Or(command.Failure, job.Errorf(job.Refused, "it was aborted at the site"))
	}
	return hold.Token, nil
}

// Commit implements federation.Reserver.
func (b *Backend) Commit(ctx context.Context, hold *federation.Hold) error {
	r, err := b.client().Decide(ctx, job.ID(hold.Token), job.ID(hold.Change), reservation.Committed)
	switch {
	case job.HasCode(err, job.Denied):
		return unanswered(err) // it may be mended in time
	case err != nil:
		return err
	case r.Command(job.ID(hold.Change)).State != reservation.Committed:
		return lost(r)
	}
	return nil
}

func lost(r *reservation.Reservation) error {
	return job.Errorf(job.SiteFailed, "%s", cmp.Or(r.Reason, "it has been released at the site"))
}

// Abort implements federation.Reserver.
func (b *Backend) Abort(ctx context.Context, hold *federation.Hold) error {
	_, err := b.client().Decide(ctx, job.ID(hold.Token), job.ID(hold.Change), reservation.Aborted)
	return unlessAbsent(err)
}

func unlessAbsent(err error) error {
	if job.HasCode(err, job.NotFound) {
		return nil
	}
	return err
}

// Activate implements federation.Reserver. The gateway begins its part by its own clock.
func (b *Backend) Activate(ctx context.Context, hold *federation.Hold) error {
	r, err := b.client().Reservation(ctx, job.ID(hold.Token))
	switch {
	case job.HasCode(err, job.NotFound):
		return err
	case err != nil:
		return unanswered(err)
	case r.State.Final():
		return lost(r)
	}
	return nil
}

// Unbook implements federation.Reserver.
func (b *Backend) Unbook(ctx context.Context, hold *federation.Hold) error {
	_, err := b.client().Order(ctx, reservation.Order{Reservation: job.ID(hold.Token), Command: "release", Action: reservation.Release, Commit: true})
	return unlessAbsent(err)
}
