// Package testenv finds what tests need from the machine: real peers, shared samples and an account.
package testenv

import (
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
)

// systemPython is the interpreter for which Debian installs its python3-* packages.
const systemPython = "/usr/bin/python3"

// Missing skips the test for want of a Debian package. In CI, which installs them all, it fails instead.
func Missing(t testing.TB, what, debianPackage string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: install %s", what, debianPackage)
	}
	t.Skipf("%s is missing: install %s", what, debianPackage)
}

// Program returns the path of a program on PATH or in /usr/sbin.
func Program(t testing.TB, name, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name, debianPackage)
	return ""
}

// Python returns an interpreter that can import module.
func Python(t testing.TB, module, debianPackage string) string {
	t.Helper()
	const probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec(sys.argv[1]) is None)"
	for _, python := range []string{systemPython, "python3"} {
		if exec.Command(python, "-c", probe, module).Run() == nil {
			return python
		}
	}
	Missing(t, "the Python module "+module, debianPackage)
	return ""
}

// Root is the folder that holds go.mod.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("the test runs outside the module")
	return ""
}

// ProjectFile reads a file by its path from the Root.
func ProjectFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(Root(t), path))
	Check(t, err)
	return string(text)
}

// Shared returns a path under ../shared, which holds other people's samples and is not part of the
// project. The test skips where it is absent.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(t), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("../shared/%s is absent", name)
	}
	return path
}

// Dir makes a temporary folder that a job's account can reach, with a path short enough for a socket.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "gg")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Errorf("removing the test's folder: %v", err)
		}
	})
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Account names the account that runs a test's jobs: nobody under root, and otherwise the caller's own.
func Account() string {
	current, err := user.Current()
	if err != nil || os.Geteuid() == 0 {
		return "nobody"
	}
	return current.Username
}

// Must returns value, and panics on an error. It keeps the set-up of a test short.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
