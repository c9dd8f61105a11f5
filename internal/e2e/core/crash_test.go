package core_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cenkalti/backoff/v5"

	"gridgate/bes/client"
	"gridgate/federation/job"
	gramclient "gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

// marked is a job that adds its name to the file runs each time that it starts.
func marked(g *rig.Gateway, name, script string) job.Spec {
	return fedtest.Shell(fmt.Sprintf("echo %s >> %s/runs; %s", name, g.Shared(), script))
}

func wantRuns(t *testing.T, g *rig.Gateway, want []string) {
	t.Helper()
	got := strings.Fields(string(testenv.Must(os.ReadFile(filepath.Join(g.Shared(), "runs")))))
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("the jobs that ran are %v, want each of %v once", got, want)
	}
}

// slowStorage serves "input" and takes any output, but lets no transfer end until it is released.
type slowStorage struct {
	*httptest.Server
	reached, delivered chan string
	released           chan struct{}
}

func newSlowStorage(t *testing.T) *slowStorage {
	s := &slowStorage{reached: make(chan string, 10), delivered: make(chan string, 10), released: make(chan struct{})}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a body cut short differs from the one expected
		s.reached <- r.Method
		select {
		case <-s.released:
			if fmt.Fprint(w, "input"); r.Method == http.MethodPut {
				s.delivered <- string(body)
			}
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s
}

func TestKillWithJobsInEveryState(t *testing.T) {
	g := start(t, backends(rig.Fork("east", 1), rig.Fork("west", 8)))
	storage, ctx, ids := newSlowStorage(t), t.Context(), map[string]job.ID{}
	gates := map[string]*testenv.Gate{}
	for _, name := range []string{"running", "ending", "suspended"} {
		gates[name] = testenv.NewGate(t, g.Shared(), name)
	}
	submit := func(name, script string, reach job.State, edit func(*job.Spec)) {
		spec := marked(g, name, script)
		spec.Queues = []string{"west"}
		if edit != nil {
			edit(&spec)
		}
		ids[name] = g.Await(g.Submit(spec), reach).ID
	}
	onEast := func(s *job.Spec) { s.Queues = []string{"east"} }
	submit("finished", "exit 1", job.Finished, nil)
	submit("running", gates["running"].Wait()+"; exit 2", job.Running, onEast)
	submit("waiting", "exit 3", job.Waiting, onEast)
	submit("ending", gates["ending"].Wait()+"; exit 4", job.Running, nil)
	submit("held", "exit $(cat code)", job.Held, func(s *job.Spec) { s.StageIn = []job.Transfer{{Path: "code"}} })
	submit("staging-in", "grep input in && exit 6", job.StagingIn, func(s *job.Spec) { s.StageIn = []job.Transfer{{Path: "in", URL: storage.URL}} })
	submit("staging-out", "echo output; exit 7", job.StagingOut, func(s *job.Spec) { s.StageOut = []job.Transfer{{Path: "out", URL: storage.URL + "/out"}} })
	<-storage.reached
	<-storage.reached

	gram, spec := &gramclient.Client{Credential: g.Bob.Proxy, Trust: g.Trust()}, marked(g, "suspended", gates["suspended"].Wait()+"; exit 8")
	spec.Stdout, spec.Stderr = "", ""
	rsl, _ := translators.ToRSL(&spec)
	contact := testenv.Must(gram.Submit(ctx, g.Gatekeeper, protocol.JobRequest{RSL: rsl})).Contact
	ids["suspended"] = g.Await(g.Jobs()[len(ids)].ID, job.Running).ID
	testenv.Must(gram.Signal(ctx, contact, protocol.SignalSuspend, "x"))
	failed := g.Await(g.Submit(job.Spec{Executable: "/absent"}), job.Failed).ID
	cancelled := g.Await(g.Submit(job.Spec{Executable: "/bin/true", Queues: []string{"east"}}), job.Waiting).ID
	testenv.Must(g.BES(g.Alice).Terminate(ctx, client.Activity(cancelled)))

	g.Kill()
	gates["ending"].Open()
	close(storage.released)
	g.Restart()

	if status := testenv.Must(gram.Status(ctx, contact)); status.State != protocol.Suspended {
		t.Errorf("the old job contact says %v", status.State)
	}
	testenv.Must(gram.Signal(ctx, contact, protocol.SignalResume, "x"))
	gates["suspended"].Open()
	gates["running"].Open()
	if err := g.BES(g.Alice).Upload(ctx, client.Activity(ids["held"]), "code", strings.NewReader("5"), 1); err != nil {
		t.Fatal(err)
	}
	names := []string{"finished", "running", "waiting", "ending", "held", "staging-in", "staging-out", "suspended"}
	for i, name := range names {
		got := testenv.Must(g.BES(g.Admin).Wait(ctx, client.Activity(ids[name])))
		if got.State != job.Finished || *got.ExitCode != i+1 {
			t.Errorf("the job that was %s ended as %+v, want the exit code %d", name, got, i+1)
		}
	}
	g.Await(failed, job.Failed)
	g.Await(cancelled, job.Cancelled)
	wantRuns(t, g, names)
	if got := <-storage.delivered; got != "output\n" {
		t.Errorf("the delivered output is %q", got)
	}
}

// TestKillsInAStreamOfJobs kills the gateway at moments that no test could aim for.
func TestKillsInAStreamOfJobs(t *testing.T) {
	const clients, each = 4, 30
	g := start(t, backends(rig.Fork("west", 4)))
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	accepted := make(chan job.ID)
	var names []string
	var submitting sync.WaitGroup
	for c := range clients {
		site := g.BES(g.Alice)
		for i := range each {
			names = append(names, fmt.Sprint(c*each+i))
		}
		mine := names[c*each:]
		submitting.Go(func() {
			for _, name := range mine {
				spec := marked(g, name, "exit 9")
				definition, _ := translators.ToJSDL(&spec)
				activity, _ := backoff.Retry(ctx, func() (client.Activity, error) { return site.Create(ctx, definition, name) })
				accepted <- job.ID(activity) // an empty one fails the test below
			}
		})
	}
	random := rand.New(rand.NewPCG(3, 4))
	var ids []job.ID
	for range clients * each {
		if ids = append(ids, <-accepted); random.IntN(10) == 0 {
			g.Restart()
		}
	}
	submitting.Wait()
	for _, id := range ids {
		if code := *g.Await(id, job.Finished).ExitCode; code != 9 {
			t.Errorf("job %s has the exit code %d", id, code)
		}
		if random.IntN(15) == 0 {
			g.Restart()
		}
	}
	wantRuns(t, g, names)

	g.Restart()
	var recorded []job.ID
	for _, r := range g.Records() {
		recorded = append(recorded, r.Job)
	}
	testenv.WantEqual(t, slices.Sorted(slices.Values(recorded)), slices.Sorted(slices.Values(ids)))
}

func TestSIGTERMLeavesJobsRunning(t *testing.T) {
	g := start(t)
	gate := testenv.NewGate(t, g.Shared(), "gate")
	id := g.Await(g.Submit(fedtest.Shell(gate.Wait()+"; echo still here")), job.Running).ID
	g.Stop()
	gate.Open()
	g.Restart()
	if g.Await(id, job.Finished); g.Read(id, "out") != "still here\n" {
		t.Errorf("the output is %q", g.Read(id, "out"))
	}
}
