// Package wsrfhost is what the gateway's WSRF services share: reading and answering requests, and
// subscriptions that are kept in the federation and told through its outbox.
package wsrfhost

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/outbound"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

const (
	// Path is where each service is, under its name.
	Path = "/wsrf/services/"
	// strangerBytes bounds a request that comes with no mapped certificate or token.
	strangerBytes = 256 << 10
)

// Host is the setting of the services.
type Host struct {
	Federation *federation.Federation
	Auth       *certs.Authenticator
	Outbound   *outbound.Policy
	// BaseURL is https://host:port as clients reach it.
	BaseURL   string
	BodyBytes int64
	Nesting   int
	Log       *slog.Logger
}

// Call is a request whose caller is known.
type Call struct {
	*soap.Message
	Request *http.Request
	// Who has no Name if the caller is a stranger to a public service.
	Who certs.Identity
	// Generation is that of the operation, or else of its addressing headers.
	Generation *wsrf.Generation
}

// Service answers a call. Its error is a *soap.Fault, a *job.Error, or the gateway's own.
type Service func(ctx context.Context, c *Call) (*etree.Element, error)

// Handle serves a service to those whom the site maps, or if it is public to anybody.
func (h *Host) Handle(service Service, public bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "This is a WSRF service. POST a SOAP message.", http.StatusMethodNotAllowed)
			return
		}
		c := &Call{Request: r, Generation: wsrf.Draft}
		var reply *etree.Element
		err := h.read(c, public)
		if err == nil {
			reply, err = service(r.Context(), c)
		}
		if err == nil {
			err = c.Reply(w, Action(c.Body, reply), reply)
		} else {
			audit.From(r.Context()).Refuse(audit.Event{}, RefusalOf(err))
			fault := h.Fault(c.Generation, c.Body, err)
			h.Log.Info("a WSRF request was refused", "path", r.URL.Path, "client", r.RemoteAddr, "who", c.Who.Name, "reason", fault.Reason)
			err = c.Refuse(w, wsrf.FaultAction, fault)
		}
		if err != nil {
			h.Log.Debug("a WSRF client left before its reply", "client", r.RemoteAddr, "error", err)
		}
	})
}

// Action is the wsa:Action of a reply.
func Action(request, reply *etree.Element) string {
	if g := wsrf.GenerationOf(request); g != nil {
		return g.Action(reply)
	}
	return reply.NamespaceURI() + "/" + reply.Tag
}

func (h *Host) read(c *Call, public bool) error {
	var unknown error
	c.Who, unknown = h.Auth.Request(c.Request)
	trail := audit.From(c.Request.Context())
	defer func() {
		if unknown == nil {
			trail.Identify(c.Who)
		}
	}()
	limits := soap.Limits{MaxBytes: h.BodyBytes, BytesSetting: "limits.body_bytes", MaxDepth: h.Nesting, DepthSetting: "limits.nesting"}
	if unknown != nil && h.BodyBytes > strangerBytes {
		limits.MaxBytes, limits.BytesSetting = strangerBytes, "for a caller with no mapped certificate"
	}
	var fault *soap.Fault
	if c.Message, fault = soap.Read(c.Request.Body, c.Request.Header.Get("Content-Type"), limits); fault != nil {
		return job.Errorf(job.Invalid, "%s", fault.Reason)
	}
	trail.Asks(path.Base(c.Request.URL.Path) + " " + c.Body.Tag)
	if fault := c.CheckHeaders("ResourceID", subscriptionKey, "DelegationKey"); fault != nil {
		return fault
	}
	if g := wsrf.GenerationOf(c.Body); g != nil {
		c.Generation = g
	} else if slices.ContainsFunc(c.Headers, func(e *etree.Element) bool { return e.NamespaceURI() == soap.Addressing.URI }) {
		c.Generation = wsrf.Standard
	}
	if token, err := c.UsernameToken(); err != nil {
		unknown = err
	} else if token != nil {
		c.Who, unknown = h.Auth.Password(token.Username, token.Password)
	}
	if unknown != nil && !public {
		return job.Errorf(job.Denied, "%v", unknown)
	}
	return nil
}

// RefusalOf is job.AsError for an error that may be a SOAP fault.
func RefusalOf(err error) *job.Error {
	if fault, ok := errors.AsType[*soap.Fault](err); ok {
		return job.Errorf(job.Invalid, "%s", fault.Reason)
	}
	return job.AsError(err)
}

// Fault puts an error in WSRF's form. The operation may be nil.
func (h *Host) Fault(g *wsrf.Generation, operation *etree.Element, err error) *soap.Fault {
	if fault, ok := errors.AsType[*soap.Fault](err); ok {
		return fault
	}
	refusal := job.AsError(err)
	if refusal.Code == job.NotFound {
		return g.Unknown(operation.NotNil(), refusal.Message)
	}
	fault := g.Fault(g.Faults.Name("BaseFault"), "%s", refusal.Message)
	if refusal.Code == job.Internal {
		h.Log.Error("a WSRF request failed", "operation", operation.NotNil().Tag, "error", err)
		fault.Code = soap.Server
	}
	// The schema puts the code before the description.
	code := g.Faults.NewText("ErrorCode", string(refusal.Code))
	code.CreateAttr("dialect", soap.Gridgate.URI)
	fault.Detail.InsertChildAt(1, code)
	return fault
}

// Standard answers an operation of WSRF or WS-Notification on a resource, and refuses any other.
func (c *Call) Standard(resource *wsrf.Resource) (*etree.Element, error) {
	if wsrf.GenerationOf(c.Body) == nil {
		return nil, job.Errorf(job.Unsupported, "this service has no operation {%s}%s", c.Body.NamespaceURI(), c.Body.Tag)
	}
	return resource.Serve(c.Body)
}

// Job is Federation.Job, for which one that has been destroyed no longer exists.
func (h *Host) Job(ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) {
	j, err := h.Federation.Job(ctx, who, id)
	if err == nil && !j.DestroyAt.IsZero() && !j.DestroyAt.After(time.Now()) {
		return nil, job.Errorf(job.NotFound, "job %s has been destroyed", id)
	}
	return j, err
}

// JobLifetime lets jobs be destroyed together, which cancels them first.
func (h *Host) JobLifetime(ctx context.Context, who certs.Identity, end time.Time, ids ...job.ID) *wsrf.Lifetime {
	return &wsrf.Lifetime{End: end, Set: func(end time.Time) (time.Time, error) {
		for _, id := range ids {
			if _, err := h.Federation.DestroyAt(ctx, who, id, end); err != nil && !job.HasCode(err, job.NotFound) {
				return end, err
			}
		}
		return end, nil
	}}
}

// longestKept bounds the life of a resource that is given no end.
const longestKept = 31 * 24 * time.Hour

// Bounded is when a resource that is asked to last until end will end.
func Bounded(end time.Time) time.Time {
	if latest := time.Now().Add(longestKept); end.IsZero() || end.After(latest) {
		return latest
	}
	return end
}

// ResourceLifetime lets a stored resource be destroyed, or kept for longer.
func (h *Host) ResourceLifetime(ctx context.Context, who certs.Identity, r *federation.Resource) *wsrf.Lifetime {
	return &wsrf.Lifetime{End: r.Expires, Set: func(end time.Time) (time.Time, error) {
		end = Bounded(end)
		return end, h.Federation.EditResource(ctx, who, r.Kind, r.ID, func(r *federation.Resource) error {
			r.Expires = end
			return nil
		})
	}}
}
