package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"gridgate/certs"
	"gridgate/federation"
	gramsite "gridgate/federation/adapters/gram"
	"gridgate/gram"
	"gridgate/internal/config"
	"gridgate/internal/console"
	"gridgate/internal/info"
	"gridgate/internal/info/directory"
	"gridgate/internal/metrics"
	"gridgate/internal/outbound"
	"gridgate/internal/overload"
	"gridgate/internal/staging"
	"gridgate/internal/staging/cache"
)

// generation is all that one reading of the configuration makes. A reload replaces it whole, and a request
// under way finishes with the one that it started with.
type generation struct {
	config   *config.Config
	log      *slog.Logger
	trust    *certs.Trust
	host     *certs.CredentialFile
	auth     *certs.Authenticator
	outbound *outbound.Policy
	stager   *staging.Stager
	turns    *semaphore.Weighted
	cache    *cache.Cache
	history  *staging.History
	backends []federation.BackendSettings
	// sharedGASS has one of the discovered backends on each listener.
	sharedGASS map[gass]*gramsite.Backend

	info      *info.Publisher
	directory *directory.Server
	gate      *overload.Gate
	https     http.Handler
	localAPI  http.Handler
	console   *console.Console
	gram      *gram.Server
	gramSite  *gram.Site
}

// load opens what a configuration names. It keeps what has not changed since old, which may be nil: a
// gateway that has given up root may be unable to read its key again.
func (s *Server) load(cfg *config.Config, old *generation) (g *generation, err error) {
	log := s.log
	g = &generation{config: cfg, log: log, outbound: outbound.NewPolicy(config.Prefixes(cfg.Outbound.Allow), config.Prefixes(cfg.Outbound.Deny))}
	if old != nil && old.config.TLS == cfg.TLS {
		g.trust, g.host = old.trust, old.host
	} else {
		if g.trust, err = certs.OpenTrust(cfg.TLS.CADir, log); err != nil {
			return nil, fmt.Errorf("tls.ca_dir: %w", err)
		}
		if g.host, err = openHost(cfg.TLS); err != nil {
			return nil, err
		}
	}
	if g.auth, err = certs.NewAuthenticator(g.trust, certs.AuthOptions{
		Policy: cfg.Identity, VOMSDir: cfg.TLS.VOMSDir, KeyDir: cfg.DataDir, Leases: &s.leases, Log: log,
	}); err != nil {
		return nil, fmt.Errorf("identity: %w", err)
	}
	// Transfers that are under way keep counting, unless the bound itself has changed.
	if g.turns = semaphore.NewWeighted(int64(cfg.Staging.Transfers)); old != nil && old.config.Staging.Transfers == cfg.Staging.Transfers {
		g.turns = old.turns
	}
	if g.cache, g.history = cache.New(cfg.Staging.Cache.Dir, g.log), new(staging.History); old != nil {
		g.cache, g.history = old.cache, old.history
	}
	g.stager = g.newStager(&s.metrics.Staged)
	return g, g.openBackends(old)
}

func (g *generation) newStager(staged *metrics.Traffic) *staging.Stager {
	settings := g.config.Staging
	return staging.New(staging.Options{
		Outbound: g.outbound, Trust: g.trust, LocalRoots: settings.LocalRoots, Retries: settings.Retries, Log: g.log,
		Turns: g.turns, KnownHosts: settings.KnownHosts, Cache: g.cache, History: g.history, Received: &staged.In, Sent: &staged.Out,
	})
}

// cacheLimits stops the cache well short of the free space below which jobs are refused.
func cacheLimits(cfg *config.Config) cache.Limits {
	return cache.Limits{Bytes: int64(cfg.Staging.Cache.Size), KeepFree: 2 * int64(cfg.Limits.MinFreeDisk)}
}

func (s *Server) settings(g *generation) federation.Settings {
	limits, retry, accounting := g.config.Limits, g.config.Retry, g.config.Accounting
	return federation.Settings{
		Backends: g.backends, Aliases: []string{g.config.Name, g.config.Hostname, info.Manager},
		Stager: g.stager, Notifiers: s.notifiers(g), Identify: g.auth.Named, Banned: g.auth.Banned, VOs: g.config.Identity.VOs,
		Endpoint:   federation.Endpoint{URL: s.url(g.config), CA: func() []byte { return g.trust.IssuersPEM(g.host.Current()) }},
		Accounting: federation.Accounting{Off: !accounting.Enabled, Keep: time.Duration(accounting.Keep), Budgets: accounting.Budgets},
		Brokering:  brokeringOf(&g.config.Broker), Reserving: g.reserving(),
		Retry: federation.Retry{Moves: retry.Moves, SetAsideAfter: retry.SetAsideAfter, SetAsideFor: time.Duration(retry.SetAsideFor)},
		Limits: federation.Limits{
			JobsPerIdentity: limits.JobsPerIdentity, Jobs: limits.Jobs, Members: int64(limits.JobsPerRequest),
			StagedBytes: int64(limits.StagedBytes), MinFreeDisk: uint64(limits.MinFreeDisk),
			UploadWait: time.Duration(limits.UploadWait), KeepFinished: time.Duration(limits.KeepFinished),
		},
	}
}

// activate gives a generation its fronts, and sends new requests to them.
func (s *Server) activate(g *generation) {
	g.gate = gateFor(g.config.Limits, s.current.Load())
	s.publish(g)
	g.console = s.newConsole(g)
	g.https, g.gram = console.Guard(s.routes(g)), s.newGRAM(g)
	s.current.Store(g)
}

// Reload puts a new configuration in force while jobs run. On an error, the old one stays.
func (s *Server) Reload(ctx context.Context, cfg *config.Config) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	if keys := fixedKeysChanged(s.current.Load().config, cfg); len(keys) > 0 {
		return fmt.Errorf("a change of %s needs a restart, which leaves jobs running", strings.Join(keys, " and "))
	}
	if err := s.applyLocked(ctx, cfg.With(s.discovery.sites)); err != nil {
		return err
	}
	s.discoverLocked(cfg)
	return nil
}

// applyLocked replaces the generation, while s.reloading is held.
func (s *Server) applyLocked(ctx context.Context, cfg *config.Config) error {
	g, err := s.load(cfg, s.current.Load())
	if err != nil {
		return err
	}
	if err := s.audit.Open(cfg.Audit.File); err != nil {
		return err
	}
	g.cache.SetLimits(cacheLimits(cfg))
	s.federation.Reconfigure(ctx, s.settings(g))
	s.activate(g)
	return nil
}

func fixedKeysChanged(old, next *config.Config) (keys []string) {
	for _, fixed := range []struct {
		key  string
		same bool
	}{
		{"data_dir", old.DataDir == next.DataDir},
		{"session_dir", old.SessionDir == next.SessionDir},
		{"secret_file", old.SecretFile == next.SecretFile},
		{"staging.cache.dir", old.Staging.Cache.Dir == next.Staging.Cache.Dir},
		{"replica", old.Replica == next.Replica},
		{"user", old.User == next.User},
		{"allow_same_account", old.AllowSameAccount == next.AllowSameAccount},
		{"store", reflect.DeepEqual(old.Store, next.Store)},
		{"listen", reflect.DeepEqual(old.Listen, next.Listen)},
		{"limits.handshake", old.Limits.Handshake == next.Limits.Handshake},
		{"log.format", old.Log.Format == next.Log.Format},
	} {
		if !fixed.same {
			keys = append(keys, fixed.key)
		}
	}
	return keys
}
