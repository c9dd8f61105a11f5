package federation

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/crashpoint"
)

// maxUnsure is how long a backend may leave a submit unanswered before the job is given up as lost.
const maxUnsure = time.Hour

// Stager moves a job's files between its Workspace and URLs. Its errors are shown to the job's owner.
type Stager interface {
	// Check refuses, without touching the network, what could never be staged.
	Check(w *Workspace) error
	// Prepare makes the session, scratch and working directories.
	Prepare(ctx context.Context, w *Workspace) error
	// Fetch brings one input, and takes its bytes from a budget that other calls share.
	Fetch(ctx context.Context, w *Workspace, input job.Transfer, budget *atomic.Int64) error
	// Known gives the last known size of an input's URL, and whether it is cached. Rate gives the bytes a second that
	// its host has reached, or 0. Neither does any I/O.
	Known(url string) (size int64, cached bool)
	Rate(url string) float64
	// Deliver sends one output.
	Deliver(ctx context.Context, w *Workspace, output job.Transfer) error
	// Stream sends what a live output holds past offset, and returns the new offset. With last, the file
	// is complete.
	Stream(ctx context.Context, w *Workspace, output job.Transfer, offset int64, last bool) (int64, error)
	// Tidy removes the scratch directory and the files to clean up.
	Tidy(ctx context.Context, w *Workspace) error
}

func hasURL(t job.Transfer) bool { return t.URL != "" }

// fetchesInputs counts a member's copy of what was uploaded for its sweep.
func fetchesInputs(j *job.Job) bool {
	return slices.ContainsFunc(j.Spec.StageIn, hasURL) || (len(j.Spec.StageIn) > 0 && j.Members > 0)
}

func isStopped(j *job.Job) bool { return j.Stop != nil }

// start stages a job in and hands it to its backend.
func (d *driver) start(ctx context.Context, j *job.Job) error {
	if !j.Spec.RunsProgram() {
		d.submitted = false
	}
	// A job that may be running already is found and cancelled at its backend instead.
	if !d.submitted && mustLeave(j) {
		return d.record(ctx, Ended(j.Stop))
	}
	if banned := d.current.Load().Banned; banned != nil && !d.submitted {
		if err := banned(j.Owner, j.VO); err != nil {
			return d.record(ctx, Ended(job.Errorf(job.SystemCancelled, "%v", err)))
		}
	}
	if !j.Staged {
		failure, err := d.stageIn(ctx, j)
		if err != nil {
			return d.abandonIfStopped(ctx, j, err)
		}
		if failure != nil && !d.submitted {
			return d.record(ctx, Ended(failure))
		}
	}
	j, _, err := d.load(ctx, d.id)
	switch {
	case err != nil:
		return err
	case pausesAt(j, job.BeforeStart):
		return d.pause(ctx, func(*job.Job) {})
	case !j.Spec.RunsProgram(), !d.submitted && mustLeave(j):
		return d.record(ctx, Ended(j.Stop))
	}
	return d.submit(ctx, j)
}

func (d *driver) submit(ctx context.Context, j *job.Job) error {
	m, task, err := d.task(ctx, j)
	if err != nil {
		return d.abandonIfStopped(ctx, j, err)
	}
	// The job may have run under another replica, and have been cleaned away, while this one was paused.
	if err := d.post.check(); err != nil {
		return err
	}
	task.Resubmitted, d.repeated, d.submitted, d.handedOver = d.submitted, d.submitted, true, d.now()
	after := crashpoint.Around("backend submit")
	status, err := m.Backend.Submit(ctx, task)
	if after(); err == nil {
		return d.report(ctx, m, task, status)
	}
	if d.unsureSince.IsZero() {
		d.unsureSince = d.now()
	}
	if ctx.Err() != nil || d.now().Sub(d.unsureSince) < maxUnsure {
		return err
	}
	return d.record(ctx, Ended(job.Errorf(job.Lost,
		"the backend %s has not said for an hour whether it took the job, so it may or may not have run", m.Name)))
}

