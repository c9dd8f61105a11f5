package server

import (
	"net"
	"time"

	"gridgate/federation"
	"gridgate/gram"
	"gridgate/internal/wsrfhost"
)

func (s *Server) newGRAM(g *generation) *gram.Server {
	limits := g.config.Limits
	return gram.NewServer(gram.Options{
		Site: g.gramSite, Federation: s.federation, Auth: g.auth, Host: g.host.Current, Keys: s.keys, Stager: g.stager,
		BodyBytes: int64(limits.BodyBytes), DescriptionBytes: int64(limits.DescriptionBytes), Nesting: limits.Nesting,
		HandshakeTimeout: time.Duration(limits.Handshake), Log: s.log,
	})
}

// notifiers are made before the federation, so they cannot use s.federation. The GRAM front shares its one.
func (s *Server) notifiers(g *generation) map[string]federation.Notifier {
	g.gramSite = &gram.Site{Address: s.gatekeeper(g.config), Hostname: g.config.Hostname, Trust: g.trust, Outbound: g.outbound}
	return map[string]federation.Notifier{gram.Protocol: g.gramSite, wsrfhost.Protocol: s.wsrfNotifier(g)}
}

func (s *Server) serveGRAM() {
	s.serveConns(s.listeners.gram, func(conn net.Conn, refusal string) {
		if front := s.current.Load().gram; refusal != "" {
			front.Refuse(s.life, conn, refusal)
		} else {
			front.ServeConn(s.life, conn)
		}
	})
}
