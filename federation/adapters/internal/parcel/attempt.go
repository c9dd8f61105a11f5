package parcel

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// Patience is how long a job waits for a site to take it.
const Patience = 10 * time.Minute

// Folder is where the gateway keeps an attempt's parcel.
func Folder(task *federation.Task) string { return filepath.Join(task.Control, "parcel-"+task.Token) }

// Discard removes the parcel's files. The records stay, and go on turning repeats away.
func Discard(ctx context.Context, task *federation.Task) error {
	return task.Account.RemoveAll(ctx, runas.Path{Root: task.Control, Name: filepath.Base(Folder(task))})
}

// Record stores a fact of the attempt, whole and durably. It fails with fs.ErrExist if one of that name is there.
func Record(ctx context.Context, task *federation.Task, name, text string) error {
	draft := runas.Path{Root: task.Control, Name: rand.Text()}
	err := task.Account.WriteFile(ctx, draft, []byte(text))
	if err == nil {
		err = task.Account.Link(ctx, draft, task.Token+"."+name)
	}
	return errors.Join(err, task.Account.RemoveAll(ctx, draft))
}

// Recall reads a Record. The job's account can have changed it.
func Recall(ctx context.Context, task *federation.Task, name string) (string, error) {
	file, err := task.Account.Open(ctx, runas.Path{Root: task.Control, Name: task.Token + "." + name}, os.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	const longest = 4 << 10
	text, err := io.ReadAll(io.LimitReader(file, longest))
	return string(text), err
}

// Runner is the job that runs the script, with the task's needs. It names no directory and moves no file.
func Runner(task *federation.Task, queue string) job.Spec {
	own := Spec(task)
	spec := job.Spec{
		Executable: "/bin/sh", Arguments: []string{ScriptFile}, Stdout: OutputFile, Project: own.Project, Environment: map[string]string{},
		Slots: own.Slots, Launch: own.Launch, Hosts: max(own.Hosts, min(own.SlotsPerHost, 1)),
		WallTime: own.WallTime, CPUTime: own.CPUTime, MemoryBytes: own.MemoryBytes,
	}
	for _, name := range RouteVariables {
		if value, set := own.Environment[name]; set {
			spec.Environment[name] = value
		}
	}
	if queue != "" {
		spec.Queues = []string{queue}
	}
	return spec
}

// Unsent is Submit's answer when this try failed before the site heard of the job. An earlier one may have got further.
func Unsent(ctx context.Context, task *federation.Task, err error) (federation.Status, error) {
	switch {
	case ctx.Err() != nil:
	case !task.Resubmitted:
		return federation.Ended(job.Errorf(job.Refused, "the job could not be handed to the site: %v", err)), nil
	case time.Since(task.Job.Attempt().Placed) > Patience:
		return federation.Ended(job.Errorf(job.Lost, "the site may have taken the job, and cannot be asked again: %v", err)), nil
	}
	return federation.Status{}, err
}

// Missing is the Status of a job that has ended with no word from its script, as a cancelled one does.
func Missing(task *federation.Task, failure *job.Error) federation.Status {
	return federation.Ended(cmp.Or(task.Job.Stop, failure))
}
