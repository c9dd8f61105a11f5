package bes

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"gridgate/bes/client"
	"gridgate/federation"
	"gridgate/federation/adapters/internal/remote"
	"gridgate/federation/job"
	"gridgate/internal/runas"
	"gridgate/internal/staging"
	"gridgate/translators"
)

// submitToGateway uploads the session directory to the job's own URL at the lower gateway, which therefore
// need not reach this one. The token is the idempotency key.
func (b *Backend) submitToGateway(ctx context.Context, task *federation.Task) (client.Activity, error) {
	spec := b.describeToGateway(task)
	// The site would remove a scratch directory before its outputs were back, so one in the session directory
	// travels as a folder with a file in it.
	scratch := task.Spec.Scratch
	if !filepath.IsAbs(scratch) {
		scratch = filepath.Join(task.Home, scratch)
	}
	if spec.Scratch != "" && strings.HasPrefix(scratch, task.Session+"/") {
		if err := task.Account.WriteFile(ctx, runas.Path{Name: filepath.Join(scratch, ".gridgate")}, nil); err != nil {
			return "", err
		}
		spec.Scratch = ""
	}
	inputs, err := sessionFiles(ctx, task, ".")
	if err != nil {
		return "", err
	}
	for _, input := range inputs {
		spec.StageIn = append(spec.StageIn, job.Transfer{Path: job.SessionDir + "/" + input.Name, Executable: input.Mode&0o100 != 0})
	}
	activity, err := b.claim(ctx, task, &spec)
	if task.Resubmitted && job.HasCode(err, job.Denied) {
		return "", unanswered(err) // the site did not get as far as the key
	}
	if err != nil || len(inputs) == 0 {
		return activity, err
	}
	if task.Resubmitted {
		// The inputs of a job that has started must stay as they are.
		if now, err := only(b.client().Statuses(ctx, activity)); err != nil || now.State != job.Held {
			return activity, errors.Join(err, unanswered(now.Err))
		}
	}
	for _, input := range inputs {
		if err := b.upload(ctx, task, activity, input); job.HasCode(err, job.OverLimit) {
			// The job is held for this file, so it has not run.
			_, cancelErr := b.client().Terminate(ctx, activity)
			return "", cmp.Or[error](unanswered(cancelErr), job.Errorf(job.Unsupported, "%v", err))
		} else if err != nil {
			return "", unanswered(err)
		}
	}
	return activity, nil
}

func (b *Backend) describe(task *federation.Task, urlOf func(path string) string) job.Spec {
	spec := remote.Spec(task, urlOf)
	if b.options.Queue != "" {
		spec.Queues = []string{b.options.Queue}
	}
	return spec
}

// create passes the user's proxy on, if the site takes this gateway's word for other people.
func (b *Backend) create(ctx context.Context, task *federation.Task, spec *job.Spec) (client.Activity, error) {
	definition, _ := translators.ToJSDL(spec) // a gridgate reads all of it
	if task.Credential != nil {
		activity, err := b.client().CreateWithProxy(ctx, definition, task.Token, client.Delegation{From: task.Credential})
		if !job.HasCode(err, job.Denied) {
			return activity, err
		}
	}
	return b.client().Create(ctx, definition, task.Token)
}

// sessionFiles lists the regular files under a folder, each named by its path in the session directory.
func sessionFiles(ctx context.Context, task *federation.Task, folder string) (files []runas.Entry, err error) {
	entries, err := task.Account.List(ctx, runas.Path{Root: task.Session, Name: folder})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.Name = path.Join(folder, entry.Name); entry.Mode.IsRegular() {
			files = append(files, entry)
		} else if entry.Mode.IsDir() {
			below, err := sessionFiles(ctx, task, entry.Name)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		}
	}
	return files, err
}

func (b *Backend) upload(ctx context.Context, task *federation.Task, activity client.Activity, input runas.Entry) error {
	file, err := task.Account.Open(ctx, runas.Path{Root: task.Session, Name: input.Name}, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return b.client().Upload(ctx, activity, input.Name, file, input.Size)
}

// endAtGateway brings the job's files back before it lets the job end here.
func (b *Backend) endAtGateway(ctx context.Context, task *federation.Task, end job.Summary) (federation.Status, error) {
	status := federation.Status{State: job.Finished, ExitCode: end.ExitCode, Signal: end.Signal, Used: end.Used}
	switch failure := (&job.Error{Code: end.Code, Message: end.Reason}); {
	case end.State == job.Finished:
	case end.State == job.Cancelled:
		status.Failure = job.Errorf(job.SystemCancelled, "the site cancelled the job: %s", end.Reason)
	case slices.Contains([]job.Code{job.Denied, job.UnknownQueue, job.HoldExpired}, end.Code):
		status.Failure = refusalOf(failure)
	default:
		status.Failure = failure
	}
	err := b.collect(ctx, task, ".")
	if refusal, refused := errors.AsType[*job.Error](err); refused && refusal.Code != job.Denied {
		status.Failure = cmp.Or(status.Failure, job.Errorf(job.StageOutFailed, "the job's files could not be brought back from the site: %v", err))
		return status, nil
	}
	return status, err
}

func (b *Backend) collect(ctx context.Context, task *federation.Task, folder string) error {
	files, err := b.client().Files(ctx, activityOf(task), folder)
	if err == nil && folder != "." {
		err = task.Account.MkdirAll(ctx, runas.Path{Root: task.Session, Name: folder})
	}
	for _, file := range files {
		switch name := path.Join(folder, file.Name); {
		case err != nil:
			return err
		case file.Dir:
			err = b.collect(ctx, task, name)
		case !file.Special && !isUnchangedInput(ctx, task, name, file.Size):
			err = b.download(ctx, task, name)
		}
	}
	return err
}

// isUnchangedInput goes by the size, unless the job names the file as an output too.
func isUnchangedInput(ctx context.Context, task *federation.Task, name string, size int64) bool {
	covers := func(t job.Transfer) bool {
		below, err := filepath.Rel(task.Resolve(t.Extent()), filepath.Join(task.Session, name))
		return t.Path != "" && err == nil && filepath.IsLocal(below)
	}
	outputs := append([]job.Transfer{{Path: task.Spec.Stdout}, {Path: task.Spec.Stderr}}, task.Spec.StageOut...)
	if !slices.ContainsFunc(task.Spec.StageIn, covers) || slices.ContainsFunc(outputs, covers) {
		return false
	}
	here, err := task.Account.Stat(ctx, runas.Path{Root: task.Session, Name: name})
	return err == nil && here.Size == size
}

func (b *Backend) download(ctx context.Context, task *federation.Task, name string) error {
	draft, err := staging.NewDraft(ctx, task.Account, runas.Path{Root: task.Session, Name: name}, job.Overwrite)
	if err != nil {
		return err
	}
	defer draft.Discard(ctx)
	if _, err := b.client().Download(ctx, activityOf(task), name, 0, draft); job.HasCode(err, job.Denied) {
		// Asking again tells a file that is closed to its own account from a site that refuses the gateway.
		_, err = b.client().Files(ctx, activityOf(task), path.Dir(name))
		return err
	} else if err != nil {
		return err
	}
	return draft.Commit(ctx, false)
}
