// Package myproxy fetches a user's proxy from a MyProxy server.
package myproxy

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/certs/gsi"
	"gridgate/internal/outbound"
)

const (
	// DefaultPort is MyProxy's registered port.
	DefaultPort = "7512"

	// lifetime is what is asked for. The server cuts it to what the owner allowed.
	lifetime = 7 * 24 * time.Hour
	timeout  = 30 * time.Second
	// maxBytes bounds all that a server may send.
	maxBytes = 1 << 20
)

// Login names a credential at a server.
type Login struct{ Host, Port, User, PassPhrase string }

// Client talks to servers that users name.
type Client struct {
	Outbound *outbound.Policy
	Trust    *certs.Trust
	Keys     *certs.KeyPool
}

// Get fetches a proxy for a caller. The pass phrase goes only to a server that has proved its name, and is in no error.
func (c *Client) Get(ctx context.Context, caller string, login Login) (*certs.Credential, error) {
	if strings.ContainsAny(login.User+login.PassPhrase, "\r\n\x00") {
		return nil, errors.New("a user name or a pass phrase cannot hold a line end")
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	raw, err := c.Outbound.Dial(ctx, "tcp", net.JoinHostPort(login.Host, login.Port))
	if dns, ok := errors.AsType[*net.DNSError](err); ok { // its own text names the site's resolver
		return nil, fmt.Errorf("the host %s could not be looked up", dns.Name)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	config := certs.ClientConfig(nil, func(chain []*x509.Certificate) error { return c.verify(chain, login.Host) })
	config.ServerName = login.Host
	conn, err := gsi.ConnectUnframed(ctx, raw, config, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	proxy, err := c.exchange(conn, caller, login)
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("the server did not answer in %v", timeout)
	}
	return proxy, err
}

// verify also takes the certificate of the service myproxy/HOST.
func (c *Client) verify(chain []*x509.Certificate, host string) error {
	if _, err := c.Trust.Verify(chain); err != nil || strings.EqualFold(chain[0].Subject.CommonName, "myproxy/"+host) && chain[0].DNSNames == nil && isOwnName(chain) {
		return err
	}
	return c.Trust.VerifyHost(chain, host)
}

// isOwnName says that a CA issued the leaf. Anybody can give a proxy any last CN.
func isOwnName(chain []*x509.Certificate) bool { return len(chain) == 1 || chain[1].IsCA }

func (c *Client) exchange(conn *gsi.Conn, caller string, login Login) (*certs.Credential, error) {
	in := bufio.NewReader(io.LimitReader(conn, maxBytes))
	_, err := fmt.Fprintf(conn, "VERSION=MYPROXYv2\nCOMMAND=0\nUSERNAME=%s\nPASSPHRASE=%s\nLIFETIME=%d\n\x00",
		login.User, login.PassPhrase, lifetime/time.Second)
	if err != nil {
		return nil, err
	}
	if err := readResponse(in, login.PassPhrase); err != nil {
		return nil, err
	}
	key, err := c.Keys.KeyFor(fmt.Sprintf("myproxy %q %q", caller, login.User), conn.PeerChain()[0])
	if err != nil {
		return nil, err
	}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "proxy"}}, key)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	chain, err := readChain(in, login.PassPhrase)
	if err != nil {
		return nil, err
	}
	if !key.PublicKey.Equal(chain[0].PublicKey) {
		return nil, errors.New("the server signed another key than ours")
	}
	if _, err := c.Trust.Verify(chain); err != nil {
		return nil, fmt.Errorf("the proxy is not valid here: %w", err)
	}
	return &certs.Credential{Chain: chain, Key: key}, nil
}

// readResponse reads KEY=VALUE lines up to a NUL, and returns the server's refusal, if it is one.
func readResponse(in *bufio.Reader, secret string) error {
	text, err := in.ReadString(0)
	if err != nil && text == "" {
		return fmt.Errorf("the server gave no answer: %w", err)
	}
	var reasons []string
	for line := range strings.Lines(strings.TrimSuffix(text, "\x00")) {
		switch key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); {
		case key == "RESPONSE" && value == "0":
			return nil
		case key == "RESPONSE" && value == "2":
			reasons = append(reasons, "it wants more than a pass phrase")
		case key == "ERROR" && secret != "":
			reasons = append(reasons, strings.ReplaceAll(value, secret, "***"))
		case key == "ERROR":
			reasons = append(reasons, value)
		}
	}
	return fmt.Errorf("the server refused: %.300s", strings.Join(reasons, " "))
}

// readChain reads a count and as many DER certificates. A server that cannot sign sends a response instead.
func readChain(in *bufio.Reader, secret string) ([]*x509.Certificate, error) {
	if start, _ := in.Peek(2); string(start) == "VE" {
		return nil, errors.Join(errors.New("the server sent no proxy"), readResponse(in, secret))
	}
	count, err := in.ReadByte()
	if err != nil || count == 0 {
		return nil, errors.New("the server sent no proxy")
	}
	chain := make([]*x509.Certificate, count)
	for i := range chain {
		// A certificate is a SEQUENCE whose length takes two bytes.
		head, err := in.Peek(4)
		if err != nil {
			return nil, fmt.Errorf("reading the proxy: %w", err)
		}
		der := make([]byte, len(head)+int(binary.BigEndian.Uint16(head[2:])))
		if _, err = io.ReadFull(in, der); err == nil {
			chain[i], err = x509.ParseCertificate(der)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the proxy: %w", err)
		}
	}
	return chain, nil
}
