package arc_test

import (
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/arc"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/arex"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func open(ca *pki.CA, user *pki.User, options arc.Options) *arc.Backend {
	options.Trust, options.MaxBytes, options.Poll = testenv.Must(certs.OpenTrust(ca.TrustDir, nil)), 1<<20, 250*time.Millisecond
	if user != nil {
		options.Credential = testenv.Must(certs.OpenCredential(user.ProxyFile, user.ProxyFile))
	}
	return testenv.Must(arc.New(options))
}

func probe(t *testing.T, backend *arc.Backend) (federation.Site, error) {
	defer backend.Close()
	return backend.Probe(t.Context())
}

func over(t *testing.T, backend federation.Backend) *fedtest.Site {
	s := fedtest.New(t)
	s.Start(federation.BackendSettings{Name: "site", Type: "arc", Backend: backend})
	return s
}

func TestAREX(t *testing.T) {
	t.Parallel()
	ca := testenv.Must(pki.ForTests(testenv.Dir(t)))
	user, host := testenv.Must(ca.User("gateway")), testenv.Must(ca.Host("localhost"))
	site := arex.Start(t, ca, host, user.DN)
	options := arc.Options{URL: site.URL}

	cases := faults(ca, host, user, site.URL)
	cases["Suite"] = func(t *testing.T) {
		adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend { return open(ca, user, options) }})
	}
	cases["Probe"] = func(t *testing.T) {
		got := testenv.Must(probe(t, open(ca, user, arc.Options{URL: site.URL + "/rest/1.0", Queue: arex.Queue})))
		testenv.WantEqual(t, got.Runtimes, []string{arex.Runtime})
		if got.Slots < arex.Slots {
			t.Errorf("the site has %d slots, want at least its queue's %d", got.Slots, arex.Slots)
		}
		for words, backend := range map[string]*arc.Backend{
			"have the site map it":     open(ca, testenv.Must(ca.User("stranger")), options),
			"set queue to one of main": open(ca, user, arc.Options{URL: site.URL, Queue: "long"}),
		} {
			_, err := probe(t, backend)
			testenv.WantError(t, err, words)
		}
	}
	cases["Runtime"] = func(t *testing.T) {
		s, spec := over(t, open(ca, user, options)), fedtest.Shell(`echo "$GREETING"`)
		spec.Runtimes = []job.Runtime{{Name: "APPS/GREET-1.0", AtLeast: true, Options: []string{"world"}}}
		spec.GridWay = &job.GridWay{Requirements: `ARCH = "it's $(odd)"`}
		id := s.Accept(spec)
		s.Await(id, job.Finished)
		testenv.WantEqual(t, s.Read(id, "out"), "hello world\n")
	}
	batchtest.Together(t, cases)
}

func TestSuiteAtAGridgate(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Backends[0].Publish, c.Backends[1].Publish = true, true })
	for queue, slots := range map[string]int{"": 32, "west": 22} {
		testenv.WantEqual(t, testenv.Must(probe(t, open(g.CA, g.Alice, arc.Options{URL: g.URL, Queue: queue}))).Slots, slots)
	}
	s, tooWide := over(t, open(g.CA, g.Alice, arc.Options{URL: g.URL})), fedtest.Shell("true")
	tooWide.Slots = 30
	testenv.WantEqual(t, s.Await(s.Accept(tooWide), job.Failed).Failure.Code, job.Unsupported)
	adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend { return open(g.CA, g.Alice, arc.Options{URL: g.URL}) }})
}
