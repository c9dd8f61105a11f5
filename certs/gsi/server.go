package gsi

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"gridgate/certs"
)

// Server accepts gatekeeper connections, which have a preamble, and plain TLS ones, on one port.
type Server struct {
	// Credential picks what to present to a client that asks for a name, which may be empty. A client that is
	// already known to want the gatekeeper has gatekeeper set.
	Credential func(serverName string, gatekeeper bool) *certs.Credential
	// Authenticate judges a client's chain: certs.Authenticator.Certificate, as a rule.
	Authenticate func(chain []*x509.Certificate) (certs.Identity, error)
	// Trust verifies delegated proxies, and Keys supplies their keys.
	Trust *certs.Trust
	Keys  *certs.KeyPool

	// latest saves a signature for each job of a client that sends many.
	latest atomic.Pointer[signedRequest]
}

type signedRequest struct {
	key *rsa.PrivateKey
	der []byte
}

// ServerConn is an accepted connection, ready for its request to be read.
type ServerConn struct {
	*Conn
	// Refusal is why the client is not let in. The caller must then answer the request with its protocol's
	// refusal: a client whose handshake is cut short can report only a network fault.
	Refusal error
	// Identity is zero if there is a Refusal.
	Identity certs.Identity
	// Gatekeeper says that the client sent the preamble. Otherwise it wants a job contact.
	Gatekeeper bool
	// Delegated is the proxy that the client delegated, or nil.
	Delegated *certs.Credential

	server *Server
	// prefixed says that the client sent length-prefixed tokens, as the C library does and jglobus does not.
	prefixed bool
}

// Prefixed reports whether the client frames its handshake as the C library does, and jglobus does not.
func (c *ServerConn) Prefixed() bool { return c.prefixed }

// Accept runs the handshake and any preamble and delegation, until ctx ends. On an error it closes raw.
func (s *Server) Accept(ctx context.Context, raw net.Conn) (*ServerConn, error) {
	framed := newFramedConn(raw)
	c := &ServerConn{Conn: newConn(tls.Server(framed, s.config(framed))), server: s}
	err := within(ctx, raw, func() error {
		if err := c.secure.Handshake(); err != nil {
			return err
		}
		c.prefixed = framed.sawToken
		c.Identity, c.Refusal = s.Authenticate(c.PeerChain())
		return c.readPreamble()
	})
	if err != nil {
		return nil, err
	}
	if c.Refusal != nil {
		c.Identity = certs.Identity{}
	}
	acknowledgeNow(raw)
	return c, nil
}

func (s *Server) config(framed *framedConn) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			cred := s.Credential(hello.ServerName, framed.sawToken)
			if cred == nil {
				return nil, fmt.Errorf("there is no credential for the name %q", hello.ServerName)
			}
			return cred.TLS(), nil
		},
		// Authenticate verifies the chain, since crypto/x509 knows no proxies.
		ClientAuth: tls.RequireAnyClientCert,
		// The C client would take a TLS 1.3 ticket for the serverReady byte.
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}

func (c *ServerConn) readPreamble() error {
	if c.prefixed && c.isTLS13() {
		if err := c.send(serverReady); err != nil {
			return err
		}
	}
	first, err := c.in.ReadByte()
	if err != nil {
		return fmt.Errorf("the client sent nothing after the handshake: %w", err)
	}
	c.Gatekeeper = first == delegation || first == noDelegation
	switch {
	case first == delegation:
		return c.acceptDelegation()
	case c.Gatekeeper:
		return nil
	case c.prefixed:
		return fmt.Errorf("the client sent %q where it should say whether it delegates", first)
	}
	return c.in.UnreadByte()
}

func (c *ServerConn) acceptDelegation() error {
	key, request, err := c.certificateRequest()
	if err != nil {
		return err
	}
	if err := c.send(request...); err != nil {
		return err
	}
	der, err := c.readDER()
	if err != nil {
		return fmt.Errorf("reading the delegated proxy: %w", err)
	}
	if c.Refusal == nil {
		c.Delegated, c.Refusal = c.assemble(der, key)
	}
	return nil
}

// AcceptRenewal takes a new proxy from a client whose renew query has just been answered. The proxy is
// verified and stands for the client. The caller sets the deadline, and sends the second reply.
func (c *ServerConn) AcceptRenewal() (*certs.Credential, error) {
	if c.Refusal != nil {
		return nil, c.Refusal
	}
	flag, err := c.readToken()
	if err != nil {
		return nil, fmt.Errorf("reading the start of the renewal: %w", err)
	}
	if len(flag) != 1 || flag[0] != delegation {
		return nil, errors.New("the client did not start a delegation")
	}
	key, request, err := c.certificateRequest()
	if err != nil {
		return nil, err
	}
	if err := c.send(token(request)...); err != nil {
		return nil, err
	}
	der, err := c.readToken()
	if err != nil {
		return nil, fmt.Errorf("reading the renewed proxy: %w", err)
	}
	return c.assemble(der, key)
}

func (c *ServerConn) certificateRequest() (key *rsa.PrivateKey, der []byte, err error) {
	if c.Refusal != nil {
		key, err = c.server.Keys.Decoy()
	} else {
		key, err = c.server.Keys.Key(c.PeerChain()[0])
	}
	if err != nil {
		return nil, nil, err
	}
	if latest := c.server.latest.Load(); latest != nil && latest.key == key {
		return key, latest.der, nil
	}
	// The signer chooses the subject, so this one is never used.
	der, err = x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "proxy"}}, key)
	if err == nil {
		c.server.latest.Store(&signedRequest{key, der})
	}
	return key, der, err
}

// assemble makes a credential of a new proxy, which comes with its chain or else extends the client's.
func (c *ServerConn) assemble(der []byte, key *rsa.PrivateKey) (*certs.Credential, error) {
	chain, err := x509.ParseCertificates(der)
	if err != nil || len(chain) == 0 {
		return nil, errors.New("the delegated proxy is not a certificate")
	}
	if len(chain) == 1 {
		chain = append(chain, c.PeerChain()...)
	}
	if !key.PublicKey.Equal(chain[0].PublicKey) {
		return nil, errors.New("the delegated proxy is not for the key that was offered")
	}
	delegated, err := c.server.Trust.Verify(chain)
	if err != nil {
		return nil, fmt.Errorf("the delegated proxy is not valid: %w", err)
	}
	if client := (&certs.Credential{Chain: c.PeerChain()}).DN(); delegated.DN != client {
		return nil, fmt.Errorf("the delegated proxy is of %s, not of %s", delegated.DN, client)
	}
	return &certs.Credential{Chain: chain, Key: key}, nil
}
