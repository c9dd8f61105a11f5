package federation

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gridgate/certs"
	"gridgate/federation/job"
)

// membersFolder holds a folder of outputs for each member of an earlier sweep.
const membersFolder = "members"

// checkAfter lets a job follow only its owner's own, since it gets their files.
func (f *Federation) checkAfter(ctx context.Context, j *job.Job) error {
	j.AwaitsJobs = slices.Compact(slices.Sorted(slices.Values(j.Spec.Wishes.After)))
	for _, id := range j.AwaitsJobs {
		earlier, err := f.Job(ctx, certs.Identity{Name: j.Owner}, id)
		if err == nil {
			err = letDown(earlier, job.Invalid)
		}
		if refusal, refused := errors.AsType[*job.Error](err); refused {
			return job.Errorf(job.Invalid, "after: %s", refusal.Message).In("wishes")
		} else if err != nil {
			return err
		}
	}
	return nil
}

func letDown(earlier *job.Job, code job.Code) error {
	if !earlier.State.Final() || earlier.Succeeded() {
		return nil
	}
	return job.Errorf(code, "the earlier job %s did not succeed", earlier.ID)
}

// tendFollower takes over the outputs of each earlier job that has ended, and releases the job after the last.
func (f *Federation) tendFollower(ctx context.Context, j *job.Job) error {
	for _, id := range j.AwaitsJobs {
		earlier, _, err := f.load(ctx, id)
		if err == nil && !earlier.State.Final() {
			continue
		}
		var inputs []job.Transfer
		if err == nil {
			inputs, err = f.inherit(ctx, earlier, j)
		}
		failure, failed := errors.AsType[*job.Error](err)
		if err != nil && !failed {
			return err
		}
		if _, err = f.update(ctx, j.ID, func(d *draft) error {
			switch {
			case d.State != job.Held || !slices.Contains(d.AwaitsJobs, id):
				return errUnchanged
			case failed:
				d.Failure = job.Errorf(job.EarlierFailed, "%s", failure.Message)
				conclude(d.Job)
				return nil
			}
			d.AwaitsJobs = slices.DeleteFunc(d.AwaitsJobs, func(awaited job.ID) bool { return awaited == id })
			d.Spec.StageIn = append(d.Spec.StageIn, inputs...)
			f.holdOrRelease(d.Job)
			return nil
		}); err != nil || failed {
			return err
		}
	}
	return nil
}

// inherit copies an earlier job's outputs into a job's working directory, and returns them as inputs.
func (f *Federation) inherit(ctx context.Context, earlier, j *job.Job) ([]job.Transfer, error) {
	if err := letDown(earlier, job.EarlierFailed); err != nil {
		return nil, err
	}
	to, err := f.bareWorkspace(ctx, j)
	if err != nil {
		return nil, err
	}
	if earlier.Spec.Sweep == nil {
		return f.copyOutputs(ctx, earlier, to, ".")
	}
	var inputs []job.Transfer
	for index := range earlier.Members {
		member, _, err := f.load(ctx, earlier.ID.Member(index))
		if err != nil {
			return nil, err
		}
		if copied, err := f.copyOutputs(ctx, member, to, filepath.Join(membersFolder, strconv.FormatInt(index, 10))); err != nil {
			return nil, err
		} else if len(copied) > 0 {
			inputs = []job.Transfer{{Path: to.inheritedAs(membersFolder) + "/"}}
		}
	}
	return inputs, nil
}

// inheritedAs is a path from the working directory, or from the session directory where that does not hold it.
func (w *Workspace) inheritedAs(name string) string {
	if _, inside := w.inSession(name); inside {
		return name
	}
	return job.SessionDir + "/" + name
}

func (f *Federation) copyOutputs(ctx context.Context, earlier *job.Job, to *Workspace, folder string) (inputs []job.Transfer, err error) {
	from, err := f.bareWorkspace(ctx, earlier)
	if err != nil {
		return nil, err
	}
	for _, output := range from.Spec.StageOut {
		source, inside := from.inSession(output.Path)
		name := filepath.Clean(output.Path)
		if !filepath.IsLocal(name) {
			name = source
		}
		// A job's own streams stay its own.
		if name = filepath.Join(folder, name); !inside || slices.Contains([]string{filepath.Clean(to.Spec.Stdout), filepath.Clean(to.Spec.Stderr)}, name) && name != "." {
			continue
		}
		input := job.Transfer{Path: to.inheritedAs(name)}
		target, _ := to.inSession(job.Places{Session: to.Session}.Expand(input.Path))
		switch err := copyPath(ctx, from, source, to, target); {
		case errors.Is(err, fs.ErrNotExist): // an output need not be made
			continue
		case err != nil && ctx.Err() == nil:
			return nil, job.Errorf(job.EarlierFailed, "the output %s of the earlier job %s cannot be copied: %v", name, earlier.ID, err)
		case err != nil:
			return nil, err
		}
		if strings.HasSuffix(output.Path, "/") {
			input.Path += "/"
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}
