package gsi_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/certs/gsi"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

type site struct {
	*gsi.Server
	alice, bob, stranger *pki.User
}

func newSite(t *testing.T) *site {
	ca := testenv.Must(pki.New(t.TempDir()))
	host, trust := testenv.Must(ca.Host("localhost")), testenv.Must(certs.OpenTrust(ca.TrustDir, nil))
	s := &site{alice: testenv.Must(ca.User("alice")), bob: testenv.Must(ca.User("bob")), stranger: testenv.Must(ca.User("eve"))}
	rules := []certs.Rule{{DN: s.alice.DN, Account: "a"}, {DN: s.bob.DN, Account: "b"}}
	s.Server = &gsi.Server{
		Credential:   func(string, bool) *certs.Credential { return host.Credential },
		Authenticate: testenv.Must(certs.NewAuthenticator(trust, certs.AuthOptions{Policy: certs.Policy{Rules: rules}})).Certificate,
		Trust:        trust, Keys: certs.NewKeyPool(1),
	}
	return s
}

// meet runs a client against the server, and returns the server's side once its handshake has ended.
func (s *site) meet(t *testing.T, client func(raw net.Conn) error) (*gsi.ServerConn, error) {
	t.Helper()
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	theirs, ours := testenv.Must(net.Dial("tcp", listener.Addr().String())), testenv.Must(listener.Accept())
	failure := make(chan error)
	go func() { failure <- client(theirs) }()
	t.Cleanup(func() {
		if err := <-failure; err != nil {
			t.Errorf("the client failed: %v", err)
		}
		theirs.Close()
		ours.Close()
	})
	return s.Accept(t.Context(), ours)
}

func (s *site) config(user *pki.User, version uint16) *tls.Config {
	config := s.Trust.HostClient(user.Proxy, "localhost")
	config.MaxVersion = version
	return config
}

const request = "POST"

func sendRequest(conn io.Writer, err error) error {
	if err == nil {
		_, err = io.WriteString(conn, request)
	}
	return err
}

func (s *site) gatekeeperClient(user *pki.User, version uint16, give *gsi.Delegation) func(net.Conn) error {
	return func(raw net.Conn) error {
		return sendRequest(gsi.ConnectGatekeeper(context.Background(), raw, s.config(user, version), give))
	}
}

func expectRequest(t *testing.T, conn *gsi.ServerConn, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	got := make([]byte, len(request))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != request {
		t.Fatalf("after the handshake came %q, %v", got, err)
	}
}

func (s *site) expectProxy(t *testing.T, proxy *certs.Credential, of *pki.User, limited bool) {
	t.Helper()
	// Parsing checks that the key is the certificate's.
	peer, err := s.Trust.Verify(testenv.Must(certs.ParseCredential(testenv.Must(proxy.PEM()))).Chain)
	if err != nil || peer.DN != of.DN || peer.Limited != limited || len(proxy.Chain) != len(of.Proxy.Chain)+1 {
		t.Errorf("the delegated proxy has %d certificates and is %+v, %v", len(proxy.Chain), peer, err)
	}
}

// TestHandshakes shares one site, since its keys take seconds to make.
func TestHandshakes(t *testing.T) {
	s := newSite(t)
	t.Run("both versions of TLS", s.testBothVersionsOfTLS)
	t.Run("a renewal must be of the client", s.testRenewalMustBeOfTheClient)
	t.Run("an unprefixed gatekeeper client", s.testUnprefixedGatekeeperClient)
	t.Run("a refused client reaches its request", s.testRefusedClientReachesItsRequest)
	t.Run("users never share a key", s.testUsersNeverShareAKey)
}

