package testenv

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// Patience bounds a test's waits, so that it fails with a reason rather than hangs.
const Patience = 2 * time.Minute

// Gate holds a job at a known point until the test lets it go, with no sleep on either side. It is a FIFO.
type Gate struct {
	t    testing.TB
	path string
	held *os.File
}

// NewGate makes a gate in a folder that the job can reach.
func NewGate(t testing.TB, dir, name string) *Gate {
	t.Helper()
	g := &Gate{t: t, path: filepath.Join(dir, name)}
	if err := errors.Join(syscall.Mkfifo(g.path, 0o666), os.Chmod(g.path, 0o666)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// A test that failed early must leave no job waiting for ever.
		if both, err := os.OpenFile(g.path, os.O_RDWR, 0); err == nil {
			os.Remove(g.path)
			both.Close()
		}
		g.held.Close()
	})
	return g
}

// Wait is the shell command with which a job waits at the gate.
func (g *Gate) Wait() string { return "cat '" + g.path + "'" }

// Reached returns once a job is waiting.
func (g *Gate) Reached() {
	g.t.Helper()
	if g.held != nil {
		return
	}
	opened := make(chan *os.File, 1)
	go func() {
		file, _ := os.OpenFile(g.path, os.O_WRONLY, 0) // nil is reported below
		opened <- file
	}()
	select {
	case g.held = <-opened:
	case <-time.After(Patience):
	}
	if g.held == nil {
		g.t.Fatalf("no job came to the gate %s", g.path)
	}
}

// Open lets the jobs that are waiting go on, once there is one.
func (g *Gate) Open() {
	g.t.Helper()
	g.Reached()
	g.held.Close()
}

// Deserted reports whether all who were waiting have died, within limit. Call Reached first.
func (g *Gate) Deserted(limit time.Duration) bool {
	// The writing end of a FIFO reports an error once it has no reader.
	watched := []unix.PollFd{{Fd: int32(g.held.Fd())}}
	for {
		if ready, err := unix.Poll(watched, int(limit.Milliseconds())); !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

// OpenDir makes a folder under dir that a job's account can write.
func OpenDir(t testing.TB, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(path, 0o777), os.Chmod(path, 0o777)); err != nil {
		t.Fatal(err)
	}
	return path
}

// AwkwardTexts must reach a job byte for byte, as arguments and as variables.
func AwkwardTexts() []string {
	return []string{"a b", "it's", `"q"`, "$HOME", "one\ntwo", "%s", "-n", "", "`id`", `back\slash`, "*", "a;b&c|d", "a,b=c", "é世", " edge "}
}
