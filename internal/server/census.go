package server

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"gridgate/internal/overload"
)

// refusalRoom is how many connections past an address's limit are kept long enough to be told so.
const refusalRoom = 16

// census counts the open connections of each client address.
type census struct {
	mu   sync.Mutex
	open map[netip.Addr]int
}

func (c *census) add(addr netip.Addr, delta int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[netip.Addr]int{}
	}
	n := c.open[addr] + delta
	if c.open[addr] = n; n == 0 {
		delete(c.open, addr)
	}
	return n
}

// public is a listener as clients meet it: through any balancer, and counted with all the others.
func (s *Server) public(listener net.Listener) net.Listener {
	cfg := s.current.Load().config
	return countingListener{behindProxies(listener, cfg, s.log), s, &s.clients}
}

// countingListener hands out *countedConn.
type countingListener struct {
	net.Listener
	server  *Server
	clients *census
}

// tcpConn has the methods with which GSI hurries acknowledgements, and a refusal is flushed before a close.
type tcpConn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

type countedConn struct {
	tcpConn
	// refusal is what to tell the client, if it has too many connections.
	refusal string
	release func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.tcpConn.Close()
}

func (l countingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		tcp, isTCP := conn.(tcpConn)
		if !isTCP {
			return conn, err
		}
		from := overload.Origin(addressOf(conn.RemoteAddr()).Addr())
		counted := &countedConn{tcpConn: tcp, release: sync.OnceFunc(func() { l.clients.add(from, -1) })}
		open, limit := l.clients.add(from, 1), l.server.current.Load().config.Limits.ConnectionsPerAddress
		if open > limit {
			counted.refusal = fmt.Sprintf("your address has %d connections open, which is the limit (limits.connections_per_address)", limit)
		}
		if open-refusalRoom <= limit {
			return counted, nil
		}
		counted.Close()
	}
}
