package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/internal/info/bdii"
)

// Discovery makes a gram backend of every site in a BDII.
type Discovery struct {
	// Name starts the backends' names, and in a rule's backends stands for all of them.
	Name string `yaml:"name"`
	URL  string `yaml:"url"`
	// Filter narrows the computing elements that count.
	Filter string `yaml:"filter,omitempty"`
	// Every is the rest between two readings.
	Every Duration `yaml:"every,omitempty"`
	// Template holds the keys that each backend gets.
	Template Backend `yaml:"template"`
}

// Site is a gatekeeper that a Discovery has found.
type Site struct {
	// Address is host:port, and Service such as jobmanager-pbs.
	Address, Service, Queue string
	// Gone says that it is no longer listed. It takes no jobs, but those that it has are followed.
	Gone bool
}

const (
	defaultDiscoveryRest = Duration(time.Minute)
	// maxDiscoveryName leaves room for a site's name.
	maxDiscoveryName = 30
)

// Contact is the site's gatekeeper.
func (s Site) Contact() string { return s.Address + "/" + s.Service }

// discovered is the backend that discover[i] makes of a site. All of one entry share a GASS listener, by
// default on a port after those of the other gram backends.
func (c *Config) discovered(i int, site Site) Backend {
	d := c.Discover[i]
	b := d.Template
	b.Name, b.Type, b.URL, b.InfoURL, b.Queue = nameOf(d.Name, site), GRAM, site.Contact(), d.URL, site.Queue
	if b.Discovered, b.Gone = true, site.Gone; b.GASSListen == "" && b.StorageURL == "" {
		b.GASSListen = c.defaultGASS(c.Backends, i)
	}
	return b
}

// nameOf gives such as egi-ce.example.org-pbs. It depends on nothing else, since jobs keep the name.
func nameOf(prefix string, site Site) string {
	host, port, _ := net.SplitHostPort(site.Address)
	parts := []string{prefix, host, port, strings.TrimPrefix(site.Service, "jobmanager-")}
	if port == "2119" {
		parts = slices.Delete(parts, 2, 3)
	}
	name := strings.Join(parts, "-")
	if !backendName.MatchString(name) {
		return fmt.Sprintf("%.54s-%.4x", strings.ReplaceAll(name, ":", "."), sha256.Sum256([]byte(site.Contact())))
	}
	return name
}

// With returns the configuration with a backend for each site, by its Discovery's name. A site that is a
// backend already is left to that one.
func (c *Config) With(sites map[string][]Site) *Config {
	whole := *c
	whole.Backends, whole.Identity.Rules = slices.Clone(c.Backends), slices.Clone(c.Identity.Rules)
	names, addresses := map[string]bool{}, c.gatekeepers()
	for _, b := range c.Backends {
		names[b.Name] = true
	}
	for i, d := range c.Discover {
		for _, site := range sites[d.Name] {
			site.Gone = site.Gone || addresses[site.Address]
			b := c.discovered(i, site)
			if names[b.Name] {
				continue
			}
			whole.Backends, names[b.Name] = append(whole.Backends, b), true
			for r := range whole.Identity.Rules {
				if rule := &whole.Identity.Rules[r]; slices.Contains(rule.Backends, d.Name) {
					rule.Backends = append(slices.Clip(rule.Backends), b.Name)
				}
			}
		}
	}
	return &whole
}

func (c *Config) discoveryNames() (names []string) {
	for _, d := range c.Discover {
		names = append(names, d.Name)
	}
	return names
}

// Rest is the time between two readings.
func (d *Discovery) Rest() time.Duration { return time.Duration(cmp.Or(d.Every, defaultDiscoveryRest)) }

func (c *Config) checkDiscover(f *faults) {
	listeners := map[string]bool{}
	for i, d := range c.Discover {
		key := "discover[" + strconv.Itoa(i) + "]"
		if !backendName.MatchString(d.Name) || len(d.Name) > maxDiscoveryName {
			f.add(key+".name", "must start with a letter or digit, and hold at most %d of those, dots, hyphens and underscores", maxDiscoveryName)
		} else if slices.Contains(c.backendNames(), d.Name) || slices.Contains(c.discoveryNames()[:i], d.Name) {
			f.add(key+".name", "a backend or another entry is already named %q", d.Name)
		}
		_, err := bdii.ParseURL(d.URL)
		f.check(key+".url", err)
		f.check(key+".filter", bdii.CheckFilter(d.Filter))

		key += ".template"
		t := &d.Template
		for name, value := range map[string]string{"name": t.Name, "url": t.URL, "info_url": t.InfoURL, "queue": t.Queue} {
			if value != "" {
				f.add(key+"."+name, "this comes from the BDII, for each site")
			}
		}
		f.oneOf(key+".type", cmp.Or(t.Type, GRAM), GRAM)
		b := c.discovered(i, Site{Address: "site.example.org:2119", Service: "jobmanager"})
		b.InfoURL = "ldap://bdii.example.org" // the entry's own has been judged
		b.checkCommon(key, f)
		c.checkKind(&b, key, f)
		if listeners[b.GASSListen] {
			f.add(key, "another entry also listens on %s: give each a gass_listen of its own", b.GASSListen)
		}
		listeners[b.GASSListen] = b.GASSListen != ""
	}
}
