package staging

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"sync/atomic"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/outbound"
)

// Store moves files to and from a GridFTP server that the admin has named, so the outbound policy does not
// judge it. Each method logs in with the Workspace's Credential. A missing file is fs.ErrNotExist.
type Store struct {
	stager   *Stager
	maxBytes int64
}

// Store shares the Stager's turns and retries. One download takes at most maxBytes.
func (s *Stager) Store(maxBytes int64) *Store {
	options := s.options
	options.Outbound = outbound.NewPolicy([]netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")}, nil)
	options.LocalRoots, options.Cache, options.History = nil, nil, nil
	return &Store{New(options), maxBytes}
}

// Upload sends a file or a folder.
func (s *Store) Upload(ctx context.Context, w *federation.Workspace, t job.Transfer) error {
	return s.stager.deliver(ctx, w, t)
}

// Download fetches a file or a folder, whichever it turns out to be.
func (s *Store) Download(ctx context.Context, w *federation.Workspace, t job.Transfer) error {
	var budget atomic.Int64
	budget.Store(s.maxBytes)
	err := s.stager.fetch(ctx, w, t, &budget)
	if errors.Is(err, errFolder) {
		t.Path += "/"
		return s.stager.fetch(ctx, w, t, &budget)
	}
	return err
}

// MakeFolder makes a folder and its parents.
func (s *Store) MakeFolder(ctx context.Context, w *federation.Workspace, url string) error {
	e, err := s.stager.endpoint(w, job.Transfer{Path: "./", URL: url})
	if err != nil {
		return err
	}
	return s.stager.makeRemoteFolder(ctx, e)
}

// RemoveFolder removes a folder and all in it. A missing one is no error.
func (s *Store) RemoveFolder(ctx context.Context, w *federation.Workspace, url string) error {
	e, err := s.stager.endpoint(w, job.Transfer{Path: "./", URL: url})
	if err != nil {
		return err
	}
	server, ok := e.scheme.(*gridftpScheme)
	if !ok {
		return errors.ErrUnsupported
	}
	if err = s.stager.retry(ctx, e, s.stager.options.Retries, func() error { return server.removeFolder(ctx, e) }); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
