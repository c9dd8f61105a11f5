package arc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"gridgate/arc/client"
	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
)

// The site's states that need more than a look in the table.
const (
	running  = "RUNNING"
	finished = "FINISHED"
	killed   = "KILLED"
	wiped    = "WIPED"
)

// doubtedPolls is for how many rests a job must be missing. A-REX can lose sight of one while it moves its records.
const doubtedPolls = 12

var (
	awaitingFiles = []string{"ACCEPTING", "ACCEPTED", "PREPARING"}
	// states leaves out those that are no news: a job in one is where it was.
	states = map[string]job.State{
		running: job.Running, "EXITINGLRMS": job.Running, "EXECUTED": job.Running,
		finished: job.Finished, "FAILED": job.Finished, killed: job.Finished, wiped: job.Finished,
	}
	failedEarly = regexp.MustCompile(`(?m)^failedstate=(ACCEPTED|PREPARING|SUBMIT)$`)
)

// poll gives the site's own word for each task's state.
func (b *Backend) poll(ctx context.Context, tasks []*federation.Task) (map[string]string, error) {
	said, err := b.client.States(ctx)
	if err != nil {
		return nil, err
	}
	err = b.doubtStarts(ctx, tasks, said)
	b.mu.Lock()
	defer b.mu.Unlock()
	learnt := map[string]string{}
	for _, task := range tasks {
		state := cmp.Or(said[task.Handle], wiped)
		if state != wiped {
			delete(b.missed, task.Token)
		} else if b.missed[task.Token] = cmp.Or(b.missed[task.Token], time.Now()); time.Since(b.missed[task.Token]) < doubtedPolls*b.options.Poll {
			continue
		}
		if learnt[task.Token] = state; states[state] == job.Running {
			b.running[task.Token] = task.Spec.SlotCount()
		}
	}
	return learnt, err
}

// doubtStarts corrects the list, in which A-REX calls a job running from when its batch system has it. At a
// full site, where that may be long before it starts, the batch system must agree.
func (b *Backend) doubtStarts(ctx context.Context, tasks []*federation.Task, said map[string]string) error {
	var doubted []string
	b.mu.Lock()
	for _, task := range tasks {
		if b.full && said[task.Handle] == running && task.Job.State == job.Queued {
			doubted = append(doubted, task.Handle)
		}
	}
	b.mu.Unlock()
	details, err := b.client.Details(ctx, doubted)
	for _, id := range doubted {
		if !slices.Contains(details[id], "nordugrid:INLRMS:R") {
			said[id] = "QUEUING"
		}
	}
	return err
}

// Await implements federation.Backend.
func (b *Backend) Await(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	said, err := b.board.Await(ctx, task, func(said string) bool { return cmp.Or(states[said], known) != known })
	switch {
	case err != nil || states[said] != job.Finished:
		return federation.Status{State: states[said]}, err
	case said == wiped:
		return parcel.Missing(task, job.Errorf(job.Lost, "the site no longer knows the job, so how it ended cannot be learnt")), nil
	}
	var status federation.Status
	err = b.client.Download(ctx, task.Handle, parcel.OutputFile, func(r io.Reader) (err error) {
		printed := &transfer{Reader: r}
		status, err = parcel.Unpack(ctx, task, printed, b.options.MaxBytes)
		return cmp.Or(printed.broke, err)
	})
	absent := client.HasStatus(err, http.StatusNotFound)
	if !absent && !errors.Is(err, parcel.ErrNoArchive) {
		return status, err
	}
	failure, err := b.failureOf(ctx, task, said, absent)
	return parcel.Missing(task, failure), err
}

// transfer tells a download that broke, and can be tried again, from an output that is itself cut short.
type transfer struct {
	io.Reader
	broke error
}

func (t *transfer) Read(p []byte) (int, error) {
	n, err := t.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		t.broke = fmt.Errorf("fetching the job's outputs: %w", err)
	}
	return n, err
}

// failureOf asks the site why a job has ended with no word from its script.
func (b *Backend) failureOf(ctx context.Context, task *federation.Task, state string, noOutput bool) (*job.Error, error) {
	switch state {
	case finished:
		return job.Errorf(job.StageOutFailed, "the job has ended at the site, but its outputs are not there"), nil
	case killed:
		return job.Errorf(job.SystemCancelled, "the job was cancelled at the site"), nil
	}
	reason, err := b.client.Diagnose(ctx, task.Handle, "failed")
	if err != nil {
		return nil, err
	}
	reason = fmt.Sprintf("%.500s", cmp.Or(strings.Join(strings.Fields(reason), " "), "it gives no reason"))
	record, err := b.client.Diagnose(ctx, task.Handle, "local")
	if noOutput && failedEarly.MatchString(record) {
		// A-REX has removed the script by now, so not even a batch job that it lost track of can run the program.
		return job.Errorf(job.Refused, "the site failed the job before it ran: %s", reason), err
	}
	return job.Errorf(job.FailedAtSite, "the site failed the job: %s", reason), err
}

// Control cancels a job. A running job fetches a renewed proxy by itself.
func (b *Backend) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	if action == job.Cancel {
		// Should this fail, the site removes the file when it has killed the job.
		_ = b.client.Delete(ctx, task.Handle, startFile)
		return b.client.Kill(ctx, task.Handle)
	}
	if action == job.Renew {
		return nil
	}
	return job.Errorf(job.Unsupported, "a job at an ARC site cannot be told to %s", action)
}

// Release implements federation.Backend.
func (b *Backend) Release(ctx context.Context, task *federation.Task) (err error) {
	b.mu.Lock()
	delete(b.running, task.Token)
	delete(b.missed, task.Token)
	b.mu.Unlock()
	if task.Handle != "" {
		err = b.client.Clean(ctx, task.Handle)
	}
	return errors.Join(err, parcel.Discard(ctx, task))
}
