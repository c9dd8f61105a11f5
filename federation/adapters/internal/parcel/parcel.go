// Package parcel wraps a job for a site that can only be relied on to run /bin/sh and return its stdout.
//
// The site puts the Inputs in a new directory, and runs ScriptFile there, once for each copy of the job. What
// that prints holds the job's outputs and how it ended, for Unpack.
package parcel

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/remote"
	"gridgate/federation/job"
	"gridgate/internal/runas"
	"gridgate/internal/staging"
)

// The files of a parcel.
const (
	ScriptFile = "run.sh"
	InputFile  = "in.tar"
	OutputFile = "out"
)

// Script is what the script needs to know beside the job.
type Script struct {
	// OutputURL is where its stdout goes, for a site that delivers nothing of a job that it has ended.
	OutputURL string
	// ProxyRefresh is how often it asks the gateway for the user's proxy.
	ProxyRefresh time.Duration
}

// Lay writes the Inputs to a folder of the task's account.
func (s Script) Lay(ctx context.Context, task *federation.Task, folder string) error {
	for _, file := range Inputs(task) {
		err := WriteFile(ctx, task, runas.Path{Name: filepath.Join(folder, file)}, job.Transfer{}, func(w io.Writer) error {
			return s.Write(ctx, w, task, file)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// RouteVariables must be seen by a gateway at the site, so they travel in the RSL and not in the script.
var RouteVariables = []string{"GRIDGATE_VIA", "GRIDGATE_OWNER", "GRIDGATE_REQUIREMENTS", "GRIDGATE_RANK"}

// Spec is the task as the site runs it. Each transfer's URL is a path from the session directory.
func Spec(task *federation.Task) job.Spec {
	return remote.Spec(task, func(path string) string { return "./" + path })
}

// Inputs lists the files that the site needs.
func Inputs(task *federation.Task) []string {
	if spec := Spec(task); len(spec.StageIn) == 0 && !spec.AppendOutput && task.Credential == nil {
		return []string{ScriptFile}
	}
	return []string{ScriptFile, InputFile}
}

// WriteFile puts a file in place once it is whole, under a transfer's creation flag and execute bit.
func WriteFile(ctx context.Context, task *federation.Task, path runas.Path, as job.Transfer, write func(io.Writer) error) error {
	draft, err := staging.NewDraft(ctx, task.Account, path, as.Creation)
	if err != nil {
		return err
	}
	defer draft.Discard(ctx)
	if err := write(draft); err != nil {
		return err
	}
	return draft.Commit(ctx, as.Executable)
}

// TooLarge is the failure of a job whose outputs pass the limit.
func TooLarge() *job.Error {
	return job.Errorf(job.StageOutFailed, "the job's outputs pass the limit on the bytes staged for one job (limits.staged_bytes)").In("stage_out")
}

// Unsupported names what RSL and its successors cannot ask for.
func Unsupported(spec *job.Spec) *job.Error {
	switch {
	case spec.Exclusive:
		return job.Errorf(job.Unsupported, "the site cannot be asked for hosts of the job's own").In("exclusive")
	case spec.SlotsPerHost > 0 && spec.SlotsPerHost*max(spec.Hosts, 1) != spec.SlotCount():
		return job.Errorf(job.Unsupported, "the site can be asked for a number of hosts, but not for the slots on each").In("slots_per_host")
	case spec.Launch == job.LaunchMPI && spec.ProcessCount() != spec.SlotCount():
		return job.Errorf(job.Unsupported, "the site starts one MPI rank for each slot").In("processes")
	}
	return nil
}
