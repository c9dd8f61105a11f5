package staging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"path"
	"strings"
	"time"

	"github.com/jlaffaye/ftp"

	"gridgate/federation/job"
	"gridgate/internal/staging/cache"
)

// maxReplyBytes bounds all that a server says on the control connection, whose replies are held in memory.
const maxReplyBytes = 1 << 20

// ftpScheme serves plain FTP in passive mode. Data goes to the address of the control connection, whatever
// host a passive reply names, and is dialled under the outbound policy too.
type ftpScheme struct{ dialer *dialer }

func (f *ftpScheme) check(e *endpoint) error { return checkFileServer(e, f.dialer) }

func (f *ftpScheme) supports(*endpoint, job.Creation) bool { return true }

// ftpPath is absolute, as grid tools take it. /~/ starts it at the folder of the login.
func ftpPath(e *endpoint) string {
	name := strings.TrimSuffix(e.url.Path, ";type=i")
	if relative, ok := strings.CutPrefix(name, "/~/"); ok {
		return relative
	}
	return "/" + strings.TrimLeft(name, "/")
}

func (f *ftpScheme) get(ctx context.Context, e *endpoint, to *sink) error {
	return f.session(ctx, e, func(server *ftp.ServerConn) error {
		var version cache.Version
		if to.visit != nil {
			version = ftpVersion(server, ftpPath(e))
		}
		data, err := server.Retr(ftpPath(e))
		if err != nil {
			return err
		}
		if err := to.visit.offer(version, loginOf(e.transfer) == nil, time.Now()); err != nil {
			return err
		}
		if _, err := io.Copy(to, data); err != nil {
			return err
		}
		return data.Close() // the server's last word says whether that was all
	})
}

// ftpVersion is empty unless the server gives both a size and a time.
func ftpVersion(server *ftp.ServerConn, name string) cache.Version {
	size, sizeErr := server.FileSize(name)
	modified, timeErr := server.GetTime(name)
	if sizeErr != nil || timeErr != nil {
		return cache.Version{}
	}
	return cache.Version{Size: size, Modified: modified}
}

func (f *ftpScheme) put(ctx context.Context, e *endpoint, from *source, creation job.Creation) error {
	return f.session(ctx, e, func(server *ftp.ServerConn) error {
		switch creation {
		case job.Append:
			return server.Append(ftpPath(e), from.open())
		case job.DontOverwrite:
			_, err := server.FileSize(ftpPath(e))
			if err == nil {
				return errExists
			}
			if reply, ok := errors.AsType[*textproto.Error](err); !ok || reply.Code != ftp.StatusFileUnavailable {
				return fmt.Errorf("asking whether the file exists, for dontOverwrite: %w", err)
			}
		}
		return server.Stor(ftpPath(e), from.open())
	})
}

func (f *ftpScheme) list(ctx context.Context, e *endpoint) (entries []entry, err error) {
	err = f.session(ctx, e, func(server *ftp.ServerConn) error {
		// Listing by name would take a file for a folder's one entry, and a * for a pattern.
		if err := server.ChangeDir(path.Clean(ftpPath(e))); err != nil {
			return err
		}
		found, err := server.List("")
		for _, child := range found {
			if child.Name == "." || child.Name == ".." {
				continue
			}
			if child.Type == ftp.EntryTypeLink {
				if _, err := server.FileSize(child.Name); err != nil {
					continue // it leads to no file
				}
			}
			entries = append(entries, entry{name: child.Name, folder: child.Type == ftp.EntryTypeFolder})
		}
		return err
	})
	return entries, err
}

func (f *ftpScheme) makeFolder(ctx context.Context, e *endpoint) error {
	return f.session(ctx, e, func(server *ftp.ServerConn) error {
		folder := ftpPath(e)
		if !path.IsAbs(folder) {
			home, err := server.CurrentDir()
			if err != nil {
				return err
			}
			folder = path.Join(home, folder)
		}
		return makeParents(folder, func(name string) bool { return server.ChangeDir(name) == nil }, server.MakeDir)
	})
}

func (f *ftpScheme) session(ctx context.Context, e *endpoint, work func(*ftp.ServerConn) error) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	control := true
	server, err := ftp.Dial(address(e.url), ftp.DialWithDialFunc(func(_, addr string) (net.Conn, error) {
		conn, err := f.dialer.dial(ctx, addr)
		switch {
		case err != nil:
		case control:
			conn, control = &boundedConn{Conn: conn, left: maxReplyBytes}, false
		case isFolder(e.transfer):
			conn = &boundedConn{Conn: conn, left: maxListingBytes}
		}
		return conn, err
	}))
	if err != nil {
		return f.classify(err)
	}
	defer func() { _ = server.Quit() }() // the outcome is known by then
	login := loginOf(e.transfer)
	if login == nil {
		login = &job.Login{User: "anonymous", Password: "gridgate@"}
	}
	if err := server.Login(login.User, login.Password); err != nil {
		return f.classify(fmt.Errorf("logging in: %w", err))
	}
	return f.classify(work(server))
}

// classify goes by the reply's first digit: FTP gives 4 to what may pass.
func (f *ftpScheme) classify(err error) error {
	reply, ok := errors.AsType[*textproto.Error](err)
	if !ok {
		return f.dialer.classify(err)
	}
	err = fmt.Errorf("the server answered %d %.200q", reply.Code, reply.Msg)
	if reply.Code/100 == 4 {
		return &transient{cause: err}
	}
	return err
}

type boundedConn struct {
	net.Conn
	left int
}

func (c *boundedConn) Read(p []byte) (int, error) {
	if c.left <= 0 {
		return 0, errors.New("the server's replies pass the size that can be held")
	}
	n, err := c.Conn.Read(p)
	c.left -= n
	return n, err
}
