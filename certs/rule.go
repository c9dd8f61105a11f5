package certs

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"gridgate/federation/job"
)

// Rule grants an account to those who prove a DN, or a user name and password. With both, they are one identity.
type Rule struct {
	// DN is in slash form, and * stands for any run of characters.
	DN       string `yaml:"dn,omitempty"`
	Username string `yaml:"username,omitempty"`
	// PasswordHash is a bcrypt hash.
	PasswordHash string `yaml:"password_hash,omitempty"`

	Account string `yaml:"account,omitempty"`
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
}

// Validate reports the first thing that makes the rule unusable.
func (r *Rule) Validate() error {
	switch {
	case r.DN == "" && r.Username == "":
		return errors.New("a rule needs a dn or a username")
	case r.DN != "" && !strings.HasPrefix(r.DN, "/") && !strings.HasPrefix(r.DN, "*"):
		return fmt.Errorf("the dn %q is not in slash form, such as /DC=org/DC=example/CN=alice", r.DN)
	case r.Account == "":
		return errors.New("a rule needs an account")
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

// identity is what the rule grants to the holder of a DN, which is empty for a password.
func (r *Rule) identity(dn string, limited bool) Identity {
	switch {
	case r.Username != "" && r.DN != "":
		dn = normalDN(r.DN) // one spelling, whichever way it was proved
	case r.Username != "":
		dn = r.Username
	}
	return Identity{
		Name: dn, Account: r.Account, Accounts: r.Accounts, Backends: r.Backends, Batch: r.Batch, Gateway: r.Gateway,
		Admin: r.Admin && !limited, QueryOnly: limited && !r.AcceptLimited,
	}
}
