// Package storage keeps tasks' files on a GridFTP server, for a site that cannot reach the gateway.
//
// Each task has a folder there that mirrors its session directory. An adapter describes the job with
// remote.Spec(task, folder.URL), calls Send before it submits, Collect before it reports the end, and Remove
// in Release. Each can be repeated.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"

	"golang.org/x/sync/errgroup"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/staging"
)

// width is how many of a task's transfers are under way at once.
const width = 4

// Storage is one backend's storage_url.
type Storage struct {
	base       string
	credential func() *certs.Credential
	store      *staging.Store
}

// New takes gsiftp://host[:port]/path, which is reached with the gateway's own credential. It does not touch
// the network.
func New(base string, credential func() *certs.Credential, store *staging.Store) (*Storage, error) {
	if u, err := url.Parse(base); err != nil || u.Scheme != "gsiftp" || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("storage_url must be of the form gsiftp://host[:port]/path")
	}
	return &Storage{strings.TrimSuffix(base, "/") + "/", credential, store}, nil
}

// Probe says why the server cannot be used.
func (s *Storage) Probe(ctx context.Context) error {
	if err := s.store.MakeFolder(ctx, &federation.Workspace{Job: &job.Job{}, Credential: s.credential()}, s.base); err != nil {
		return fmt.Errorf("storage_url: %w", err)
	}
	return nil
}

// Folder is a task's own place on the server.
type Folder struct {
	store *staging.Store
	base  string
	local federation.Workspace
}

// Folder mirrors a local folder of the task, which is mostly task.Session.
func (s *Storage) Folder(task *federation.Task, local string) *Folder {
	f := &Folder{store: s.store, base: s.base + string(task.Job.ID) + "-" + task.Token + "/", local: *task.Workspace}
	f.local.Session, f.local.Directory, f.local.Credential = local, local, s.credential()
	return f
}

// URL is where the site finds a path from the local folder.
func (f *Folder) URL(path string) string {
	return f.base + (&url.URL{Path: strings.TrimPrefix(path, "./")}).EscapedPath()
}

// Send makes the folder, and copies to it the inputs whose URLs are in it.
func (f *Folder) Send(ctx context.Context, inputs []job.Transfer) error {
	if err := f.store.MakeFolder(ctx, &f.local, f.base); err != nil {
		return fmt.Errorf("making %s: %w", f.base, err)
	}
	return f.each(inputs, func(t job.Transfer) error { return f.store.Upload(ctx, &f.local, t) })
}

// Collect copies back the outputs whose URLs are in the folder. It passes over those that the job did not make.
func (f *Folder) Collect(ctx context.Context, outputs []job.Transfer) error {
	return f.each(outputs, func(t job.Transfer) error {
		if err := f.store.Download(ctx, &f.local, t); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// Remove deletes the folder.
func (f *Folder) Remove(ctx context.Context) error {
	return f.store.RemoveFolder(ctx, &f.local, f.base)
}

func (f *Folder) each(transfers []job.Transfer, move func(job.Transfer) error) error {
	var moving errgroup.Group
	moving.SetLimit(width)
	for _, t := range transfers {
		escaped, ours := strings.CutPrefix(t.URL, f.base)
		if path, err := url.PathUnescape(escaped); ours && err == nil {
			moving.Go(func() error {
				if err := move(job.Transfer{Path: "./" + path, URL: t.URL, Executable: t.Executable}); err != nil {
					return fmt.Errorf("copying %s: %w", t.URL, err)
				}
				return nil
			})
		}
	}
	return moving.Wait()
}
