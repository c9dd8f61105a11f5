package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"gridgate/federation"
	"gridgate/internal/config"
	"gridgate/internal/metrics"
)

// serveOps counts its connections apart from the public ones, so that a balancer's checks get through a flood.
func (s *Server) serveOps(cfg *config.Config) {
	routes, clients := s.opsHandler(), new(census)
	server := s.newHTTPServer(cfg, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := connectionRefusal(r); err != nil {
			w.Header().Set("Connection", "close")
			http.Error(w, err.Error(), http.StatusTooManyRequests)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	server.ConnContext, server.ReadTimeout, server.WriteTimeout = noteConn, server.ReadHeaderTimeout, server.ReadHeaderTimeout
	var counted []net.Listener
	for _, listener := range s.listeners.ops {
		counted = append(counted, countingListener{listener, s, clients})
	}
	s.serveHTTP(server, counted)
}

func (s *Server) opsHandler() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := s.ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.Handle("GET /metrics", s.metrics.Handler(metrics.Gateway{Federation: s.federation, Expiries: s.expiries}))
	return routes
}

// ready says why a balancer should send clients elsewhere. A site that an admin has closed is still ready,
// since its jobs must be queried, and it must be opened again.
func (s *Server) ready(ctx context.Context) error {
	site, err := s.federation.Site(ctx)
	if err != nil {
		s.log.Warn("reading the store failed", "error", err)
		return errors.New("the store does not answer")
	}
	if !slices.ContainsFunc(site.Backends, func(b federation.BackendStatus) bool { return b.Health != federation.Down }) {
		return errors.New("every backend is down")
	}
	return nil
}

// expiries gives the end of each kind of credential that the gateway depends on.
func (s *Server) expiries() map[string]time.Time {
	g := s.current.Load()
	ends := map[string]time.Time{"host": g.host.Current().NotAfter()}
	if first, _ := g.trust.FirstCRLExpiry(); !first.IsZero() {
		ends["crl"] = first
	}
	return ends
}
