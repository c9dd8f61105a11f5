package server

import (
	"net"
	"slices"
	"strconv"
	"time"

	"gridgate/federation"
	"gridgate/gram"
	"gridgate/internal/config"
	"gridgate/internal/wsrfhost"
)

func (s *Server) newGRAM(g *generation) *gram.Server {
	limits := g.config.Limits
	return gram.NewServer(gram.Options{
		Site: g.gramSite, Federation: s.federation, Auth: g.auth, Host: g.host.Current, Keys: s.keys, Stager: g.stager, Gate: g.gate,
		BodyBytes: int64(limits.BodyBytes), DescriptionBytes: int64(limits.DescriptionBytes), Nesting: limits.Nesting,
		HandshakeTimeout: time.Duration(limits.Handshake), UserPorts: g.config.Listen.UserPorts(), Log: s.log,
	})
}

// notifiers are made before the federation, so they cannot use s.federation. The GRAM front shares its one.
func (s *Server) notifiers(g *generation) map[string]federation.Notifier {
	g.gramSite = &gram.Site{Address: s.gatekeeper(g.config), Hostname: g.config.Hostname, Trust: g.trust, Outbound: g.outbound}
	return map[string]federation.Notifier{gram.Protocol: g.gramSite, wsrfhost.Protocol: s.wsrfNotifier(g)}
}

// userAddresses are on the interface of the first gatekeeper address.
func userAddresses(listen config.Listen) (addresses []string) {
	for _, port := range listen.UserPorts() {
		host, _, _ := net.SplitHostPort(listen.GRAM[0])
		addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(port)))
	}
	return addresses
}

func (s *Server) serveGRAM() {
	s.serveConns(slices.Concat(s.listeners.gram, s.listeners.gramUsers), func(conn net.Conn, refusal string) {
		port := int(addressOf(conn.LocalAddr()).Port())
		ctx, trail := s.audit.Begin(s.life, gram.Protocol, conn.RemoteAddr().String())
		defer trail.End(nil)
		if front := s.current.Load().gram; refusal != "" {
			front.Refuse(ctx, conn, refusal)
		} else if slices.ContainsFunc(s.listeners.gramUsers, func(l net.Listener) bool { return int(addressOf(l.Addr()).Port()) == port }) {
			front.ServeUserPort(ctx, conn, port)
		} else {
			front.ServeConn(ctx, conn)
		}
	})
}
