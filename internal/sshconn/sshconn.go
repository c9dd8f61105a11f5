// Package sshconn shares one SSH connection between commands and file transfers, and makes it again when
// it is lost.
package sshconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

const (
	defaultKeepAlive = 15 * time.Second
	// missedKeepAlives is how many periods of silence end a connection.
	missedKeepAlives = 4
	// maxCommands leaves room under OpenSSH's MaxSessions of 10 for SFTP, and for a session that is closing.
	maxCommands = 8
	// loginPause keeps a failed login from being repeated by every caller, for which sites ban an address.
	loginPause = time.Second
)

var errClosed = errors.New("the SSH connection was closed")

// Options says where and how to log in. Its files are read at each login.
type Options struct {
	// Address is a host, with a port if that is not 22.
	Address string
	User    string
	// KeyFile holds a private key with no passphrase. It is tried before Password.
	KeyFile, Password string
	// HostKey is the host's public key, as "ssh-ed25519 AAAA…". Without it, the key must be in the file
	// KnownHosts.
	HostKey, KnownHosts string
	// Key and KnownHostsText stand for files that the caller has read with another account's rights. KeyFile
	// and KnownHosts then only name them in errors.
	Key, KnownHostsText []byte
	// Dial defaults to a plain TCP dial.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// KeepAlive is how often to ask for a sign of life. The default is 15 s.
	KeepAlive time.Duration
}

// Conn logs in when it is first used. Its methods may be called concurrently.
type Conn struct {
	options  Options
	commands chan struct{}
	// turn is a lock that a caller can give up waiting for. It guards the fields below it.
	turn     chan struct{}
	current  *link
	failure  error
	failedAt time.Time

	life  context.Context
	close context.CancelFunc
}

// link is one login.
type link struct {
	*ssh.Client
	lost chan struct{}

	mu    sync.Mutex
	files *sftp.Client
}

// New makes a Conn, and does not touch the network.
func New(options Options) *Conn {
	if _, _, err := net.SplitHostPort(options.Address); err != nil {
		options.Address = net.JoinHostPort(strings.Trim(options.Address, "[]"), "22")
	}
	if options.Dial == nil {
		options.Dial = new(net.Dialer).DialContext
	}
	if options.KeepAlive == 0 {
		options.KeepAlive = defaultKeepAlive
	}
	c := &Conn{options: options, commands: make(chan struct{}, maxCommands), turn: make(chan struct{}, 1)}
	c.life, c.close = context.WithCancel(context.Background())
	return c
}

// Close ends the connection, and all calls on it. What runs on the host is left running.
func (c *Conn) Close() error {
	c.close()
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if c.current != nil {
		<-c.current.lost
	}
	return nil
}

func (c *Conn) link(ctx context.Context) (*link, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch {
	case c.life.Err() != nil:
		return nil, errClosed
	case c.current != nil && !c.current.isLost():
		return c.current, nil
	case time.Since(c.failedAt) < loginPause:
		return nil, c.failure
	}
	client, err := c.logIn(ctx)
	if err != nil {
		if ctx.Err() == nil {
			c.failure, c.failedAt = err, time.Now()
		}
		return nil, err
	}
	c.current = &link{Client: client, lost: make(chan struct{})}
	go c.tend(c.current)
	return c.current, nil
}

func (l *link) isLost() bool {
	select {
	case <-l.lost:
		return true
	default:
		return false
	}
}

// tend makes the host speak now and then, so that silence means a dead link.
func (c *Conn) tend(l *link) {
	defer context.AfterFunc(c.life, func() { l.Close() })()
	go func() {
		_ = l.Wait() // each call that it cuts short reports the loss
		close(l.lost)
	}()
	ticker := time.NewTicker(c.options.KeepAlive)
	defer ticker.Stop()
	for {
		select {
		case <-l.lost:
			return
		case <-ticker.C:
			_, _, _ = l.SendRequest("keepalive@openssh.com", true, nil) // any reply will do
		}
	}
}

// SFTP returns the connection's one file client, which the caller must not close. It fails for good once
// the link is lost: ask for it again for each piece of work.
func (c *Conn) SFTP(ctx context.Context) (*sftp.Client, error) {
	l, err := c.link(ctx)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.files != nil {
		return l.files, nil
	}
	files, err := whenAdmitted(ctx, l.startSFTP)
	if err != nil {
		return nil, fmt.Errorf("starting SFTP on %s, whose sshd needs the sftp subsystem and a login that prints nothing: %w", c.options.Address, err)
	}
	l.files = files
	go func() {
		_ = files.Wait() // the server's side can end while the link lives
		files.Close()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.files = nil
	}()
	return files, nil
}

// startSFTP holds the session itself, so that a server which fails or says nothing does not keep one.
func (l *link) startSFTP() (*sftp.Client, error) {
	session, err := l.NewSession()
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(loginPatience, func() { session.Close() }).Stop()
	replies, outErr := session.StdoutPipe()
	requests, inErr := session.StdinPipe()
	var files *sftp.Client
	if err = errors.Join(outErr, inErr, session.RequestSubsystem("sftp")); err == nil {
		files, err = sftp.NewClientPipe(replies, requests, sftp.UseConcurrentWrites(true))
	}
	if err != nil {
		session.Close()
	}
	return files, err
}
