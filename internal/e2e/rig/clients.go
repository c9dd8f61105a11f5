package rig

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/internal/pki"
	"gridgate/internal/runas"
	"gridgate/internal/testenv"
)

// environment is the test's own, less what would send a client to other credentials or through a proxy.
func environment() []string {
	kept := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasPrefix(name, "X509_") || strings.HasPrefix(name, "GLOBUS_") || strings.HasPrefix(name, "BEARER_") || strings.HasSuffix(name, "_PROXY")
	})
	return append(kept, "GORACE=atexit_sleep_ms=0")
}

// Env is the environment of a user's client programs. A nil user has no credential.
func (g *Gateway) Env(user *pki.User) []string {
	env := append(environment(), "HOME="+g.Dir, "X509_CERT_DIR="+g.CA.TrustDir, "GLOBUS_HOSTNAME=localhost")
	if user != nil {
		env = append(env, "X509_USER_PROXY="+user.ProxyFile)
	}
	return env
}

// Trust verifies what the gateway's CA issued.
func (g *Gateway) Trust() *certs.Trust { return testenv.Must(certs.OpenTrust(g.CA.TrustDir, nil)) }

// Client makes HTTPS requests with a user's proxy. A nil user presents none.
func (g *Gateway) Client(user *pki.User) *http.Client {
	var proxy *certs.Credential
	if user != nil {
		proxy = user.Proxy
	}
	transport := &http.Transport{TLSClientConfig: g.Trust().HostClient(proxy, "localhost")}
	g.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: Patience}
}

// Command prepares a user's run of a program in Dir. It is killed after Patience, or when the test ends.
func (g *Gateway) Command(user *pki.User, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(g.t.Context(), Patience)
	g.t.Cleanup(cancel)
	path := program
	if program == Gridgate {
		path = runas.Self
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Args[0], cmd.Env, cmd.Dir, cmd.WaitDelay = program, g.Env(user), g.Dir, time.Second
	return cmd
}

// Result is what a program printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a Command to its end.
func (g *Gateway) Run(user *pki.User, program string, args ...string) Result {
	g.t.Helper()
	cmd := g.Command(user, program, args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		g.t.Fatalf("running %s: %v", program, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
