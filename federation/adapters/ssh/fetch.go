package ssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/dustin/go-humanize"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

const (
	// worthSkipping is the size from which a file that looks as it was sent is not brought back.
	worthSkipping = 1 << 20
	maxDepth      = 200
)

// fetching is one session directory on its way back.
type fetching struct {
	*place
	task *federation.Task
	// outputs are the paths that the job names, from the session directory.
	outputs  []string
	maxBytes int64
	bytes    atomic.Int64
	// missed is the first file that the host would not give. The others are still brought.
	missed atomic.Pointer[job.Error]
}

func (h *host) Fetch(ctx context.Context, task *federation.Task) error {
	p, err := h.placeOf(ctx, task)
	if err != nil {
		return err
	}
	f := &fetching{place: p, task: task, maxBytes: h.login.MaxBytes}
	for _, output := range slices.Concat(task.Spec.StageOut, []job.Transfer{{Path: task.Spec.Stdout}, {Path: task.Spec.Stderr}}) {
		if name, inside := strings.CutPrefix(task.Resolve(output.Extent())+"/", task.Session+"/"); inside && output.Path != "" {
			f.outputs = append(f.outputs, name)
		}
	}
	if err := task.Account.MkdirAll(ctx, runas.Path{Name: task.Session}); err != nil {
		return err
	}
	if err := h.transfer(ctx, func(ctx context.Context, start starter) error { return f.folder(ctx, ".", start) }); err != nil {
		return err
	}
	if missed := f.missed.Load(); missed != nil {
		return missed
	}
	return nil
}

// isOutput reports whether a path is an output, is in one, or leads to one.
func (f *fetching) isOutput(name string) bool {
	return slices.ContainsFunc(f.outputs, func(output string) bool { return strings.HasPrefix(name+"/", output) }) || f.leadsToOutput(name)
}

func (f *fetching) leadsToOutput(name string) bool {
	return slices.ContainsFunc(f.outputs, func(output string) bool { return strings.HasPrefix(output, name+"/") })
}

// excuse passes on an error that another try may cure. Any other costs only its file, and fails the job if
// that is an output.
func (f *fetching) excuse(name string, err error) error {
	if !wasAnswered(err) && !errors.Is(err, syscall.ENAMETOOLONG) {
		return err
	}
	if name == "." || f.isOutput(name) {
		f.miss(name, err)
	}
	return nil
}

func (f *fetching) miss(name string, why error) {
	f.missed.CompareAndSwap(nil, job.Errorf(job.StageOutFailed, "%s could not be brought back from the host: %v",
		path.Join(f.session, name), why).In("stage_out"))
}

func (f *fetching) local(name string) runas.Path { return runas.Path{Root: f.task.Session, Name: name} }

func (f *fetching) folder(ctx context.Context, folder string, start starter) error {
	if strings.Count(folder, "/") >= maxDepth {
		f.miss(folder, fmt.Errorf("it lies more than %d folders deep", maxDepth))
		return nil
	}
	entries, err := f.ReadDirContext(ctx, path.Join(f.session, folder))
	if err == nil && folder != "." {
		err = f.replacing(ctx, folder, func() error { return f.task.Account.MkdirAll(ctx, f.local(folder)) })
	}
	if err != nil {
		return f.excuse(folder, err)
	}
	for _, entry := range entries {
		if err := f.entry(ctx, path.Join(folder, entry.Name()), entry, start); err != nil {
			return err
		}
	}
	return nil
}

// entry follows a link only for an output: the others mostly lead to a site's large data sets.
func (f *fetching) entry(ctx context.Context, name string, info fs.FileInfo, start starter) (err error) {
	if info.Mode()&fs.ModeSymlink != 0 && f.isOutput(name) {
		if info, err = f.Stat(path.Join(f.session, name)); err != nil {
			if wasAnswered(err) {
				return nil // it leads nowhere
			}
			return err
		}
		if info.IsDir() && !f.leadsToOutput(name) {
			return nil
		}
	}
	switch {
	case info.IsDir():
		return f.folder(ctx, name, start)
	case !info.Mode().IsRegular() || f.isAsSent(ctx, name, info):
		return nil
	case f.maxBytes > 0 && f.bytes.Add(info.Size()) > f.maxBytes:
		f.bytes.Add(-info.Size())
		f.miss(name, fmt.Errorf("the job's files pass the limit of %s", humanize.IBytes(uint64(f.maxBytes))))
		return nil
	}
	return start(func() error { return f.excuse(name, f.file(ctx, name, info)) })
}

func (f *fetching) isAsSent(ctx context.Context, name string, info fs.FileInfo) bool {
	if info.Size() < worthSkipping || f.isOutput(name) {
		return false
	}
	here, err := f.task.Account.Stat(ctx, f.local(name))
	return err == nil && here.Size == info.Size() && sentTime(here.ModTime).Equal(info.ModTime())
}

// replacing tries create again without what was in its way, such as an input that the job made a folder of.
func (f *fetching) replacing(ctx context.Context, name string, create func() error) error {
	if create() == nil {
		return nil
	}
	if err := f.task.Account.RemoveAll(ctx, f.local(name)); err != nil {
		return err
	}
	return create()
}

func (f *fetching) file(ctx context.Context, name string, info fs.FileInfo) error {
	source, err := f.Open(path.Join(f.session, name))
	if err != nil {
		return err
	}
	defer source.Close()
	var target *os.File
	if err := f.replacing(ctx, name, func() (err error) {
		target, err = f.task.Account.Open(ctx, f.local(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm()|0o600)
		return err
	}); err != nil {
		return err
	}
	defer target.Close()
	defer context.AfterFunc(ctx, func() { target.Close() })()
	// The listed size bounds a file that something still writes. Large reads are sent in parallel.
	buffer := make([]byte, max(1, min(info.Size(), 2<<20)))
	if _, err := io.CopyBuffer(struct{ io.Writer }{target}, io.LimitReader(source, info.Size()), buffer); err != nil {
		return err
	}
	return target.Sync() // the host's copy is about to go
}
