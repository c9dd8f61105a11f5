package bes

import (
	"context"
	"errors"

	"gridgate/bes/client"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/translators"
)

// Bid implements federation.Bidder. Plain BES makes no offers.
func (b *Backend) Bid(ctx context.Context, task *federation.Task, firm bool) ([]job.Offer, error) {
	atGateway, err := b.atGateway(ctx)
	if err != nil {
		return nil, err
	}
	if !atGateway {
		return nil, errors.ErrUnsupported
	}
	definition, _ := translators.ToJSDL(new(b.describeToGateway(task))) // a gridgate reads all of it
	return b.client().Offers(ctx, definition, firm)
}

// describeToGateway leaves out the files. It serves offers and jobs alike, since a ticket is bound to what was asked.
func (b *Backend) describeToGateway(task *federation.Task) job.Spec {
	spec := b.describe(task, func(path string) string { return path })
	spec.StageIn, spec.StageOut, spec.Environment[federation.SenderVariable] = nil, nil, b.options.Sender
	if spec.Wishes = task.Spec.Wishes; task.Booking != nil {
		spec.Wishes.Reservation = job.ID(task.Booking.Handle)
	}
	return spec
}

// claim sends the job as any other if its ticket is refused. The key keeps the two requests to one job.
func (b *Backend) claim(ctx context.Context, task *federation.Task, spec *job.Spec) (client.Activity, error) {
	activity, err := b.create(ctx, task, spec)
	if spec.Wishes.Ticket != "" && (job.HasCode(err, job.Invalid) || job.HasCode(err, job.Unsupported)) {
		spec.Wishes.Ticket = ""
		return b.create(ctx, task, spec)
	}
	return activity, err
}
