// Package rig runs a real gateway process for end-to-end tests. The test binary itself plays gridgate, so
// nothing is built, and the race detector covers the gateway too.
package rig

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"gridgate/certs"
	"gridgate/internal/cli"
	"gridgate/internal/config"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// Gridgate stands for the gridgate command in Run and Command.
const Gridgate = "gridgate"

// The login of a user who has no certificate.
const (
	Username = "carol"
	Password = "correct horse"
)

// Patience bounds every wait, so that a test fails with a reason rather than hangs.
const Patience = testenv.Patience

// Main is a test package's TestMain.
func Main(m *testing.M) {
	if os.Args[0] == Gridgate {
		if file := os.Getenv(trapVariable); file != "" {
			obeyTest(file)
		}
		cli.Main()
	}
	os.Exit(m.Run())
}

// Gateway is a gridgate process with a CA and users of its own.
type Gateway struct {
	Dir, ConfigFile string
	Config          *config.Config
	CA              *pki.CA
	// URL is https://localhost:PORT, Gatekeeper is localhost:PORT, and Ops is http://127.0.0.1:PORT.
	URL, Gatekeeper, Ops string
	// LDAP is ldap://127.0.0.1:PORT.
	LDAP string
	// Alice may use every backend, Bob only west, and Stranger is not mapped.
	Alice, Bob, Admin, Stranger *pki.User

	t       testing.TB
	process *process
	log     *journal
	// armedAt is where in the log Arm was last answered.
	armedAt int
	// replicas are those for which a Cluster's Gateway stands.
	replicas []*Gateway
}

// Start runs a gateway over the fork backends east (10 slots) and west (22), each of which sets SITE to its
// name. It may dial loopback. The edits change the configuration first. When the test ends, so do its jobs.
func Start(t testing.TB, edits ...func(*config.Config)) *Gateway {
	t.Helper()
	g := New(t, edits...)
	g.Restart()
	return g
}

// New is Start without the start.
func New(t testing.TB, edits ...func(*config.Config)) *Gateway {
	t.Helper()
	g := &Gateway{t: t, Dir: testenv.Dir(t), log: newJournal()}
	g.ConfigFile, g.CA = filepath.Join(g.Dir, "gridgate.yaml"), testenv.Must(pki.ForTests(g.Dir))
	testenv.Must(g.CA.Host("localhost", "127.0.0.1"))
	for name, user := range map[string]**pki.User{"alice": &g.Alice, "bob": &g.Bob, "admin": &g.Admin, "stranger": &g.Stranger} {
		*user = testenv.Must(g.CA.User(name))
	}
	g.Config = g.defaults()
	g.save(edits...)
	t.Cleanup(g.tearDown)
	return g
}

func (g *Gateway) defaults() *config.Config {
	https, gram, ldap, ops := FreePort(g.t), FreePort(g.t), FreePort(g.t), FreePort(g.t)
	local := func(port int) []string { return []string{fmt.Sprintf("127.0.0.1:%d", port)} }
	g.URL, g.Gatekeeper, g.Ops = fmt.Sprintf("https://localhost:%d", https), fmt.Sprintf("localhost:%d", gram), "http://"+local(ops)[0]

	g.LDAP = "ldap://" + local(ldap)[0]

	c, account := config.Default(), testenv.Account()
	c.Version, c.Name, c.Hostname, c.DataDir = config.Version, "rig", "localhost", filepath.Join(g.Dir, "data")
	c.AllowSameAccount, c.Log.Format, c.Limits.MinFreeDisk, c.Staging.Retries = os.Geteuid() != 0, "json", 0, 1
	c.Listen = config.Listen{HTTPS: local(https), GRAM: local(gram), LDAP: local(ldap), Ops: local(ops)}
	c.TLS = config.TLS{Cert: "hostcert.pem", Key: "hostkey.pem", CADir: "certificates"}
	c.Outbound.Allow = []config.Network{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}, {Prefix: netip.MustParsePrefix("::1/128")}}
	c.Staging.LocalRoots = []string{g.Shared()}
	c.Identity.Rules = []certs.Rule{
		{DN: g.Alice.DN, Account: account},
		{DN: g.Bob.DN, Account: account, Backends: []string{"west"}},
		{DN: g.Admin.DN, Account: account, Admin: true},
		{Username: Username, PasswordHash: string(testenv.Must(bcrypt.GenerateFromPassword([]byte(Password), bcrypt.MinCost))), Account: account},
	}
	c.Backends = []config.Backend{Fork("east", 10), Fork("west", 22)}
	return c
}

// Fork is a fork backend that sets SITE to its name.
func Fork(name string, slots int) config.Backend {
	return config.Backend{Name: name, Type: config.Fork, Slots: &slots, Env: map[string]string{"SITE": name}}
}

func (g *Gateway) save(edits ...func(*config.Config)) {
	g.t.Helper()
	for _, edit := range edits {
		if edit != nil {
			edit(g.Config)
		}
	}
	if err := g.Config.Save(g.ConfigFile); err != nil {
		g.t.Fatal(err)
	}
}

// Shared is a folder that the test and its jobs can both write, and the only one of staging.local_roots.
func (g *Gateway) Shared() string { return testenv.OpenDir(g.t, g.Dir, "shared") }

// FreePort is testenv.FreePort.
func FreePort(t testing.TB) int { return testenv.FreePort(t) }
