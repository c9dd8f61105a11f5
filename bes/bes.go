// Package bes serves OGSA-BES 1.0 over SOAP 1.1 and 1.2. It holds no job state: each request becomes calls
// on the federation.
package bes

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"regexp"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/myproxy"
	"gridgate/internal/wsdl"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

var (
	factory = protocol.Factory
	gg      = soap.Gridgate
)

// Options configures the handler.
type Options struct {
	Federation *federation.Federation
	Auth       *certs.Authenticator
	Keys       *certs.KeyPool
	// MyProxy fetches the proxies that jobs name. With nil, none is fetched.
	MyProxy *myproxy.Client
	// WSRF keeps subscriptions and lifetimes.
	WSRF *wsrfhost.Host
	// Name is the site's published name.
	Name string
	// Published names the backends that a stranger may learn of.
	Published []string
	// BaseURL is https://host:port as clients reach it.
	BaseURL string
	Limits  Limits
	Log     *slog.Logger
}

// Limits bounds a request. Every field must be set.
type Limits struct {
	BodyBytes, DescriptionBytes int64
	Nesting, IDsPerQuery        int
}

type handler struct {
	Options
	factoryURL string
}

// NewHandler serves the factory and management operations, and the WSDL, at whatever path it is given.
func NewHandler(options Options) http.Handler {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &handler{Options: options, factoryURL: options.BaseURL + "/bes"}
}

var paths = regexp.MustCompile(`^/+(bes|gridsam/+services/+bes|[^/]+/+services/+BES(Factory|Activity))/*$`)

// Serves reports whether a URL's path is /bes, or one of those that GridWay hard-codes.
func Serves(path string) bool { return path == "/bes" || paths.MatchString(path) }

// call is a request whose operation and caller are known.
type call struct {
	*soap.Message
	request   *http.Request
	operation protocol.Operation
	// who has no Name if the caller is a stranger, which only a public operation allows.
	who certs.Identity
}

type operation struct {
	protocol.Operation
	serve  func(h *handler, ctx context.Context, c *call, reply *etree.Element) error
	public bool
}

var operations = []operation{
	{Operation: protocol.CreateActivity, serve: (*handler).create},
	{Operation: protocol.GetActivityStatuses, serve: (*handler).statuses},
	{Operation: protocol.TerminateActivities, serve: (*handler).terminate},
	{Operation: protocol.GetActivityDocuments, serve: (*handler).documents},
	{Operation: protocol.GetFactoryAttributesDocument, serve: (*handler).attributes, public: true},
	{Operation: protocol.StopAcceptingNewActivities, serve: (*handler).setAccepting},
	{Operation: protocol.StartAcceptingNewActivities, serve: (*handler).setAccepting},
	{Operation: protocol.ListActivities, serve: (*handler).list},
	{Operation: protocol.CleanActivities, serve: (*handler).clean},
	{Operation: protocol.GetProxyKey, serve: (*handler).proxyKey},
	{Operation: protocol.RenewActivities, serve: (*handler).renew},
	{Operation: protocol.GetOffers, serve: (*handler).offers},
	{Operation: protocol.RestartActivities, serve: (*handler).restart},
	{Operation: protocol.ExplainActivities, serve: (*handler).explain},
	{Operation: protocol.GetShare, serve: (*handler).share},
	{Operation: protocol.GetChanges, serve: (*handler).changes},
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodPost:
		h.serveSOAP(w, r)
	case wsdl.IsAsked(r):
		h.serveWSDL(w)
	default:
		w.Header().Set("Allow", "POST")
		http.Error(w, "This is an OGSA-BES endpoint. POST a SOAP message, or GET "+h.factoryURL+"?wsdl", http.StatusMethodNotAllowed)
	}
}

func (h *handler) serveSOAP(w http.ResponseWriter, r *http.Request) {
	c := &call{request: r}
	var reply *etree.Element
	err := h.read(c)
	if err == nil {
		reply, err = h.dispatch(r.Context(), c)
	}
	switch {
	case err == nil && wsrf.GenerationOf(c.Body) != nil:
		err = c.Reply(w, wsrfhost.Action(c.Body, reply), reply)
	case err == nil:
		err = c.Reply(w, c.operation.Action()+"Response", reply)
	default:
		fault := h.fault(c, err)
		h.Log.Info("a BES request was refused", "operation", c.operation.Name, "client", r.RemoteAddr, "who", c.who.Name, "reason", fault.Reason)
		err = c.Refuse(w, c.faultAction(), fault)
	}
	if err != nil {
		h.Log.Debug("a BES client left before its reply", "client", r.RemoteAddr, "error", err)
	}
}

func (h *handler) read(c *call) error {
	var fault *soap.Fault
	c.Message, fault = soap.Read(c.request.Body, c.request.Header.Get("Content-Type"), soap.Limits{
		MaxBytes: h.Limits.BodyBytes, BytesSetting: "limits.body_bytes", MaxDepth: h.Limits.Nesting, DepthSetting: "limits.nesting",
	})
	if fault == nil {
		fault = c.CheckHeaders("ID", "ResourceId", protocol.KeyElement, protocol.ProxyElement)
	}
	if fault == nil {
		return nil
	}
	if fault.Code == soap.Client {
		return job.Errorf(job.Invalid, "%s", fault.Reason)
	}
	return fault
}

// dispatch goes by the body alone, since real clients send no action or a wrong one.
func (h *handler) dispatch(ctx context.Context, c *call) (*etree.Element, error) {
	audit.From(ctx).Asks(c.Body.Tag)
	if g := wsrf.GenerationOf(c.Body); g != nil {
		return h.serveResource(ctx, c, g)
	}
	for _, op := range operations {
		if !op.Is(c.Body, op.Name) {
			continue
		}
		c.operation = op.Operation
		if err := h.authenticate(c, op.public); err != nil {
			return nil, err
		}
		reply := op.New(op.Name + "Response")
		return reply, op.serve(h, ctx, c, reply)
	}
	return nil, blame(c.Body.Tag, job.Invalid, "there is no operation {%s}%s: see %s?wsdl", c.Body.NamespaceURI(), c.Body.Tag, h.factoryURL)
}

// authenticate believes a password before a certificate, since a TLS library may offer one unasked.
func (h *handler) authenticate(c *call, public bool) error {
	token, err := c.UsernameToken()
	switch {
	case err != nil:
	case token != nil:
		c.who, err = h.Auth.Password(token.Username, token.Password)
	default:
		if c.who, err = h.Auth.Request(c.request); public {
			err = nil
		}
	}
	switch {
	case errors.Is(err, certs.ErrBusy):
		return job.Errorf(job.Internal, "%v", err)
	case err != nil:
		return job.Errorf(job.Denied, "%v", err)
	}
	audit.From(c.request.Context()).Identify(c.who)
	return nil
}
