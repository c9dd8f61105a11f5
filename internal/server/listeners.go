package server

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"

	"gridgate/internal/admin"
	"gridgate/internal/config"
)

// refusalRoom is how many connections past an address's limit are kept long enough to be told so.
const refusalRoom = 16

type listeners struct{ https, gram, gramUsers, ldap, ops, admin []net.Listener }

func (l *listeners) open(cfg *config.Config) error {
	for _, kind := range []struct {
		key       string
		addresses []string
		into      *[]net.Listener
	}{{"https", cfg.Listen.HTTPS, &l.https}, {"gram", cfg.Listen.GRAM, &l.gram}, {"ldap", cfg.Listen.LDAP, &l.ldap}, {"ops", cfg.Listen.Ops, &l.ops}} {
		for _, address := range kind.addresses {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return fmt.Errorf("listen.%s: %w", kind.key, err)
			}
			*kind.into = append(*kind.into, listener)
		}
	}
	if err := l.openUserPorts(cfg.Listen); err != nil {
		return err
	}
	socket, err := admin.Listen(cfg.AdminSocket())
	if err == nil {
		l.admin = []net.Listener{socket}
	}
	return err
}

func (l *listeners) close() {
	for _, listener := range slices.Concat(l.https, l.gram, l.gramUsers, l.ldap, l.ops, l.admin) {
		listener.Close()
	}
}

func publicAddress(advertised, hostname string, listeners []net.Listener) string {
	if len(listeners) == 0 {
		return ""
	}
	if advertised != "" {
		return advertised
	}
	return net.JoinHostPort(hostname, strconv.Itoa(int(addressOf(listeners[0].Addr()).Port())))
}

func addressOf(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr) // nil gives the zero address
	return tcp.AddrPort()
}

// census counts the open connections of each client address, over all public listeners.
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

// countingListener hands out *countedConn.
type countingListener struct {
	net.Listener
	server *Server
}

// countedConn keeps the methods of a TCP connection, which GSI uses to hurry acknowledgements.
type countedConn struct {
	*net.TCPConn
	// refusal is what to tell the client, if it has too many connections.
	refusal string
	release func()
}

func (c *countedConn) Close() error {
	c.release()
	return c.TCPConn.Close()
}

func (l countingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		tcp, isTCP := conn.(*net.TCPConn)
		if !isTCP {
			return conn, err
		}
		from, clients := addressOf(conn.RemoteAddr()).Addr().Unmap(), &l.server.clients
		counted := &countedConn{TCPConn: tcp, release: sync.OnceFunc(func() { clients.add(from, -1) })}
		open, limit := clients.add(from, 1), l.server.current.Load().config.Limits.ConnectionsPerAddress
		if open > limit {
			counted.refusal = fmt.Sprintf("your address has %d connections open, which is the limit (limits.connections_per_address)", limit)
		}
		if open-refusalRoom <= limit {
			return counted, nil
		}
		counted.Close()
	}
}
