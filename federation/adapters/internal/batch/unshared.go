package batch

import (
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

//go:embed unshared.sh
var unsharedScript string

// pollsPerRenewal spaces out a worker's requests for the proxy, of which nobody can tell it.
const pollsPerRenewal = 12

// carry writes the part of the script that fetches and returns the files.
func (w *writer) carry(ctx context.Context, poll time.Duration, ignoredSignal string) error {
	task := w.task
	if task.Endpoint.URL == "" {
		return job.Errorf(job.Refused, "with shared_fs: false, the gateway needs listen.https, from which workers fetch the files")
	}
	var ca []byte
	if task.Endpoint.CA != nil {
		ca = task.Endpoint.CA()
	}
	w.line("%s\ngg_renewal= gg_scratch=", unsharedScript)
	w.set("ignored", ignoredSignal)
	w.set("ca", string(ca))
	w.set("files_url", task.URL(federation.SessionArea, ""))
	w.set("control_url", task.URL(federation.ControlArea, ""))
	if task.Credential != nil {
		w.line("gg_renewal=%d", max(pollsPerRenewal*poll/time.Second, 1))
	}
	if scratch, inside := strings.CutPrefix(scratchOf(task), task.Session+"/"); inside && !w.stagesFrom(scratchOf(task)) {
		w.set("scratch", scratch)
	}
	w.line("gg_inputs() {")
	inputs, err := w.fetchFolder(ctx, ".")
	w.line(":\n}\ngg_is_input() {\ncase $1 in")
	for _, input := range inputs {
		w.line("%s) return 0 ;;", w.word(input))
	}
	w.line("esac\nreturn 1\n}")
	return err
}

// stagesFrom reports whether a folder holds any of the job's outputs or streams.
func (w *writer) stagesFrom(folder string) bool {
	spec := &w.task.Spec
	for _, output := range append([]job.Transfer{{Path: spec.Stdout}, {Path: spec.Stderr}}, spec.StageOut...) {
		if at := w.task.Resolve(output.Extent()) + "/"; output.Path != "" && (strings.HasPrefix(at, folder+"/") || strings.HasPrefix(folder, at)) {
			return true
		}
	}
	return false
}

// fetchFolder writes the commands that fetch a folder of the session directory, and returns its files.
func (w *writer) fetchFolder(ctx context.Context, folder string) (files []string, err error) {
	entries, err := w.task.Account.List(ctx, runas.Path{Root: w.task.Session, Name: folder})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		switch name := path.Join(folder, entry.Name); {
		case entry.Mode.IsDir():
			w.line(`mkdir "$gg_session"/%s || return`, w.word(name))
			more, err := w.fetchFolder(ctx, name)
			if err != nil {
				return nil, err
			}
			files = append(files, more...)
		case entry.Mode.IsRegular():
			w.line("gg_get %s %s %o || return", w.word(name), Quote(url.PathEscape(name)), entry.Mode.Perm())
			files = append(files, name)
		}
	}
	return files, nil
}
