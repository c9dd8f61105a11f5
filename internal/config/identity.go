package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"gridgate/certs"
)

var voName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func (c *Config) checkIdentity(f *faults) {
	policy := &c.Identity
	if policy.Gridmap == "" && len(policy.Rules) == 0 {
		f.add("identity", "set gridmap or rules, or nobody can use the gateway")
	}
	var issuers []string
	for i, issuer := range policy.Issuers {
		key := fmt.Sprintf("identity.issuers[%d]", i)
		if f.check(key, issuer.Validate()); slices.Contains(issuers, issuer.URL) {
			f.add(key, "%s is listed twice", issuer.URL)
		}
		issuers = append(issuers, issuer.URL)
	}
	pooled := map[string]string{}
	for name, entries := range policy.Pools {
		accounts, err := certs.ExpandPool(entries)
		f.check("identity.pools."+name, err)
		for _, account := range accounts {
			pooled[account] = name
		}
	}
	for i, vo := range policy.VOs {
		key := fmt.Sprintf("identity.vos[%d]", i)
		if !voName.MatchString(vo.Name) || slices.IndexFunc(policy.VOs, func(v certs.VO) bool { return v.Name == vo.Name }) < i {
			f.add(key+".name", "a VO needs a name of its own, of letters, digits, dots, hyphens and underscores")
		}
		c.checkGranted(f, key+".backends", vo.Backends)
		checkStanding(f, key, vo.Standing)
	}
	for i, rule := range policy.Rules {
		key := fmt.Sprintf("identity.rules[%d]", i)
		c.checkRule(f, key, &rule)
		if rule.Issuer != "" && !slices.Contains(issuers, rule.Issuer) {
			f.add(key+".issuer", "%s is not the url of any of identity.issuers", rule.Issuer)
		}
		if pool := pooled[rule.Account]; pool != "" {
			f.add(key+".account", "%s is in the pool %s, so two identities would share it", rule.Account, pool)
		}
	}
}

func (c *Config) checkRule(f *faults, key string, rule *certs.Rule) {
	f.check(key, rule.Validate())
	checkStanding(f, key, rule.Standing)
	if _, exists := c.Identity.Pools[rule.Pool]; rule.Pool != "" && !exists {
		f.add(key+".pool", "there is no pool %q under identity.pools", rule.Pool)
	}
	if rule.FQAN != "" && c.TLS.VOMSDir == "" {
		f.add(key+".fqan", "set tls.voms_dir, or no FQAN can be verified")
	}
	c.checkGranted(f, key+".backends", rule.Backends)
	checkNames(f, key+".accounts", slices.Sorted(maps.Keys(rule.Accounts)), c.backendNames())
	for i, batch := range rule.Batch {
		checkNames(f, fmt.Sprintf("%s.batch[%d].backends", key, i), batch.Backends, c.backendNames())
	}
}

func (c *Config) checkGranted(f *faults, key string, backends []string) {
	if backends != nil && len(backends) == 0 {
		f.add(key, "name at least one, or leave the key out to allow all")
	}
	checkNames(f, key, backends, append(c.backendNames(), c.discoveryNames()...))
}

func checkNames(f *faults, key string, used, backends []string) {
	for _, name := range used {
		if len(backends) > 0 && !slices.Contains(backends, name) {
			f.add(key, "there is no backend %q; the nearest is %q", name, nearest(name, backends))
		}
	}
}
