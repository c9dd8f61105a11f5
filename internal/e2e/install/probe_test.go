package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func wantNoSessions(t *testing.T, sessionDir string) {
	t.Helper()
	testenv.WantEqual(t, testenv.Must(filepath.Glob(filepath.Join(sessionDir, "*", "*"))), nil)
}

func TestAProbeGoesThroughTheRunningGateway(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	checked := gridgate(g, "check", "-c", g.ConfigFile, "--probe")
	for _, backend := range []string{"east", "west"} {
		wantLine(t, checked, 0, "ok", backend+" ran a test job as "+testenv.Account()+" on "+testenv.Must(os.Hostname()))
	}
	testenv.WantEqual(t, len(g.Records()), 2)

	gridgate(g, "admin", "-c", g.ConfigFile, "drain", "west")
	g.Reload(func(c *config.Config) {
		for i := range c.Identity.Rules {
			c.Identity.Rules[i].Backends = []string{"west"}
		}
	})
	checked = gridgate(g, "check", "-c", g.ConfigFile, "--probe", "--timeout", "10ms")
	wantLine(t, checked, 1, "fault", "east: no rule or grid-mapfile line maps anybody who may use it")
	wantLine(t, checked, 1, "fault", "west: a test job as", "is still waiting", "drained")
	testenv.WantEqual(t, len(g.Jobs()), 0)
	wantNoSessions(t, filepath.Join(g.Config.DataDir, "sessions"))
}

func TestAProbeWithNoGatewayReachesOtherSitesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	site := rig.Start(t)
	g := site.Sibling(rig.Backends(site.AsBackend("over-bes", site.Alice), config.Backend{
		Name: "over-gram", Type: config.GRAM, Slots: new(2),
		Grid: config.Grid{URL: site.Gatekeeper, Credential: site.Alice.ProxyFile, GASSListen: fmt.Sprint("127.0.0.1:", rig.FreePort(t))},
	}))
	g.Stop()
	stored, temporary := read(g.Config.StoreFile()), testenv.OpenDir(t, g.Dir, "tmp")
	checked := withEnv(g, []string{"TMPDIR=" + temporary}, "check", "-c", g.ConfigFile, "--probe")
	wantLine(t, checked, 0, "over-bes ran a test job as "+testenv.Account())
	wantLine(t, checked, 0, "over-gram ran a test job as "+testenv.Account())
	if left := testenv.Must(os.ReadDir(temporary)); len(left) > 0 || read(g.Config.StoreFile()) != stored {
		t.Errorf("the probe changed the store, or left %v", left)
	}
	wantNoSessions(t, filepath.Join(g.Config.DataDir, "sessions"))
}
