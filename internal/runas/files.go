package runas

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"
)

// Errors of the file operations, beside those of package fs.
var (
	ErrEscapes    = errors.New("the path, or a link on it, leads out of the folder that it must stay in")
	ErrNotRegular = errors.New("not a regular file")
)

// Path names a file. Name is relative to Root, and cannot leave it by ".." or by a link.
// With no Root, Name is absolute and only the account's rights confine it.
type Path struct{ Root, Name string }

func (p Path) String() string { return filepath.Join(p.Root, p.Name) }

// Entry describes a file.
type Entry struct {
	Name    string
	Size    int64
	Mode    fs.FileMode
	ModTime time.Time
}

func (a *Account) do(ctx context.Context, req *request) (*reply, *os.File, error) {
	// A job owns its session directory, and could swap it for a link.
	req.Pinned = filepath.Dir(req.Path.Root) == a.Sessions
	return a.call(ctx, req)
}

func (a *Account) change(ctx context.Context, req *request) error {
	_, _, err := a.do(ctx, req)
	return err
}

// Open opens a regular file, as os.OpenFile does. A directory gives syscall.EISDIR.
func (a *Account) Open(ctx context.Context, path Path, flag int, perm fs.FileMode) (*os.File, error) {
	_, file, err := a.do(ctx, &request{Op: opOpen, Path: path, Flag: flag, Mode: perm})
	if err == nil && file == nil {
		err = errors.New("too many files are open")
	}
	return file, err
}

// WriteFile makes or replaces a file that only the account can read.
func (a *Account) WriteFile(ctx context.Context, path Path, data []byte) error {
	file, err := a.Open(ctx, path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// MkdirAll makes a private directory and its parents.
func (a *Account) MkdirAll(ctx context.Context, path Path) error {
	return a.change(ctx, &request{Op: opMkdirAll, Path: path})
}

// RemoveAll removes a file or a tree, read-only directories too. A missing one is no error.
func (a *Account) RemoveAll(ctx context.Context, path Path) error {
	return a.change(ctx, &request{Op: opRemoveAll, Path: path})
}

// Chmod sets a file's permissions.
func (a *Account) Chmod(ctx context.Context, path Path, mode fs.FileMode) error {
	return a.change(ctx, &request{Op: opChmod, Path: path, Mode: mode})
}

// Rename moves a file to another name under the same Root, and syncs the directory.
func (a *Account) Rename(ctx context.Context, path Path, newName string) error {
	return a.change(ctx, &request{Op: opRename, Path: path, NewName: newName})
}

// Link gives a file a second name under the same Root, and syncs the directory. It fails if that exists.
func (a *Account) Link(ctx context.Context, path Path, newName string) error {
	return a.change(ctx, &request{Op: opLink, Path: path, NewName: newName})
}

// Stat describes a file, following links.
func (a *Account) Stat(ctx context.Context, path Path) (Entry, error) {
	rep, _, err := a.do(ctx, &request{Op: opStat, Path: path})
	if err != nil {
		return Entry{}, err
	}
	if len(rep.Entries) != 1 {
		return Entry{}, errors.New("the account's agent described no file")
	}
	return rep.Entries[0], nil
}

// List describes a directory's entries by name, without following links.
func (a *Account) List(ctx context.Context, path Path) ([]Entry, error) {
	rep, _, err := a.do(ctx, &request{Op: opList, Path: path})
	if err != nil {
		return nil, err
	}
	return rep.Entries, nil
}

// Dial connects to the Unix socket at an absolute path of any length.
func (a *Account) Dial(ctx context.Context, socket string) (*net.UnixConn, error) {
	_, file, err := a.do(ctx, &request{Op: opDial, Path: Path{Name: socket}})
	if err != nil {
		return nil, err
	}
	return asConn(file)
}
