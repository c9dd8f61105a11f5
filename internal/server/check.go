package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/internal/audit"
	"gridgate/internal/config"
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
		if err != nil {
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
	trust, err := certs.OpenTrust(cfg.TLS.CADir, nil)
	if c.noteAll(Fault, "tls.ca_dir", err); err == nil {
		c.noteAll(Warning, "tls.ca_dir", trust.Problems()...)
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
	if closed := closedToOthers(c.cfg.SessionDir); closed != "" && os.Geteuid() == 0 {
		c.note(Fault, "session_dir", "jobs cannot reach their files through %s: run `chmod o+x` on it, or choose another folder", closed)
	}
	if file := c.cfg.Audit.File; file != "" && filepath.Dir(file) != c.cfg.DataDir { // which the gateway makes
		c.noteAll(Fault, "audit.file", audit.Check(file))
	}
	if _, err := secret.Load(c.cfg.SecretFile); !errors.Is(err, fs.ErrNotExist) {
		c.noteAll(Fault, "secret_file", err)
	}
}

// closedToOthers names a folder on the way to path that no group and no other account may enter.
func closedToOthers(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && info.Mode()&0o011 == 0 {
			return path
		}
	}
	return ""
}

func (c *checker) checkHost() {
	host, err := certs.LoadCredential(c.cfg.TLS.Cert, c.cfg.TLS.Key)
	if err != nil {
		c.noteAll(Fault, "tls", err)
		return
	}
	if expiry := host.NotAfter(); time.Now().After(expiry) {
		c.note(Fault, "tls.cert", "the host certificate expired on %s", expiry.Format(time.DateOnly))
	} else {
		c.note(Sound, "tls.cert", "%s, valid until %s", host.DN(), expiry.Format(time.DateOnly))
	}
	c.noteAll(Fault, "hostname", host.CheckHost(c.cfg.Hostname))
	if info, err := os.Stat(c.cfg.TLS.Key); err == nil && info.Mode()&0o004 != 0 {
		c.note(Fault, "tls.key", "every account, and so every job, can read the host key: run `chmod o-r %s`", c.cfg.TLS.Key)
	}
}

func (c *checker) checkAccounts(mappings []certs.Mapping) {
	if c.cfg.User != "" && !runas.UserExists(c.cfg.User) {
		c.note(Fault, "user", "this host has no account %q", c.cfg.User)
	}
	if os.Geteuid() != 0 {
		if c.cfg.AllowSameAccount {
			c.note(Warning, "allow_same_account", "without root, every job runs as the gateway's own account and can read its keys and all other jobs' files")
		} else {
			c.noteAll(Fault, "allow_same_account", runas.ErrSameAccount)
		}
		return
	}
	holders := map[string][]string{}
	for name, entries := range c.cfg.Identity.Pools {
		accounts, _ := certs.ExpandPool(entries) // the configuration has been checked
		for _, account := range accounts {
			holders[account] = []string{"the pool " + name} // a lease holds across pools
		}
	}
	for _, m := range mappings {
		accounts := slices.Concat([]string{m.Account}, slices.Collect(maps.Values(m.Accounts)), m.OtherAccounts)
		for _, account := range slices.Compact(slices.Sorted(slices.Values(accounts))) {
			holders[account] = append(holders[account], m.Source)
			if m.Many {
				holders[account] = append(holders[account], "everyone else whom it matches")
			}
		}
	}
	delete(holders, "")
	for _, account := range slices.Sorted(maps.Keys(holders)) {
		sources := holders[account]
		if err := runas.Vet(accountOptions(c.cfg), account); err != nil {
			c.note(Fault, "identity", "%s: %v", sources[0], err)
		} else if len(sources) > 1 {
			c.note(Warning, "identity", "%s and %s share the account %s, so they can read each other's files and proxies", sources[0], sources[1], account)
		}
	}
}

func (c *checker) checkBackends(ctx context.Context, trust *certs.Trust) {
	g := &generation{config: c.cfg, trust: trust, log: slog.New(slog.DiscardHandler)}
	g.stager = g.newStager()
	for _, b := range c.cfg.Backends {
		if trust == nil && b.URL != "" {
			continue // the trust directory's own fault is reported
		}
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
