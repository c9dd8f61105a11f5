package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/store"
)

// admit refuses a job that could never run, and otherwise gives it its first state.
func (f *Federation) admit(ctx context.Context, j *job.Job, credential *certs.Credential) error {
	config := f.current.Load()
	if err := cmp.Or(f.checkOpen(ctx, config.Limits), f.checkBudgets(ctx, j.Owner, j.VO)); err != nil {
		return err
	}
	if err := cmp.Or(j.Spec.Validate(), config.checkTogether(j), f.adoptGridWay(ctx, j), f.checkAfter(ctx, j)); err != nil {
		return err
	}
	sample, err := config.sampleOf(j)
	if err != nil {
		return err
	}
	eligible, err := config.eligible(sample)
	if err != nil {
		return err
	}
	w, err := f.bareWorkspace(ctx, sample)
	if err != nil {
		return err
	}
	w.Credential = credential
	if group := j.Spec.Group; group != "" && group != w.Account.Group {
		return job.Errorf(job.Unsupported, "your jobs run in the group %s, not in %s", w.Account.Group, group).In("group")
	}
	if isBooked(sample) {
		err = f.checkBooked(ctx, sample)
	} else {
		err = cmp.Or(f.checkRoom(ctx, j, eligible), f.checkFeasible(ctx, sample, eligible, max(j.Members, 1)))
	}
	if err := cmp.Or(config.Stager.Check(w), err); err != nil {
		return err
	}
	if j.Spec.Sweep != nil {
		j.AwaitsUploads, err = sweptUploads(j, w)
	} else {
		j.AwaitsUploads, err = awaitedUploads(w)
	}
	f.holdOrRelease(j)
	return err
}

// sampleOf is the job itself, or a sweep with its first member's description. It counts a sweep before it makes any member.
func (c *configuration) sampleOf(j *job.Job) (*job.Job, error) {
	if j.Spec.Sweep == nil {
		return j, nil
	}
	if j.Members = j.Spec.Sweep.Size(); j.Members > c.Limits.Members {
		return nil, job.Errorf(job.OverLimit, "the sweep has %d members, and the limit is %d (limits.jobs_per_request)", j.Members, c.Limits.Members).In("sweep")
	}
	sample := *j
	sample.Spec, j.Tally = j.Spec.Member(0), &job.Tally{Total: j.Members, Waiting: j.Members}
	return &sample, sample.Spec.Validate()
}

func (f *Federation) checkOpen(ctx context.Context, limits Limits) error {
	accepting, err := f.accepting(ctx)
	if err != nil {
		return err
	}
	if !accepting {
		return job.Errorf(job.Closed, "the site is not accepting new jobs")
	}
	free, err := f.disks.leastFree()
	if err == nil && free < limits.MinFreeDisk {
		return job.Errorf(job.OverLimit, "the site has less than %s of free disk (limits.min_free_disk)", humanize.IBytes(limits.MinFreeDisk))
	}
	return err
}

// awaitedUploads lists the inputs that the client sends itself, by their paths in the session directory.
func awaitedUploads(w *Workspace) ([]string, error) {
	var paths []string
	for _, input := range w.Spec.StageIn {
		if input.URL != "" {
			continue
		}
		path, inside := w.inSession(input.Path)
		if !inside || path == "." {
			return nil, job.Errorf(job.Invalid, "the input %q has no URL, and only files in the session directory can be uploaded",
				input.Path).In("stage_in")
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// holdOrRelease settles a new or held job's state by what it still awaits.
func (f *Federation) holdOrRelease(j *job.Job) {
	config := f.current.Load()
	switch {
	case j.AwaitsCommit:
		j.State = job.Held
	case len(j.AwaitsUploads) > 0:
		j.State, j.Deadline = job.Held, f.now().Add(config.Limits.UploadWait)
	case len(j.AwaitsJobs) > 0:
		j.State, j.Deadline = job.Held, time.Time{}
	case j.PauseAt == job.BeforeStageIn:
		j.State, j.Paused, j.Deadline = job.Held, true, f.now().Add(config.Limits.KeepFinished)
	default:
		j.Deadline = time.Time{}
		config.enqueue(j)
	}
}

// enqueue makes a job wait for the backends that can run it, or fails it if there are none any more.
func (c *configuration) enqueue(j *job.Job) {
	sample := j
	if j.Spec.Sweep != nil {
		sample = new(*j)
		sample.Spec = j.Spec.Member(0)
	}
	eligible, err := c.eligible(sample)
	if err != nil {
		j.Failure = job.AsError(err)
		conclude(j)
		return
	}
	j.State, j.Class = job.Waiting, classOf(eligible)
}

func (f *Federation) accepting(ctx context.Context) (bool, error) {
	_, err := f.store.Get(ctx, closedKey)
	if errors.Is(err, store.ErrNotFound) {
		return true, nil
	}
	return false, err
}

// SetAccepting opens or closes the site to new jobs, until an admin says otherwise.
func (f *Federation) SetAccepting(ctx context.Context, who certs.Identity, accepting bool) error {
	if err := who.Need(certs.Modify); err != nil {
		return err
	}
	if !who.Admin {
		return job.Errorf(job.Denied, "only an admin may open or close the site")
	}
	write := store.Write{Key: closedKey, If: store.AnyVersion}
	if !accepting {
		write.Value = []byte(who.Name)
	}
	if err := f.store.Commit(ctx, &store.Batch{Writes: []store.Write{write}}); err != nil {
		return err
	}
	auditSite(ctx, map[bool]string{true: "open-site", false: "close-site"}[accepting], "")
	f.log.Info("site opened or closed", "accepting", accepting, "by", who.Name)
	return nil
}
