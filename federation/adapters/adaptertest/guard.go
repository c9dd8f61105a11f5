package adaptertest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// ungauged hides a backend's own variables, which would cost its site a command at each test of the guard.
type ungauged struct{ federation.Backend }

// guarded has a guard suspend a job where the site can, and then evict it. The job saves its work and exits 0.
func guarded(tr *trial) {
	report := filepath.Join(tr.Dir, "report")
	show := func(load string) {
		testenv.Check(tr.t, os.WriteFile(report+".new", []byte("BEGIN\nload = "+load+"\nEND\n"), 0o600))
		testenv.Check(tr.t, os.Rename(report+".new", report))
	}
	show("0")
	settings := tr.Settings.Backends[0]
	settings.Backend = ungauged{tr.harness.Open(tr.t)}
	settings.Guard = &federation.Guard{Probe: []string{"cat", report}, Every: 250 * time.Millisecond, Suspend: "load == 1", Cancel: "load == 2"}
	tr.Settings.Retry.Moves = 1
	tr.Start(settings)

	gate, began := tr.gate(), tr.Shared+"/began"
	// A site may signal the child first, so its end must not be the job's.
	const linger = `for _ in $(seq 60); do sleep 0.5; done`
	spec := fedtest.Shell(`mkdir "$1" || { cat saved; exit 4; }; echo $$ >"$1/pid"; trap 'echo half >saved; exit 0' TERM; `+gate.Wait()+` & wait; `+linger, began)
	spec.Wishes.Checkpoints = []string{"saved"}
	id := tr.Accept(spec)
	gate.Reached()
	tr.Await(id, job.Running)
	if testenv.Must(settings.Backend.Probe(tr.t.Context())).Suspends {
		show("1")
		tr.Await(id, job.Suspended)
		tr.awaitStopped(began+"/pid", true)
		show("0")
		tr.Await(id, job.Running)
		tr.awaitStopped(began+"/pid", false)
	}
	show("2")
	tr.Await(id, job.Waiting)
	if !gate.Deserted(testenv.Patience) {
		tr.t.Error("a child of the evicted job lives on")
	}
	show("0")
	testenv.WantEqual(tr.t, len(tr.finishes(id, 4).Attempts), 2)
	if _, losesOutput := tr.harness.Lacks["Cancel"]; !losesOutput {
		tr.holds(id, "out", "half\n")
	}
}

// awaitStopped asks the kernel, since a site may show a state before it acts on it.
func (tr *trial) awaitStopped(pidFile string, want bool) {
	tr.t.Helper()
	stat := "/proc/" + strings.TrimSpace(string(testenv.Must(os.ReadFile(pidFile)))) + "/stat"
	_, err := backoff.Retry(tr.t.Context(), func() (none struct{}, err error) {
		text, err := os.ReadFile(stat)
		if err == nil && strings.Contains(string(text), ") T ") != want {
			err = fmt.Errorf("the job's process shows as %.30q, want it stopped: %t", text, want)
		}
		return none, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(testenv.Patience))
	testenv.Check(tr.t, err)
}
