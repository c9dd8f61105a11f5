package certs

import (
	"context"
	"fmt"
	"strings"
)

// Mapping is what one rule or one line of the grid-mapfile grants.
type Mapping struct {
	// Source is "rule N", counted from 1, or "grid-mapfile line N".
	Source string `json:"source"`
	// DN may hold * in a rule.
	DN       string `json:"dn,omitempty"`
	Username string `json:"username,omitempty"`
	// Many says that more than one identity can match.
	Many bool `json:"many"`
	// Account is empty for a Pool from which none has been leased.
	Account       string            `json:"account"`
	Pool          string            `json:"pool,omitempty"`
	Accounts      map[string]string `json:"accounts,omitempty"`
	OtherAccounts []string          `json:"other_accounts,omitempty"`
	// Backends is empty where all are allowed.
	Backends      []string `json:"backends,omitempty"`
	Admin         bool     `json:"admin"`
	Gateway       bool     `json:"gateway"`
	AcceptLimited bool     `json:"accept_limited"`
}

// Explanation says how a name or a credential is mapped, and why.
type Explanation struct {
	// Name is the one asked about, as the gateway spells it.
	Name string `json:"name"`
	VO   string `json:"vo,omitempty"`
	// Groups are the FQANs that were verified, or a token's groups.
	Groups []string `json:"groups,omitempty"`
	Mapped bool     `json:"mapped"`
	// Match is nil unless it is mapped.
	Match *Mapping `json:"match,omitempty"`
	// Steps has one sentence for each rule, and for each other thing that counted.
	Steps []string `json:"steps"`
}

func ruleSource(index int) string { return fmt.Sprintf("rule %d", index+1) }

func (r *Rule) mapping(index int) Mapping {
	one := r.Username != "" || (r.DN+r.Subject != "" && !strings.Contains(r.DN+r.Subject, "*"))
	return Mapping{
		Source: ruleSource(index), DN: r.DN, Username: r.Username, Many: !one, Account: r.Account, Pool: r.Pool, Accounts: r.Accounts,
		Backends: r.Backends, Admin: r.Admin, Gateway: r.Gateway, AcceptLimited: r.AcceptLimited,
	}
}

func (e *gridmapEntry) mapping() Mapping {
	who := e.identity(&proof{})
	return Mapping{Source: fmt.Sprintf("grid-mapfile line %d", e.line), DN: e.dn, Account: who.Account, Pool: e.pool, OtherAccounts: who.OtherAccounts}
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

// Whois explains the mapping of an identity's name, and takes no lease. Certificates in PEM or a token may stand
// for the name, and are verified first.
func (a *Authenticator) Whois(ctx context.Context, text string) Explanation {
	p, err := a.prove(ctx, text)
	if err != nil {
		return Explanation{Name: "the credential", Steps: []string{err.Error()}}
	}
	e := Explanation{Name: p.name, Groups: p.groups, Steps: []string{}}
	for _, doubt := range p.doubts {
		e.stepf("%v", doubt)
	}
	for _, right := range p.lacks {
		e.stepf("the token lacks the scope %s", right)
	}
	for i, rule := range a.rules {
		if wanted := rule.mismatch(p); wanted == "" {
			e.matched(rule.mapping(i))
		} else {
			e.stepf("%s is for %s", ruleSource(i), wanted)
		}
	}
	if p.foldedDN != "" && a.Gridmap != "" {
		e.consult(a.gridmap.current(), p.foldedDN)
	}
	who, pool, err := a.grant(p)
	if e.Match == nil {
		return e
	}
	if err == nil && pool != "" && a.Leases != nil {
		e.Match.Account, err = a.Leases.Held(who.Name, a.pools[pool])
	}
	if e.VO, e.Match.Backends, e.Mapped = who.VO, who.Backends, err == nil; err != nil {
		e.stepf("but %v", err)
		e.Match = nil
	}
	return e
}

func (a *Authenticator) prove(ctx context.Context, text string) (*proof, error) {
	switch {
	case strings.Contains(text, "-----BEGIN"):
		chain, err := ParseChain([]byte(text))
		if err != nil {
			return nil, err
		}
		return a.proveChain(chain)
	case strings.HasPrefix(text, "eyJ") && strings.Count(text, ".") == 2: // {" in base 64
		return a.proveToken(ctx, text)
	}
	return a.claimed(text), nil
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
	switch {
	case e.Match != nil:
		e.stepf("%s matches too, but %s comes first", m.Source, e.Match.Source)
		return
	case m.Pool != "":
		e.stepf("%s matches, and gives an account of the pool %s", m.Source, m.Pool)
	default:
		e.stepf("%s matches, and gives the account %s", m.Source, m.Account)
	}
	e.Match = &m
}

func (e *Explanation) stepf(format string, args ...any) {
	e.Steps = append(e.Steps, fmt.Sprintf(format, args...))
}
