package federation

import (
	"context"
	"errors"

	"gridgate/federation/job"
	"gridgate/internal/crashpoint"
)

// effectOf is the state that shows an order to be carried out.
var effectOf = map[job.Action]job.State{job.Suspend: job.Suspended, job.Resume: job.Running}

// follow passes on what was asked of a job at its backend, then waits for the backend's next news or the
// next request.
func (d *driver) follow(ctx context.Context, j *job.Job) error {
	m, task, err := d.task(ctx, j)
	if err != nil {
		return d.abandonIfStopped(ctx, j, err)
	}
	if j.State != job.Queued && d.live == nil && hasLiveOutput(j) {
		d.live = d.startLiveOutput(ctx)
	}
	if settled, err := d.obey(ctx, m, task); settled || err != nil {
		return err
	}

	patience := d.patience(m, j)
	if sentry, watches := m.Backend.(Sentry); watches && patience == 0 && d.live == nil && sentry.Watch(ctx, task, j.State, d.stir) {
		return errWatched
	}
	waiting, cancel := d.until(ctx, d.id, func(now *job.Job) bool {
		return mustLeave(now) != mustLeave(j) || now.Order != j.Order || hasLiveOutput(now) != hasLiveOutput(j)
	})
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	if patience > 0 {
		waiting, cancel = context.WithTimeout(waiting, patience)
		defer cancel()
	}
	after := crashpoint.Around("backend await", string(j.State))
	status, err := m.Backend.Await(waiting, task, j.State)
	switch after(); {
	case err == nil:
		return d.report(ctx, m, task, status)
	case errors.Is(waiting.Err(), context.DeadlineExceeded):
		return d.withdraw(ctx, m, j)
	case waiting.Err() != nil:
		return nil
	}
	return err
}

// obey sends the job's cancel or order. It is settled if the job was changed and must be read again.
func (d *driver) obey(ctx context.Context, m *member, task *Task) (settled bool, err error) {
	j := task.Job
	if mustLeave(j) {
		if !d.cancelSent {
			err = m.control(ctx, task, job.Cancel)
			d.cancelSent = err == nil
		}
		return false, err
	}
	if j.Order == "" {
		return false, nil
	}
	err = m.control(ctx, task, j.Order)
	if err == nil && j.Order == job.Withdraw {
		return true, d.report(ctx, m, task, Ended(job.Errorf(job.QueueTime, "%s kept the job queued for over %s", m.Name, m.MaxQueueTime)))
	}
	refusal, refused := errors.AsType[*job.Error](err)
	if refused {
		d.log.Warn("the backend refused an order", "job", j.ID, "order", j.Order, "error", refusal)
	} else if err != nil || j.State != effectOf[j.Order] {
		return false, err
	}
	_, err = d.change(ctx, func(latest *job.Job) {
		if latest.Order == j.Order {
			latest.Order, latest.Attempt().Stays = "", latest.Attempt().Stays || j.Order == job.Withdraw
		}
	})
	return true, err
}

func (m *member) control(ctx context.Context, task *Task, action job.Action) error {
	defer crashpoint.Around("backend", string(action))()
	return m.Backend.Control(ctx, task, action)
}
