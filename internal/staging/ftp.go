package staging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strings"

	"github.com/jlaffaye/ftp"

	"gridgate/federation/job"
)

// maxReplyBytes bounds all that a server says on the control connection, whose replies are held in memory.
const maxReplyBytes = 1 << 20

// ftpScheme serves plain FTP in passive mode. Data goes to the address of the control connection, whatever
// host a passive reply names, and is dialled under the outbound policy too.
type ftpScheme struct{ dialer *dialer }

func (f *ftpScheme) check(e *endpoint) (err error) {
	if e.url, err = parseNetworkURL(e.transfer.URL); err != nil {
		return err
	}
	words := e.url.Path
	if login := loginOf(e.transfer); login != nil {
		words += login.User + login.Password
	}
	switch {
	case strings.ContainsAny(words, "\r\n\x00"):
		return job.Errorf(job.Invalid, "FTP cannot carry a line end or a NUL in a path or a login")
	case e.url.Path == "" || strings.HasSuffix(e.url.Path, "/"):
		return job.Errorf(job.Invalid, "the URL names no file")
	case e.url.RawQuery != "" || e.url.Fragment != "":
		return job.Errorf(job.Invalid, "in an FTP URL, write ? as %%3F and # as %%23")
	}
	return checkHost(e.url, f.dialer.policy.Check)
}

func (f *ftpScheme) supports(*endpoint, job.Creation) bool { return true }

// ftpPath is absolute, as grid tools take it. /~/ starts it at the folder of the login.
func ftpPath(e *endpoint) string {
	path := strings.TrimSuffix(e.url.Path, ";type=i")
	if relative, ok := strings.CutPrefix(path, "/~/"); ok {
		return relative
	}
	return "/" + strings.TrimLeft(path, "/")
}

func (f *ftpScheme) get(ctx context.Context, e *endpoint, to *sink) error {
	return f.session(ctx, e, func(server *ftp.ServerConn) error {
		data, err := server.Retr(ftpPath(e))
		if err != nil {
			return err
		}
		if _, err := io.Copy(to, data); err != nil {
			return err
		}
		return data.Close() // the server's last word says whether that was all
	})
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

func (f *ftpScheme) session(ctx context.Context, e *endpoint, work func(*ftp.ServerConn) error) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	control := true
	server, err := ftp.Dial(address(e.url), ftp.DialWithDialFunc(func(_, addr string) (net.Conn, error) {
		conn, err := f.dialer.dial(ctx, addr)
		if err == nil && control {
			conn, control = &boundedConn{Conn: conn, left: maxReplyBytes}, false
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
		return 0, fmt.Errorf("the server's replies pass %d bytes", maxReplyBytes)
	}
	n, err := c.Conn.Read(p)
	c.left -= n
	return n, err
}
