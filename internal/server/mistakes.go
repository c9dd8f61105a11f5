package server

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/runas"
)

// mistake is one that admins often make. Both serve and check tell it in one line, with what to do.
type mistake struct{ key, message string }

func (m *mistake) Error() string { return m.key + ": " + m.message }

func mistaken(key, format string, args ...any) error {
	return &mistake{key, fmt.Sprintf(format, args...)}
}

// openHost reads the host's credential, and refuses one that every client would.
func openHost(files config.TLS) (*certs.CredentialFile, error) {
	host, err := certs.OpenCredential(files.Cert, files.Key)
	if err != nil {
		return nil, explainHost(files, err)
	}
	if expiry := host.Current().NotAfter(); time.Now().After(expiry) {
		return nil, mistaken("tls.cert", "the host certificate expired on %s: get a new one from your CA, and put it in %s", expiry.Format(time.DateOnly), files.Cert)
	}
	return host, nil
}

func explainHost(files config.TLS, err error) error {
	key, what := "tls.cert", "certificate"
	unread, isFile := errors.AsType[*fs.PathError](err)
	if isFile && unread.Path != files.Cert {
		key, what = "tls.key", "key"
	}
	switch {
	case isFile && errors.Is(err, fs.ErrNotExist):
		return mistaken(key, "there is no file %s: put the host %s there, or set %s to where it is", unread.Path, what, key)
	case isFile && errors.Is(err, fs.ErrPermission):
		return mistaken(key, "this account may not read %s: start the gateway as root, or give the file to its account", unread.Path)
	case strings.Contains(err.Error(), "does not match public key"): // crypto/tls has no value for it
		return mistaken("tls.key", "%s is not the key of the certificate %s: use the key that the certificate was requested with", files.Key, files.Cert)
	}
	return mistaken("tls", "%v: tls.cert and tls.key must name the host's certificate and its unencrypted key, in PEM", err)
}

// listen opens the listener of a key such as listen.https.
func listen(key, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	switch _, port, _ := net.SplitHostPort(address); {
	case err == nil:
		return listener, nil
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, mistaken(key, "%s is in use: stop the program that `ss -ltnp sport = :%s` names, or choose another port", address, port)
	case errors.Is(err, syscall.EACCES):
		return nil, mistaken(key, "this account may not listen on %s: start the gateway as root, or choose a port above 1023", address)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, mistaken(key, "%s is not an address of this host: listen on one that is, or on 0.0.0.0:%s, and give the outer one under advertise", address, port)
	}
	return nil, mistaken(key, "%v", err)
}

// checkServiceUser says why the gateway could not become its user, or work as it.
func checkServiceUser(cfg *config.Config) error {
	if cfg.User == "" {
		return nil
	}
	if !runas.UserExists(cfg.User) {
		return mistaken("user", "this host has no account %q: make it with `useradd --system %s`, or name another", cfg.User, cfg.User)
	}
	// data_dir itself becomes that account's.
	if shut := runas.FirstShut(runas.GatesTo(filepath.Dir(cfg.DataDir)), cfg.User); shut != "" {
		return mistaken("data_dir", "the account %s cannot reach %s: run `chmod o+x %s`, or choose another folder", cfg.User, cfg.DataDir, shut)
	}
	return nil
}

// accountHolders gives, for each account that jobs may run as, the rules, lines and pools that lead to it.
type accountHolders map[string][]string

func holdersOf(cfg *config.Config, mappings []certs.Mapping) accountHolders {
	holders := accountHolders{}
	for name, entries := range cfg.Identity.Pools {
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
	return holders
}

func (h accountHolders) accounts() []string { return slices.Sorted(maps.Keys(h)) }

// vet says why a gateway under root runs no job as one of the accounts.
func (h accountHolders) vet(cfg *config.Config, account string) error {
	switch err := runas.Vet(accountOptions(cfg), account); {
	case err == nil:
		return nil
	case !runas.UserExists(account):
		return mistaken("identity", "%s: this host has no account %q: make it with `useradd %s`, or map to another", h[account][0], account, account)
	default:
		return mistaken("identity", "%s: %v", h[account][0], err)
	}
}

// checkReach names an account whose jobs cannot get to their files, and says whether that is so for all.
func (h accountHolders) checkReach(cfg *config.Config) (all bool, err error) {
	gates := runas.GatesTo(cfg.SessionDir)
	if len(gates) == 0 || os.Geteuid() != 0 {
		return false, nil
	}
	all = true
	for _, account := range h.accounts() {
		if shut := runas.FirstShut(gates, account); shut == "" {
			all = all && !runas.UserExists(account)
		} else if err == nil {
			err = mistaken("session_dir", "jobs of %s cannot reach their files in %s: run `chmod o+x %s`, or choose another folder", account, cfg.SessionDir, shut)
		}
	}
	return all && err != nil, err
}

// vetMappings stops a start at which no job could run. A mistake that only some users meet must not shut out
// the others, so it is logged.
func (s *Server) vetMappings(g *generation) error {
	if os.Geteuid() != 0 {
		return nil // every job runs as this account
	}
	holders := holdersOf(g.config, g.auth.Mappings())
	all, err := holders.checkReach(g.config)
	if all {
		return err
	}
	s.warnOf("some users' jobs will be refused", err)
	// A directory service may take its time over each account.
	s.workers.Go(func() {
		const mostLines = 10
		lines := 0
		for _, account := range holders.accounts() {
			if lines == mostLines || s.life.Err() != nil {
				return
			}
			if err := holders.vet(g.config, account); err != nil {
				s.warnOf("some users' jobs will be refused", err)
				lines++
			}
		}
	})
	return nil
}