// stageIn returns a failure that ends the job, or an error that is worth another try.
func (d *driver) stageIn(ctx context.Context, j *job.Job) (*job.Error, error) {
	w, err := d.openSession(ctx, j)
	if job.HasCode(err, job.Denied) {
		return job.AsError(err), nil
	}
	if err != nil {
		return nil, err
	}
	stager := d.current.Load().Stager
	if err := stager.Prepare(ctx, w); err != nil {
		return blame(err, job.BadDirectory, "directory"), ctx.Err()
	}
	if j.Spec.RunsProgram() {
		if err := d.installProxy(ctx, w); err != nil {
			return blame(err, job.BadDirectory, ""), ctx.Err()
		}
	}
	if w, err = d.keepCheckpoints(ctx, w); err != nil {
		return nil, err
	}
	if !fetchesInputs(j) {
		return nil, nil
	}
	if err := d.shareUploads(ctx, w); err != nil {
		return blame(err, job.StageInFailed, "stage_in"), ctx.Err()
	}
	if failure, err := d.fetchInputs(ctx, w); failure != nil || err != nil {
		return failure, err
	}
	// From this write on, a recovered job counts as perhaps submitted, and its inputs are left alone.
	_, err = d.change(ctx, func(j *job.Job) { j.Staged = true })
	return nil, err
}

// openSession returns the workspace under the account that this backend uses, moving uploads there.
func (d *driver) openSession(ctx context.Context, j *job.Job) (*Workspace, error) {
	from, err := d.workspace(ctx, j)
	account := j.Grant.AccountOn(j.Backend())
	if err != nil || j.Attempt().Remote || account == j.Account {
		return from, err
	}
	moved := *j
	moved.Account = account
	to, err := d.workspace(ctx, &moved)
	if err != nil {
		return nil, err
	}
	if err := copyPath(ctx, from, ".", to, "."); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if _, err := d.change(ctx, func(j *job.Job) { j.Account = account }); err != nil {
		return nil, err
	}
	return to, from.removeFiles(ctx)
}

func (d *driver) fetchInputs(ctx context.Context, w *Workspace) (*job.Error, error) {
	fetching, cancel := d.until(ctx, d.id, mustLeave)
	defer cancel()
	config := d.current.Load()
	var budget atomic.Int64
	budget.Store(config.Limits.StagedBytes - w.Job.StagedBytes)
	transfers, fetching := errgroup.WithContext(fetching)
	transfers.SetLimit(widthOf(w.Spec.StageIn, func(t job.Transfer) string { return w.Resolve(t.Path) }))
	due := indexesOf(w.Spec.StageIn, func(i int, input job.Transfer) bool { return hasURL(input) && !w.Job.Inputs[i].Done })
	transit, end := d.beginTransit(w, len(due))
	defer end()
	for _, i := range due {
		input := w.Spec.StageIn[i]
		transfers.Go(func() error {
			defer transit.done.Add(1)
			after := crashpoint.Around("stage in")
			err := config.Stager.Fetch(fetching, w, input, &budget)
			if after(); err != nil {
				return blame(err, job.StageInFailed, w.roleOf(input, "stage_in"))
			}
			if input.Creation == job.Overwrite {
				return nil
			}
			_, err = d.change(ctx, func(j *job.Job) { setProgress(&j.Inputs, i, job.Progress{Done: true}) })
			return err
		})
	}
	err := transfers.Wait()
	if failure, ok := errors.AsType[*job.Error](err); ok && failure.Code == job.StageInFailed {
		return failure, ctx.Err()
	}
	return nil, err
}

func setProgress(transfers *map[int]job.Progress, index int, progress job.Progress) {
	if *transfers == nil {
		*transfers = map[int]job.Progress{}
	}
	(*transfers)[index] = progress
}

func blame(err error, code job.Code, field string) *job.Error {
	return job.Errorf(code, "%v", err).In(field)
}

// roleOf names the Spec field that a transfer serves.
func (w *Workspace) roleOf(t job.Transfer, otherwise string) string {
	for _, role := range []struct{ field, path string }{
		{"executable", w.Spec.Executable}, {"stdin", w.Spec.Stdin}, {"stdout", w.Spec.Stdout}, {"stderr", w.Spec.Stderr},
	} {
		isInput := role.field == "executable" || role.field == "stdin"
		if role.path != "" && isInput == (otherwise == "stage_in") && w.Resolve(role.path) == w.Resolve(t.Path) {
			return role.field
		}
	}
	return otherwise
}
