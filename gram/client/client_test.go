package client_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/certs/gsi"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// fake is a site that misbehaves in ways that a real one cannot be made to.
type fake struct {
	*client.Client
	server *gsi.Server
	hostDN string
}

func newFake(t *testing.T) *fake {
	ca := testenv.Must(pki.New(t.TempDir()))
	host, alice, trust := testenv.Must(ca.Host("localhost")), testenv.Must(ca.User("alice")), testenv.Must(certs.OpenTrust(ca.TrustDir, nil))
	return &fake{Client: &client.Client{Credential: alice.Proxy, Trust: trust}, hostDN: host.DN, server: &gsi.Server{
		Credential:   func(string, bool) *certs.Credential { return host.Credential },
		Authenticate: testenv.Must(certs.NewAuthenticator(trust, certs.AuthOptions{Policy: certs.Policy{Rules: []certs.Rule{{DN: alice.DN, Account: "a"}}}})).Certificate,
		Trust:        trust, Keys: certs.NewKeyPool(1),
	}}
}

// serve reads one request, calls answer and hangs up. It returns its address.
func (f *fake) serve(t *testing.T, answer func(*gsi.ServerConn) error) string {
	listener, done := testenv.Must(net.Listen("tcp", "127.0.0.1:0")), make(chan error, 1)
	go func() {
		defer close(done)
		raw, err := listener.Accept()
		if err != nil {
			return
		}
		defer raw.Close()
		if conn, err := f.server.Accept(t.Context(), raw); err == nil {
			_, err := protocol.ReadRequest(conn.Reader(), 1<<16)
			done <- errors.Join(err, answer(conn))
		}
	}()
	t.Cleanup(func() {
		if err := errors.Join(listener.Close(), <-done); err != nil {
			t.Error(err)
		}
	})
	return strings.Replace(listener.Addr().String(), "127.0.0.1", "localhost", 1)
}

func replying(body []byte) func(*gsi.ServerConn) error {
	return func(conn *gsi.ServerConn) error { return protocol.WriteReply(conn, body) }
}

func TestSubmitTellsARefusalFromAnUnknownOutcome(t *testing.T) {
	f := newFake(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, c := range []struct {
		answer     func(*gsi.ServerConn) error
		unanswered bool
		says       string
	}{
		{replying(protocol.JobReply{Code: protocol.UnknownQueue, Message: "not here"}.Encode()), false, "not here (GRAM error 37)"},
		{func(conn *gsi.ServerConn) error { return protocol.WriteRefusal(conn, 404) }, false, "GRAM error 93"},
		{replying(protocol.JobReply{}.Encode()), true, "no job-manager-url"},
		{func(*gsi.ServerConn) error { return nil }, true, "EOF"},
		{func(*gsi.ServerConn) error { cancel(); return nil }, true, "context canceled"},
	} {
		_, err := f.Submit(ctx, f.serve(t, c.answer), protocol.JobRequest{RSL: "x"})
		if err == nil || errors.Is(err, client.ErrUnanswered) != c.unanswered || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v; want %q, unanswered %t", err, c.says, c.unanswered)
		}
	}
}

func TestProxyIsLimitedUnlessAskedOtherwise(t *testing.T) {
	f := newFake(t)
	for _, f.FullProxy = range []bool{false, true} {
		reply, err := f.Submit(t.Context(), f.serve(t, func(conn *gsi.ServerConn) error {
			kind := map[bool]string{true: "limited", false: "full"}[testenv.Must(f.Trust.Verify(conn.Delegated.Chain)).Limited]
			return protocol.WriteReply(conn, protocol.JobReply{Contact: kind}.Encode())
		}), protocol.JobRequest{RSL: "x"})
		if err != nil || (reply.Contact == "full") != f.FullProxy {
			t.Errorf("with FullProxy %t the site got a %s proxy, %v", f.FullProxy, reply.Contact, err)
		}
	}
}

func TestServerMustBeWhoTheContactSays(t *testing.T) {
	f := newFake(t)
	active := replying(protocol.QueryReply{Status: protocol.Status{State: protocol.Active}}.Encode())
	for identity, accepted := range map[string]bool{
		":host@localhost": true, ":" + f.hostDN: true, ":host@other": false, ":/CN=other": false, "": false,
	} {
		status, err := f.Status(t.Context(), "https://"+f.serve(t, active)+"/1/"+identity)
		if (status.State == protocol.Active) != accepted || errors.Is(err, client.ErrUnanswered) {
			t.Errorf("%q gave %+v, %v", identity, status, err)
		}
	}
}
