package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/crashpoint"
	"gridgate/internal/runas"
)

// The pause before a step that got no answer is tried again doubles between these.
const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
)

const (
	// releaseTimeout bounds the tidying up at a site.
	releaseTimeout = 10 * time.Minute
	// contestedKeep is how long a site keeps its claim on a token that a paused replica may yet submit.
	contestedKeep = time.Hour
)

// driver takes one attempt from its placement to its end. Each step starts from the stored job, so a
// driver started after a crash does just what the first would have done.
type driver struct {
	*Federation
	post    *post
	id      job.ID
	token   string
	mood    atomic.Int32
	unwatch func()
	// foundAgain is guarded by post.mu.
	foundAgain bool
	// ours says that the attempt is durable, and known to be this post's.
	ours bool

	// submitted says that the backend may have heard of the token.
	submitted bool
	// repeated says that it may have heard of it more than once.
	repeated bool
	// unsureSince is when a Submit first went unanswered.
	unsureSince time.Time
	// handedOver is when Submit was last called.
	handedOver time.Time
	cancelSent bool
	live       *liveOutput
}

// takeOver stores that the attempt is driven here. That also makes its token durable, which a read does not prove.
func (d *driver) takeOver(ctx context.Context) error {
	// A placement that had no answer has now been stored, or never will be.
	if err := d.synced(ctx); err != nil {
		return err
	}
	var recovered bool
	j, err := d.change(ctx, func(j *job.Job) {
		attempt, fence := j.Attempt(), d.post.lease.Fence
		recovered = attempt.Fence != 0
		d.submitted = j.State != job.StagingIn || (recovered && j.PauseAt != job.BeforeStart && (j.Staged || !fetchesInputs(j)))
		attempt.Contested = attempt.Contested || (d.replica != nil && d.submitted && j.State == job.StagingIn && attempt.Fence != fence)
		attempt.Fence, d.repeated = fence, d.submitted
	})
	if d.ours = err == nil; d.ours && recovered {
		d.log.Info("job recovered", "job", j.ID, "state", j.State, "backend", j.Backend())
	}
	return err
}

func (d *driver) run(ctx context.Context) {
	for pause := firstRetry; ctx.Err() == nil; {
		d.mood.Store(calm)
		done, err := d.step(ctx)
		switch {
		case done:
			d.live.stop()
			d.post.retire(d)
			return
		case errors.Is(err, errWatched) && d.park():
			return
		case err == nil, errors.Is(err, errWatched):
			pause = firstRetry
		default:
			d.warn(ctx, "no answer; trying again", err, "job", d.id)
			d.rest(ctx, pause)
			pause = min(2*pause, lastRetry)
		}
	}
	d.live.stop()
}

// rest waits out a pause, or until the job changes, so that a cancel is not kept waiting.
func (d *driver) rest(ctx context.Context, pause time.Duration) {
	changed, remove := d.watchers.add(d.id)
	defer remove()
	changed.wait(ctx, pause)
}

func (d *driver) step(ctx context.Context) (done bool, err error) {
	if !d.ours {
		err := d.takeOver(ctx)
		return job.HasCode(err, job.NotFound), err
	}
	j, _, err := d.load(ctx, d.id)
	switch {
	case err != nil:
		return job.HasCode(err, job.NotFound), err
	case !d.owns(j):
		d.dropProxy(ctx, j)
		return true, nil
	case j.State == job.StagingIn:
		return false, d.start(ctx, j)
	case j.State == job.StagingOut:
		return false, d.finish(ctx)
	}
	return false, d.follow(ctx, j)
}

func (d *driver) owns(j *job.Job) bool { return isActive(j.State) && j.Attempt().Token == d.token }

// change updates the job, as long as this attempt is still its present one.
func (d *driver) change(ctx context.Context, change func(*job.Job)) (*job.Job, error) {
	return d.update(ctx, d.id, func(draft *draft) error {
		if !d.owns(draft.Job) {
			return errUnchanged
		}
		change(draft.Job)
		return nil
	})
}

// errNoBackend leaves a job as it is, so that putting the backend back recovers it.
var errNoBackend = errors.New("is no longer configured")

// task is a job's latest attempt as its backend sees it.
func (f *Federation) task(ctx context.Context, j *job.Job) (*member, *Task, error) {
	attempt, config := j.Attempt(), f.current.Load()
	m := config.byName[attempt.Backend]
	if m == nil {
		return nil, nil, fmt.Errorf("the backend %s %w", attempt.Backend, errNoBackend)
	}
	w, err := f.workspace(ctx, f.asHandedOver(m, j))
	if err != nil {
		return nil, nil, err
	}
	m.resolve(&w.Spec)
	f.applyBarrier(j, &w.Spec)
	m.applyRuntimes(&w.Spec)
	var booked *Booked
	if isBooked(j) && !attempt.Until.IsZero() {
		booked = &Booked{Handle: attempt.Booking, End: attempt.Until}
	}
	return m, &Task{
		Booking: booked, Workspace: w, Token: attempt.Token, Handle: attempt.Handle, Env: m.environmentFor(&j.Spec), Batch: j.BatchOn(m.Name, m.Batch),
		Checkpoints: len(j.Spec.Wishes.Checkpoints) > 0, Endpoint: config.Endpoint, gateway: f.id, accounts: f.accounts,
		passes: map[Area]string{SessionArea: f.pass(j, SessionArea), ControlArea: f.pass(j, ControlArea)},
	}, nil
}

