package gram

import (
	"context"
	"errors"
	"fmt"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

const (
	// maxOffers bounds the jobs that replace one which expired or could not fetch its inputs, as happens while
	// the gateway is down.
	maxOffers = 2
	// maxResends bounds the requests to deliver an output that has not arrived whole.
	maxResends = 3
)

// look asks the site about the job and takes the next step. The Status has no State where there is no news.
func (a *attempt) look(ctx context.Context, task *federation.Task) (news federation.Status, err error) {
	err = a.inTurn(ctx, task, func() error {
		if a.record.Committed {
			news, err = a.follow(ctx, task)
		} else {
			news, err = a.commit(ctx, task)
		}
		return err
	})
	return news, err
}

func stopped(task *federation.Task) bool { return task.Job.Stop != nil }

// commit starts a job that is known never to have run.
func (a *attempt) commit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	if stopped(task) {
		return federation.Ended(task.Job.Stop), nil
	}
	status, err := a.ask(ctx, protocol.Query{Verb: protocol.QueryStatus})
	if ctx.Err() != nil {
		return federation.Status{}, ctx.Err()
	}
	if err != nil || status.State.Final() {
		return a.offerAgain(ctx, task, job.Errorf(job.Refused, "the GRAM site dropped the job before it was committed"))
	}
	if err := a.note(ctx, task, func(r *record) { r.Committed = true }); err != nil {
		return federation.Status{}, err
	}
	return federation.Status{}, a.sendCommit(ctx)
}

func (a *attempt) sendCommit(ctx context.Context) error {
	_, err := a.ask(ctx, signal(protocol.SignalCommit))
	return err
}

// offerAgain replaces a job that never ran and never will, or else gives up with the failure.
func (a *attempt) offerAgain(ctx context.Context, task *federation.Task, failure *job.Error) (federation.Status, error) {
	if a.record.Offers >= maxOffers || stopped(task) {
		return federation.Ended(failure), nil
	}
	contact, err := a.offer(ctx, task)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		return federation.Ended(refusalOf(refusal)), nil
	}
	if err != nil {
		return federation.Status{}, err
	}
	_, _ = a.ask(ctx, signal(protocol.SignalCommitEnd)) // the old one expires without it
	a.poke()
	return federation.Status{}, a.note(ctx, task, func(r *record) { *r = record{Contact: contact, Offers: r.Offers + 1} })
}

func (a *attempt) follow(ctx context.Context, task *federation.Task) (federation.Status, error) {
	status, err := a.insist(ctx, task, protocol.QueryStatus)
	switch {
	case errors.Is(err, errForgotten):
		return a.conclude(ctx, task, protocol.Status{State: protocol.Failed, Failure: protocol.UnknownJob})
	case err != nil:
		return federation.Status{}, err
	case status.State == protocol.Done && a.stillSending(ctx):
		return federation.Status{}, nil
	case status.State.Final():
		return a.conclude(ctx, task, status)
	case status.State == protocol.Unsubmitted && !stopped(task):
		// A site may still say this just after the commit, and then refuses a second.
		if err := a.sendCommit(ctx); codeOf(err) == protocol.OK {
			return federation.Status{}, err
		}
	}
	a.renew(ctx)
	if state := states[status.State]; state != job.Queued || task.Job.State == job.Queued {
		return federation.Status{State: state}, nil
	}
	return federation.Status{}, nil // a restarted manager may pass through the early states again
}

// stillSending is needed because Globus answers DONE while it delivers the output, though it calls back only after.
func (a *attempt) stillSending(ctx context.Context) bool {
	_, err := a.ask(ctx, protocol.Query{Verb: protocol.QuerySignal, Arguments: fmt.Sprint(int(protocol.SignalCheckSizes), " -1 -1")})
	return codeOf(err) == protocol.StillStreaming
}

// conclude brings home the files of a job that the site is done with, and says how it went.
func (a *attempt) conclude(ctx context.Context, task *federation.Task, status protocol.Status) (federation.Status, error) {
	if a.storage != nil {
		folder := a.storage.Folder(task, folderOf(task))
		if err := folder.Collect(ctx, []job.Transfer{{URL: folder.URL(parcel.OutputFile)}}); job.HasCode(err, job.OverLimit) {
			return federation.Ended(parcel.TooLarge()), nil
		} else if err != nil {
			return federation.Status{}, err
		}
	}
	outcome, err := parcel.UnpackFrom(ctx, task, folderOf(task), a.options.MaxBytes)
	switch {
	case err == nil && outcome.Failure != nil && outcome.Failure.Code == job.SystemCancelled && status.Reason != "":
		return federation.Ended(failureOf(status)), nil // the site knows better why it ended the script
	case !errors.Is(err, parcel.ErrNoArchive):
		return outcome, err
	case a.overflowed.Load():
		return federation.Ended(parcel.TooLarge()), nil
	case status.Failure == protocol.StageInFailed && task.Job.Attempt().Started.IsZero():
		return a.offerAgain(ctx, task, failureOf(status))
	case a.resent >= maxResends || !mayHoldOutput(status):
		return federation.Ended(failureOf(status)), nil
	}
	return federation.Status{}, a.resend(ctx, task)
}

// resend has the site deliver the script's stdout again, as it must after the gateway was down.
func (a *attempt) resend(ctx context.Context, task *federation.Task) error {
	err := a.restart(ctx, task, relation("stdout", a.urlOf(task, parcel.OutputFile)), relation("stdout_position", "0"))
	if err != nil && codeOf(err) == protocol.OK && !errors.Is(err, errForgotten) {
		return err
	}
	a.resent++
	return nil
}
