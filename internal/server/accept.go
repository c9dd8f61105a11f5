package server

import (
	"context"
	"errors"
	"net"
	"time"
)

// acceptRetry is the pause after a failed accept, which mostly means that descriptors have run out.
const acceptRetry = 100 * time.Millisecond

// connHandler serves one connection, or if there is a refusal tells the client that.
type connHandler func(conn net.Conn, refusal string)

// serveConns accepts connections until the gateway stops.
func (s *Server) serveConns(listeners []net.Listener, serve connHandler) {
	for _, listener := range listeners {
		context.AfterFunc(s.listening, func() { listener.Close() })
		s.requests.Go(func() { s.accept(s.public(listener), serve) })
	}
}

func (s *Server) accept(listener net.Listener, serve connHandler) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.log.Warn("accepting a connection failed", "address", listener.Addr(), "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		s.requests.Go(func() {
			defer conn.Close()
			var refusal string
			if counted, ok := conn.(*countedConn); ok {
				refusal = counted.refusal
			}
			serve(conn, refusal)
		})
	}
}
