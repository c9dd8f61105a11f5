// Package gram is the pre-WS GRAM front: a gatekeeper and every job's contact, on one port. It holds no job
// state, so any contact that it ever gave out answers after a restart.
package gram

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"gridgate/certs"
	"gridgate/certs/gsi"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/audit"
	"gridgate/internal/overload"
)

const (
	// Protocol names this front in jobs, and its Site among the notifiers in the federation's settings.
	Protocol = "gram"

	// smallBody bounds a query, and whatever a client sends who is refused anyway.
	smallBody = 64 << 10
	// lingerFor is how long the rest of a refused request is read, so that a reset cannot overtake the refusal.
	lingerFor = 2 * time.Second
)

// Stager sends saved output to a client.
type Stager interface {
	Push(ctx context.Context, w *federation.Workspace, output job.Transfer, body io.ReaderAt, size int64) error
	Stream(ctx context.Context, w *federation.Workspace, output job.Transfer, offset int64, last bool) (int64, error)
}

// Options configures a Server. Every field but Gate and Log must be set.
type Options struct {
	*Site
	Federation *federation.Federation
	Auth       *certs.Authenticator
	// Host returns the host's current credential.
	Host   func() *certs.Credential
	Keys   *certs.KeyPool
	Stager Stager
	Gate   *overload.Gate
	// UserPorts, which may be empty, are where ServeUserPort answers.
	UserPorts []int
	// BodyBytes limits a request, Nesting its parentheses, and DescriptionBytes its RSL once variables are replaced.
	BodyBytes, DescriptionBytes int64
	Nesting                     int
	// HandshakeTimeout bounds the time to the end of a request, and that of each later exchange.
	HandshakeTimeout time.Duration
	Log              *slog.Logger
}

// Server answers GRAM connections.
type Server struct {
	options Options
	jobs    *federation.Federation
	log     *slog.Logger
	gsi     *gsi.Server
	proxies proxiesByName
}

// NewServer makes a Server.
func NewServer(options Options) *Server {
	s := &Server{options: options, jobs: options.Federation, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler))}
	s.proxies.jobs, s.proxies.log = s.jobs, s.log
	s.gsi = s.handshaker(options.Auth.Certificate)
	return s
}

func (s *Server) handshaker(authenticate func([]*x509.Certificate) (certs.Identity, error)) *gsi.Server {
	return &gsi.Server{Credential: s.credential, Authenticate: authenticate, Trust: s.options.Trust, Keys: s.options.Keys}
}

// credential is the host's, unless a client wants a job contact that proves to be the client itself.
func (s *Server) credential(serverName string, gatekeeper bool) *certs.Credential {
	host := s.options.Host()
	if gatekeeper || host.CheckHost(serverName) == nil {
		return host
	}
	return cmp.Or(s.proxies.find(serverName), host)
}

// call is one connection, which carries one request.
type call struct {
	*Server
	conn  *gsi.ServerConn
	who   certs.Identity
	trail *audit.Trail
	// after is work that must follow the reply, and needs no connection.
	after func(context.Context)
}

// ServeConn answers a connection and closes it. It returns early if ctx ends.
func (s *Server) ServeConn(ctx context.Context, raw net.Conn) { s.answer(ctx, raw, s.gsi) }

// Refuse is ServeConn for a client that is past a limit, whoever it is.
func (s *Server) Refuse(ctx context.Context, raw net.Conn, reason string) {
	s.answer(ctx, raw, s.handshaker(func([]*x509.Certificate) (certs.Identity, error) {
		return certs.Identity{}, protocol.Errorf(protocol.NotAccepting, "%s", reason)
	}))
}

func (s *Server) answer(ctx context.Context, raw net.Conn, handshaker *gsi.Server) {
	if after := s.exchange(ctx, raw, handshaker); after != nil {
		after(ctx)
	}
}

func (s *Server) exchange(ctx context.Context, raw net.Conn, handshaker *gsi.Server) (after func(context.Context)) {
	s.options.traffic.enter()
	defer s.options.traffic.leave()
	deadline := time.Now().Add(s.options.HandshakeTimeout)
	handshake, cancel := context.WithDeadline(ctx, deadline)
	conn, err := handshaker.Accept(handshake, raw)
	cancel()
	if err != nil {
		s.log.Debug("a GRAM handshake failed", "peer", raw.RemoteAddr(), "error", err)
		if !errors.Is(err, io.EOF) && ctx.Err() == nil { // a health check just hangs up
			audit.From(ctx).Refuse(audit.Event{}, job.Errorf(job.Denied, "the handshake failed: %v", err))
		}
		return nil
	}
	defer conn.Close()
	_ = conn.SetDeadline(deadline) // a broken connection fails its next read
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	c := &call{Server: s, conn: conn, who: conn.Identity, trail: audit.From(ctx)}
	if conn.Refusal == nil {
		c.trail.Identify(c.who)
	}
	pass, err := s.options.Gate.Admit(ctx, overload.CallerOf(c.who.Name, raw.RemoteAddr().String()))
	if err != nil {
		conn.Refusal = protocol.Errorf(protocol.NotAccepting, "%v", err)
	}
	defer pass.End()
	if err := c.serve(pass.In(ctx)); err != nil {
		s.log.Debug("a GRAM exchange failed", "peer", raw.RemoteAddr(), "error", err)
	}
	return c.after
}

