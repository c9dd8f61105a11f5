package server

import (
	"context"
	"errors"
	"net"
	"time"

	"gridgate/federation"
)

// acceptRetry is the pause after a failed accept, which mostly means that descriptors have run out.
const acceptRetry = 100 * time.Millisecond

// gramFront is the GRAM server of one generation.
type gramFront interface {
	// ServeConn returns soon after ctx ends.
	ServeConn(ctx context.Context, conn net.Conn)
	// Refuse turns a client away with a reason, in GRAM's own form.
	Refuse(ctx context.Context, conn net.Conn, reason string)
}

// newGRAM makes the front. s.gatekeeper(g.config) is its public host:port.
func (s *Server) newGRAM(*generation) gramFront { return nil }

// notifiers are made before the federation, so they cannot use s.federation.
func (s *Server) notifiers(*generation) map[string]federation.Notifier { return nil }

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