func (s *site) testBothVersionsOfTLS(t *testing.T) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		name := tls.VersionName(version)
		t.Run(name+" without delegation", func(t *testing.T) {
			conn, err := s.meet(t, s.gatekeeperClient(s.alice, version, nil))
			expectRequest(t, conn, err)
			if !conn.Gatekeeper || conn.Delegated != nil || conn.Identity.Name != s.alice.DN {
				t.Errorf("got %+v", conn)
			}
		})
		t.Run(name+" with delegation", func(t *testing.T) {
			give := &gsi.Delegation{From: s.alice.Proxy, ProxyOptions: certs.ProxyOptions{Limited: true}}
			conn, err := s.meet(t, s.gatekeeperClient(s.alice, version, give))
			expectRequest(t, conn, err)
			s.expectProxy(t, conn.Delegated, s.alice, true)
		})
		t.Run(name+" to a job contact, then a renewal", func(t *testing.T) {
			conn, err := s.meet(t, s.renewingClient(version, s.alice))
			expectRequest(t, conn, err)
			if conn.Gatekeeper {
				t.Error("plain TLS was taken for a gatekeeper's client")
			}
			s.expectProxy(t, testenv.Must(conn.AcceptRenewal()), s.alice, false)
		})
	}
}

// renewingClient connects as Alice, and delegates from a user's proxy.
func (s *site) renewingClient(version uint16, from *pki.User) func(net.Conn) error {
	return func(raw net.Conn) error {
		conn, err := gsi.Connect(context.Background(), raw, s.config(s.alice, version))
		if err := sendRequest(conn, err); err != nil {
			return err
		}
		return conn.Renew(gsi.Delegation{From: from.Proxy})
	}
}

func (s *site) testRenewalMustBeOfTheClient(t *testing.T) {
	conn, err := s.meet(t, s.renewingClient(tls.VersionTLS13, s.bob))
	expectRequest(t, conn, err)
	if _, err := conn.AcceptRenewal(); err == nil || !strings.Contains(err.Error(), "is of "+s.bob.DN) {
		t.Errorf("got %v", err)
	}
}

func (s *site) testUnprefixedGatekeeperClient(t *testing.T) {
	conn, err := s.meet(t, func(raw net.Conn) error {
		_, err := io.WriteString(tls.Client(raw, s.config(s.alice, tls.VersionTLS12)), "0"+request)
		return err
	})
	expectRequest(t, conn, err)
	if !conn.Gatekeeper {
		t.Error("a client that behaves as jglobus does was taken for a job contact's")
	}
}

func (s *site) testRefusedClientReachesItsRequest(t *testing.T) {
	for says, c := range map[string]struct{ user, signer *pki.User }{
		"not mapped": {s.stranger, s.stranger},
		"not valid":  {s.alice, s.bob},
	} {
		conn, err := s.meet(t, s.gatekeeperClient(c.user, tls.VersionTLS13, &gsi.Delegation{From: c.signer.Proxy}))
		expectRequest(t, conn, err)
		if conn.Refusal == nil || !strings.Contains(conn.Refusal.Error(), says) || conn.Delegated != nil || conn.Identity.Name != "" {
			t.Errorf("got %+v; want a refusal with %q", conn, says)
		}
	}
}

func (s *site) testUsersNeverShareAKey(t *testing.T) {
	var leaves []*x509.Certificate
	for _, user := range []*pki.User{s.alice, s.bob} {
		conn, err := s.meet(t, s.gatekeeperClient(user, tls.VersionTLS13, &gsi.Delegation{From: user.Proxy}))
		expectRequest(t, conn, err)
		leaves = append(leaves, conn.Delegated.Chain[0])
	}
	if string(leaves[0].RawSubjectPublicKeyInfo) == string(leaves[1].RawSubjectPublicKeyInfo) {
		t.Error("two users' proxies have one key")
	}
}

func TestBadHandshakes(t *testing.T) {
	s := &site{Server: &gsi.Server{}}
	_, err := s.meet(t, func(raw net.Conn) error { return errors.Join(sendRequest(raw, nil), sendRequest(raw, nil)) })
	if err == nil || !strings.Contains(err.Error(), "neither TLS nor GSI") {
		t.Errorf("plain HTTP gave %v", err)
	}

	silent, ours := net.Pipe()
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Accept(ctx, ours); !errors.Is(err, context.Canceled) {
		t.Errorf("a silent client gave %v", err)
	}
}
