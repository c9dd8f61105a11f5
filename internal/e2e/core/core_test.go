// Package core_test drives a gateway process through what every front shares: its life, its slots and its
// admin's commands.
package core_test

import (
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func start(t *testing.T, edits ...func(*config.Config)) *rig.Gateway {
	t.Helper()
	t.Parallel()
	return rig.Start(t, edits...)
}

func backends(all ...config.Backend) func(*config.Config) {
	return func(c *config.Config) { c.Backends = all }
}

var sleeper = job.Spec{Executable: "/bin/sleep", Arguments: []string{"600"}}

func expect(t *testing.T, result rig.Result, code int, words ...string) {
	t.Helper()
	for _, want := range words {
		if result.Code != code || !strings.Contains(result.Stdout+result.Stderr, want) {
			t.Errorf("got %+v; want the exit status %d and %q", result, code, want)
		}
	}
}

func TestSixJobsLeave26FreeOf32(t *testing.T) {
	g := start(t)
	for range 6 {
		g.Await(g.Submit(sleeper), job.Running)
	}
	if got, want := *testenv.Must(g.BES(g.Bob).Site(t.Context())).Slots, (job.Slots{Total: 32, Free: 26, Used: 6, Running: 6}); got != want {
		t.Errorf("slots = %+v, want %+v", got, want)
	}
}

func TestAHundredJobsForFourSlotsAreCountedAtOnce(t *testing.T) {
	g := start(t, backends(rig.Fork("west", 4)))
	site := g.BES(g.Alice)
	for accepted := 1; accepted <= 100; accepted++ {
		g.Submit(sleeper)
		if got := testenv.Must(site.Site(t.Context())).Slots; got.Running+got.Waiting != accepted || got.Free != max(4-accepted, 0) {
			t.Fatalf("after %d jobs, slots = %+v", accepted, got)
		}
	}
}
