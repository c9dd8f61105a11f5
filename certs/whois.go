package certs

import (
	"fmt"
	"strings"
)

// Mapping is what one rule or one line of the grid-mapfile grants.
type Mapping struct {
	// Source is "rule N", counted from 1, or "grid-mapfile line N".
	Source string `json:"source"`
	// DN may hold * in a rule.
	DN            string            `json:"dn,omitempty"`
	Username      string            `json:"username,omitempty"`
	Account       string            `json:"account"`
	Accounts      map[string]string `json:"accounts,omitempty"`
	OtherAccounts []string          `json:"other_accounts,omitempty"`
	// Backends is empty where all are allowed.
	Backends      []string `json:"backends,omitempty"`
	Admin         bool     `json:"admin"`
	Gateway       bool     `json:"gateway"`
	AcceptLimited bool     `json:"accept_limited"`
}

// Explanation says how a DN or a user name is mapped, and why.
type Explanation struct {
	// Name is the name asked about, as the gateway spells it.
	Name   string `json:"name"`
	Mapped bool   `json:"mapped"`
	// Match is nil if nothing matches.
	Match *Mapping `json:"match,omitempty"`
	// Steps has one sentence for each rule, and one for the grid-mapfile.
	Steps []string `json:"steps"`
}

func ruleSource(index int) string { return fmt.Sprintf("rule %d", index+1) }

func (r *Rule) mapping(index int) Mapping {
	return Mapping{
		Source: ruleSource(index), DN: r.DN, Username: r.Username, Account: r.Account, Accounts: r.Accounts,
		Backends: r.Backends, Admin: r.Admin, Gateway: r.Gateway, AcceptLimited: r.AcceptLimited,
	}
}

func (e *gridmapEntry) mapping() Mapping {
	source := fmt.Sprintf("grid-mapfile line %d", e.line)
	return Mapping{Source: source, DN: e.dn, Account: e.accounts[0], OtherAccounts: e.accounts[1:]}
}

// Mappings lists every rule, then every sound line of the grid-mapfile that no earlier line hides.
func (a *Authenticator) Mappings() []Mapping {
	var all []Mapping
	for i, rule := range a.rules {
		all = append(all, rule.mapping(i))
	}
	gridmap := a.gridmap.current()
	for _, entry := range gridmap.entries {
		if gridmap.first[strings.ToLower(entry.dn)] == entry {
			all = append(all, entry.mapping())
		}
	}
	return all
}

// Whois explains the mapping of a DN in slash form, or of a user name. It verifies nothing.
func (a *Authenticator) Whois(name string) Explanation {
	e := Explanation{Name: name, Steps: []string{}}
	isDN := strings.HasPrefix(name, "/")
	if isDN {
		e.Name = normalDN(name)
	}
	folded := foldDN(name)
	for i, rule := range a.rules {
		switch {
		case isDN && rule.matches(folded), !isDN && name != "" && rule.Username == name:
			e.matched(rule.mapping(i))
		case isDN && rule.DN == "":
			e.stepf("%s is for a password, not a certificate", ruleSource(i))
		case isDN:
			e.stepf("%s is for %s", ruleSource(i), rule.DN)
		case rule.Username == "":
			e.stepf("%s is for a certificate, and a DN starts with a slash", ruleSource(i))
		default:
			e.stepf("%s is for the user name %s", ruleSource(i), rule.Username)
		}
	}
	if isDN && a.gridmap.file.path != "" {
		e.consult(a.gridmap.current(), folded)
	}
	return e
}

func (e *Explanation) consult(gridmap *gridmap, foldedDN string) {
	switch entry := gridmap.first[foldedDN]; {
	case entry != nil:
		e.matched(entry.mapping())
	case gridmap.unreadable != nil:
		e.stepf("%v", gridmap.unreadable)
	default:
		e.stepf("the grid-mapfile has no line for it")
		for _, problem := range gridmap.problems {
			e.stepf("passed over: %v", problem)
		}
	}
}

func (e *Explanation) matched(m Mapping) {
	if e.Mapped {
		e.stepf("%s matches too, but %s comes first", m.Source, e.Match.Source)
		return
	}
	e.Mapped, e.Match = true, &m
	e.stepf("%s matches, and gives the account %s", m.Source, m.Account)
}

func (e *Explanation) stepf(format string, args ...any) {
	e.Steps = append(e.Steps, fmt.Sprintf(format, args...))
}
