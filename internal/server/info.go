package server

import (
	"net"
	"time"

	"gridgate/internal/config"
	"gridgate/internal/info"
	"gridgate/internal/info/directory"
)

// Directory is the LDAP listener's ldap://host:port as clients know it, or empty without one.
func (s *Server) Directory() string { return s.directoryURL(s.current.Load().config) }

func (s *Server) directoryURL(cfg *config.Config) string {
	if len(s.listeners.ldap) == 0 {
		return ""
	}
	return "ldap://" + publicAddress(cfg.Advertise.LDAP, cfg.Hostname, s.listeners.ldap)
}

// publish gives a generation its information services.
func (s *Server) publish(g *generation) {
	cfg := g.config
	g.info = &info.Publisher{
		Snapshot: s.federation.Site, Name: cfg.Name, Gatekeeper: s.gatekeeper(cfg), BaseURL: s.url(cfg), DirectoryURL: s.directoryURL(cfg),
		SessionDir: cfg.SessionDir, Lifetime: time.Duration(cfg.Limits.KeepFinished),
	}
	for _, b := range cfg.Backends {
		if b.Publish {
			g.info.Published = append(g.info.Published, b.Name)
		}
	}
	g.directory = &directory.Server{Tree: g.info.Tree, Patience: time.Duration(cfg.Limits.Handshake), Nesting: cfg.Limits.Nesting, Gate: g.gate, Log: s.log}
}

func (s *Server) serveLDAP() {
	current := func() *directory.Server { return s.current.Load().directory }
	s.serveConns(s.listeners.ldap, func(conn net.Conn, refusal string) {
		ctx, _ := s.audit.Begin(s.life, "ldap", conn.RemoteAddr().String())
		if refusal != "" {
			current().Refuse(ctx, conn, refusal)
		} else {
			directory.ServeConn(ctx, conn, current)
		}
	})
}
