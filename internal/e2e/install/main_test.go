// Package install_test follows a site's admin through the first hour: the package, init, check and the usual mistakes.
package install_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) {
	os.Args[0] = filepath.Base(os.Args[0]) // installed, this binary is /usr/bin/gridgate
	rig.Main(m)
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("this needs root")
	}
}

func read(path string) string { return string(testenv.Must(os.ReadFile(path))) }

func write(t *testing.T, path, text string) string {
	t.Helper()
	testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testenv.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func gridgate(g *rig.Gateway, args ...string) rig.Result { return g.Run(nil, rig.Gridgate, args...) }

// wantLine fails the test unless the command ended with the status, and exactly one line has all the words.
func wantLine(t *testing.T, result rig.Result, status int, words ...string) {
	t.Helper()
	found := 0
	for line := range strings.Lines(result.Stdout + result.Stderr) {
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
			found++
		}
	}
	if result.Code != status || found != 1 {
		t.Errorf("want the exit status %d and one line with %q; got %d and\n%s%s", status, words, result.Code, result.Stdout, result.Stderr)
	}
}

// adopt makes a file that init wrote the rig's own, on the rig's loopback ports.
func adopt(t *testing.T, g *rig.Gateway, file string) {
	t.Helper()
	written := testenv.Must(config.Load(file))
	written.Listen, written.Log, written.Limits.MinFreeDisk = g.Config.Listen, g.Config.Log, 0
	written.AllowSameAccount = g.Config.AllowSameAccount
	*g.Config = *written
	testenv.Check(t, written.Save(g.ConfigFile))
}

func gridmapLine(dn, account string) string { return fmt.Sprintf("%q %s\n", dn, account) }

// withEnv is gridgate with more variables.
func withEnv(g *rig.Gateway, env []string, args ...string) rig.Result {
	cmd := g.Command(nil, rig.Gridgate, args...)
	cmd.Env = append(cmd.Env, env...)
	printed, _ := cmd.CombinedOutput() // the exit status says it
	return rig.Result{Stdout: string(printed), Code: cmd.ProcessState.ExitCode()}
}
