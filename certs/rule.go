package certs

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// Rule grants an account to those who show a certificate, a token, or a user name and password. With a DN and a user
// name, those are one identity. Otherwise all that it names must match, and * stands for any run of characters.
type Rule struct {
	// DN is in slash form.
	DN string `yaml:"dn,omitempty"`
	// FQAN must be among the proxy's verified VOMS attributes.
	FQAN string `yaml:"fqan,omitempty"`
	// Issuer makes the rule one for tokens. Group must be among the token's.
	Issuer   string `yaml:"issuer,omitempty"`
	Subject  string `yaml:"subject,omitempty"`
	Group    string `yaml:"group,omitempty"`
	Username string `yaml:"username,omitempty"`
	// PasswordHash is a bcrypt hash.
	PasswordHash string `yaml:"password_hash,omitempty"`

	Account string `yaml:"account,omitempty"`
	// Pool gives each identity an account of its own, in place of Account.
	Pool string `yaml:"pool,omitempty"`
	// VO overrides the one that an FQAN or an issuer implies.
	VO string `yaml:"vo,omitempty"`
	// Accounts overrides Account on some backends.
	Accounts map[string]string `yaml:"accounts,omitempty"`
	// Backends lists those that may be used. Empty means all.
	Backends []string `yaml:"backends,omitempty"`
	Admin    bool     `yaml:"admin,omitempty"`
	// Gateway marks a parent gateway, which is believed when it names a job's owner.
	Gateway bool            `yaml:"gateway,omitempty"`
	Batch   []job.BatchRule `yaml:"batch,omitempty"`
	// AcceptLimited lets a limited proxy start jobs.
	AcceptLimited bool `yaml:"accept_limited,omitempty"`

	job.Standing      `yaml:",inline"`
	reservation.Grant `yaml:",inline"`
}

// Validate reports the first thing that makes the rule unusable.
func (r *Rule) Validate() error {
	switch {
	case r.DN+r.FQAN+r.Issuer+r.Username == "":
		return errors.New("a rule needs a dn, an fqan, an issuer or a username")
	case r.Issuer != "" && r.DN+r.FQAN+r.Username != "":
		return errors.New("a rule with an issuer is for tokens, so it takes no dn, fqan or username")
	case r.Issuer == "" && r.Subject+r.Group != "":
		return errors.New("subject and group are a token's, so the rule needs an issuer")
	case r.FQAN != "" && (r.Username != "" || !strings.ContainsAny(r.FQAN[:1], "/*")):
		return fmt.Errorf("the fqan %q must be one such as /testvo/Role=admin or /testvo/*, in a rule with no username", r.FQAN)
	case r.DN != "" && !strings.HasPrefix(r.DN, "/") && !strings.HasPrefix(r.DN, "*"):
		return fmt.Errorf("the dn %q is not in slash form, such as /DC=org/DC=example/CN=alice", r.DN)
	case (r.Account == "") == (r.Pool == ""):
		return errors.New("a rule needs an account or a pool, and not both")
	case r.Slots < 0:
		return errors.New("reserve_slots must not be negative")
	case (r.Slots > 0 || r.Horizon > 0) && !r.Reserve && !r.Admin:
		return errors.New("reserve_slots and reserve_horizon need reserve: true")
	case (r.Username == "") != (r.PasswordHash == ""):
		return errors.New("username and password_hash go together")
	case r.Username == "":
		return nil
	case strings.HasPrefix(r.Username, "/") || strings.Contains(r.Username, ":"):
		return fmt.Errorf("the username %q may not start with a slash or hold a colon", r.Username)
	case strings.Contains(r.DN, "*"):
		return errors.New("a rule with a username is one identity, so its dn may not hold *")
	}
	const bcryptLength = 60
	if _, err := bcrypt.Cost([]byte(r.PasswordHash)); err != nil || len(r.PasswordHash) != bcryptLength {
		return errors.New("password_hash is not a bcrypt hash, such as `htpasswd -nB NAME` prints after the colon")
	}
	return nil
}
