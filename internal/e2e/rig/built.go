package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"gridgate/internal/pki"
)

// StartBuilt runs a built gridgate as a site would, with its log in a file, and returns how long it took to be
// ready. Nothing that waits on the log works with it. When the test ends it is stopped, and its jobs are left.
func (g *Gateway) StartBuilt(program string) time.Duration {
	g.t.Helper()
	g.Stop()
	log, err := os.Create(filepath.Join(g.Dir, "log"))
	g.must(err)
	defer log.Close()
	g.launch(&exec.Cmd{Path: program, Args: []string{Gridgate, "serve", "-c", g.ConfigFile}, Env: environment(), Stderr: log})
	g.t.Cleanup(g.Stop)
	for ticks := time.Tick(time.Millisecond); ; {
		text, err := os.ReadFile(log.Name())
		if g.must(err); strings.Contains(string(text), readyLine) {
			return time.Since(g.process.started)
		}
		select {
		case <-ticks:
		case <-g.process.ended:
			text, _ = os.ReadFile(log.Name())
			g.t.Fatalf("the gateway ended before it was ready:\n%s", text)
		}
	}
}

// Host is the gateway's certificate, which a peer on the same host can use too.
func (g *Gateway) Host() *pki.Entity {
	return &pki.Entity{CertFile: filepath.Join(g.Dir, "hostcert.pem"), KeyFile: filepath.Join(g.Dir, "hostkey.pem")}
}
