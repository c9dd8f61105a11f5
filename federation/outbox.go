package federation

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/crashpoint"
)

const (
	notifyWorkers = 256
	notifyTimeout = 30 * time.Second
	maxCallbacks  = 32
	// The pause after a failed notice doubles from one second to about four minutes. With this many tries,
	// a client can be away for over half an hour.
	maxNotifyDoublings = 8
	maxNotifyFailures  = 16
)

// Notifier tells a callback address of a job's state, in one protocol.
type Notifier interface {
	// Notify is called for each state in order. It is tried again after an error, unless that is a *job.Error.
	Notify(ctx context.Context, notice Notice) error
}

// Notice is one state for one address.
type Notice struct {
	// Job is as it is now, and may have left State.
	Job   *job.Job
	State job.State
	// Tiding stands in place of Job and State for a Listener.
	Tiding Tiding
	URL    string
	// Site is the federation that sends it.
	Site *Federation
	// Credential is the job's delegated proxy, or nil.
	Credential *certs.Credential
}

// Subscribe adds a callback, or replaces the one with its URL.
func (f *Federation) Subscribe(ctx context.Context, who certs.Identity, id job.ID, callback job.Callback) (*job.Job, error) {
	return f.updateAsOwner(ctx, who, id, "subscribe", func(d *draft) error {
		d.Callbacks = slices.DeleteFunc(d.Callbacks, func(c job.Callback) bool { return c.URL == callback.URL })
		if len(d.Callbacks) >= maxCallbacks {
			d.Callbacks = d.Callbacks[1:] // the oldest is most likely a client that has gone
		}
		added := callback
		if len(added.Pending) > 0 {
			// The caller asked for the current state, which may have changed since it looked.
			added.Pending, d.NotifyAt = []job.State{d.State}, f.now()
		}
		d.Callbacks = append(d.Callbacks, added)
		return nil
	})
}

// Unsubscribe removes a callback, with what it has not been told yet.
func (f *Federation) Unsubscribe(ctx context.Context, who certs.Identity, id job.ID, url string) (*job.Job, error) {
	return f.updateAs(ctx, who, id, "unsubscribe", func(d *draft) error {
		i := slices.IndexFunc(d.Callbacks, func(c job.Callback) bool { return c.URL == url })
		if i < 0 {
			return job.Errorf(job.Invalid, "the job has no such callback")
		}
		d.Callbacks = slices.Delete(d.Callbacks, i, i+1)
		return nil
	})
}

// queueNotices puts a state in the outbox of each callback that wants it.
func (f *Federation) queueNotices(j *job.Job, state job.State) {
	for i := range j.Callbacks {
		if callback := &j.Callbacks[i]; slices.Contains(callback.States, state) {
			callback.Pending, j.NotifyAt = append(callback.Pending, state), f.now()
		}
	}
}

// scheduleNotices keeps a job in the outbox exactly while it has something to tell.
func (f *Federation) scheduleNotices(j *job.Job) {
	switch {
	case !slices.ContainsFunc(j.Callbacks, func(c job.Callback) bool { return len(c.Pending) > 0 }):
		j.NotifyAt = time.Time{}
	case j.NotifyAt.IsZero():
		j.NotifyAt = f.now()
	}
}

// delivery is how one round went for one callback.
type delivery[S comparable] struct {
	told   []S
	failed bool
}

// notify sends a job's pending states, and stores what is left.
func (f *Federation) notify(ctx context.Context, id job.ID) error {
	j, version, err := f.load(ctx, id)
	if err == nil {
		err = f.confirmJob(ctx, id, version)
	}
	if err != nil {
		return err
	}
	deliveries := make([]delivery[job.State], len(j.Callbacks))
	var sending sync.WaitGroup
	for i, callback := range j.Callbacks {
		sending.Go(func() { deliveries[i] = f.tell(ctx, j, callback) })
	}
	sending.Wait()

	_, err = f.update(ctx, id, func(d *draft) error {
		pause := time.Second << maxNotifyDoublings
		for i := range d.Callbacks {
			callback := &d.Callbacks[i]
			var round delivery[job.State]
			if tried := slices.IndexFunc(j.Callbacks, func(c job.Callback) bool { return c.URL == callback.URL }); tried >= 0 {
				round = deliveries[tried]
			}
			if wait := round.applyTo(&callback.Pending, &callback.Failures); len(callback.Pending) > 0 {
				pause = min(pause, wait)
			}
		}
		if !d.NotifyAt.Equal(j.NotifyAt) {
			pause = 0 // there is news
		}
		d.NotifyAt = f.now().Add(pause)
		return nil
	})
	return err
}

// applyTo updates a callback, and returns how long it should rest.
func (round delivery[S]) applyTo(pending *[]S, failures *int) time.Duration {
	if n := len(round.told); n <= len(*pending) && slices.Equal((*pending)[:n], round.told) {
		*pending = (*pending)[n:]
	}
	if !round.failed {
		*failures = 0
		return 0
	}
	pause := time.Second << min(*failures, maxNotifyDoublings)
	if *failures++; *failures >= maxNotifyFailures {
		*pending, *failures = nil, 0
	}
	return pause
}

// deliver sends states in order, up to the first that must be tried again.
func deliver[S comparable](pending []S, send func(S) error) (round delivery[S]) {
	for _, state := range pending {
		err := send(state)
		if _, final := errors.AsType[*job.Error](err); err != nil && !final {
			round.failed = true
			break
		}
		round.told = append(round.told, state)
	}
	return round
}

func (f *Federation) tell(ctx context.Context, j *job.Job, callback job.Callback) delivery[job.State] {
	return deliver(callback.Pending, func(state job.State) error {
		err := f.sendNotice(ctx, callback.Protocol, Notice{Job: j, State: state, URL: callback.URL, Site: f})
		if err != nil && callback.Failures == 0 && ctx.Err() == nil {
			f.log.Info("a callback did not arrive", "job", j.ID, "state", state, "error", err)
		}
		return err
	})
}

func (f *Federation) sendNotice(ctx context.Context, protocol string, notice Notice) (err error) {
	notifier := f.current.Load().Notifiers[protocol]
	if notifier == nil {
		return job.Errorf(job.Unsupported, "this gateway does not send %s callbacks", protocol)
	}
	if notice.Job != nil {
		if notice.Credential, err = f.credentialOf(ctx, notice.Job); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	defer crashpoint.Around("callback")()
	return notifier.Notify(ctx, notice)
}
