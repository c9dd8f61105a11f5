// Package gram_test drives a real gateway over GRAM, with Debian's Globus tools and with gram/client.
package gram_test

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/certs/gsi"
	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

const sleeper = "&(executable=/bin/sleep)(arguments=600)"

// site is a gateway, with what the tests do to it as Alice.
type site struct {
	*rig.Gateway
	t *testing.T
}

func start(t *testing.T, edits ...func(*config.Config)) *site {
	t.Helper()
	t.Parallel()
	return &site{rig.Start(t, edits...), t}
}

// startForGlobus is start for a test that runs the Globus tools.
func startForGlobus(t *testing.T, edits ...func(*config.Config)) *site {
	t.Helper()
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	testenv.Program(t, "grid-proxy-info", "globus-proxy-utils")
	return start(t, edits...)
}

// output runs a program that must succeed.
func (s *site) output(program string, args ...string) string {
	s.t.Helper()
	result := s.Run(s.Alice, program, args...)
	if result.Code != 0 {
		s.t.Fatalf("%s %q: %+v", program, args, result)
	}
	return result.Stdout
}

func (s *site) expectOutput(want, program string, args ...string) {
	s.t.Helper()
	if got := s.output(program, args...); got != want {
		s.t.Errorf("%s %q printed %q, want %q", program, args, got, want)
	}
}

func (s *site) expectExit(result rig.Result, code protocol.Code, says string) {
	s.t.Helper()
	if result.Code != int(code) || !strings.Contains(result.Stdout+result.Stderr, says) {
		s.t.Errorf("got %+v; want the exit status %d and %q", result, code, says)
	}
}

func (s *site) client(user *pki.User) *client.Client {
	return &client.Client{Credential: user.Proxy, Trust: s.Trust()}
}

func (s *site) submit(rsl string, callback *listener) (contact string) {
	s.t.Helper()
	request := protocol.JobRequest{RSL: rsl}
	if callback != nil {
		request.Callback, request.Mask = callback.url, protocol.AllStates
	}
	reply, err := s.client(s.Alice).Submit(s.t.Context(), s.Gatekeeper, request)
	s.must(err)
	return reply.Contact
}

func (s *site) query(contact string, verb protocol.Verb, arguments string) (protocol.Status, error) {
	return s.client(s.Alice).Query(s.t.Context(), contact, protocol.Query{Verb: verb, Arguments: arguments})
}

func (s *site) signal(contact string, signal protocol.Signal, argument string) (protocol.Status, error) {
	return s.client(s.Alice).Signal(s.t.Context(), contact, signal, argument)
}

// answers returns a check of a query's reply.
func (s *site) answers(want protocol.State) func(protocol.Status, error) {
	return func(got protocol.Status, err error) {
		s.t.Helper()
		if got.State != want || err != nil {
			s.t.Errorf("got %+v, %v; want %s", got, err, want)
		}
	}
}

// refuses returns a check of a query's refusal.
func (s *site) refuses(code protocol.Code) func(protocol.Status, error) {
	return func(_ protocol.Status, err error) {
		s.t.Helper()
		s.expectRefusal(err, code, "")
	}
}

func (s *site) expectRefusal(err error, code protocol.Code, says string) {
	s.t.Helper()
	if got, ok := errors.AsType[*protocol.Error](err); !ok || got.Code != code || !strings.Contains(got.Message, says) {
		s.t.Errorf("got %v; want GRAM error %d with %q", err, code, says)
	}
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) write(name, text string) (path string) {
	s.t.Helper()
	path = filepath.Join(s.Shared(), name)
	s.must(os.WriteFile(path, []byte(text), 0o755))
	return path
}

func (s *site) expectFile(path, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(path); string(got) != want || err != nil {
		s.t.Errorf("%s holds %.200q, %v; want %.200q", path, got, err, want)
	}
}

// gate returns shell text that waits, and the function that lets it go on.
func (s *site) gate() (wait string, open func()) {
	gate := testenv.NewGate(s.t, s.Shared(), "gate")
	return gate.Wait(), gate.Open
}

func shell(script string) string {
	return "&(executable=/bin/sh)(arguments=-c '" + strings.ReplaceAll(script, "'", "''") + "')"
}

func idOf(contact string) job.ID { return job.ID(strings.Split(contact, "/")[3]) }

// listener takes callbacks as a Globus client does.
type listener struct {
	url   string
	heard chan protocol.Status
	t     *testing.T
}

func (s *site) listen(user *pki.User) *listener {
	socket := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	s.t.Cleanup(func() { socket.Close() })
	l, trust := &listener{url: "https://" + socket.Addr().String() + "/", heard: make(chan protocol.Status, 100), t: s.t}, s.Trust()
	server := &gsi.Server{
		Credential: func(string, bool) *certs.Credential { return user.Proxy },
		Authenticate: func(chain []*x509.Certificate) (certs.Identity, error) {
			return certs.Identity{}, trust.VerifySubject(chain, s.Alice.DN)
		},
	}
	go func() {
		for raw, err := socket.Accept(); err == nil; raw, err = socket.Accept() {
			if conn, err := server.Accept(context.Background(), raw); err == nil && conn.Refusal == nil {
				l.take(conn)
			}
			raw.Close()
		}
	}()
	return l
}

func (l *listener) take(conn *gsi.ServerConn) {
	request, err := protocol.ReadRequest(conn.Reader(), 1<<16)
	if err != nil {
		return
	}
	var status protocol.Status
	_, fields, _ := strings.Cut(string(request.Body), "\r\nstatus:")
	if _, err := fmt.Sscanf(fields, " %d\r\nfailure-code: %d", &status.State, &status.Failure); err == nil && protocol.WriteReply(conn, nil) == nil {
		l.heard <- status
	}
}

// expect checks the next callbacks, and returns the failure code of the last.
func (l *listener) expect(states ...protocol.State) (failure protocol.Code) {
	l.t.Helper()
	for _, want := range states {
		select {
		case got := <-l.heard:
			if failure = got.Failure; got.State != want {
				l.t.Fatalf("the callback says %+v, want %s", got, want)
			}
		case <-time.After(rig.Patience):
			l.t.Fatalf("no callback said %s", want)
		}
	}
	return failure
}
