package gsi

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"slices"

	"gridgate/certs"
)

// Delegation says what proxy a client gives to a server.
type Delegation struct {
	// From signs the proxy. In a handshake it must be the credential that the client presents.
	From *certs.Credential
	certs.ProxyOptions
}

// Connect starts plain TLS over raw, as job contacts and callback listeners expect. config comes from
// certs.Trust. On an error it closes raw.
func Connect(ctx context.Context, raw net.Conn, config *tls.Config) (*Conn, error) {
	c := newConn(tls.Client(newFramedConn(raw), config))
	if err := within(ctx, raw, c.secure.Handshake); err != nil {
		return nil, err
	}
	return c, nil
}

// ConnectGatekeeper is Connect followed by the preamble. It delegates a proxy unless give is nil.
func ConnectGatekeeper(ctx context.Context, raw net.Conn, config *tls.Config, give *Delegation) (*Conn, error) {
	framed := newFramedConn(raw)
	// Under TLS 1.3 only the lengths tell a shared port that this client waits for serverReady.
	framed.writeTokens = true
	return connectWithPreamble(ctx, framed, config, give)
}

// ConnectUnframed is ConnectGatekeeper for a transport that has a framing of its own, as GridFTP does.
func ConnectUnframed(ctx context.Context, raw net.Conn, config *tls.Config, give *Delegation) (*Conn, error) {
	return connectWithPreamble(ctx, newFramedConn(raw), config, give)
}

func connectWithPreamble(ctx context.Context, framed *framedConn, config *tls.Config, give *Delegation) (*Conn, error) {
	c := newConn(tls.Client(framed, config))
	err := within(ctx, framed.Conn, func() error {
		if err := c.secure.Handshake(); err != nil {
			return err
		}
		return c.sendPreamble(give)
	})
	if err != nil {
		return nil, err
	}
	framed.writeTokens = false
	return c, nil
}

func (c *Conn) sendPreamble(give *Delegation) error {
	if c.isTLS13() {
		ready, err := c.in.ReadByte()
		if err != nil {
			return fmt.Errorf("the server did not accept the handshake: %w", err)
		}
		if ready != serverReady {
			return fmt.Errorf("the server is no gatekeeper: it sent %q after the handshake", ready)
		}
	}
	if give == nil {
		return c.send(noDelegation)
	}
	if err := c.send(delegation); err != nil {
		return err
	}
	proxy, err := give.answer(c.readDER)
	if err != nil {
		return err
	}
	return c.send(proxy.Raw...)
}

// Renew gives a new proxy to a job contact that has just answered a renew query. The caller sets the
// deadline, and reads the second reply.
func (c *Conn) Renew(give Delegation) error {
	if err := c.send(token([]byte{delegation})...); err != nil {
		return err
	}
	proxy, err := give.answer(c.readToken)
	if err != nil {
		return err
	}
	chain := slices.Concat(append([][]byte{proxy.Raw}, give.From.TLS().Certificate...)...)
	return c.send(token(chain)...)
}

// answer reads the server's certificate request and signs a proxy for it.
func (d *Delegation) answer(read func() ([]byte, error)) (*x509.Certificate, error) {
	der, err := read()
	if err != nil {
		return nil, fmt.Errorf("reading the server's certificate request: %w", err)
	}
	request, err := x509.ParseCertificateRequest(der)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return nil, fmt.Errorf("the server's certificate request is not valid: %w", err)
	}
	return d.From.SignProxy(request.PublicKey, d.ProxyOptions)
}
