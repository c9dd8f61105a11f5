package certs

import (
	"crypto/x509"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// Authenticator turns a certificate chain or a password into an Identity. The first rule that matches wins;
// then the grid-mapfile is asked. Its errors are safe to show to the caller.
type Authenticator struct {
	trust     *Trust
	rules     []compiledRule
	gridmap   *gridmapFile
	passwords *passwords
}

type compiledRule struct {
	Rule
	pattern dnPattern
}

func (r *compiledRule) matches(foldedDN string) bool {
	return r.DN != "" && r.pattern.matches(foldedDN)
}

// NewAuthenticator checks the rules and reads the grid-mapfile. gridmapPath may be empty, and log nil.
func NewAuthenticator(trust *Trust, rules []Rule, gridmapPath string, log *slog.Logger) (*Authenticator, error) {
	a := &Authenticator{
		trust:     trust,
		gridmap:   &gridmapFile{log: orDiscard(log), file: watchedFile{path: gridmapPath}},
		passwords: newPasswords(),
	}
	for i, rule := range rules {
		err := rule.Validate()
		if err == nil && rule.Username != "" {
			err = a.passwords.add(&rule)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ruleSource(i), err)
		}
		a.rules = append(a.rules, compiledRule{rule, compilePattern(rule.DN)})
	}
	if err := a.gridmap.current().unreadable; err != nil {
		return nil, err
	}
	return a, nil
}

// Certificate verifies the chain of a peer that has proved that it holds the leaf's key, and maps it.
func (a *Authenticator) Certificate(chain []*x509.Certificate) (Identity, error) {
	peer, err := a.trust.Verify(chain)
	if err != nil {
		return Identity{}, err
	}
	if who, mapped := a.mapDN(peer.DN, peer.Limited); mapped {
		return who, nil
	}
	return Identity{}, fmt.Errorf("%s is not mapped to an account at this site", peer.DN)
}

func (a *Authenticator) mapDN(dn string, limited bool) (who Identity, mapped bool) {
	folded := foldDN(dn)
	for i := range a.rules {
		if rule := &a.rules[i]; rule.matches(folded) {
			return rule.identity(dn, limited), true
		}
	}
	if entry := a.gridmap.current().first[folded]; entry != nil {
		return entry.identity(dn, limited), true
	}
	return Identity{}, false
}

// Named maps a DN or a user name on the word of a parent gateway. Such a word grants no powers.
func (a *Authenticator) Named(name string) (who Identity, mapped bool) {
	if strings.HasPrefix(name, "/") {
		who, mapped = a.mapDN(name, false)
	} else if i := slices.IndexFunc(a.rules, func(r compiledRule) bool { return r.Username == name }); i >= 0 && name != "" {
		who, mapped = a.rules[i].identity("", false), true
	}
	who.Admin, who.Gateway = false, false
	return who, mapped
}

// Password checks a user name and password against the rules.
func (a *Authenticator) Password(user, password string) (Identity, error) {
	rule, err := a.passwords.check(user, password)
	if err != nil {
		return Identity{}, err
	}
	return rule.identity("", false), nil
}

// Problems lists the lines of the grid-mapfile that are passed over, each with its number.
func (a *Authenticator) Problems() []error { return slices.Clone(a.gridmap.current().problems) }

// CheckDelegation says why a caller may not delegate a chain. Each may delegate its own, and a parent gateway
// anybody's, since this site need not know the CAs of the parent's users.
func (a *Authenticator) CheckDelegation(who Identity, chain []*x509.Certificate) error {
	if who.Gateway {
		return nil
	}
	delegator, err := a.Certificate(chain)
	if err != nil {
		return fmt.Errorf("the credential cannot be delegated: %w", err)
	}
	if delegator.Name != who.Name {
		return fmt.Errorf("%s may not delegate the credential of %s", who.Name, delegator.Name)
	}
	return nil
}
