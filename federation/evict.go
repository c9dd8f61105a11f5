package federation

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"gridgate/federation/job"
	"gridgate/internal/runas"
)

const evicted = "the job was evicted, since the owner of its backend needs it"

func isEvicted(j *job.Job) bool { return holdsSlots(j.State) && j.Attempt().Evicted }

// mustLeave reports whether the job's attempt is to be ended, for good or to go elsewhere.
func mustLeave(j *job.Job) bool { return isStopped(j) || isEvicted(j) }

// endedByItself tells a program that got to its end just before the eviction, and so must not run again.
func endedByItself(status Status) bool {
	const firstSignalCode = 128
	return status.Failure == nil && status.ExitCode != nil && status.Signal == 0 && *status.ExitCode < firstSignalCode
}

// evict ends an attempt that a guard has cancelled. The job waits again, or else the Status says how it ends.
func (f *Federation) evict(ctx context.Context, j *job.Job, status Status) (moved bool, end Status) {
	attempt, config := j.Attempt(), f.current.Load()
	if isStopped(j) || endedByItself(status) || (status.Failure != nil && status.Failure.Code == job.Lost) {
		attempt.Evicted = false
		return false, status
	}
	eligible, _ := config.eligible(j) // with none, it fails as it is enqueued
	var but string
	switch {
	case j.Spec.NotRerunnable && (atBackend(j.State) || status.ExitCode != nil):
		but = "it is marked not rerunnable"
	case len(j.Attempts)-j.FirstAttempt > config.Retry.Moves:
		but = "it has been moved as often as the site allows (retry.moves)"
	case job.HasCode(f.checkRoom(ctx, j, eligible), job.Closed):
		but = "no other backend has room"
	default:
		config.retry(j, job.Errorf(job.SystemCancelled, evicted))
		return true, Status{}
	}
	return false, Ended(job.Errorf(job.SystemCancelled, "%s, and %s", evicted, but))
}

// withCheckpoints adds a job's checkpoints to the outputs that a remote backend brings back.
func withCheckpoints(spec *job.Spec) []job.Transfer {
	outputs := slices.Clip(spec.StageOut)
	for _, name := range spec.Wishes.Checkpoints {
		if !slices.ContainsFunc(outputs, func(t job.Transfer) bool { return t.Path == name }) {
			outputs = append(outputs, job.Transfer{Path: name, Optional: true})
		}
	}
	return outputs
}

// keepCheckpoints makes inputs of those that an earlier attempt has left, in place of any from which the first began.
func (d *driver) keepCheckpoints(ctx context.Context, w *Workspace) (*Workspace, error) {
	var left []string
	for _, name := range w.Job.Spec.Wishes.Checkpoints {
		path := w.Resolve(job.Places{Home: w.Home, Session: w.Session}.Expand(name))
		if found, err := w.Account.Stat(ctx, runas.Path{Name: path}); err == nil && len(w.Job.Attempts) > 1 {
			left = append(left, strings.TrimSuffix(name, "/")+map[bool]string{true: "/"}[found.Mode.IsDir()])
		}
	}
	if len(left) == 0 {
		return w, nil
	}
	j, err := d.change(ctx, func(j *job.Job) {
		for _, name := range left {
			i := slices.IndexFunc(j.Spec.StageIn, func(t job.Transfer) bool { return filepath.Clean(t.Path) == filepath.Clean(name) })
			if i < 0 {
				i, j.Spec.StageIn = len(j.Spec.StageIn), append(j.Spec.StageIn, job.Transfer{})
			}
			j.Spec.StageIn[i] = job.Transfer{Path: name}
			setProgress(&j.Inputs, i, job.Progress{Done: true})
		}
	})
	if err != nil {
		return nil, err
	}
	return d.workspace(ctx, j)
}
