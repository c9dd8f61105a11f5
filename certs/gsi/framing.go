package gsi

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
)

const (
	lengthSize       = 4
	recordHeaderSize = 5
	// maxToken bounds a token, a certificate request and a chain. Real ones take a few kilobytes.
	maxToken = 256 << 10
)

// framedConn lies under crypto/tls. Globus peers send some TLS records bare and others in tokens, behind a
// length; it takes the lengths out.
type framedConn struct {
	net.Conn
	in *bufio.Reader
	// left counts the unread bytes of the current token or record.
	left int
	// sawToken says that the peer has sent a length, which only a gatekeeper's client does.
	sawToken bool
	// writeTokens puts a length before each write.
	writeTokens bool
}

func newFramedConn(raw net.Conn) *framedConn { return &framedConn{Conn: raw, in: bufio.NewReader(raw)} }

func (c *framedConn) Read(p []byte) (int, error) {
	for c.left == 0 {
		if err := c.nextUnit(); err != nil {
			return 0, err
		}
	}
	n, err := c.in.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}

func (c *framedConn) nextUnit() error {
	head, err := c.in.Peek(recordHeaderSize)
	if err != nil {
		return err
	}
	if isRecord := head[0] >= 20 && head[0] <= 26 && head[1] == 3; isRecord {
		c.left = recordHeaderSize + int(binary.BigEndian.Uint16(head[3:]))
		return nil
	}
	length := binary.BigEndian.Uint32(head)
	if length > maxToken {
		return fmt.Errorf("the peer speaks neither TLS nor GSI: it sent %q", head)
	}
	c.left, c.sawToken = int(length), true
	_, err = c.in.Discard(lengthSize)
	return err
}

func (c *framedConn) Write(p []byte) (int, error) {
	if !c.writeTokens {
		return c.Conn.Write(p)
	}
	n, err := c.Conn.Write(token(p))
	return max(n-lengthSize, 0), err
}

func token(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}
