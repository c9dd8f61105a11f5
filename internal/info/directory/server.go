// Package directory answers anonymous LDAP clients from a read-only tree in memory.
//
// It reads BER itself: the server libraries allocate whatever length a stranger claims, and cannot tell a
// client why it is refused.
package directory

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/go-ldap/ldap/v3"

	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/overload"
)

const (
	// idleTimeout closes a connection that has no request under way.
	idleTimeout = 15 * time.Minute
	// lingering is how long a client that is sent away has to read why, before closing resets the connection.
	lingering = time.Second
)

// Server answers connections.
type Server struct {
	// Tree is called for each search.
	Tree func(context.Context) (*Tree, error)
	// Patience bounds the wait for a first request, the reading of each, and the sending of its replies.
	Patience time.Duration
	// Nesting bounds a filter's depth.
	Nesting int
	// Gate may be nil.
	Gate *overload.Gate
	Log  *slog.Logger
}

// ServeConn answers requests until the client leaves or ctx ends. It asks for the server at each, so that a
// reload reaches open connections.
func ServeConn(ctx context.Context, conn net.Conn, current func() *Server) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	in := bufio.NewReaderSize(conn, 1024)
	for wait := current().Patience; ; wait = idleTimeout {
		_ = conn.SetDeadline(time.Now().Add(wait)) // the read reports a closed connection
		if _, err := in.Peek(1); err != nil {
			return
		}
		s := current()
		_ = conn.SetDeadline(time.Now().Add(s.Patience))
		message, err := readMessage(in)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = fmt.Errorf("%w: it was not complete within %s (limits.handshake)", errMalformed, s.Patience)
		}
		if err == nil {
			err = s.admit(ctx, conn, message)
		}
		if errors.Is(err, errMalformed) {
			s.Log.Info("an LDAP client was sent away", "client", conn.RemoteAddr(), "error", err)
			audit.From(ctx).Refuse(audit.Event{}, job.Errorf(job.Invalid, "%v", err))
			disconnect(conn, result{code: ldap.LDAPResultProtocolError, message: err.Error()})
		}
		if err != nil {
			return
		}
	}
}

// admit answers a message in its client's turn.
func (s *Server) admit(ctx context.Context, conn net.Conn, message []byte) error {
	pass, err := s.Gate.Admit(ctx, overload.CallerOf("", conn.RemoteAddr().String()))
	if err != nil {
		return s.answer(ctx, conn, message, result{code: ldap.LDAPResultBusy, message: err.Error()})
	}
	defer pass.End()
	return s.answer(ctx, conn, message, result{})
}

// Refuse answers a connection's first request with a reason why it is not served.
func (s *Server) Refuse(ctx context.Context, conn net.Conn, reason string) {
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(s.Patience)) // the read reports a closed connection
	if message, err := readMessage(bufio.NewReader(conn)); err == nil {
		_ = s.answer(ctx, conn, message, result{code: ldap.LDAPResultBusy, message: reason}) // the connection ends anyway
	}
}

// answer sends all replies to one message at once. A refusal that is not zero takes the operation's place.
func (s *Server) answer(ctx context.Context, client io.Writer, content []byte, refusal result) error {
	var fault error
	message := reader{content, &fault}
	x := &exchange{Server: s, id: encodeNumber(tagInteger, message.number(tagInteger))}
	var tag byte
	tag, x.request = message.next()
	op, known := operations[tag]
	switch {
	case tag == application|ldap.ApplicationUnbindRequest:
		return io.EOF
	case tag == application|ldap.ApplicationAbandonRequest: // every request has been answered already
		return nil
	case !known:
		message.fail("%#02x is not the tag of a request", tag)
		return fault
	}
	outcome := refusal
	if outcome == (result{}) {
		outcome = checkControls(&message)
	}
	if outcome == (result{}) {
		outcome = op.perform(x, ctx)
	}
	if fault != nil {
		return fault
	}
	if code, refuses := refusals[outcome.code]; refuses {
		audit.From(ctx).Refuse(audit.Event{}, job.Errorf(code, "%s: %s", ldap.ApplicationMap[tag&^(application|constructed)], outcome.message))
	}
	x.reply(outcome.encode(op.response, nil))
	_, err := client.Write(x.replies)
	return err
}

// refusals are the results that the audit log hears of. The others say what the directory holds.
var refusals = map[int]job.Code{
	ldap.LDAPResultBusy: job.OverLimit, ldap.LDAPResultAdminLimitExceeded: job.OverLimit, ldap.LDAPResultUnavailable: job.Internal,
	ldap.LDAPResultUnwillingToPerform: job.Denied, ldap.LDAPResultInvalidCredentials: job.Denied, ldap.LDAPResultAuthMethodNotSupported: job.Denied,
	ldap.LDAPResultProtocolError: job.Invalid, ldap.LDAPResultInvalidDNSyntax: job.Invalid, ldap.LDAPResultUnavailableCriticalExtension: job.Unsupported,
}

// disconnect sends a Notice of Disconnection.
func disconnect(conn net.Conn, why result) {
	const responseName = contextual | 10
	notice := why.encode(ldap.ApplicationExtendedResponse, appendValue(nil, responseName, []byte(disconnection)))
	_ = conn.SetDeadline(time.Now().Add(lingering)) // the write reports a closed connection
	if _, err := conn.Write(appendValue(nil, tagSequence, encodeNumber(tagInteger, 0), notice)); err == nil {
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite() // it is closed soon anyway
		}
		_, _ = io.Copy(io.Discard, conn) // until the client closes, or the deadline
	}
}
