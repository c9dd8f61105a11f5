// Package batchtest helps to test a batch system's adapter against the real thing.
package batchtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// Together runs tests at once, however few the cores: they mostly wait for the peer.
func Together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// Start runs a federation over one backend, which is sent jobs whether it has room or not.
func Start(t testing.TB, backend federation.Backend) *fedtest.Site {
	return fedtest.New(t).Start(Settings("site", backend))
}

// Settings is Start's backend.
func Settings(name string, backend federation.Backend) federation.BackendSettings {
	return federation.BackendSettings{Name: name, Type: "test", Backend: backend, MaxQueued: new(100)}
}

// Output runs a job, and returns what it printed.
func Output(s *fedtest.Site, spec job.Spec) string {
	id := s.Accept(spec)
	s.Await(id, job.Finished)
	return s.Read(id, "out")
}

// Fails waits for a job to end with a code and a reason that holds the words.
func Fails(t testing.TB, s *fedtest.Site, id job.ID, code job.Code, words string) {
	t.Helper()
	failure := s.Await(id, job.Failed, job.Cancelled).Failure
	testenv.WantEqual(t, failure.Code, code)
	testenv.WantError(t, failure, words)
}

// Tools makes a folder of commands that are shell scripts. Each finds the folder in $here.
func Tools(t testing.TB, scripts map[string]string) string {
	dir := testenv.OpenDir(t, testenv.Dir(t), "tools")
	for name, script := range scripts {
		text := "#!/bin/sh\nhere=" + dir + "\numask 0\n" + script + "\n"
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
	return dir
}

// Before calls prepare before each Submit.
func Before(backend federation.Backend, prepare func(*federation.Task) error) federation.Backend {
	return &prepared{backend, prepare}
}

type prepared struct {
	federation.Backend
	prepare func(*federation.Task) error
}

func (p *prepared) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	if err := p.prepare(task); err != nil {
		return federation.Status{}, err
	}
	return p.Backend.Submit(ctx, task)
}

// Local is the running jobs, the waiting ones and the users that a backend counts as not its own.
func Local(t testing.TB, backend federation.Backend) [3]float64 {
	t.Helper()
	measured := testenv.Must(backend.(federation.Gauge).Measure(t.Context()))
	return [3]float64{measured[federation.LocalJobsRunning], measured[federation.LocalJobsWaiting], measured[federation.LocalUsers]}
}

// Wrap makes a folder of commands that lead to those in dir. Some are scripts instead, which call theirs as real.
func Wrap(t testing.TB, dir string, commands []string, scripts map[string]string) string {
	wrappers := map[string]string{}
	for name, script := range scripts {
		wrappers[name] = fmt.Sprintf("real() { %s \"$@\"; }\n%s", filepath.Join(dir, name), script)
	}
	tools := Tools(t, wrappers)
	for _, name := range commands {
		if scripts[name] == "" {
			testenv.Check(t, os.Symlink(filepath.Join(dir, name), filepath.Join(tools, name)))
		}
	}
	return tools
}

// Deaf is a script for Wrap that runs the command, and dies before it has answered.
const Deaf = `real "$@" > /dev/null; kill -KILL $$`
