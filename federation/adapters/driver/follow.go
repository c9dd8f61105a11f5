package driver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
)

// maxPolls bounds the questions under way.
const maxPolls = 16

var states = map[string]job.State{
	"UNSUBMITTED": job.Queued, "STAGE_IN": job.Queued, "PENDING": job.Queued, "ACTIVE": job.Running, "STAGE_OUT": job.Running,
	"SUSPENDED": job.Suspended, "DONE": job.Finished, "FAILED": job.Finished,
}

// news is what the execution driver says of a job.
type news struct {
	state job.State
	// failure is nil for DONE.
	failure *job.Error
}

func newsIn(info string) (news, error) {
	word, _, _ := strings.Cut(info, ":") // the script tells the exit code
	n := news{state: states[word]}
	switch {
	case n.state == "":
		return n, fmt.Errorf("the driver gives the unknown state %.40q", info)
	case word == "FAILED":
		n.failure = job.Errorf(job.FailedAtSite, "the site failed the job, and the driver gives no reason")
	}
	return n, nil
}

// attempt is what this process holds of a task.
type attempt struct {
	slots int
	last  atomic.Pointer[news]

	// turn is held while a driver is asked about the job, and guards what follows.
	turn sync.Mutex
	// id is the job's in process, which is nil until that has taken or recovered it.
	process *process
	id      string
	// unanswered is what became of this process's SUBMIT.
	unanswered error
	// refusedSince is when the drivers began to fail the requests about it.
	refusedSince time.Time
}

func (b *Backend) attemptOf(task *federation.Task) *attempt {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.attempts[task.Token] == nil {
		b.attempts[task.Token] = &attempt{slots: task.Spec.SlotCount()}
	}
	return b.attempts[task.Token]
}

func (b *Backend) runningSlots() (slots int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.attempts {
		if last := a.last.Load(); last != nil && last.state == job.Running {
			slots += a.slots
		}
	}
	return slots
}

func (a *attempt) join(p *process) (err error) {
	a.leave()
	if a.id, err = p.lease(a); err == nil {
		a.process = p
	}
	return err
}

func (a *attempt) leave() {
	if a.process != nil {
		a.process.free(a.id)
		a.process = nil
	}
}

// learn keeps an end once it is known, since a driver may forget a job as it tells that.
func (a *attempt) learn(n news) {
	for last := a.last.Load(); last == nil || last.state != job.Finished; last = a.last.Load() {
		if a.last.CompareAndSwap(last, &n) {
			return
		}
	}
}

func (a *attempt) ended() bool {
	last := a.last.Load()
	return last != nil && last.state == job.Finished
}

func (a *attempt) outOfPatience() bool {
	a.refusedSince = cmp.Or(a.refusedSince, time.Now())
	return time.Since(a.refusedSince) > parcel.Patience
}

func (b *Backend) callback(p *process, id string, r reply) {
	n, err := newsIn(r.info)
	if !r.succeeded {
		n, err = news{job.Finished, job.Errorf(job.FailedAtSite, "the site failed the job: %s", r.info)}, nil
	}
	if a := p.owner(id); a != nil && err == nil {
		a.learn(n)
		b.board.Poke()
	}
}

// look polls a job that the driver's process knows, and has it recover any other.
func (b *Backend) look(ctx context.Context, task *federation.Task, a *attempt) error {
	p, err := b.execution.running(ctx)
	if err != nil || a.ended() {
		return err
	}
	operation, contact := "POLL", "-"
	if a.process != p {
		if err := a.join(p); err != nil {
			return err
		}
		operation, contact = "RECOVER", task.Handle
	}
	info, err := p.ask(ctx, operation, a.id, a.id+" "+contact+" -")
	switch {
	case a.ended():
		return nil
	case err == nil:
		n, err := newsIn(info)
		if a.refusedSince = (time.Time{}); err == nil {
			a.learn(n)
		}
		return err
	}
	a.leave()
	if !refused(err) {
		return err
	}
	// A site forgets a job that has ended, but what that printed is still there.
	if _, unfetched := b.collect(ctx, task); unfetched == nil || a.outOfPatience() {
		a.learn(news{job.Finished, job.Errorf(job.Lost, "how the job ended cannot be learnt: %v", err)})
		return nil
	}
	return err
}

// poll sends POLL for a job at most once in each period, however many callbacks start a round.
func (b *Backend) poll(ctx context.Context, tasks []*federation.Task) (map[string]news, error) {
	due := time.Since(b.polled) >= b.options.Poll
	if due {
		b.polled = time.Now()
	}
	var asking errgroup.Group
	asking.SetLimit(maxPolls)
	for _, task := range tasks {
		if a := b.attemptOf(task); due || a.last.Load() == nil {
			asking.Go(func() error {
				a.turn.Lock()
				defer a.turn.Unlock()
				return b.look(ctx, task, a)
			})
		}
	}
	err := asking.Wait()
	learnt := map[string]news{}
	for _, task := range tasks {
		if last := b.attemptOf(task).last.Load(); last != nil {
			learnt[task.Token] = *last
		}
	}
	return learnt, err
}

// Await implements federation.Backend.
func (b *Backend) Await(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	now, err := b.board.AwaitNow(ctx, task, func(n news) bool { return n.state != known && n.state != job.Queued })
	if err != nil || now.state != job.Finished {
		return federation.Status{State: now.state}, err
	}
	a := b.attemptOf(task)
	a.turn.Lock()
	defer a.turn.Unlock()
	status, err := b.collect(ctx, task)
	switch absent := errors.Is(err, parcel.ErrNoArchive); {
	case !absent && !refused(err):
		return status, err
	case now.failure != nil:
		return parcel.Missing(task, now.failure), nil
	case absent, task.Job.Stop != nil, a.outOfPatience():
		return parcel.Missing(task, job.Errorf(job.StageOutFailed, "the job has ended, but its outputs cannot be fetched: %v", err)), nil
	}
	return status, err
}

func (b *Backend) collect(ctx context.Context, task *federation.Task) (federation.Status, error) {
	local := b.spool(task, parcel.OutputFile)
	if err := os.MkdirAll(b.spool(task, ""), 0o700); err != nil {
		return federation.Status{}, err
	}
	defer os.Remove(local)
	if err := b.carry(ctx, step{"CP", b.atSite(task, parcel.OutputFile), "file://" + local}); err != nil {
		return federation.Status{}, err
	}
	printed, err := os.Open(local)
	if err != nil {
		return federation.Status{}, err
	}
	defer printed.Close()
	return parcel.Unpack(ctx, task, printed, b.options.MaxBytes)
}

// Control cancels a job. A running job fetches a renewed proxy by itself.
func (b *Backend) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	if action == job.Renew {
		return nil
	}
	if action != job.Cancel {
		return job.Errorf(job.Unsupported, "a driver cannot be told to %s a job", action)
	}
	a := b.attemptOf(task)
	a.turn.Lock()
	defer a.turn.Unlock()
	if err := b.look(ctx, task, a); err != nil || a.ended() {
		return err
	}
	_, err := a.process.ask(ctx, "CANCEL", a.id, a.id+" - -")
	return err
}
