// Package remote describes a job for another grid, which sees none of the gateway's files.
package remote

import (
	"path/filepath"
	"slices"
	"strings"

	"gridgate/federation"
	"gridgate/federation/job"
)

// session stands for the site's session directory while paths are worked out.
const session = "/\x00"

// Spec is the task as the site should run it. HomeDir and SessionDir both mean the site's directory for the
// job. Each input comes from the gateway's session directory and each output and stream goes back to it, by
// the URL that urlOf gives for a path from there. The gateway does the job's own staging and cleaning up.
func Spec(task *federation.Task, urlOf func(path string) string) job.Spec {
	// The stored spec still has its markers, and the task's has the backend's application and runtime environments.
	spec := task.Job.Spec.Expand(job.Places{Home: job.SessionDir, Session: job.SessionDir})
	spec.Executable, spec.Arguments = unexpand(task, task.Spec.Executable)[0], unexpand(task, task.Spec.Arguments...)
	spec.Runtimes = task.Spec.Runtimes
	spec.Environment = task.Forwarded()
	for name, value := range spec.Environment {
		spec.Environment[name] = unexpand(task, value)[0]
	}
	spec.Wishes = job.Wishes{} // only a gridgate could heed them
	spec.Project = task.Batch.ChargeAccount
	spec.Queues, spec.Account, spec.Group, spec.StartInHome, spec.CleanUp = nil, "", "", false, nil

	inputs, outputs := spec.StageIn, spec.StageOut
	spec.StageIn, spec.StageOut = nil, nil
	carry := func(transfers *[]job.Transfer, t job.Transfer) {
		path, inside := inSession(&spec, t.Path)
		url := urlOf(path)
		if inside && t.Path != "" && !slices.ContainsFunc(*transfers, func(known job.Transfer) bool { return known.URL == url }) {
			*transfers = append(*transfers, job.Transfer{Path: t.Path, URL: url, Executable: t.Executable})
		}
	}
	for _, input := range inputs {
		carry(&spec.StageIn, input)
	}
	for _, output := range append(outputs, job.Transfer{Path: spec.Stdout}, job.Transfer{Path: spec.Stderr}) {
		carry(&spec.StageOut, job.Transfer{Path: output.Extent(), Executable: output.Executable})
	}
	return spec
}

// unexpand puts the marker back for the gateway's own session directory, whose name holds the job's id.
func unexpand(task *federation.Task, texts ...string) []string {
	texts = slices.Clone(texts)
	for i, text := range texts {
		texts[i] = strings.ReplaceAll(text, task.Session, job.SessionDir)
	}
	return texts
}

// inSession turns a path from the working directory into one from the session directory. A folder's keeps
// its last slash.
func inSession(spec *job.Spec, path string) (relative string, inside bool) {
	at := session
	for _, step := range []string{spec.Directory, path} {
		if step = (job.Places{Session: session}).Expand(step); filepath.IsAbs(step) {
			at = filepath.Clean(step)
		} else {
			at = filepath.Join(at, step)
		}
	}
	if strings.HasSuffix(path, "/") {
		at += "/"
	}
	return strings.CutPrefix(at, session+"/")
}
