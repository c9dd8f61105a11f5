package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/internal/audit"
	"gridgate/internal/config"
	"gridgate/internal/metrics"
	"gridgate/internal/runas"
	"gridgate/internal/secret"
)

// checkTimeout bounds the wait for one backend's figures.
const checkTimeout = 30 * time.Second

// Level says how much a Finding matters.
type Level string

// The levels. Only a Fault fails the check.
const (
	Sound   Level = "ok"
	Warning Level = "warning"
	Fault   Level = "fault"
)

// Finding is one thing that Check saw.
type Finding struct {
	Level Level `json:"level"`
	// Subject is the configuration key that it concerns.
	Subject string `json:"subject"`
	Message string `json:"message"`
}

type checker struct {
	cfg      *config.Config
	findings []Finding
}

func (c *checker) note(level Level, subject, format string, args ...any) {
	c.findings = append(c.findings, Finding{level, subject, fmt.Sprintf(format, args...)})
}

func (c *checker) noteAll(level Level, subject string, errs ...error) {
	for _, err := range errs {
		if known, ok := errors.AsType[*mistake](err); ok {
			c.note(level, known.key, "%s", known.message)
		} else if err != nil {
			c.note(level, subject, "%v", err)
		}
	}
}

// Check tests all that a configuration names, as the account that calls it. It changes nothing, so it is
// safe beside a running gateway.
func Check(ctx context.Context, cfg *config.Config) []Finding {
	c := &checker{cfg: cfg}
	c.checkFiles()
	c.checkStore(ctx)
	c.checkHost()
	c.checkPorts()
	c.noteAll(Fault, "user", checkServiceUser(cfg))
	trust, err := certs.OpenTrust(cfg.TLS.CADir, nil)
	if c.noteAll(Fault, "tls.ca_dir", err); err == nil {
		c.noteAll(Warning, "tls.ca_dir", trust.Problems()...)
		c.checkTrustExpiry(trust)
	}
	auth, err := certs.NewAuthenticator(trust, certs.AuthOptions{Policy: cfg.Identity})
	if c.noteAll(Fault, "identity", err); err == nil {
		c.noteAll(Fault, "identity.gridmap", auth.Problems()...)
		c.noteAll(Fault, "identity.bans", auth.BanProblems()...)
		c.checkAccounts(auth.Mappings())
		if trust != nil {
			c.noteAll(Warning, "identity.issuers", auth.CheckIssuers(ctx)...)
		}
	}
	if dir := cfg.TLS.VOMSDir; dir != "" {
		if found, _ := fs.Glob(os.DirFS(dir), "*/*.lsc"); len(found) == 0 { // the pattern is sound
			c.note(Fault, "tls.voms_dir", "%s holds no file VO/HOST.lsc", dir)
		}
	}
	c.checkBackends(ctx, trust)
	c.checkDiscover(ctx)
	return c.findings
}

func (c *checker) checkFiles() {
	for _, dir := range []struct{ key, path string }{{"data_dir", c.cfg.DataDir}, {"session_dir", c.cfg.SessionDir}} {
		existing := dir.path
		info, err := os.Stat(existing)
		for ; errors.Is(err, fs.ErrNotExist); info, err = os.Stat(existing) {
			existing = filepath.Dir(existing)
		}
		if err != nil || !info.IsDir() || unix.Access(existing, unix.W_OK|unix.X_OK) != nil {
			c.note(Fault, dir.key, "%s is not a folder that this account can write", existing)
		}
	}
	if file := c.cfg.Audit.File; file != "" && filepath.Dir(file) != c.cfg.DataDir { // which the gateway makes
		c.noteAll(Fault, "audit.file", audit.Check(file))
	}
	if _, err := secret.Load(c.cfg.SecretFile); !errors.Is(err, fs.ErrNotExist) {
		c.noteAll(Fault, "secret_file", err)
	}
}

