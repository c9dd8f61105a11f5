package gram_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/gram"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) {
	gram5.Isolate()
	rig.Main(m)
}

// peer is a site, and the identity with which the gateway under test reaches it.
type peer struct {
	contact string
	ca      *pki.CA
	host    *pki.Entity
	user    *pki.User
	// One of these is set.
	globus  *gram5.Site
	gateway *rig.Gateway
	// ports holds each test's GASS port, which outlasts a restart.
	ports sync.Map
}

func startGlobus(t *testing.T) *peer {
	p := &peer{ca: testenv.Must(pki.ForTests(testenv.Dir(t)))}
	p.host, p.user = testenv.Must(p.ca.Host("localhost")), testenv.Must(p.ca.User("gateway"))
	p.globus = gram5.Start(t, p.ca, p.host, p.user.DN)
	p.contact = p.globus.Contact
	return p
}

func startGridgate(t *testing.T) *peer {
	g := rig.Start(t)
	return &peer{contact: g.Gatekeeper, ca: g.CA, user: g.Alice, gateway: g, host: &pki.Entity{CertFile: g.Dir + "/hostcert.pem", KeyFile: g.Dir + "/hostkey.pem"}}
}

func (p *peer) open(t *testing.T, edits ...func(*gram.Options)) federation.Backend {
	port, _ := p.ports.LoadOrStore(t, rig.FreePort(t))
	options := gram.Options{
		Contact: p.contact, Slots: 8, Poll: time.Second, MaxBytes: 1 << 30,
		Credential: testenv.Must(certs.OpenCredential(p.user.ProxyFile, p.user.ProxyFile)), Trust: testenv.Must(certs.OpenTrust(p.ca.TrustDir, nil)),
		Listen: fmt.Sprint("127.0.0.1:", port), Advertise: fmt.Sprint("localhost:", port),
	}
	for _, edit := range edits {
		edit(&options)
	}
	return testenv.Must(gram.New(options))
}

func (p *peer) harness() adaptertest.Harness {
	return adaptertest.Harness{Open: func(t *testing.T) federation.Backend { return p.open(t) }}
}

func TestSuiteAtGlobus(t *testing.T) {
	t.Parallel()
	adaptertest.Run(t, startGlobus(t).harness())
}

func TestSuiteAtGridgate(t *testing.T) {
	t.Parallel()
	adaptertest.Run(t, startGridgate(t).harness())
}
