package rig

import (
	"path/filepath"
	"time"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// Sibling starts another gateway, with the same CA and users.
func (g *Gateway) Sibling(edits ...func(*config.Config)) *Gateway {
	g.t.Helper()
	s := g.newSibling(edits...)
	s.Restart()
	return s
}

func (g *Gateway) newSibling(edits ...func(*config.Config)) *Gateway {
	g.t.Helper()
	s := &Gateway{t: g.t, Dir: testenv.Dir(g.t), log: newJournal(), CA: g.CA, Alice: g.Alice, Bob: g.Bob, Admin: g.Admin, Stranger: g.Stranger}
	s.ConfigFile, s.Config = filepath.Join(s.Dir, "gridgate.yaml"), s.defaults()
	s.Config.TLS = config.TLS{Cert: g.absolute(g.Config.TLS.Cert), Key: g.absolute(g.Config.TLS.Key), CADir: g.CA.TrustDir}
	s.save(edits...)
	g.t.Cleanup(s.tearDown)
	return s
}

func (g *Gateway) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(g.Dir, path)
}

// AsBackend is a backend that leads to this gateway over BES, with a user's proxy as its credential.
func (g *Gateway) AsBackend(name string, as *pki.User) config.Backend {
	return config.Backend{Name: name, Type: config.BES, Grid: config.Grid{URL: g.URL, Credential: as.ProxyFile}}
}

// Backends is an edit that replaces the backends, and lets every rule use all of them.
func Backends(all ...config.Backend) func(*config.Config) {
	return func(c *config.Config) {
		c.Backends = all
		for i := range c.Identity.Rules {
			c.Identity.Rules[i].Backends = nil
		}
	}
}

// Believes is an edit that maps a user as a parent gateway.
func Believes(parent *pki.User) func(*config.Config) {
	return func(c *config.Config) {
		c.Identity.Rules = append(c.Identity.Rules, certs.Rule{DN: parent.DN, Account: testenv.Account(), Gateway: true})
	}
}

// Persistent is an edit for a site that sends its output to a gateway which the test restarts, however slowly.
func Persistent(c *config.Config) { c.Staging.Retries = 100 }

// AwaitSlots waits until the gateway publishes these figures. Other sites' loads reach it with no line in
// its log, so this one wait asks again and again.
func (g *Gateway) AwaitSlots(free, total int) {
	g.t.Helper()
	ticks := time.Tick(20 * time.Millisecond)
	for deadline := time.Now().Add(Patience); ; <-ticks {
		slots := g.Site().Slots
		if slots.Free == free && slots.Total == total {
			return
		}
		if time.Now().After(deadline) {
			g.t.Fatalf("slots = %+v, want %d free of %d", slots, free, total)
		}
	}
}
