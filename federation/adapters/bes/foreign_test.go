package bes_test

import (
	"os"
	"strings"
	"testing"

	"gridgate/bes/client"
	"gridgate/federation"
	"gridgate/federation/adapters/bes"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/staging"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

// above starts a federation whose one backend is the site.
func (s *strict) above() *fedtest.Site {
	upper := fedtest.New(s.t)
	upper.ServeFiles(s.CA, testenv.Must(s.CA.Host("localhost")))
	return upper.Start(federation.BackendSettings{Name: "site", Backend: open(s.Gateway, s.url, quickly)})
}

func TestASubmitWithNoReplyIsFoundAndNotRepeated(t *testing.T) {
	site := startStrict(t)
	upper := site.above()
	site.dropsReplies.Store(true)
	id := upper.Accept(fedtest.Shell("echo once"))
	if upper.Await(id, job.Finished); upper.Read(id, "out") != "once\n" || site.creates.Load() != 1 {
		t.Errorf("the job printed %q at %v", upper.Read(id, "out"), site)
	}
}

func TestTheDraftEditionAndASmallQueryLimit(t *testing.T) {
	site := startStrict(t)
	site.draft.Store(true)
	site.mostIDs.Store(2)
	upper := site.above()
	var ids []job.ID
	for range 7 {
		ids = append(ids, upper.Accept(job.Spec{Executable: "/bin/sleep", Arguments: []string{"600"}}))
	}
	for _, id := range ids {
		upper.Await(id, job.Running)
	}
	for _, id := range ids {
		testenv.Must(upper.Cancel(t.Context(), upper.Alice, id))
		upper.Await(id, job.Cancelled)
	}
}

func TestAJobThatTheSiteForgetsIsLost(t *testing.T) {
	site := startStrict(t)
	upper := site.above()
	id := upper.Await(upper.Accept(job.Spec{Executable: "/bin/sleep", Arguments: []string{"600"}}), job.Running).ID
	upper.Stop()
	there, alice := client.Activity(site.Jobs()[0].ID), site.BES(site.Alice)
	testenv.Must(alice.Terminate(t.Context(), there))
	site.Await(job.ID(there))
	testenv.Must(alice.Clean(t.Context(), there))
	upper.Start(federation.BackendSettings{Name: "site", Backend: open(site.Gateway, site.url, quickly)})
	testenv.WantEqual(t, upper.Await(id, job.Failed).Failure.Code, job.Lost)
}

func TestWhatAStandardSiteCanAndCannotBeGiven(t *testing.T) {
	site := startStrict(t)
	upper := site.above()
	proxy := testenv.Must(testenv.Must(pki.New(t.TempDir())).User("u")).Proxy
	withProxy := upper.AcceptFrom(upper.Alice, federation.Submission{Spec: fedtest.Shell(`cat "$X509_USER_PROXY"`), Credential: proxy})
	timed := fedtest.Shell("sleep 600")
	timed.WallTime = 1
	for code, spec := range map[job.Code]job.Spec{
		job.Unsupported: {Executable: "/bin/true", GPUs: 1}, job.SiteFailed: {Executable: "/absent"}, job.FailedAtSite: timed,
	} {
		testenv.WantEqual(t, upper.Await(upper.Accept(spec), job.Failed).Failure.Code, code)
	}
	upper.Await(withProxy, job.Finished)
	testenv.WantEqual(t, upper.Read(withProxy, "out"), string(testenv.Must(proxy.PEM())))
}

func TestAStandardSitesSize(t *testing.T) {
	site := startStrict(t)
	var sizes []int
	for _, edit := range []func(*bes.Options){
		quickly, func(o *bes.Options) { o.Slots = 5 }, func(o *bes.Options) { o.Queue = "west" }, func(o *bes.Options) { o.Queue = "north" },
	} {
		backend := open(site.Gateway, site.url, edit)
		probed, err := backend.Probe(t.Context())
		backend.Close()
		if sizes = append(sizes, probed.Slots); err != nil {
			testenv.WantError(t, err, `no resource "north": set queue`)
		}
	}
	testenv.WantEqual(t, sizes, []int{32, 5, 22, 0})
}

func TestFilesGoThroughAStorageServer(t *testing.T) {
	site := startStrict(t)
	server := gridftp.Start(t, site.CA, testenv.Must(site.CA.Host("localhost")), site.Stranger.DN)
	site.Reload(func(c *config.Config) { c.Staging.LocalRoots = []string{server.Dir} })
	site.mounts = strings.NewReplacer(server.URL, "file://")
	store := staging.New(staging.Options{Trust: site.Trust()}).Store(1 << 20)
	upper := fedtest.New(t).Start(federation.BackendSettings{Name: "site", Backend: open(site.Gateway, site.url, quickly, func(o *bes.Options) {
		o.StorageURL, o.Store = server.URL+server.Dir, store
	})})
	testenv.Check(t, os.WriteFile(upper.Shared+"/in", []byte("there and back"), 0o644))
	spec := fedtest.Shell("cat in")
	spec.StageIn = []job.Transfer{{Path: "in", URL: "file://" + upper.Shared + "/in"}}
	id := upper.Await(upper.Accept(spec), job.Finished).ID
	testenv.WantEqual(t, upper.Read(id, "out"), "there and back")
}
