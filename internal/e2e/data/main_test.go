// Package data_test checks that a gateway's data is kept: on Redis, in backups, and through outages and damage.
package data_test

import (
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func admin(g *rig.Gateway, args ...string) rig.Result {
	return g.Run(nil, rig.Gridgate, append([]string{"admin", "-c", g.ConfigFile}, args...)...)
}

// want checks a command's exit code, and that it printed some words.
func want(t testing.TB, got rig.Result, code int, words ...string) {
	t.Helper()
	for _, word := range words {
		if got.Code != code || !strings.Contains(got.Stdout+got.Stderr, word) {
			t.Errorf("got %+v, want the code %d and %q", got, code, word)
		}
	}
}

// startHeld returns a job that runs until its gate is opened.
func startHeld(t *testing.T, g *rig.Gateway) (job.ID, *testenv.Gate) {
	gate := testenv.NewGate(t, g.Shared(), "gate")
	id := g.Submit(fedtest.Shell(gate.Wait() + "; echo carried on"))
	g.Await(id, job.Running)
	return id, gate
}
