package rig

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// ARC is one user of NorduGrid's command-line clients, with a home and a list of jobs of its own.
type ARC struct {
	// Dir is where the clients run.
	Dir string
	// Env is added to their environment.
	Env []string

	t    testing.TB
	g    *Gateway
	user *pki.User
}

// NewARC skips the test without the clients. A nil user has no certificate.
func (g *Gateway) NewARC(t testing.TB, user *pki.User) *ARC {
	t.Helper()
	testenv.Program(t, "arcsub", "nordugrid-arc-client")
	if plugins, _ := filepath.Glob("/usr/lib*/arc/libaccARCREST.so"); len(plugins) == 0 {
		testenv.Missing(t, "ARC's REST plugin", "nordugrid-arc-plugins-arcrest")
	}
	dir := testenv.Dir(t)
	return &ARC{Dir: dir, Env: []string{"HOME=" + dir}, t: t, g: g, user: user}
}

// Try runs a client, and returns all that it printed.
func (a *ARC) Try(program string, args ...string) (output string, succeeded bool) {
	cmd := a.g.Command(a.user, program, args...)
	cmd.Dir, cmd.Env = a.Dir, slices.Concat(cmd.Env, a.Env)
	printed, err := cmd.CombinedOutput()
	return string(printed), err == nil
}

// Run is Try for a client that must succeed.
func (a *ARC) Run(program string, args ...string) string {
	a.t.Helper()
	output, succeeded := a.Try(program, args...)
	if !succeeded {
		a.t.Fatalf("%s %q failed:\n%s", program, args, output)
	}
	return output
}

// Write makes a file in Dir.
func (a *ARC) Write(name, text string) {
	a.t.Helper()
	testenv.Check(a.t, os.WriteFile(filepath.Join(a.Dir, name), []byte(text), 0o644))
}

// Read gives a file in Dir.
func (a *ARC) Read(name ...string) string {
	a.t.Helper()
	text, err := os.ReadFile(filepath.Join(a.Dir, filepath.Join(name...)))
	testenv.Check(a.t, err)
	return string(text)
}

var submitted = regexp.MustCompile(`jobid: (\S+)`)

// Submit runs arcsub, and returns the URL that the clients know the job by.
func (a *ARC) Submit(xrsl string) (url string, id job.ID) {
	a.t.Helper()
	a.Write("job.xrsl", xrsl)
	output := a.Run("arcsub", "-C", a.g.URL+"/arex", "-T", "arcrest", "job.xrsl")
	m := submitted.FindStringSubmatch(output)
	if m == nil {
		a.t.Fatalf("arcsub named no job:\n%s", output)
	}
	return m[1], job.ID(path.Base(m[1]))
}