// asHandedOver sizes a job for a backend, and leaves it only the wishes that concern a gateway below.
func (f *Federation) asHandedOver(m *member, j *job.Job) *job.Job {
	size, _ := m.sized(&j.Spec) // a model that no longer fits leaves the job as it asked
	handed, wishes := *j, &j.Spec.Wishes
	handed.Spec = *size.Spec
	modelled := job.Seconds((size.modelled + time.Second - 1) / time.Second)
	handed.Spec.StageOut = withCheckpoints(&j.Spec)
	if handed.Stop == nil && isEvicted(j) {
		handed.Stop = job.Errorf(job.SystemCancelled, evicted) // to its backend, an eviction is a cancel
	}
	handed.Spec.Wishes = job.Wishes{Priority: wishes.Priority, Estimate: cmp.Or(wishes.Estimate, modelled), Terms: wishes.Terms}
	// A ticket must still be good when it arrives.
	if claim := j.Claim; claim != nil && len(j.Attempts) == 1 && claim.Until.Sub(f.now()) > time.Second {
		handed.Spec.Wishes.Ticket = claim.Below
	}
	return &handed
}

// abandonIfStopped lets a cancel end a job whose backend or account has gone, which nothing else can.
func (d *driver) abandonIfStopped(ctx context.Context, j *job.Job, cause error) error {
	if j.Stop == nil || (!errors.Is(cause, errNoBackend) && !job.HasCode(cause, job.Denied)) {
		return cause
	}
	_, err := d.change(ctx, func(j *job.Job) {
		j.Stop = job.Errorf(j.Stop.Code, "%s, but it may still be running: %v", j.Stop.Message, cause)
		conclude(j)
	})
	return err
}

// record stores what the backend says.
func (d *driver) record(ctx context.Context, status Status) error {
	_, err := d.change(ctx, d.applying(ctx, status))
	return err
}

func (d *driver) applying(ctx context.Context, status Status) func(*job.Job) {
	return func(j *job.Job) {
		if status.Handle != "" {
			j.Attempt().Handle = status.Handle
		}
		if status.State != job.Finished {
			if j.State = status.State; j.State == effectOf[j.Order] {
				j.Order = ""
			}
			return
		}
		j.Attempt().Used = status.Used.Credible()
		status, moved := status, false
		if isEvicted(j) {
			moved, status = d.evict(ctx, j, status)
		}
		if moved || d.current.Load().move(j, status.Failure) {
			return
		}
		j.ExitCode, j.Signal, j.Failure = status.ExitCode, status.Signal, status.Failure
		if owesWork(j) {
			j.State = job.StagingOut
		} else {
			conclude(j)
		}
	}
}

// report is record for what the backend itself has said of a task.
func (d *driver) report(ctx context.Context, m *member, task *Task, status Status) error {
	if status.State != job.Finished {
		return d.record(ctx, status)
	}
	// Before the slots are freed, so that a backend which fails every job is not sent the next.
	d.judge(ctx, task.Job.Attempt(), status)
	learnt := false
	j, err := d.change(ctx, func(j *job.Job) {
		if !learnt {
			d.learn(m, j, status)
		}
		learnt = true
		d.applying(ctx, status)(j)
	})
	if err != nil {
		return err
	}
	if task.Handle, task.Resubmitted = cmp.Or(status.Handle, task.Handle), d.repeated; j.Attempt().Token == d.token && j.State != job.Waiting {
		ended := *task.Job
		ended.ExitCode, ended.Failure = j.ExitCode, j.Failure
		task.Job = &ended
	}
	d.post.work(func(ctx context.Context) {
		if task.Job.Attempt().Contested && !sleep(ctx, contestedKeep) {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
		defer cancel()
		defer crashpoint.Around("backend release")()
		if err := m.Backend.Release(ctx, task); err != nil {
			d.warn(ctx, "a site keeps what is left of a job", err, "job", d.id, "backend", m.Name)
		}
	})
	return nil
}

// dropProxy removes a key that a final job no longer needs on disk.
func (d *driver) dropProxy(ctx context.Context, j *job.Job) {
	if !j.State.Final() || !j.HasSecrets {
		return
	}
	w, err := d.bareWorkspace(ctx, j)
	if err == nil {
		err = w.Account.RemoveAll(ctx, runas.Path{Name: w.ProxyFile()})
	}
	if err != nil {
		d.warn(ctx, "removing a job's proxy failed", err, "job", d.id)
	}
}
