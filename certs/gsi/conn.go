// Package gsi speaks the Grid Security Infrastructure's dialect of TLS, on both sides: length-prefixed
// tokens, the preamble that follows the handshake, delegation, and the renewal of a delegated proxy.
package gsi

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

// The bytes of the preamble.
const (
	// serverReady ends a TLS 1.3 handshake, whose last message is otherwise the client's.
	serverReady  = 0x00
	noDelegation = '0'
	delegation   = 'D'
)

// Conn is a connection whose handshake is done. A Write of up to 16 KB goes out as one TLS record, and Globus
// peers need each message to be one Write.
type Conn struct {
	net.Conn
	secure *tls.Conn
	in     *bufio.Reader
}

func newConn(secure *tls.Conn) *Conn {
	return &Conn{Conn: secure, secure: secure, in: bufio.NewReader(secure)}
}

func (c *Conn) Read(p []byte) (int, error) { return c.in.Read(p) }

// Reader is the buffer behind Read. Parse messages from it: a second buffer could swallow the start of a renewal.
func (c *Conn) Reader() *bufio.Reader { return c.in }

// PeerChain is the peer's certificates, leaf first.
func (c *Conn) PeerChain() []*x509.Certificate { return c.secure.ConnectionState().PeerCertificates }

func (c *Conn) isTLS13() bool { return c.secure.ConnectionState().Version >= tls.VersionTLS13 }

func (c *Conn) send(p ...byte) error {
	_, err := c.Write(p)
	return err
}

// readToken reads a length and that many bytes.
func (c *Conn) readToken() ([]byte, error) {
	head, err := c.readExactly(lengthSize)
	if err != nil {
		return nil, err
	}
	return c.readExactly(uint64(binary.BigEndian.Uint32(head)))
}

// readDER reads a SEQUENCE by its own length.
func (c *Conn) readDER() ([]byte, error) {
	const sequence, longForm = 0x30, 0x80
	head, err := c.in.Peek(2)
	if err != nil {
		return nil, err
	}
	digits := int(head[1]) - longForm
	if head[0] != sequence || digits < 1 || digits > 3 {
		return nil, fmt.Errorf("the peer sent %q where a certificate or a request for one should start", head)
	}
	if head, err = c.in.Peek(2 + digits); err != nil {
		return nil, err
	}
	var length uint64
	for _, digit := range head[2:] {
		length = length<<8 | uint64(digit)
	}
	return c.readExactly(uint64(len(head)) + length)
}

func (c *Conn) readExactly(n uint64) ([]byte, error) {
	if n > maxToken {
		return nil, fmt.Errorf("the peer announced %d bytes, and the limit is %d", n, maxToken)
	}
	p := make([]byte, n)
	_, err := io.ReadFull(c.in, p)
	return p, err
}

// within runs an exchange that ctx can interrupt, and closes the connection if it fails.
func within(ctx context.Context, raw net.Conn, exchange func() error) error {
	stop := context.AfterFunc(ctx, func() { _ = raw.SetDeadline(time.Unix(1, 0)) })
	err := exchange()
	if !stop() {
		err = fmt.Errorf("the GSI handshake did not finish: %w", ctx.Err())
	}
	if err != nil {
		raw.Close()
	}
	return err
}
