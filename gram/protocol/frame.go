// Package protocol is the wire format of pre-WS GRAM (GRAM2 and GRAM5), as servers and clients share it:
// its HTTP framing, messages, states, error codes and contact strings.
package protocol

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const (
	maxHeaders = 64
	// maxReplyBytes is the size of the Globus library's own buffer.
	maxReplyBytes = 64000
)

// ErrTooLarge is the cause of an error about a body that was left unread.
var ErrTooLarge = errors.New("the message is too large")

// Request is the one request of a connection. net/http cannot read it, since a ping's target has no
// leading slash, nor write it, since Globus wants exactly these headers, in this order, in one TLS record.
type Request struct {
	Target string
	Body   []byte
}

// ReadRequest reads a request with a body of at most limit bytes.
func ReadRequest(r *bufio.Reader, limit int64) (request Request, err error) {
	var length int64
	if request.Target, length, err = ReadHead(r, limit); err == nil {
		request.Body, err = readBody(r, length)
	}
	return request, err
}

// ReadHead is ReadRequest up to the body.
func ReadHead(r *bufio.Reader, limit int64) (target string, length int64, err error) {
	line, err := readLine(r)
	if err != nil {
		return "", 0, err
	}
	// A job contact that ends in a DN may hold spaces.
	rest, isPost := strings.CutPrefix(line, "POST ")
	end := strings.LastIndex(rest, " HTTP/1.")
	if !isPost || end < 1 {
		return "", 0, fmt.Errorf("%.40q does not start a GRAM request", line)
	}
	length, err = readBoundedLength(r, limit)
	return rest[:end], length, err
}

// Write sends the request to a host.
func (r Request) Write(w io.Writer, host string) error {
	return writeFrame(w, fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\n", r.Target, host), r.Body)
}

// WriteReply sends a successful reply, whose body may be empty.
func WriteReply(w io.Writer, body []byte) error { return writeFrame(w, "HTTP/1.1 200 OK\r\n", body) }

// WriteRefusal sends an HTTP error, which has no body.
func WriteRefusal(w io.Writer, status int) error {
	_, err := fmt.Fprintf(w, "HTTP/1.1 %d %s\r\nConnection: Close\r\n\r\n", status, http.StatusText(status))
	return err
}

func writeFrame(w io.Writer, start string, body []byte) error {
	_, err := fmt.Fprintf(w, "%sContent-Type: application/x-globus-gram\r\nContent-Length: %d\r\n\r\n%s", start, len(body), body)
	return err
}

// refusals gives each HTTP status the code that the Globus library reports for it.
var refusals = map[int]Code{
	http.StatusBadRequest:          TransferFailed,
	http.StatusForbidden:           NotAuthenticated,
	http.StatusNotFound:            UnknownService,
	http.StatusInternalServerError: GatekeeperFailed,
}

// ReadReply returns the body of a reply. An HTTP error becomes an *Error.
func ReadReply(r *bufio.Reader) ([]byte, error) {
	line, err := readLine(r)
	if err != nil {
		return nil, err
	}
	var minor, status int
	if _, err := fmt.Sscanf(line, "HTTP/1.%d %d", &minor, &status); err != nil {
		return nil, Errorf(BadHTTP, "%.40q does not start a GRAM reply", line)
	}
	if code, ok := refusals[status]; ok {
		return nil, &Error{Code: code}
	}
	if status != http.StatusOK {
		return nil, Errorf(BadHTTP, "the server answered with the HTTP status %d", status)
	}
	length, err := readBoundedLength(r, maxReplyBytes)
	if err != nil {
		return nil, err
	}
	return readBody(r, length)
}

// readLine refuses a line that is longer than r's buffer.
func readLine(r *bufio.Reader) (string, error) {
	line, err := r.ReadSlice('\n')
	if err != nil {
		return "", fmt.Errorf("reading a message's header: %w", err)
	}
	return strings.TrimRight(string(line), "\r\n"), nil
}

func readBoundedLength(r *bufio.Reader, limit int64) (int64, error) {
	length, err := readLength(r)
	if err == nil && length > limit {
		err = fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrTooLarge, length, limit)
	}
	return length, err
}

// readBody goes by Content-Length, since a job manager may keep the connection open.
func readBody(r *bufio.Reader, length int64) ([]byte, error) {
	var body bytes.Buffer // grows with what arrives, not with what was announced
	if n, err := io.CopyN(&body, r, length); err != nil {
		return nil, fmt.Errorf("the message stops after %d of its %d bytes: %w", n, length, err)
	}
	return body.Bytes(), nil
}

func readLength(r *bufio.Reader) (int64, error) {
	var length int64
	for range maxHeaders {
		line, err := readLine(r)
		if err != nil || line == "" {
			return length, err
		}
		if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, "Content-Length") {
			if length, err = strconv.ParseInt(strings.TrimSpace(value), 10, 64); err != nil || length < 0 {
				return 0, fmt.Errorf("%.40q is not a Content-Length", value)
			}
		}
	}
	return 0, fmt.Errorf("the message has more than %d headers", maxHeaders)
}
