package ssh

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
)

// place is a task's folder on the host. Its subfolder "job" appears whole, with the session directory and
// the control folder in it.
type place struct {
	*sftp.Client
	folder, session, control string
}

func (h *host) placeOf(ctx context.Context, task *federation.Task) (*place, error) {
	a := h.accountOf(task)
	root, err := a.prepare(ctx)
	if err != nil {
		return nil, err
	}
	client, err := a.SFTP(ctx)
	session := path.Join(root, task.Token, "job", string(task.Job.ID))
	return &place{client, path.Join(root, task.Token), session, session + batch.ControlSuffix}, err
}

func (h *host) Read(ctx context.Context, task *federation.Task, record string) ([]byte, error) {
	p, err := h.placeOf(ctx, task)
	if err != nil {
		return nil, noAnswer(err)
	}
	name := path.Join(p.control, record)
	// Opening a FIFO would block the one SFTP server for all jobs.
	info, err := p.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	file, err := p.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text := make([]byte, min(info.Size(), batch.MaxRecordBytes))
	_, err = io.ReadFull(file, text)
	return text, err
}

// noAnswer keeps a key file that is missing from passing for a record that is.
func noAnswer(err error) error { return errors.New(err.Error()) }

func (h *host) Create(ctx context.Context, task *federation.Task, record string, text []byte) error {
	p, err := h.placeOf(ctx, task)
	if err != nil {
		return noAnswer(err)
	}
	name := path.Join(p.control, record)
	// SFTP's own rename does not replace a file, and does not say why it failed.
	if err = p.publish(name, text, p.Rename); err != nil {
		if _, absent := p.Lstat(name); absent == nil {
			return fs.ErrExist
		}
	}
	return err
}

func (h *host) Renew(ctx context.Context, task *federation.Task) error {
	p, err := h.placeOf(ctx, task)
	if err != nil {
		return err
	}
	if err := p.writeProxy(p.control, task); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // the task has gone
}

func (p *place) writeProxy(control string, task *federation.Task) error {
	if task.Credential == nil {
		return nil
	}
	pem, err := task.Credential.PEM()
	if err != nil {
		return err
	}
	return p.publish(path.Join(control, "proxy"), pem, p.PosixRename)
}

// publish writes a private file under another name, and then renames it.
func (p *place) publish(name string, text []byte, rename func(from, to string) error) error {
	draft := name + "." + rand.Text()
	err := p.write(draft, 0o600, bytes.NewReader(text))
	if err == nil {
		err = rename(draft, name)
	}
	if err != nil {
		_ = p.Remove(draft) // what is left goes with the task's folder
	}
	return err
}

func (p *place) write(name string, mode fs.FileMode, content io.Reader) error {
	file, err := p.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if err = file.Chmod(mode); err == nil {
		_, err = file.ReadFrom(content)
	}
	return errors.Join(err, file.Close())
}

func (h *host) Remove(ctx context.Context, task *federation.Task) error {
	const script = `rm -rf -- "$1" 2>/dev/null || { chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }`
	output, err := h.Run(ctx, task, batch.Command{Name: "/bin/sh", Args: []string{"-c", script, "sh", task.Token}})
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("removing the job's folder: %s", bytes.TrimSpace(output.Stderr))
	}
	return err
}

// wasAnswered tells the host's own "no" from a link that failed.
func wasAnswered(err error) bool {
	status, ok := errors.AsType[*sftp.StatusError](err)
	if ok {
		return status.FxCode() != sftp.ErrSSHFxConnectionLost && status.FxCode() != sftp.ErrSSHFxNoConnection
	}
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)
}
