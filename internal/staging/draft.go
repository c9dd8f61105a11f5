package staging

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// discardTimeout keeps a file system that hangs from holding up a cancel or a shutdown.
const discardTimeout = 10 * time.Second

// Draft is a file that is written under a temporary name beside its destination, so that nobody sees half of it.
type Draft struct {
	file              *os.File
	account           *runas.Account
	destination, temp runas.Path
	creation          job.Creation
	renamed           bool
}

// NewDraft starts a file, and makes its folders. It fails at once if the destination rules the creation flag
// out, with an error that is fs.ErrExist. The caller must call Discard, whether or not it commits.
func NewDraft(ctx context.Context, account *runas.Account, destination runas.Path, creation job.Creation) (*Draft, error) {
	folder := runas.Path{Root: destination.Root, Name: filepath.Dir(destination.Name)}
	old, err := account.Stat(ctx, destination)
	exists := err == nil
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = account.MkdirAll(ctx, folder)
	case !exists:
	case old.Mode.IsDir():
		err = syscall.EISDIR
	case !old.Mode.IsRegular():
		err = runas.ErrNotRegular
	case creation == job.DontOverwrite:
		err = errExists
	}
	if err != nil {
		return nil, fileError(destination, err)
	}
	// A replacement is no more open than what it replaces. A new file is left to the account's umask.
	perm := fs.FileMode(0o644)
	if exists {
		perm = old.Mode.Perm()
	}
	d := &Draft{account: account, destination: destination, creation: creation}
	d.temp = runas.Path{Root: folder.Root, Name: filepath.Join(folder.Name, ".gridgate-"+rand.Text()+".part")}
	if d.file, err = account.Open(ctx, d.temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, perm); err != nil {
		return nil, fileError(destination, err)
	}
	return d, nil
}

func (d *Draft) Write(p []byte) (int, error) {
	n, err := d.file.Write(p)
	return n, fileError(d.destination, err)
}

func (d *Draft) truncate() error {
	_, err := d.file.Seek(0, io.SeekStart)
	return fileError(d.destination, errors.Join(err, d.file.Truncate(0)))
}

// Commit puts the file in place, durably. With executable, its owner may run it.
func (d *Draft) Commit(ctx context.Context, executable bool) error {
	if d.creation == job.Append {
		return fileError(d.destination, d.appendToDestination(ctx, executable))
	}
	err := d.seal(ctx, d.file, d.temp, executable)
	switch {
	case err != nil:
	case d.creation == job.DontOverwrite:
		if err = d.account.Link(ctx, d.temp, d.destination.Name); errors.Is(err, fs.ErrExist) {
			err = errExists
		}
	default:
		err = d.account.Rename(ctx, d.temp, d.destination.Name)
		d.renamed = err == nil
	}
	return fileError(d.destination, err)
}

func (d *Draft) appendToDestination(ctx context.Context, executable bool) error {
	if _, err := d.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	target, err := d.account.Open(ctx, d.destination, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer target.Close()
	if _, err := io.Copy(target, d.file); err != nil {
		return err
	}
	return d.seal(ctx, target, d.destination, executable)
}

func (d *Draft) seal(ctx context.Context, file *os.File, path runas.Path, executable bool) error {
	if executable {
		info, err := file.Stat()
		if err != nil {
			return err
		}
		// Only the account may change the mode: the gateway just holds a descriptor.
		if err := d.account.Chmod(ctx, path, info.Mode().Perm()|0o500); err != nil {
			return err
		}
	}
	return file.Sync()
}

// Discard releases the draft, and removes whatever is left under the temporary name, even if ctx has ended.
func (d *Draft) Discard(ctx context.Context) {
	d.file.Close()
	if !d.renamed {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
		defer cancel()
		_ = d.account.RemoveAll(ctx, d.temp) // the transfer's own outcome matters more
	}
}
