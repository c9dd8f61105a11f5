package bes

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"gridgate/bes/client"
	"gridgate/federation"
	"gridgate/federation/job"
)

// repeatedMark ends the handle of a task that was submitted more than once.
const repeatedMark = " repeated"

func activityOf(task *federation.Task) client.Activity {
	return client.Activity(strings.TrimSuffix(task.Handle, repeatedMark))
}

// Submit implements federation.Backend.
func (b *Backend) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	atGateway, err := b.atGateway(ctx)
	if err != nil {
		return federation.Status{}, err
	}
	submit := b.submitForeign
	if atGateway {
		submit = b.submitToGateway
	}
	activity, err := submit(ctx, task)
	if refusal, refused := errors.AsType[*job.Error](err); refused && refusal.Code != job.Internal {
		return federation.Ended(refusalOf(refusal)), nil
	}
	status := federation.Status{State: job.Queued, Handle: string(activity)}
	if task.Resubmitted {
		status.Handle += repeatedMark
	}
	return status, err
}

// refusalOf tells a job that does not suit the site from a site that takes none of ours.
func refusalOf(refusal *job.Error) *job.Error {
	switch refusal.Code {
	case job.Lost:
		return refusal
	case job.Unsupported, job.Invalid:
		return job.Errorf(job.Unsupported, "the site refused the job: %s", refusal.Message)
	}
	return job.Errorf(job.Refused, "the site refused the job: %s", refusal.Message)
}

// unanswered hides a refusal that says nothing of whether the site has the job.
func unanswered(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(err.Error())
}

// Await implements federation.Backend.
func (b *Backend) Await(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	result, err := b.follower.await(ctx, task, func(result client.Result) bool {
		state := stateOf(result)
		return state != known && state != job.Queued // a site may queue a job again, but here it has started
	})
	switch state := stateOf(result); {
	case err != nil:
		return federation.Status{}, err
	case result.Err != nil:
		return federation.Ended(job.Errorf(job.Lost, "the site no longer knows the job, so how it ended cannot be learnt")), nil //nolint:nilerr // that error is the job's outcome
	case state != job.Finished:
		return federation.Status{State: state}, nil
	case activityOf(task).AtGateway():
		return b.endAtGateway(ctx, task, result.Summary)
	}
	return b.endForeign(ctx, task, result.Summary, known)
}

// stateOf reads a result that has a state, or says that the job is unknown.
func stateOf(result client.Result) job.State {
	switch state := result.State; {
	case result.Err != nil, state.Final():
		return job.Finished
	case state == job.Running, state == job.Suspended:
		return state
	case state == job.StagingOut:
		return job.Running
	}
	return job.Queued
}

func only(results []client.Result, err error) (client.Result, error) {
	if err != nil {
		return client.Result{}, unanswered(err)
	}
	return results[0], nil
}

// Control implements federation.Backend.
func (b *Backend) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	switch action {
	case job.Cancel:
		return b.terminate(ctx, task)
	case job.Withdraw:
		return b.withdraw(ctx, task)
	case job.Renew:
		result, err := only(b.client().Renew(ctx, client.Delegation{From: task.Credential}, activityOf(task)))
		if err = errors.Join(err, result.Err); err != nil {
			return job.Errorf(job.Unsupported, "the gateway has the new proxy, but the running job keeps its first: %v", err)
		}
		return nil
	}
	return job.Errorf(job.Unsupported, "BES cannot %s a job", action)
}

func (b *Backend) terminate(ctx context.Context, task *federation.Task) error {
	defer b.follower.board.Poke()
	result, err := only(b.client().Terminate(ctx, activityOf(task)))
	if err != nil || result.Err == nil {
		return err
	}
	// Sites differ on how they say that the job has ended already.
	if now, err := only(b.client().Statuses(ctx, activityOf(task))); err == nil && (now.State.Final() || job.HasCode(now.Err, job.NotFound)) {
		return nil
	}
	return unanswered(result.Err)
}

// withdraw cannot rule out that the job starts between the look and the cancel, so it spares a job that may
// not be run again.
func (b *Backend) withdraw(ctx context.Context, task *federation.Task) error {
	stays := job.Errorf(job.WrongState, "the job may have started")
	if task.Spec.NotRerunnable {
		return stays
	}
	result, err := only(b.client().Statuses(ctx, activityOf(task)))
	if err == nil && stateOf(result) == job.Queued {
		if err = b.terminate(ctx, task); err == nil {
			result, err = b.follower.await(ctx, task, func(r client.Result) bool { return stateOf(r) == job.Finished })
		}
	}
	if err == nil && result.State != job.Cancelled {
		return stays
	}
	return err
}

// Release implements federation.Backend. A job that was submitted twice is left to expire at the site, where
// its key turns away a first submit that is still on its way.
func (b *Backend) Release(ctx context.Context, task *federation.Task) error {
	if b.storage != nil {
		if err := b.storage.Folder(task, task.Session).Remove(ctx); err != nil {
			return err
		}
	}
	if task.Handle == "" || !activityOf(task).AtGateway() || strings.HasSuffix(task.Handle, repeatedMark) {
		return nil
	}
	result, err := only(b.client().Clean(ctx, activityOf(task)))
	if err = errors.Join(err, result.Err); err != nil && !job.HasCode(err, job.NotFound) {
		return fmt.Errorf("removing job %s: %w", activityOf(task), err)
	}
	return nil
}
