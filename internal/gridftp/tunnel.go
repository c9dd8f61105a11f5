package gridftp

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
)

// maxReply bounds one reply, which is held in memory.
const maxReply = 1 << 20

// tunnel carries TLS inside FTP, as RFC 2228 has it: each flight of the handshake in an ADAT command, and
// after that each record in an ENC command or a 63x reply.
type tunnel struct {
	net.Conn
	in          *bufio.Reader
	established bool
	// flight awaits its ADAT, and unread has arrived.
	flight, unread []byte
	// allowance is what is left of maxReply.
	allowance int
}

func (t *tunnel) open() error {
	if _, err := t.reply(); err != nil {
		return err
	}
	if _, err := io.WriteString(t.Conn, "AUTH GSSAPI\r\n"); err != nil {
		return err
	}
	if _, err := t.reply(); err != nil {
		return fmt.Errorf("asking for GSI: %w", err)
	}
	return nil
}

// establish sends the handshake's last flight, which awaits no TLS in return.
func (t *tunnel) establish() error {
	err := t.exchange()
	t.established = true
	return err
}

func (t *tunnel) Write(p []byte) (int, error) {
	if !t.established {
		t.flight = append(t.flight, p...)
		return len(p), nil
	}
	return len(p), t.command("ENC", p)
}

func (t *tunnel) Read(p []byte) (int, error) {
	for len(t.unread) == 0 {
		next := t.exchange
		if t.established {
			next = t.unwrap
		}
		if err := next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

func (t *tunnel) command(verb string, token []byte) error {
	_, err := io.WriteString(t.Conn, verb+" "+base64.StdEncoding.EncodeToString(token)+"\r\n")
	return err
}

func (t *tunnel) exchange() error {
	if len(t.flight) == 0 {
		return fmt.Errorf("the server broke off the GSI handshake: %w", io.ErrUnexpectedEOF)
	}
	if err := t.command("ADAT", t.flight); err != nil {
		return err
	}
	t.flight = nil
	text, err := t.reply()
	if err != nil {
		return err
	}
	_, token, _ := strings.Cut(text, "ADAT=")
	return t.take(token)
}

func (t *tunnel) unwrap() error {
	line, err := t.line()
	if err != nil {
		return err
	}
	if len(line) < 4 || !strings.HasPrefix(line, "63") { // a server that gives up says why in the clear
		code, _ := strconv.Atoi(line[:min(3, len(line))])
		return refusal(code, line)
	}
	return t.take(line[4:])
}

func (t *tunnel) take(token string) error {
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(token))
	t.unread = append(t.unread, decoded...)
	return err
}

// reply reads one that is not protected.
func (t *tunnel) reply() (text string, err error) {
	var code int
	t.allowance = maxReply
	for first := ""; ; {
		line, err := t.line()
		if err != nil {
			return "", err
		}
		if first == "" {
			first = line[:min(3, len(line))]
			if code, err = strconv.Atoi(first); err != nil {
				return "", fmt.Errorf("the server does not speak FTP: it sent %.40q", line)
			}
		}
		rest, last := strings.CutPrefix(line, first+" ")
		text += strings.TrimPrefix(rest, first+"-") + " "
		switch {
		case last && code >= 400:
			return "", refusal(code, text)
		case last:
			return text, nil
		}
	}
}

func (t *tunnel) line() (string, error) {
	var line []byte
	for more := true; more; {
		part, isPrefix, err := t.in.ReadLine()
		if err != nil {
			return "", err
		}
		if t.allowance -= len(part) + 1; t.allowance < 0 {
			return "", fmt.Errorf("the server's reply passes %d bytes", maxReply)
		}
		line, more = append(line, part...), isPrefix
	}
	return string(line), nil
}