func (c *checker) checkHost() {
	file, err := openHost(c.cfg.TLS)
	if err != nil {
		c.noteAll(Fault, "tls", err)
		return
	}
	host := file.Current()
	c.note(Sound, "tls.cert", "%s, valid until %s", host.DN(), host.NotAfter().Format(time.DateOnly))
	c.checkExpiry("tls.cert", "the host certificate", host.Chain, "get a new one from your CA")
	if err := host.CheckHost(c.cfg.Hostname); err != nil {
		c.note(Fault, "hostname", "%v: set hostname to a name that it carries", err)
	}
	if info, err := os.Stat(c.cfg.TLS.Key); err == nil && info.Mode()&0o004 != 0 {
		c.note(Fault, "tls.key", "every account, and so every job, can read the host key: run `chmod o-r %s`", c.cfg.TLS.Key)
	}
}

// checkPorts passes over those of a gateway that is running.
func (c *checker) checkPorts() {
	if mayBeRunning(c.cfg) {
		return
	}
	var l listeners
	defer l.close()
	c.noteAll(Fault, "listen", l.openPorts(c.cfg.Listen)...)
}

func (c *checker) checkAccounts(mappings []certs.Mapping) {
	if len(mappings) == 0 {
		c.note(Warning, "identity", "nobody is mapped yet: add a line such as \"/DC=org/DC=example/CN=alice\" alice to %s", c.cfg.Identity.Gridmap)
	}
	if os.Geteuid() != 0 {
		if c.cfg.AllowSameAccount {
			c.note(Warning, "allow_same_account", "without root, every job runs as the gateway's own account and can read its keys and all other jobs' files")
		} else {
			c.noteAll(Fault, "allow_same_account", runas.ErrSameAccount)
		}
		return
	}
	holders := holdersOf(c.cfg, mappings)
	_, err := holders.checkReach(c.cfg)
	c.noteAll(Fault, "session_dir", err)
	for _, account := range holders.accounts() {
		sources := holders[account]
		if err := holders.vet(c.cfg, account); err != nil {
			c.noteAll(Fault, "identity", err)
		} else if len(sources) > 1 {
			c.note(Warning, "identity", "%s and %s share the account %s, so they can read each other's files and proxies", sources[0], sources[1], account)
		}
	}
}

func (c *checker) checkBackends(ctx context.Context, trust *certs.Trust) {
	g := &generation{config: c.cfg, trust: trust, log: slog.New(slog.DiscardHandler)}
	g.stager = g.newStager(new(metrics.Traffic))
	for _, b := range c.cfg.Backends {
		if trust == nil && b.URL != "" {
			continue // the trust directory's own fault is reported
		}
		c.checkCredentialExpiry(b.Name, b.Credential)
		site, err := probeOnce(ctx, g, b)
		switch {
		case err != nil:
			c.note(Fault, "backends", "%s: %v", b.Name, err)
		case site.Trouble != "":
			c.note(Warning, "backends", "%s (%s) has %d slots, but %s", b.Name, b.Type, site.Slots, site.Trouble)
		default:
			c.note(Sound, "backends", "%s (%s) has %d slots", b.Name, b.Type, site.Slots)
		}
		if site.Enforcement != "" {
			c.note(Sound, "backends", "%s enforces job_limits: %s", b.Name, site.Enforcement)
		}
	}
}

// Survey asks a batch system on this host for its size.
func Survey(ctx context.Context, b config.Backend) (federation.Site, error) {
	return probeOnce(ctx, &generation{config: config.Default(), log: slog.New(slog.DiscardHandler)}, b)
}

func probeOnce(ctx context.Context, g *generation, b config.Backend) (federation.Site, error) {
	if _, err := runtimesOf(b); err != nil {
		return federation.Site{}, err
	}
	backend, err := openers[b.Type](g, b)
	if err != nil {
		return federation.Site{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	site, err := backend.Probe(ctx)
	if err == nil {
		err = new(g.settingsOf(b, backend)).CheckGuard(ctx, &site)
	}
	return site, errors.Join(err, backend.Close())
}
