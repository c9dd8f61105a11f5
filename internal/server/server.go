// Package server wires a configuration into a running gateway: the store, the federation, the listeners
// and the fronts behind them.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/internal/admin"
	"gridgate/internal/audit"
	"gridgate/internal/config"
	"gridgate/internal/history"
	"gridgate/internal/metrics"
	"gridgate/internal/runas"
	"gridgate/internal/secret"
	"gridgate/internal/store"
)

// readyKeys is how many delegation keys are made ahead.
const readyKeys = 3

// stopGrace lets a request that is under way succeed, so that a rolling restart fails none. Long polls take all of it.
const stopGrace = time.Second

// Server is a running gateway.
type Server struct {
	log        *slog.Logger
	accounts   *runas.Runner
	federation *federation.Federation
	leases     federation.Leases
	history    *history.Recorder
	tally      history.Tally
	keys       *certs.KeyPool
	listeners  listeners
	clients    census
	audit      audit.Log
	metrics    *metrics.Metrics

	current   atomic.Pointer[generation]
	reloading sync.Mutex
	discovery discovery

	// listening ends when the gateway stops taking requests, and life when those under way are cut short.
	listening, life     context.Context
	stopListening, stop context.CancelFunc
	requests, workers   sync.WaitGroup
	// closers run last to first.
	closers []func()
}

// Start returns once the gateway has recovered its jobs and is listening.
func Start(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Server, error) {
	counts := metrics.New()
	s := &Server{log: log, metrics: counts, audit: audit.Log{Errors: log, Tally: counts}, keys: certs.NewKeyPool(readyKeys)}
	s.life, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.listening, s.stopListening = context.WithCancel(s.life)
	if err := s.start(ctx, cfg); err != nil {
		s.Close()
		return nil, err
	}
	log.Info("gateway ready", "name", cfg.Name, "url", s.URL(), "gatekeeper", s.Gatekeeper())
	return s, nil
}

func (s *Server) start(ctx context.Context, cfg *config.Config) error {
	// All that may need root comes first: the host key, the helper, and ports under 1024.
	g, err := s.load(cfg, nil)
	if err != nil {
		return err
	}
	if err := cmp.Or(checkServiceUser(cfg), s.vetMappings(g)); err != nil {
		return err
	}
	// This comes first, since it makes the folders that jobs pass through open to them whatever the umask.
	if s.accounts, err = runas.Start(accountOptions(cfg)); err != nil {
		return err
	}
	s.closers = append(s.closers, s.accounts.Close)
	if err := os.MkdirAll(cfg.DataDir, 0o711); err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	jobs, err := openStore(ctx, cfg, s.log)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { s.warnOf("closing the store failed", jobs.Close()) })
	if g, err = s.recallSites(ctx, jobs, g); err != nil {
		return err
	}
	box, err := secret.LoadOrMake(cfg.SecretFile)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.listeners.close)
	if err := s.listeners.open(cfg); err != nil {
		return err
	}
	cached, err := g.cache.MakeFolder()
	if err != nil {
		return fmt.Errorf("staging.cache.dir: %w", err)
	}
	if err := makeSharedSpool(cfg); err != nil {
		return err
	}
	if cfg.User != "" {
		if err := runas.DropTo(cfg.User, cfg.DataDir, cfg.StoreFile(), cfg.LockFile(), cfg.SecretFile, cfg.AdminSocket(), spoolOf(cfg), cached); err != nil {
			return err
		}
	}
	// Not as root, since the folder is the gateway's own account's to change.
	if err := s.audit.Open(cfg.Audit.File); err != nil {
		return err
	}
	s.closers = append(s.closers, s.audit.Close)
	if err := g.cache.Open(cacheLimits(cfg)); err != nil {
		return fmt.Errorf("staging.cache.dir: %w", err)
	}
	s.closers = append(s.closers, g.cache.Close)

	s.federation, err = federation.Open(ctx, federation.Options{
		Store: s.metrics.Timing(jobs), Accounts: s.accounts, Secret: box, Disks: []string{cfg.DataDir, cfg.SessionDir},
		Log: s.log, Changed: s.jobChanged, Replica: replicaOf(cfg),
	}, s.settings(g))
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.federation.Close)
	s.leases.Federation = s.federation
	s.recordHistory(ctx, jobs, cfg.Store.Shared())
	s.activate(g)
	s.startDiscovery(cfg)
	s.serve(cfg, jobs)
	return nil
}

func accountOptions(cfg *config.Config) runas.Options {
	return runas.Options{SessionDir: cfg.SessionDir, ServiceUser: cfg.User, AllowSameAccount: cfg.AllowSameAccount}
}

func (s *Server) serve(cfg *config.Config, jobs store.Snapshotter) {
	s.workers.Go(func() { s.keys.Run(s.life) })
	s.serveHTTPS(cfg)
	s.serveGRAM()
	s.serveLDAP()
	s.serveOps(cfg)

	verbs := admin.NewHandler(s.serveLocalAPI)
	admin.ServeSnapshots(verbs, jobs)
	admin.ServeProbes(verbs, s.runTestJob)
	admin.ServeConsoleLinks(verbs, s.consoleLink)
	admins := s.newHTTPServer(cfg, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.RemoteAddr = "" // a Unix socket's peer has none
		s.audit.Serve("admin", verbs, w, r)
	}))
	admins.ConnContext = admin.NotePeer
	s.serveHTTP(admins, s.listeners.admin)
}

// URL is the gateway's https://host:port as clients know it, or empty without that listener.
func (s *Server) URL() string { return s.url(s.current.Load().config) }

// Gatekeeper is the GRAM listener's host:port as clients know it, or empty without one.
func (s *Server) Gatekeeper() string { return s.gatekeeper(s.current.Load().config) }

func (s *Server) url(cfg *config.Config) string {
	if len(s.listeners.https) == 0 {
		return ""
	}
	return "https://" + publicAddress(cfg.Advertise.HTTPS, cfg.Hostname, s.listeners.https)
}

func (s *Server) gatekeeper(cfg *config.Config) string {
	return publicAddress(cfg.Advertise.GRAM, cfg.Hostname, s.listeners.gram)
}

// Wait blocks until ctx ends, or with an error until the gateway can no longer start jobs.
func (s *Server) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-s.accounts.Broken():
		return errors.New("the helper that acts as other accounts has ended: start the gateway again")
	}
}

// Close stops the gateway, and leaves its jobs running.
func (s *Server) Close() {
	s.stopListening()
	defer time.AfterFunc(stopGrace, s.stop).Stop()
	s.requests.Wait()
	s.stop()
	s.workers.Wait()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

func (s *Server) warnOf(message string, err error) {
	if err != nil {
		s.log.Warn(message, "error", err)
	}
}
