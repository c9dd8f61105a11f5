package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/outbound"
)

// stallTimeout is how long a connection may carry nothing. A transfer that moves has no time limit.
const stallTimeout = 2 * time.Minute

var defaultPorts = map[string]string{"http": "80", "https": "443", "ftp": "21", "gsiftp": "2811", "sftp": "22"}

func address(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// dialer makes connections that obey the outbound policy, give up when they stall, and end with their context.
type dialer struct {
	policy *outbound.Policy
	stall  time.Duration
}

func (d *dialer) dial(ctx context.Context, addr string) (net.Conn, error) {
	return d.watch(ctx, addr, d.policy.Dial)
}

func (d *dialer) dialOwner(ctx context.Context, addr string) (net.Conn, error) {
	return d.watch(ctx, addr, d.policy.DialOwner)
}

func (d *dialer) watch(ctx context.Context, addr string, dial func(context.Context, string, string) (net.Conn, error)) (net.Conn, error) {
	conn, err := dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return &watchedConn{Conn: conn, stall: d.stall, release: context.AfterFunc(ctx, func() { conn.Close() })}, nil
}

// checkHost refuses early a host whose address needs no look-up. Any other is judged when it is dialled.
func checkHost(u *url.URL, check func(netip.Addr) error) error {
	var err error
	if strings.EqualFold(u.Hostname(), "localhost") && check(netip.IPv6Loopback()) != nil {
		err = check(netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	} else if addr, notLiteral := netip.ParseAddr(u.Hostname()); notLiteral == nil {
		err = check(addr)
	}
	if err != nil {
		return job.Errorf(job.Denied, "%v", err)
	}
	return nil
}

type watchedConn struct {
	net.Conn
	stall   time.Duration
	release func() bool
}

// extend moves both deadlines, since net/http waits for the reply all through an upload.
func (c *watchedConn) extend() { _ = c.SetDeadline(time.Now().Add(c.stall)) }

func (c *watchedConn) Read(p []byte) (int, error) {
	c.extend()
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	c.extend()
	return c.Conn.Write(p)
}

// CloseWrite ends an upload whose server may still have something to say.
func (c *watchedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return c.Close()
}

func (c *watchedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// classify marks as transient the failures of the network. A refusal, a bad certificate or a name that does
// not exist stays as it is.
func (d *dialer) classify(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		// Its own text names the site's resolver.
		if dns.IsNotFound {
			return fmt.Errorf("there is no host %s", dns.Name)
		}
		return &transient{cause: fmt.Errorf("the host %s could not be looked up", dns.Name)}
	}
	op, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case isNetwork && op.Op == "dial":
		return &transient{cause: op}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &transient{cause: fmt.Errorf("the connection carried nothing for %v", d.stall)}
	case isNetwork && op.Op == "remote error":
		return fmt.Errorf("the server refused the handshake: %w", op.Err)
	case isNetwork:
		return &transient{cause: fmt.Errorf("the connection broke: %w", op.Err)}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &transient{cause: fmt.Errorf("the server closed the connection early: %w", err)}
	}
	return err
}
