// Package gridway hands jobs to a GridWay installation on the gateway's host, through its commands.
package gridway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/adapters/internal/watch"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// Options configures a Backend.
type Options struct {
	// Location is GW_LOCATION.
	Location string
	// Env is the rest of the commands' environment. gwd takes a user's proxy from X509_USER_PROXY there.
	Env []string
	// Requirements is an expression that every job's hosts must meet.
	Requirements string
	// MaxBytes bounds what one job sends back.
	MaxBytes int64
	// Poll is the rest between two calls of gwps, and Timeout bounds a command. They default to 5 s and a minute.
	Poll, Timeout time.Duration
}

// Backend implements federation.Backend.
type Backend struct {
	options Options
	execute func(context.Context, *federation.Task, runas.Command) (runas.Output, error)
	board   *watch.Board[entry]

	mu sync.Mutex
	// running counts the slots of this gateway's jobs at the last poll.
	running int
	polled  time.Time
}

// New makes a Backend. It runs no command.
func New(options Options) *Backend {
	options.Poll, options.Timeout = cmp.Or(options.Poll, 5*time.Second), cmp.Or(options.Timeout, time.Minute)
	b := &Backend{options: options, execute: execute}
	b.board = watch.New(options.Poll, b.poll)
	return b
}

// Close implements federation.Backend.
func (b *Backend) Close() error {
	b.board.Close()
	return nil
}

// Probe sums the slots of GridWay's hosts.
func (b *Backend) Probe(ctx context.Context) (federation.Site, error) {
	site := federation.Site{Refresh: b.options.Poll, HasQueue: true, Remote: true, Judges: true}
	l, err := b.list(ctx, "gwhost")
	for _, host := range l.Hosts {
		site.Slots, site.JobSlots = site.Slots+host.Total, max(site.JobSlots, host.Total)
		site.Foreign += max(host.Total-host.Free, 0)
	}
	b.mu.Lock()
	if time.Since(b.polled) < 3*b.options.Poll {
		site.Foreign = max(site.Foreign-b.running, 0)
	}
	b.mu.Unlock()
	if trouble := b.board.Trouble(); trouble != nil {
		site.Trouble = "its jobs' states cannot be read: " + trouble.Error()
	}
	if err == nil && site.Slots == 0 {
		err = errors.New("gwhost shows no host with slots: check IM_MAD in gwd.conf")
	}
	return site, err
}

// nameOf is how a job is known, since GridWay reuses its ids. It fits the short field that gwps shows.
func nameOf(task *federation.Task) string {
	sum := sha256.Sum256([]byte(task.Token))
	return fmt.Sprintf("gg%x", sum[:8])
}

// find gives a zero entry for a task that GridWay does not have.
func (b *Backend) find(ctx context.Context, tasks ...*federation.Task) (map[string]entry, error) {
	l, err := b.list(ctx, "gwps")
	if err != nil {
		return nil, err
	}
	listed, found := map[[2]string]entry{}, map[string]entry{}
	for _, e := range l.Jobs {
		listed[[2]string{e.User, e.Name}] = e
	}
	for _, task := range tasks {
		found[task.Token] = listed[[2]string{task.Account.Name, nameOf(task)}]
	}
	return found, nil
}

func (b *Backend) poll(ctx context.Context, tasks []*federation.Task) (map[string]entry, error) {
	found, err := b.find(ctx, tasks...)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running, b.polled = 0, time.Now()
	for _, e := range found {
		if e.state() == job.Running {
			b.running += e.Slots
		}
	}
	return found, err
}

func (e entry) state() job.State {
	switch {
	case e.ID == "", e.State == "done", e.State == "fail":
		return job.Finished
	case e.State == "epil", e.State == "wrap" && e.Remote == "actv":
		return job.Running
	case e.State == "wrap" && e.Remote == "susp":
		return job.Suspended
	}
	return job.Queued
}

// Await implements federation.Backend.
func (b *Backend) Await(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	now, err := b.board.Await(ctx, task, func(e entry) bool { return e.state() != known && e.state() != job.Queued })
	if err != nil || now.state() != job.Finished {
		return federation.Status{State: now.state()}, err
	}
	status, err := parcel.UnpackFrom(ctx, task, parcel.Folder(task), b.options.MaxBytes)
	switch {
	case !errors.Is(err, parcel.ErrNoArchive):
		return status, err
	case now.ID == "":
		return parcel.Missing(task, job.Errorf(job.Lost, "GridWay no longer knows the job, so how it ended cannot be learnt")), nil
	}
	return parcel.Missing(task, job.Errorf(job.FailedAtSite, "GridWay's job %s has ended (%s) with no output: its job.log says why", now.ID, now.State)), nil
}

// Control cancels a job. A running job fetches a renewed proxy by itself.
func (b *Backend) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	switch action {
	case job.Cancel:
		defer b.board.Poke()
		return b.kill(ctx, task)
	case job.Renew:
		return nil
	}
	return job.Errorf(job.Unsupported, "a job at a GridWay cannot be told to %s", action)
}

// kill looks the job up first, since its id may be another's by now.
func (b *Backend) kill(ctx context.Context, task *federation.Task) error {
	found, err := b.find(ctx, task)
	if id := found[task.Token].ID; id != "" {
		_, err = b.run(ctx, task, "gwkill", "-a", id)
	}
	return err
}

// Release frees the job's place in GridWay's table, which is of a fixed size.
func (b *Backend) Release(ctx context.Context, task *federation.Task) error {
	return errors.Join(b.kill(ctx, task), parcel.Discard(ctx, task))
}
