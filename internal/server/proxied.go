package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/pires/go-proxyproto"

	"gridgate/internal/config"
)

// proxyListener reads the PROXY protocol from listed addresses. The library's own listener would read a header in
// the caller of RemoteAddr, which is the loop that accepts, and would hide the socket.
type proxyListener struct {
	net.Listener
	proxies  []config.Network
	patience time.Duration
	log      *slog.Logger

	arrivals chan arrival
	open     context.Context
	shut     context.CancelFunc
}

type arrival struct {
	conn net.Conn
	err  error
}

func behindProxies(listener net.Listener, cfg *config.Config, log *slog.Logger) net.Listener {
	if len(cfg.Listen.Proxies) == 0 {
		return listener
	}
	l := &proxyListener{Listener: listener, proxies: cfg.Listen.Proxies, patience: time.Duration(cfg.Limits.Handshake), log: log, arrivals: make(chan arrival)}
	l.open, l.shut = context.WithCancel(context.Background())
	go l.run()
	return l
}

func (l *proxyListener) run() {
	defer l.shut()
	for {
		conn, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if tcp, isTCP := conn.(tcpConn); isTCP && l.believes(tcp.RemoteAddr()) {
			go l.introduce(tcp)
		} else {
			l.deliver(arrival{conn, err})
		}
	}
}

func (l *proxyListener) believes(peer net.Addr) bool {
	addr := addressOf(peer).Addr().Unmap().WithZone("")
	return slices.ContainsFunc(l.proxies, func(n config.Network) bool { return n.Contains(addr) })
}

func (l *proxyListener) introduce(conn tcpConn) {
	defer context.AfterFunc(l.open, func() { conn.Close() })()
	_ = conn.SetReadDeadline(time.Now().Add(l.patience)) // the read reports a closed connection
	proxied, err := readProxyHeader(conn)
	if err != nil {
		if !errors.Is(err, errSilent) {
			l.log.Warn("a balancer's PROXY header cannot be read", "balancer", conn.RemoteAddr(), "error", err)
		}
		conn.Close()
		return
	}
	_ = conn.SetReadDeadline(time.Time{})
	l.deliver(arrival{conn: proxied})
}

func (l *proxyListener) deliver(a arrival) {
	select {
	case l.arrivals <- a:
	case <-l.open.Done():
		if a.err == nil {
			a.conn.Close()
		}
	}
}

func (l *proxyListener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *proxyListener) Close() error {
	l.shut()
	return l.Listener.Close()
}

// errSilent is what a health check looks like: the balancer speaks for no client, and asks nothing.
var errSilent = errors.New("the balancer sent no request")

// readProxyHeader can wait for the first bytes, since in each of our protocols the client speaks first.
func readProxyHeader(conn tcpConn) (*proxiedConn, error) {
	const longestV1Header = 107
	proxied := &proxiedConn{tcpConn: conn, client: conn.RemoteAddr(), ahead: bufio.NewReaderSize(conn, 2*longestV1Header)}
	if _, err := proxied.ahead.Peek(1); err != nil {
		return nil, errSilent
	}
	header, err := proxyproto.Read(proxied.ahead)
	if errors.Is(err, proxyproto.ErrNoProxyProtocol) {
		return proxied, nil
	} else if err != nil {
		return nil, err
	}
	if client, _, isTCP := header.TCPAddrs(); isTCP && header.Command.IsProxy() && client.String() != conn.RemoteAddr().String() {
		proxied.client = client
	} else if _, err := proxied.ahead.Peek(1); err != nil {
		return nil, errSilent
	}
	return proxied, nil
}

// proxiedConn is a balancer's connection, under its client's address.
type proxiedConn struct {
	tcpConn
	client net.Addr
	ahead  *bufio.Reader
}

func (c *proxiedConn) RemoteAddr() net.Addr { return c.client }

func (c *proxiedConn) Read(p []byte) (int, error) {
	var from io.Reader = c.tcpConn
	if c.ahead.Buffered() > 0 {
		from = c.ahead
	}
	return from.Read(p)
}
