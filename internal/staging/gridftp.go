package staging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/gridftp"
	"gridgate/internal/staging/cache"
)

// gridftpScheme serves gsiftp, as the job's owner.
type gridftpScheme struct {
	dialer *dialer
	trust  *certs.Trust
}

func (g *gridftpScheme) check(e *endpoint) error {
	if err := checkFileServer(e, g.dialer); err != nil {
		return err
	}
	if e.workspace.Credential == nil {
		return job.Errorf(job.Invalid, "a GridFTP server can be reached only with a delegated proxy, and the job has none")
	}
	return nil
}

func (g *gridftpScheme) supports(*endpoint, job.Creation) bool { return true }

func gridftpPath(e *endpoint) string {
	if strings.HasPrefix(e.url.Path, "/~/") {
		return path.Join("~", e.url.Path[len("/~/"):])
	}
	return path.Clean("/" + e.url.Path)
}

func (g *gridftpScheme) get(ctx context.Context, e *endpoint, to *sink) error {
	return g.session(ctx, e, func(server *gridftp.Conn, name string) error {
		var into io.Writer = to
		if to.visit != nil {
			found, _ := server.Stat(name) // without it, the file is just not cached
			into = &offeringSink{to, &found}
		}
		err := server.Get(ctx, name, into)
		if _, refused := errors.AsType[*gridftp.Error](err); refused && to.err == nil {
			if found, _ := server.Stat(name); found.Mode.IsDir() {
				return errFolder
			}
		}
		return err
	})
}

// offeringSink offers a file to the cache at its first byte: the server may begin a transfer that it then refuses.
type offeringSink struct {
	to    *sink
	found *gridftp.Entry
}

func (o *offeringSink) Write(p []byte) (int, error) {
	if found := o.found; found != nil {
		o.found = nil
		// Users may see different files under one path, unless the server says which one it is.
		version := cache.Version{Size: found.Size, Modified: found.Modified, Identity: cache.Digest(found.Unique + " " + found.Owner)}
		if err := o.to.visit.offer(version, found.Unique != "", time.Now()); err != nil {
			return 0, err
		}
	}
	return o.to.Write(p)
}

func (g *gridftpScheme) put(ctx context.Context, e *endpoint, from *source, creation job.Creation) error {
	return g.session(ctx, e, func(server *gridftp.Conn, name string) error {
		store := server.Put
		switch creation {
		case job.Append:
			store = server.Append
		case job.DontOverwrite:
			if _, err := server.Stat(name); err == nil {
				return errExists
			} else if !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("asking whether the file exists, for dontOverwrite: %w", err)
			}
		}
		if err := makeGridFTPFolder(server, path.Dir(name)); err != nil {
			return err
		}
		if err := store(ctx, name, from.open()); err != nil {
			return err
		}
		if e.transfer.Executable {
			_ = server.Chmod(name, 0o755) // not every store has modes
		}
		return nil
	})
}

func (g *gridftpScheme) list(ctx context.Context, e *endpoint) (entries []entry, err error) {
	err = g.session(ctx, e, func(server *gridftp.Conn, name string) error {
		// The server would list a file as if it were the one entry of a folder.
		if found, err := server.Stat(name); err != nil {
			return err
		} else if !found.Mode.IsDir() {
			return errNoFolder
		}
		found, err := server.List(ctx, name)
		for _, f := range found {
			if child, copied := entryOf(f.Name, f.Mode); copied {
				entries = append(entries, child)
			}
		}
		return err
	})
	return entries, err
}

func (g *gridftpScheme) makeFolder(ctx context.Context, e *endpoint) error {
	return g.session(ctx, e, makeGridFTPFolder)
}

func makeGridFTPFolder(server *gridftp.Conn, name string) error {
	return makeParents(name, func(folder string) bool {
		_, err := server.Stat(folder)
		return !errors.Is(err, fs.ErrNotExist) // any other fault shows in what follows
	}, server.MakeFolder)
}

func (g *gridftpScheme) removeFolder(ctx context.Context, e *endpoint) error {
	return g.session(ctx, e, func(server *gridftp.Conn, name string) error { return server.RemoveAll(ctx, name) })
}

func (g *gridftpScheme) session(ctx context.Context, e *endpoint, work func(server *gridftp.Conn, name string) error) error {
	cred := e.workspace.Credential
	if end := cred.NotAfter(); time.Now().After(end) {
		return fmt.Errorf("the proxy expired at %s", end.UTC().Format(time.RFC3339))
	}
	err := withLogin(e, func() (*gridftp.Conn, error) {
		return gridftp.Dial(ctx, address(e.url), gridftp.Options{Credential: cred, Trust: g.trust, Dial: g.dialer.dial})
	}, func(server *gridftp.Conn) error { return work(server, gridftpPath(e)) })
	if reply, refused := errors.AsType[*gridftp.Error](err); refused && reply.Code/100 == 4 {
		return &transient{cause: err}
	}
	return g.dialer.classify(err)
}
