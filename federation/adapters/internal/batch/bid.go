package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
)

// Forecaster is a Scheduler that can tell when a job would start.
type Forecaster interface {
	// Forecast queues nothing. A *job.Error says that the site would never run the job.
	Forecast(ctx context.Context, run Run, submission *Submission) (start time.Time, err error)
}

// Bid implements federation.Bidder. If the site does not answer, the gateway's own estimate stands.
func (b *Backend) Bid(ctx context.Context, task *federation.Task, _ bool) ([]job.Offer, error) {
	forecaster, forecasts := b.scheduler.(Forecaster)
	if !forecasts {
		return nil, errors.ErrUnsupported
	}
	start, err := forecaster.Forecast(ctx, b.runFor(task), &Submission{
		Task: task, Name: b.prefix + task.Token, Script: []byte("#!/bin/sh\n"), Log: os.DevNull, Unshared: b.options.Unshared,
	})
	switch {
	case job.HasCode(err, job.Unsupported):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return []job.Offer{{Start: start}}, nil
}
