package staging

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"syscall"

	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// fileScheme copies files on the gateway's host, within the places that a job may stage.
type fileScheme struct{ places places }

func (f *fileScheme) check(e *endpoint) error {
	_, err := f.locate(e)
	return err
}

func (f *fileScheme) locate(e *endpoint) (runas.Path, error) {
	path, err := filePath(e.transfer.URL)
	if err != nil {
		return runas.Path{}, err
	}
	if strings.HasSuffix(path, "/") && !isFolder(e.transfer) {
		return runas.Path{}, errNoFile
	}
	return f.places.locate(e.workspace, e.workspace.Directory, path)
}

// isInPlace reports whether both ends of a plain copy are the same local file or folder.
func (e *endpoint) isInPlace() bool {
	local, isLocal := e.scheme.(*fileScheme)
	if !isLocal || e.transfer.Creation != job.Overwrite || e.transfer.Executable {
		return false
	}
	path, err := local.locate(e)
	return err == nil && path.String() == e.workspace.Resolve(e.transfer.Path)
}

// filePath reads file:///p, file://localhost/p, file:/p and /p, and file:p and file://./p as relative paths.
func filePath(text string) (string, error) {
	if strings.HasPrefix(text, "/") {
		return text, nil
	}
	_, path, _ := strings.Cut(text, ":")
	if rest, ok := strings.CutPrefix(path, "//"); ok {
		host, name, _ := strings.Cut(rest, "/")
		switch strings.ToLower(host) {
		case "", "localhost":
			path = "/" + name
		case ".":
			path = name
		default:
			return "", job.Errorf(job.Unsupported, "a file URL cannot name another host: a local path takes three slashes, as in file:///tmp/x")
		}
	}
	// People leave a % in a file's name bare, so only a well-formed escape is one.
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	if path == "" || strings.Contains(path, "\x00") {
		return "", job.Errorf(job.Invalid, "the URL names no file")
	}
	return path, nil
}

func (f *fileScheme) supports(*endpoint, job.Creation) bool { return true }

func (f *fileScheme) get(ctx context.Context, e *endpoint, to *sink) error {
	path, err := f.locate(e)
	if err != nil {
		return err
	}
	file, size, err := openFile(ctx, e.workspace.Account, path)
	if errors.Is(err, syscall.EISDIR) {
		return errFolder
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if err := to.expect(size); err != nil {
		return err
	}
	return copyUntil(ctx, to, file)
}

func (f *fileScheme) put(ctx context.Context, e *endpoint, from *source, creation job.Creation) error {
	path, err := f.locate(e)
	if err != nil {
		return err
	}
	// Output that is already where it is wanted must not be replaced under the job that writes it.
	if e.transfer.Path != "" && path.String() == e.workspace.Resolve(e.transfer.Path) {
		return nil
	}
	draft, err := NewDraft(ctx, e.workspace.Account, path, creation)
	if err != nil {
		return err
	}
	defer draft.Discard(ctx)
	if err := copyUntil(ctx, draft, from.open()); err != nil {
		return err
	}
	return draft.Commit(ctx, e.transfer.Executable)
}

func (f *fileScheme) list(ctx context.Context, e *endpoint) ([]entry, error) {
	path, err := f.locate(e)
	if err != nil {
		return nil, err
	}
	return listLocal(ctx, e.workspace.Account, path)
}

func (f *fileScheme) makeFolder(ctx context.Context, e *endpoint) error {
	path, err := f.locate(e)
	if err != nil {
		return err
	}
	return makeFolder(ctx, e.workspace.Account, path)
}

// copyUntil is io.Copy that stops when ctx ends.
func copyUntil(ctx context.Context, to io.Writer, from io.Reader) error {
	const step = 4 << 20
	for ctx.Err() == nil {
		if n, err := io.Copy(to, io.LimitReader(from, step)); err != nil || n < step {
			return err
		}
	}
	return ctx.Err()
}
