package wsgram_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/wsgram"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func open(g *rig.Gateway, user *pki.User, options wsgram.Options) *wsgram.Backend {
	options.URL, options.Trust, options.Slots, options.MaxBytes, options.Poll = g.URL, g.Trust(), 8, 1<<20, 100*time.Millisecond
	options.Credential = testenv.Must(certs.OpenCredential(user.ProxyFile, user.ProxyFile))
	return testenv.Must(wsgram.New(options))
}

func suite(t *testing.T, edition *jdd.Edition, lacks map[string]string) {
	t.Helper()
	t.Parallel()
	g := rig.Start(t, rig.Persistent)
	adaptertest.Run(t, adaptertest.Harness{
		Open:     func(*testing.T) federation.Backend { return open(g, g.Alice, wsgram.Options{Edition: edition}) },
		TrustDir: g.CA.TrustDir, Lacks: lacks,
	})
}

func TestSuiteIn40(t *testing.T) {
	suite(t, jdd.GT40, map[string]string{"Cancel": "4.0 cancels by Destroy, which takes the output with it"})
}

func TestSuiteIn42(t *testing.T) { suite(t, jdd.GT42, nil) }

func TestRefusalsAndDestroy(t *testing.T) {
	t.Parallel()
	g, s := rig.Start(t), fedtest.New(t)
	for words, backend := range map[string]*wsgram.Backend{
		`no factory type "LSF"`:  open(g, g.Alice, wsgram.Options{FactoryType: "LSF"}),
		"it maps the credential": open(g, g.Stranger, wsgram.Options{}),
	} {
		_, err := backend.Probe(t.Context())
		testenv.WantError(t, err, words)
		testenv.Check(t, backend.Close())
	}

	s.ServeFiles(g.CA, testenv.Must(g.CA.Host("localhost")))
	s.Start(federation.BackendSettings{Name: "site", Type: "wsgram", Backend: open(g, g.Alice, wsgram.Options{FactoryType: "west"})})
	gate := testenv.NewGate(t, s.Shared, "gate")
	id := s.Accept(fedtest.Shell(gate.Wait()))
	gate.Reached()
	testenv.WantEqual(t, g.Jobs()[0].Backend, "west")
	testenv.Must(s.Cancel(t.Context(), s.Alice, id))
	s.Await(id, job.Cancelled)
	if !gate.Deserted(testenv.Patience) {
		t.Error("the cancelled job lives on")
	}
}

func TestAStartAndAnEndAreLearntBetweenRoundsOfQuestions(t *testing.T) {
	t.Parallel()
	lower := rig.Start(t)
	upper := lower.Sibling(rig.Backends(config.Backend{Name: "gt4", Type: config.WSGRAM, Slots: new(2), Poll: config.Duration(time.Hour), Grid: config.Grid{
		URL: lower.URL, FactoryType: "GW", Credential: lower.Alice.ProxyFile,
	}}))
	// A lone job would start a round whenever it is awaited.
	start := func(name string) (job.ID, *testenv.Gate) {
		gate := testenv.NewGate(t, lower.Shared(), name)
		return upper.Await(upper.Submit(fedtest.Shell(gate.Wait()+"; echo "+name)), job.Running).ID, gate
	}
	first, firstGate := start("first")
	second, secondGate := start("second")
	secondGate.Open()
	upper.Await(second, job.Finished)
	firstGate.Open()
	upper.Await(first, job.Finished)
	testenv.WantEqual(t, upper.Read(first, "out")+upper.Read(second, "out"), "first\nsecond\n")
}

func TestAGridgatesIndexIsReadOftenByDefault(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	credential := testenv.Must(certs.OpenCredential(g.Alice.ProxyFile, g.Alice.ProxyFile))
	backend := testenv.Must(wsgram.New(wsgram.Options{URL: g.URL, InfoURL: g.URL, FactoryType: "GW", Trust: g.Trust(), Credential: credential}))
	defer backend.Close()
	testenv.WantEqual(t, testenv.Must(backend.Probe(t.Context())).Refresh, 500*time.Millisecond)
}

func TestAConfiguredBackendReadsTheIndexAndRunsATemplate(t *testing.T) {
	t.Parallel()
	lower := rig.Start(t)
	upper := lower.Sibling(rig.Backends(config.Backend{Name: "gt4", Type: config.WSGRAM, Poll: config.Duration(100 * time.Millisecond), Grid: config.Grid{
		URL: lower.URL, InfoURL: lower.URL, Edition: "4.2", FactoryType: "GW", Credential: lower.Alice.ProxyFile,
	}}))
	upper.AwaitSlots(32, 32)
	for name, text := range map[string]string{
		"job.jt": "EXECUTABLE = up.sh\nARGUMENTS = in\nINPUT_FILES = words in\nOUTPUT_FILES = big\nSTDOUT_FILE = said\n",
		"up.sh":  "#!/bin/sh\ntr a-z A-Z <$1 >big; echo done\n", "words": "abc",
	} {
		testenv.Check(t, os.WriteFile(filepath.Join(upper.Dir, name), []byte(text), 0o644))
	}
	if result := upper.Run(upper.Alice, rig.Gridgate, "submit", "--wait", upper.URL, "job.jt"); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(upper.Dir+"/big")))+string(testenv.Must(os.ReadFile(upper.Dir+"/said"))), "ABCdone\n")
}
