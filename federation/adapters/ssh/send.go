package ssh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
	"gridgate/internal/runas"
	"gridgate/internal/sshconn"
)

// sentTime is the time that a file gets on the host. SFTP counts whole seconds, so it lies back far enough
// for a change by the job to show.
func sentTime(local time.Time) time.Time { return local.Truncate(time.Second).Add(-2 * time.Second) }

func (h *host) Send(ctx context.Context, task *federation.Task) (string, error) {
	p, err := h.placeOf(ctx, task)
	if errors.Is(err, sshconn.ErrRefused) || errors.Is(err, errUnfit) {
		return "", job.Errorf(job.Refused, "%v", err)
	}
	if err != nil {
		return "", err
	}
	whole := path.Dir(p.session)
	if _, err := p.Lstat(whole); !errors.Is(err, fs.ErrNotExist) {
		return p.session, err
	}
	draft := path.Join(p.folder, "draft."+rand.Text())
	if err = h.sendTo(ctx, p, task, path.Join(draft, path.Base(p.session))); err == nil {
		err = p.Rename(draft, whole)
	}
	if err == nil {
		return p.session, nil
	}
	_ = p.RemoveAll(draft) // what is left goes with the task's folder
	if _, absent := p.Lstat(whole); absent == nil {
		return p.session, nil // another Send was first
	}
	if wasAnswered(err) {
		return "", job.Errorf(job.Refused, "the job's files could not be put in %s on %s, whose disk may be full: %v", p.folder, h.login.Address, err)
	}
	return "", err
}

func (h *host) sendTo(ctx context.Context, p *place, task *federation.Task, session string) error {
	control := session + batch.ControlSuffix
	if err := p.MkdirAll(control); err != nil {
		return err
	}
	if err := errors.Join(p.Chmod(p.folder, 0o700), p.writeProxy(control, task)); err != nil {
		return err
	}
	s := &sending{place: p, task: task, session: session}
	return h.transfer(ctx, func(ctx context.Context, start starter) error { return s.folder(ctx, ".", start) })
}

// starter begins the copy of one file, once there is room for it.
type starter func(copyFile func() error) error

// transfer runs walk, and waits for the copies that it starts.
func (h *host) transfer(ctx context.Context, walk func(ctx context.Context, start starter) error) error {
	group, ctx := errgroup.WithContext(ctx)
	// One job's large files leave room for the other jobs'.
	group.SetLimit(1 + maxTransfers/2)
	group.Go(func() error {
		return walk(ctx, func(copyFile func() error) error {
			group.Go(func() error {
				if err := h.transfers.Acquire(ctx, 1); err != nil {
					return err
				}
				defer h.transfers.Release(1)
				return copyFile()
			})
			return ctx.Err()
		})
	})
	return group.Wait()
}

// sending is one session directory on its way to the host.
type sending struct {
	*place
	task    *federation.Task
	session string
}

func (s *sending) folder(ctx context.Context, folder string, start starter) error {
	if err := s.Mkdir(path.Join(s.session, folder)); err != nil {
		return err
	}
	entries, err := s.task.Account.List(ctx, runas.Path{Root: s.task.Session, Name: folder})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it is made when first needed
	}
	for _, entry := range entries {
		switch name := path.Join(folder, entry.Name); {
		case err != nil:
			return err
		case entry.Mode.IsDir():
			err = s.folder(ctx, name, start)
		case entry.Mode.IsRegular():
			err = start(func() error { return s.file(ctx, name, entry) })
		}
	}
	return err
}

func (s *sending) file(ctx context.Context, name string, entry runas.Entry) error {
	source, err := s.task.Account.Open(ctx, runas.Path{Root: s.task.Session, Name: name}, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	defer context.AfterFunc(ctx, func() { source.Close() })()
	target := path.Join(s.session, name)
	if err := s.write(target, entry.Mode.Perm(), source); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return s.Chtimes(target, entry.ModTime, sentTime(entry.ModTime))
}
