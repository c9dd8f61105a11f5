// Package gridftp is a GridFTP client: stream mode, passive, with every channel authenticated and encrypted.
package gridftp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/textproto"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/certs/gsi"
)

// proxyLife bounds the limited proxy with which the server proves itself on data connections.
const proxyLife = 12 * time.Hour

// Options says who logs in, and how connections are made.
type Options struct {
	Credential *certs.Credential
	Trust      *certs.Trust
	// Dial makes the control connection and each data connection. Closing them is what ends a call early.
	Dial func(ctx context.Context, address string) (net.Conn, error)
}

// Conn is one login, which does one thing at a time.
type Conn struct {
	options Options
	tunnel  *tunnel
	secure  *gsi.Conn
}

// Error is a server's refusal. It is fs.ErrNotExist where the server says so.
type Error struct {
	Code int
	Text string
}

func (e *Error) Error() string { return fmt.Sprintf("the server answered %d %.300q", e.Code, e.Text) }

// Is goes by the words, since FTP has one code for every fault of a file.
func (e *Error) Is(target error) bool {
	return target == fs.ErrNotExist && (strings.Contains(e.Text, "PATH_NOT_FOUND") || strings.Contains(e.Text, "No such file"))
}

// Dial logs in at host:port, as the account that the server maps the credential to.
func Dial(ctx context.Context, address string, options Options) (*Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	raw, err := options.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	c := &Conn{options: options, tunnel: &tunnel{Conn: raw, in: bufio.NewReader(raw)}}
	if err := c.logIn(ctx, host); err != nil {
		raw.Close()
		return nil, fmt.Errorf("logging in as %s: %w", options.Credential.DN(), err)
	}
	return c, nil
}

func (c *Conn) logIn(ctx context.Context, host string) (err error) {
	if err := c.tunnel.open(); err != nil {
		return err
	}
	give := &gsi.Delegation{From: c.options.Credential, ProxyOptions: certs.ProxyOptions{Limited: true, Lifetime: proxyLife}}
	if c.secure, err = gsi.ConnectUnframed(ctx, c.tunnel, c.options.Trust.HostClient(c.options.Credential, host), give); err != nil {
		return err
	}
	if err := c.tunnel.establish(); err != nil {
		return err
	}
	for _, command := range []string{"USER :globus-mapping:", "PASS gridgate", "TYPE I", "PBSZ 1048576", "PROT P"} {
		if _, err := c.ask(command); err != nil {
			return err
		}
	}
	return nil
}

// Close hangs up.
func (c *Conn) Close() error {
	_ = c.send("QUIT") // only a courtesy
	return c.tunnel.Close()
}

func (c *Conn) send(command string) error {
	if strings.ContainsAny(command, "\r\n\x00") {
		return errors.New("FTP cannot carry a line end or a NUL in a name")
	}
	_, err := io.WriteString(c.secure, command+"\r\n")
	return err
}

// ask sends a command, and returns the text of the reply that ends it.
func (c *Conn) ask(command string) (string, error) {
	if err := c.send(command); err != nil {
		return "", err
	}
	return c.outcome()
}

// outcome passes over the replies that only tell of progress.
func (c *Conn) outcome() (string, error) {
	for {
		if code, text, err := c.reply(); err != nil || code >= 200 {
			return text, err
		}
	}
}

// begun waits for the server to start a transfer.
func (c *Conn) begun() error {
	code, text, err := c.reply()
	if err == nil && code >= 200 {
		return refusal(code, text)
	}
	return err
}

func (c *Conn) reply() (code int, text string, err error) {
	c.tunnel.allowance = maxReply
	if code, text, err = textproto.NewReader(c.secure.Reader()).ReadResponse(0); err == nil && code >= 400 {
		err = refusal(code, text)
	}
	return code, text, err
}

func refusal(code int, text string) *Error {
	return &Error{Code: code, Text: strings.TrimSuffix(strings.Join(strings.Fields(text), " "), " End.")}
}
