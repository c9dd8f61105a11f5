package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/mux"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/files"
)

const (
	// idleTimeout closes a connection that has no request under way.
	idleTimeout = 2 * time.Minute
	// drainTimeout is how long a stopping gateway lets replies finish.
	drainTimeout = 3 * time.Second
	// maxHeaderBytes has room for a bearer token.
	maxHeaderBytes = 64 << 10
)

type connKey struct{}

func noteConn(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

// connectionRefusal is an error if the request came on one connection too many.
func connectionRefusal(r *http.Request) error {
	if conn, ok := r.Context().Value(connKey{}).(*countedConn); ok && conn.refusal != "" {
		return job.Errorf(job.OverLimit, "%s", conn.refusal)
	}
	return nil
}

func (s *Server) routes(g *generation) http.Handler {
	// Real clients send paths with //, and follow no redirect.
	router := mux.NewRouter().SkipClean(true)
	sessions := files.NewHandler(files.Options{Federation: s.federation, Auth: g.auth, MaxBytes: int64(g.config.Limits.StagedBytes), Log: s.log})
	// Routes are tried in turn, so the busy ones come early.
	s.routeARC(router, g, sessions)
	router.PathPrefix("/jobs/").Handler(sessions)
	s.routeAPI(router, g, sessions)
	s.routeWSRF(router, g)
	s.routeBES(router, g)
	g.console.Route(router)
	router.NotFoundHandler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "there is nothing at this path: BES is at /bes, ARC REST at /arex, the JSON API at /api/v1, and a job's files are at /jobs/ID/files/", http.StatusNotFound)
	})
	return s.withBroker(router, g)
}

func (s *Server) serveHTTPS(cfg *config.Config) {
	server := s.newHTTPServer(cfg, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.audit.Serve(frontOf(r.URL.Path), http.HandlerFunc(s.serveRequest), w, r)
	}))
	server.ConnContext = noteConn
	secured := &tls.Config{
		MinVersion: tls.VersionTLS12,
		// Each request verifies the chain, so that a revocation reaches open connections, and a refusal
		// can say why in the protocol's own form.
		ClientAuth: tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.current.Load().host.Current().TLS(), nil
		},
	}
	var all []net.Listener
	for _, listener := range s.listeners.https {
		all = append(all, tls.NewListener(s.public(listener), secured))
	}
	s.serveHTTP(server, all)
}

func (s *Server) newHTTPServer(cfg *config.Config, handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: time.Duration(cfg.Limits.Handshake), IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return s.life },
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelInfo),
	}
}

// serveHTTP runs a server until the gateway stops.
func (s *Server) serveHTTP(server *http.Server, listeners []net.Listener) {
	for _, listener := range listeners {
		s.workers.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				s.log.Error("a listener failed", "address", listener.Addr(), "error", err)
			}
		})
	}
	s.requests.Go(func() {
		<-s.listening.Done()
		draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if server.Shutdown(draining) != nil {
			server.Close()
		}
	})
}
