package certs

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"gridgate/certs/internal/token"
	"gridgate/federation/job"
)

// Policy says whom a site admits, and as what.
type Policy struct {
	// Gridmap and Bans are files. Either may be empty.
	Gridmap string   `yaml:"gridmap,omitempty"`
	Bans    string   `yaml:"bans,omitempty"`
	Rules   []Rule   `yaml:"rules,omitempty"`
	Issuers []Issuer `yaml:"issuers,omitempty"`
	// Pools gives the accounts of each. An entry may be a range, such as pool001..pool050.
	Pools map[string][]string `yaml:"pools,omitempty"`
	VOs   []VO                `yaml:"vos,omitempty"`
}

// VO is a virtual organisation that gets a published share.
type VO struct {
	Name string `yaml:"name"`
	// Backends lists those that its members may use, whatever their rules say. Empty means all.
	Backends []string `yaml:"backends,omitempty"`

	job.Standing `yaml:",inline"`
}

// AuthOptions configures an Authenticator. Any field may be left out.
type AuthOptions struct {
	Policy
	// VOMSDir holds VO/HOST.lsc for each VOMS server that is believed.
	VOMSDir string
	// KeyDir keeps the keys of token issuers across a restart.
	KeyDir string
	// Leases is needed to admit anybody to a pool.
	Leases Leases
	Log    *slog.Logger
}

// Authenticator turns a certificate chain, a token or a password into an Identity. The first rule that matches
// wins; then the grid-mapfile is asked. Its errors are safe to show to the caller.
type Authenticator struct {
	AuthOptions
	trust     *Trust
	rules     []compiledRule
	pools     map[string][]string
	issuers   []*token.Issuer
	gridmap   *gridmapFile
	bans      *banFile
	voms      *vomsDir
	passwords *passwords
}

// ErrUnmapped is in the error for an identity that no rule or line matches.
var ErrUnmapped = errors.New("is not mapped to an account at this site")

// NewAuthenticator checks the policy and reads its files.
func NewAuthenticator(trust *Trust, options AuthOptions) (*Authenticator, error) {
	options.Log = orDiscard(options.Log)
	a := &Authenticator{
		AuthOptions: options, trust: trust, pools: map[string][]string{}, passwords: newPasswords(),
		gridmap: &gridmapFile{log: options.Log, file: watchedFile{path: options.Gridmap}},
		bans:    &banFile{log: options.Log, file: watchedFile{path: options.Bans}},
		voms:    &vomsDir{path: options.VOMSDir, trust: trust, log: options.Log},
	}
	for i, rule := range options.Rules {
		err := rule.Validate()
		if err == nil && rule.Username != "" {
			err = a.passwords.add(&rule)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ruleSource(i), err)
		}
		a.rules = append(a.rules, compile(rule))
	}
	for name, entries := range options.Pools {
		accounts, err := ExpandPool(entries)
		if a.pools[name] = accounts; err != nil {
			return nil, fmt.Errorf("the pool %s: %w", name, err)
		}
	}
	a.openIssuers()
	_, unreadable := a.bans.current()
	if err := cmp.Or(a.gridmap.current().unreadable, unreadable); err != nil {
		return nil, err
	}
	return a, nil
}

// proof is what a caller has shown: one of a DN, a user name, or an issuer and a subject.
type proof struct {
	name                                string
	foldedDN, username, issuer, subject string
	// groups are a proxy's FQANs, the primary one first, or a token's groups.
	groups []string
	vo     string
	// doubts say why VOMS attributes were not believed.
	doubts  []error
	limited bool
	lacks   []Right
}

// claimed is the proof that a name would be, with no groups.
func (a *Authenticator) claimed(name string) *proof {
	if strings.HasPrefix(name, "/") {
		return &proof{name: normalDN(name), foldedDN: foldDN(name)}
	}
	if issuer, subject, isBearer := strings.Cut(name, ","); isBearer && strings.HasPrefix(name, "https://") {
		return a.bearer(issuer, subject)
	}
	return &proof{name: name, username: name}
}

func (a *Authenticator) proveChain(chain []*x509.Certificate) (*proof, error) {
	v, err := a.trust.judge(chain)
	if err != nil {
		return nil, err
	}
	p := &proof{name: v.peer.DN, foldedDN: v.foldedDN, limited: v.peer.Limited}
	if p.groups, p.doubts = a.voms.attributesOf(chain, v.fingerprint); len(p.groups) > 0 {
		p.vo = voOf(p.groups[0])
	}
	return p, nil
}

