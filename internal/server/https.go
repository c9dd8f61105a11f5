package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/mux"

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

func (s *Server) routes(g *generation) http.Handler {
	// Real clients send paths with //, and follow no redirect.
	router := mux.NewRouter().SkipClean(true)
	sessions := files.NewHandler(files.Options{Federation: s.federation, Auth: g.auth, MaxBytes: int64(g.config.Limits.StagedBytes), Log: s.log})
	router.PathPrefix("/jobs/").Handler(sessions)
	s.routeARC(router, g, sessions)
	s.routeWSRF(router, g)
	s.routeBES(router, g)
	router.NotFoundHandler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "there is nothing at this path: BES is at /bes, ARC REST at /arex, and a job's files are at /jobs/ID/files/", http.StatusNotFound)
	})
	return s.withBroker(router, g)
}

func (s *Server) serveHTTPS(cfg *config.Config) {
	server := s.newHTTPServer(cfg, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.audit.Serve(frontOf(r.URL.Path), http.HandlerFunc(s.serveRequest), w, r)
	}))
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if secured, ok := conn.(*tls.Conn); ok {
			conn = secured.NetConn()
		}
		return context.WithValue(ctx, connKey{}, conn)
	}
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

func (s *Server) serveRequest(w http.ResponseWriter, r *http.Request) {
	if conn, ok := r.Context().Value(connKey{}).(*countedConn); ok && conn.refusal != "" {
		w.Header().Set("Connection", "close")
		http.Error(w, conn.refusal, http.StatusTooManyRequests)
		return
	}
	g := s.current.Load()
	if r.ContentLength != 0 {
		body := &steadyBody{r.Body, http.NewResponseController(w), time.Duration(g.config.Limits.Handshake)}
		body.extend()
		r = r.WithContext(r.Context()) // a copy, since package http looks at its own Body afterwards
		r.Body = body
	}
	g.https.ServeHTTP(w, r)
}

// steadyBody lets a body take any time in all, but ends one that stalls.
type steadyBody struct {
	io.ReadCloser
	control  *http.ResponseController
	patience time.Duration
}

func (b *steadyBody) extend() {
	_ = b.control.SetReadDeadline(time.Now().Add(b.patience)) // the read reports a closed connection
}

func (b *steadyBody) Read(p []byte) (int, error) {
	b.extend()
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		_ = b.control.SetReadDeadline(time.Time{}) // the reply may be a long poll
	}
	return n, err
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