func (c *call) serve(ctx context.Context) error {
	limit := c.options.BodyBytes
	if c.conn.Refusal != nil {
		limit = min(limit, smallBody)
	}
	request, err := c.read(ctx, limit)
	if c.trail.Asks(request.Target); err != nil {
		defer c.linger()
	}
	switch {
	case c.conn.Refusal != nil:
		return c.turnAway(request.Target, c.conn.Refusal)
	case errors.Is(err, protocol.ErrTooLarge):
		return c.refuse(protocol.Errorf(protocol.RSLTooLarge, "%v (limits.body_bytes)", err))
	case job.HasCode(err, job.OverLimit):
		return c.refuse(err)
	case err != nil:
		return errors.Join(err, c.refuseHTTP(http.StatusBadRequest, job.Errorf(job.Invalid, "the request cannot be read: %v", err)))
	case c.conn.Gatekeeper:
		return c.serveGatekeeper(ctx, request)
	}
	return c.serveContact(ctx, request)
}

func (c *call) read(ctx context.Context, limit int64) (request protocol.Request, err error) {
	var length int64
	if request.Target, length, err = protocol.ReadHead(c.conn.Reader(), limit); err != nil {
		return request, err
	}
	if length > overload.SmallBody && c.options.Gate != nil {
		_ = c.conn.SetDeadline(time.Now().Add(c.options.Gate.TransferTime())) // it may wait for room
	}
	request.Body, err = overload.From(ctx).ReadBody(ctx, c.conn, length)
	return request, err
}

// turnAway refuses the client itself. Only a ping has no reply that can carry the reason.
func (c *call) turnAway(target string, reason error) error {
	c.log.Info("a GRAM client was refused", "peer", c.conn.RemoteAddr(), "reason", reason)
	if _, isPing := cutPing(target); isPing || target == "" {
		return c.refuseHTTP(http.StatusForbidden, job.Errorf(job.Denied, "%v", reason))
	}
	if _, hasCode := errors.AsType[*protocol.Error](reason); !hasCode {
		reason = protocol.Errorf(protocol.NotAuthenticated, "%v", reason)
	}
	return c.refuse(reason)
}

// refuse answers with an error, in the kind of reply that the client awaits.
func (c *call) refuse(err error) error {
	refusal := c.refusalOf(err)
	if c.conn.Gatekeeper {
		return c.reply(protocol.JobReply{Code: refusal.Code, Message: refusal.Message}.Encode())
	}
	return c.reply(protocol.QueryReply{Refusal: refusal}.Encode())
}

// auditCodes sorts GRAM's own refusals, of which all others are invalid requests.
var auditCodes = map[protocol.Code]job.Code{
	protocol.NotAuthenticated: job.Denied, protocol.Denied: job.Denied, protocol.NotAccepting: job.Closed,
	protocol.RSLTooLarge: job.OverLimit, protocol.UnknownQueue: job.UnknownQueue,
}

func (c *call) refusalOf(err error) *protocol.Error {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		c.trail.Refuse(audit.Event{}, job.Errorf(cmp.Or(auditCodes[refusal.Code], job.Invalid), "%v", refusal))
		return refusal
	}
	known := job.AsError(err)
	c.trail.Refuse(audit.Event{}, known)
	if known.Code == job.Internal && !errors.Is(err, context.Canceled) {
		c.log.Error("a GRAM request failed", "owner", c.who.Name, "error", err)
	}
	return &protocol.Error{Code: protocol.CodeOf(known), Message: known.Message}
}

func (c *call) extendDeadline() {
	_ = c.conn.SetDeadline(time.Now().Add(c.options.HandshakeTimeout)) // a broken connection fails its next use
}

func (c *call) reply(body []byte) error {
	c.extendDeadline()
	return protocol.WriteReply(c.conn, body)
}

func (c *call) refuseHTTP(status int, why *job.Error) error {
	c.trail.Refuse(audit.Event{}, why)
	c.extendDeadline()
	return protocol.WriteRefusal(c.conn, status)
}

func (c *call) linger() {
	if c.conn.SetDeadline(time.Now().Add(lingerFor)) == nil {
		_, _ = io.Copy(io.Discard, c.conn) // it ends with the client or the deadline
	}
}
