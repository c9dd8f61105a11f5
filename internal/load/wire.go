package load

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const maxReplyBytes = 256 << 20

// endpoint is an HTTP server. Package http's client would cost as much as the server that is being measured.
type endpoint struct {
	*url.URL
	tls   *tls.Config
	token string
}

func endpointOf(t Target) (endpoint, error) {
	parsed, err := url.Parse(t.URL)
	switch {
	case err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http":
		return endpoint{}, fmt.Errorf("%q is not a URL such as https://gate.example.org:8443", t.URL)
	case parsed.User != nil:
		return endpoint{}, errors.New("the URL may not hold a user name or password")
	case strings.ContainsAny(t.Token, "\r\n"):
		return endpoint{}, errors.New("the token has more than one line")
	case parsed.Scheme == "https":
		config := t.Trust.HostClient(t.Credential, parsed.Hostname())
		config.ServerName = parsed.Hostname()
		return endpoint{parsed, config, t.Token}, nil
	case t.Token != "" || t.Login != nil:
		return endpoint{}, errors.New("a token or a password is sent only to an https URL")
	}
	return endpoint{URL: parsed}, nil
}

// request is all the bytes of one. Each of the headers ends its line.
func (e endpoint) request(method, target, headers, body string) []byte {
	if e.token != "" {
		headers += "Authorization: Bearer " + e.token + "\r\n"
	}
	return fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\n%sContent-Length: %d\r\n\r\n%s", method, target, e.Host, headers, len(body), body)
}

// wire is one connection, which is made again if it ends.
type wire struct {
	to     endpoint
	conn   net.Conn
	reader *bufio.Reader
	body   bytes.Buffer
}

func (w *wire) dial(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	address := w.to.Host
	if w.to.Port() == "" {
		address = net.JoinHostPort(w.to.Hostname(), w.to.Scheme)
	}
	dial := new(net.Dialer).DialContext
	if w.to.tls != nil {
		dial = (&tls.Dialer{Config: w.to.tls}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	// A-REX now and then garbles a handshake that begins as other connections end.
	for retries := 2; retries > 0 && isGarbled(err); retries-- {
		conn, err = dial(ctx, "tcp", address)
	}
	if err == nil {
		w.conn, w.reader = conn, bufio.NewReader(conn)
	}
	return err
}

// isGarbled is true of a handshake in which the server sent what TLS does not allow.
func isGarbled(err error) bool {
	alert, sent := errors.AsType[*net.OpError](err)
	return errors.As(err, new(tls.RecordHeaderError)) || (sent && alert.Op == "local error")
}

func (w *wire) close() {
	if w.conn != nil {
		w.conn.Close()
		w.conn = nil
	}
}

// reply's body lasts until the wire's next exchange.
type reply struct {
	*http.Response
	body []byte
}

func (w *wire) exchange(request []byte) (r reply, err error) {
	if w.conn == nil {
		if err := w.dial(context.Background()); err != nil {
			return r, err
		}
	}
	defer func() {
		if err != nil || r.Close {
			w.close()
		}
	}()
	if err := w.conn.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return r, err
	}
	if _, err := w.conn.Write(request); err != nil {
		return r, err
	}
	response, err := http.ReadResponse(w.reader, nil) //nolint:bodyclose // it holds nothing but the connection, and Close would read on past the limit
	if err != nil {
		return r, err
	}
	r.Response = response
	w.body.Reset()
	if _, err = w.body.ReadFrom(io.LimitReader(r.Body, maxReplyBytes)); w.body.Len() == maxReplyBytes {
		return r, errors.New("the reply is too long")
	}
	r.body = w.body.Bytes()
	return r, err
}

func (r reply) has(text string) bool { return bytes.Contains(r.body, []byte(text)) }

// refusal marks the cause as back-pressure if the reply's status or headers say so.
func (r reply) refusal(cause error) error {
	seconds, err := strconv.ParseUint(r.Header.Get("Retry-After"), 10, 16)
	switch {
	case err == nil && seconds > 0:
		return busy{cause, time.Duration(seconds) * time.Second}
	case r.StatusCode == http.StatusTooManyRequests || r.StatusCode == http.StatusServiceUnavailable:
		return busy{cause, usualWait}
	}
	return cause
}

// unexpected refuses a reply that is not of the protocol.
func (r reply) unexpected() error {
	return r.refusal(fmt.Errorf("the site answered %s: %.200s", r.Status, strings.Join(strings.Fields(string(r.body)), " ")))
}
