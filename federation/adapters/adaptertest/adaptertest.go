// Package adaptertest is the suite that every backend passes. It drives the backend through a real
// federation, against a site on the test's own host.
package adaptertest

import (
	"cmp"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// width is how many cases run at once. They mostly wait for the site.
const width = 6

// Harness is the backend under test.
type Harness struct {
	// Open connects to the site. It is called for each case, and again where a case restarts the gateway.
	// The site needs at least three slots.
	Open func(t *testing.T) federation.Backend
	// TrustDir is the trust directory of a site that fetches files from the gateway. Run adds a CA to it.
	TrustDir string
	// ShortestWallTime is the least limit that the site keeps, and within which it starts a job on a busy machine.
	// It defaults to 5 seconds.
	ShortestWallTime job.Seconds
	// Lacks gives, by a case's name, what the site's protocol lacks for it. Such a case is skipped.
	Lacks map[string]string
}

// Run runs the suite, several cases at a time.
func Run(t *testing.T, harness Harness) {
	harness.ShortestWallTime = cmp.Or(harness.ShortestWallTime, 5)
	ca := testenv.Must(pki.ForTests(testenv.Dir(t)))
	host := testenv.Must(ca.Host("localhost"))
	if harness.TrustDir != "" {
		if err := os.CopyFS(harness.TrustDir, os.DirFS(ca.TrustDir)); err != nil {
			t.Fatal(err)
		}
	}
	var running errgroup.Group
	running.SetLimit(width)
	for _, c := range []struct {
		name string
		test func(*trial)
	}{
		{"Guard", guarded}, {"WallTime", wallTime}, {"Streams", streams}, {"AwkwardTexts", awkwardTexts}, {"ExitCodes", exitCodes},
		{"Signal", signal}, {"Unstartable", unstartable}, {"Files", files}, {"ListedOutputs", listedOutputs}, {"Copies", copies},
		{"Cancel", cancelRunning}, {"CancelAtOnce", cancelAtOnce}, {"Suspend", suspend}, {"Proxy", proxy},
		{"RunsThroughRestart", runsThroughRestart}, {"EndsDuringRestart", endsDuringRestart},
		{"LostReply", lostReply}, {"RacingSubmits", racingSubmits}, {"DiesAfterSubmit", diesAfterSubmit}, {"Consumption", consumption},
	} {
		running.Go(func() error {
			t.Run(c.name, func(t *testing.T) {
				if lack, lacking := harness.Lacks[c.name]; lacking {
					t.Skip(lack)
				}
				tr := &trial{t: t, Site: fedtest.New(t), harness: harness, ca: ca}
				tr.ServeFiles(ca, host)
				tr.start(harness.Open(t))
				c.test(tr)
			})
			return nil
		})
	}
	_ = running.Wait() // the cases report through t
}

// trial is one case's gateway.
type trial struct {
	*fedtest.Site
	t       *testing.T
	harness Harness
	ca      *pki.CA
}

func (tr *trial) start(backend federation.Backend) {
	tr.Start(federation.BackendSettings{
		Name: "site", Type: "test", Backend: backend, MaxQueued: new(8), Env: map[string]string{"SITE": "a site"},
	})
}

func (tr *trial) gate() *testenv.Gate { return testenv.NewGate(tr.t, tr.Shared, "gate") }

// finishes waits for a job to finish with an exit code.
func (tr *trial) finishes(id job.ID, exitCode int) *job.Job {
	tr.t.Helper()
	j := tr.Await(id, job.Finished)
	if j.ExitCode == nil {
		tr.t.Fatalf("the job has no exit code, want %d", exitCode)
	}
	if *j.ExitCode != exitCode {
		tr.t.Errorf("exit code = %d, want %d", *j.ExitCode, exitCode)
	}
	return j
}

func (tr *trial) fails(id job.ID, code job.Code) {
	tr.t.Helper()
	if j := tr.Await(id, job.Failed); j.Failure.Code != code {
		tr.t.Errorf("the job failed with %s (%s), want %s", j.Failure.Code, j.Failure.Message, code)
	}
}

func (tr *trial) holds(id job.ID, file, want string) {
	tr.t.Helper()
	if got := tr.Read(id, file); got != want {
		tr.t.Errorf("%s holds %q, want %q", file, got, want)
	}
}
