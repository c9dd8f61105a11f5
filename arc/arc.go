// Package arc serves NorduGrid's ARC REST interface, versions 1.0 and 1.1, as a compute element. It holds no
// job state.
package arc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/files"
	"gridgate/internal/info"
	"gridgate/internal/overload"
)

// front is the name under which the federation knows this protocol's jobs.
const front = "arc"

const (
	servicePath   = info.ARCPath
	interfaceName = info.ARCInterface
)

// Options configures the handler.
type Options struct {
	Federation *federation.Federation
	Auth       *certs.Authenticator
	Trust      *certs.Trust
	Keys       *certs.KeyPool
	Files      *files.Handler
	Info       *info.Publisher
	// BaseURL is https://host:port as clients reach it.
	Hostname, BaseURL string
	Limits            Limits
	Log               *slog.Logger
}

// Limits bounds a request. Every field must be set.
type Limits struct {
	BodyBytes, DescriptionBytes          int64
	Nesting, JobsPerRequest, IDsPerQuery int
	KeepFinished                         time.Duration
}

type handler struct{ Options }

// NewHandler serves the paths for which Serves is true.
func NewHandler(options Options) http.Handler {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &handler{options}
}

// segment cuts the next one from a path. Real clients send paths with //.
func segment(path string) (first, rest string) {
	first, rest, _ = strings.Cut(strings.TrimLeft(path, "/"), "/")
	return first, strings.TrimLeft(rest, "/")
}

// Serves reports whether a URL's path lies under /arex.
func Serves(path string) bool {
	service, _ := segment(path)
	return service == "arex" && path[0] == '/'
}

// call is one request.
type call struct {
	http.ResponseWriter
	request    *http.Request
	parameters url.Values
	who        certs.Identity
	version    string
	// rest is the path past the collection's name.
	rest string
	// tally counts a reply about many jobs.
	tally overload.Tally
}

func (c *call) query(name string) string { return c.parameters.Get(name) }

// refusal is an error with its own HTTP status.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refusef(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var statuses = map[job.Code]int{
	job.Invalid: http.StatusBadRequest, job.Denied: http.StatusForbidden, job.NotFound: http.StatusNotFound,
	job.WrongState: http.StatusConflict, job.OverLimit: http.StatusRequestEntityTooLarge, job.Closed: http.StatusServiceUnavailable,
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{ResponseWriter: w, request: r, parameters: r.URL.Query()}
	if action := c.query("action"); action != "" {
		audit.From(r.Context()).Asks(r.Method + " " + r.URL.Path + "?action=" + action)
	}
	err := h.serve(c)
	if err == nil {
		return
	}
	refused, hasStatus := errors.AsType[*refusal](err)
	if !hasStatus {
		known := h.explain(err)
		refused = &refusal{cmp.Or(statuses[known.Code], http.StatusInternalServerError), known.Message}
	}
	h.Log.Info("an ARC request was refused", "path", r.URL.Path, "client", r.RemoteAddr, "who", c.who.Name, "reason", refused.message)
	http.Error(w, refused.message, refused.status)
}

// explain logs what the caller may not see.
func (h *handler) explain(err error) *job.Error {
	known := job.AsError(err)
	if known.Code == job.Internal {
		h.Log.Error("an ARC request failed", "error", err)
	}
	return known
}

func (h *handler) serve(c *call) (err error) {
	_, path := segment(c.request.URL.Path)
	kind, path := segment(path)
	c.version, path = segment(path)
	collection, rest := segment(path)
	if c.rest = rest; kind != "rest" {
		return refusef(http.StatusNotFound, "the ARC REST interface is at %s/rest; EMI-ES is not served", servicePath)
	}
	if c.version == "" {
		versions := etree.NewElement("versions")
		addText(versions, "version", "1.0")
		addText(versions, "version", "1.1")
		return c.reply(http.StatusOK, versions)
	}
	if c.version != "1.0" && c.version != "1.1" {
		return refusef(http.StatusNotFound, "there is no version %.20q, but there are 1.0 and 1.1", c.version)
	}
	// The site's description is public, as on every other interface.
	if c.who, err = h.authenticate(c.request); collection == "info" {
		return h.info(c)
	}
	switch {
	case err != nil:
		return err
	case collection == "jobs" && c.rest == "":
		return h.jobs(c)
	case collection == "jobs":
		return h.jobPart(c)
	case collection == "delegations":
		return h.delegations(c)
	}
	return refusef(http.StatusNotFound, "there are info, jobs and delegations, but no %.40q", collection)
}

func (h *handler) info(c *call) error {
	if !c.reads() {
		return c.wrongMethod(http.MethodGet, http.MethodHead)
	}
	if schema := c.query("schema"); schema != "" && schema != "glue2" {
		return refusef(http.StatusNotImplemented, "there is no schema %.40q, but there is glue2", schema)
	}
	document, err := h.Info.Document(c.request.Context(), c.who.Backends)
	if err != nil {
		return err
	}
	return c.reply(http.StatusOK, document)
}

func (h *handler) authenticate(r *http.Request) (certs.Identity, error) {
	who, err := h.Auth.Request(r)
	if errors.Is(err, certs.ErrBusy) {
		return who, job.Errorf(job.Closed, "%v", err)
	} else if err != nil {
		return who, job.Errorf(job.Denied, "%v", err)
	}
	audit.From(r.Context()).Identify(who)
	return who, nil
}

// body reads a whole request. Its content type means nothing, since clients send none or a wrong one.
func (h *handler) body(c *call) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(c.request.Body, h.Limits.BodyBytes+1))
	if err != nil {
		return nil, job.Errorf(job.Invalid, "the request was cut short: %v", err)
	}
	if int64(len(body)) > h.Limits.BodyBytes {
		return nil, job.Errorf(job.OverLimit, "the request is larger than the limit of %d bytes (limits.body_bytes)", h.Limits.BodyBytes)
	}
	return body, nil
}

func (c *call) wrongMethod(allowed ...string) error {
	c.Header().Set("Allow", strings.Join(allowed, ", "))
	return refusef(http.StatusMethodNotAllowed, "this resource takes %s", strings.Join(allowed, ", "))
}

func (c *call) reads() bool {
	return c.request.Method == http.MethodGet || c.request.Method == http.MethodHead
}
