package bes_test

import (
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/bes"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

// startLower starts a gateway that maps Stranger as its parent.
func startLower(t *testing.T, edits ...func(*config.Config)) *rig.Gateway {
	t.Helper()
	t.Parallel()
	g := rig.New(t, edits...)
	g.Restart(rig.Believes(g.Stranger))
	return g
}

func open(g *rig.Gateway, url string, edits ...func(*bes.Options)) *bes.Backend {
	options := bes.Options{URL: url, Trust: g.Trust(), Credential: func() *certs.Credential { return g.Stranger.Proxy }}
	for _, edit := range edits {
		edit(&options)
	}
	return testenv.Must(bes.New(options))
}

func quickly(options *bes.Options) { options.Poll = 50 * time.Millisecond }

func TestSuiteAtAGateway(t *testing.T) {
	g := startLower(t)
	adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend { return open(g, g.URL) }})
}

func TestSuiteAtAStandardSite(t *testing.T) {
	site := startStrict(t, rig.Persistent)
	adaptertest.Run(t, adaptertest.Harness{
		Open:     func(*testing.T) federation.Backend { return open(site.Gateway, site.url, quickly) },
		TrustDir: site.CA.TrustDir,
		Lacks: map[string]string{
			"Signal": "BES tells no signal", "Unstartable": "BES gives a failure no code", "WallTime": "BES gives a failure no code",
			"Proxy": "BES cannot replace a running job's file", "Consumption": "BES tells no CPU time",
		},
	})
}
