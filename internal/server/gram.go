package server

import (
	"context"
	"errors"
	"net"
	"time"

	"gridgate/federation"
	"gridgate/gram"
	"gridgate/internal/wsrfhost"
)

// acceptRetry is the pause after a failed accept, which mostly means that descriptors have run out.
const acceptRetry = 100 * time.Millisecond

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
	for _, listener := range s.listeners.gram {
		context.AfterFunc(s.life, func() { listener.Close() })
		s.workers.Go(func() { s.acceptGRAM(countingListener{listener, s}) })
	}
}

func (s *Server) acceptGRAM(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("accepting a GRAM connection failed", "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		s.workers.Go(func() {
			defer conn.Close()
			front := s.current.Load().gram
			if counted, ok := conn.(*countedConn); ok && counted.refusal != "" {
				front.Refuse(s.life, conn, counted.refusal)
			} else {
				front.ServeConn(s.life, conn)
			}
		})
	}
}
