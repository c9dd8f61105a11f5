package server

import (
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"gridgate/internal/config"
	"gridgate/internal/overload"
)

const (
	// refusalRoom is how many connections past a limit are kept long enough to be told so.
	refusalRoom = 16
	// modestConnections is how many an address may have once three quarters of limits.connections are open.
	modestConnections = 8
)

// census counts the open connections of each client address.
type census struct {
	mu   sync.Mutex
	open map[netip.Addr]int
	all  int
}

func (c *census) add(addr netip.Addr, delta int) (own, all int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[netip.Addr]int{}
	}
	own, c.all = c.open[addr]+delta, c.all+delta
	if c.open[addr] = own; own == 0 {
		delete(c.open, addr)
	}
	return own, c.all
}

// judgeConnection is given the counts with a new connection. It says why that is refused, and by how many it is past the limit.
func judgeConnection(own, all int, limits *config.Limits) (refusal string, excess int) {
	// The last quarter is for addresses that have few, so that it takes many of them to shut everybody out.
	crowding := min(all-(limits.Connections-limits.Connections/4), own-modestConnections)
	switch excess = max(own-limits.ConnectionsPerAddress, all-limits.Connections, crowding); {
	case excess <= 0:
		return "", 0
	case own > limits.ConnectionsPerAddress:
		return fmt.Sprintf("your address has %d connections open, which is the limit (limits.connections_per_address)", limits.ConnectionsPerAddress), excess
	}
	return "the site has too many connections open (limits.connections)", excess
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
		own, all := l.clients.add(from, 1)
		var excess int
		if counted.refusal, excess = judgeConnection(own, all, &l.server.current.Load().config.Limits); excess <= refusalRoom {
			return counted, nil
		}
		counted.Close()
	}
}