// Certificate verifies the chain of a peer that has proved that it holds the leaf's key, and maps it.
func (a *Authenticator) Certificate(chain []*x509.Certificate) (Identity, error) {
	p, err := a.proveChain(chain)
	if err != nil {
		return Identity{}, err
	}
	return a.admit(p)
}

// Password checks a user name and password against the rules.
func (a *Authenticator) Password(user, password string) (Identity, error) {
	if _, err := a.passwords.check(user, password); err != nil {
		return Identity{}, err
	}
	return a.admit(&proof{name: user, username: user})
}

// Named maps an owner and its VO, which may be empty, on the word of a parent gateway. Such a word grants no powers.
func (a *Authenticator) Named(name, vo string) (Identity, error) {
	who, err := a.admit(a.claimed(name).in(vo))
	who.Admin, who.Gateway = false, false
	return who, err
}

func (p *proof) in(vo string) *proof {
	if vo != "" {
		p.groups, p.vo = []string{"/" + vo}, vo
	}
	return p
}

// grant is the identity that a proof gets, and the pool from which its account must then come.
func (a *Authenticator) grant(p *proof) (who Identity, pool string, err error) {
	if i := slices.IndexFunc(a.rules, func(r compiledRule) bool { return r.mismatch(p) == "" }); i >= 0 {
		who, pool = a.rules[i].identity(p), a.rules[i].Pool
	} else if entry := a.gridmap.current().first[p.foldedDN]; entry != nil {
		who, pool = entry.identity(p), entry.pool
	} else {
		err = fmt.Errorf("%s %w", p.name, ErrUnmapped)
	}
	// A ban comes first, since a parent gateway's mapping would stand in for a missing one.
	if banned := cmp.Or(a.bans.check(p), a.Banned(who.Name, who.VO)); banned != nil {
		return Identity{}, "", banned
	}
	if err != nil && len(p.doubts) > 0 {
		err = fmt.Errorf("%w; %v", err, p.doubts[0]) //nolint:errorlint // the doubt only explains
	}
	if err == nil {
		who.Backends, err = a.withinVO(who.VO, who.Backends)
	}
	return who, pool, err
}

func (a *Authenticator) withinVO(name string, granted []string) ([]string, error) {
	i := slices.IndexFunc(a.VOs, func(vo VO) bool { return vo.Name == name })
	if i < 0 || len(a.VOs[i].Backends) == 0 {
		return granted, nil
	}
	both := slices.DeleteFunc(slices.Clone(a.VOs[i].Backends), func(b string) bool { return len(granted) > 0 && !slices.Contains(granted, b) })
	if len(both) == 0 {
		return nil, fmt.Errorf("none of the backends that you may use is open to the VO %s", name)
	}
	return both, nil
}

func (a *Authenticator) admit(p *proof) (Identity, error) {
	who, pool, err := a.grant(p)
	if err == nil && pool != "" {
		who.Account, err = a.lease(pool, who.Name)
	}
	if err != nil {
		return Identity{}, err
	}
	return who, nil
}

// Problems lists the lines of the grid-mapfile that are passed over or cannot work, each with its number.
func (a *Authenticator) Problems() []error {
	gridmap := a.gridmap.current()
	problems := slices.Clone(gridmap.problems)
	for _, entry := range gridmap.entries {
		if entry.pool != "" && a.pools[entry.pool] == nil {
			problems = append(problems, fmt.Errorf("%s line %d: there is no pool %s under identity.pools", a.Gridmap, entry.line, entry.pool))
		}
	}
	return problems
}

// CheckDelegation says why a caller may not delegate a chain. Each may delegate its own, and a parent gateway
// anybody's, since this site need not know the CAs of the parent's users.
func (a *Authenticator) CheckDelegation(who Identity, chain []*x509.Certificate) error {
	if who.Gateway {
		return nil
	}
	delegator, err := a.trust.Verify(chain)
	if err != nil {
		return fmt.Errorf("the credential cannot be delegated: %w", err)
	}
	if foldDN(delegator.DN) != foldDN(who.Name) {
		return fmt.Errorf("%s may not delegate the credential of %s", who.Name, delegator.DN)
	}
	return nil
}
