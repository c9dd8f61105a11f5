// Package files serves jobs' session directories at /jobs/ID/files/PATH. Every file is opened as the job's
// account, and no path or link leads out of the directory.
package files

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/runas"
)

// stallTimeout is how long a client may take nothing. A transfer that moves has no time limit.
const stallTimeout = 2 * time.Minute

// Jobs is the part of *federation.Federation that the handler uses.
type Jobs interface {
	Workspace(ctx context.Context, who certs.Identity, id job.ID) (*federation.Workspace, error)
	Redeem(ctx context.Context, id job.ID, area federation.Area, pass string) (certs.Identity, error)
	Uploaded(ctx context.Context, who certs.Identity, id job.ID, path string, size int64) (*job.Job, error)
}

// Options configures the handler.
type Options struct {
	Federation Jobs
	Auth       *certs.Authenticator
	// MaxBytes bounds all that is uploaded for one job.
	MaxBytes int64
	Log      *slog.Logger
}

// Handler serves session directories.
type Handler struct {
	Options
	uploads uploads
}

// NewHandler serves GET, HEAD and PUT. It verifies the client's certificate, password or pass on each request.
func NewHandler(options Options) *Handler {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &Handler{Options: options}
}

// call is a request whose caller is known.
type call struct {
	http.ResponseWriter
	request *http.Request
	who     certs.Identity
	id      job.ID
	area    federation.Area
	dialect Dialect
	// name is a clean path from the area's folder, which is ".".
	name string
}

func (c *call) pathIn(w *federation.Workspace) runas.Path {
	if c.area == federation.ControlArea {
		return runas.Path{Root: w.Control, Name: c.name}
	}
	return runas.Path{Root: w.Session, Name: c.name}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{ResponseWriter: w, request: r, dialect: Dialect{Stored: http.StatusCreated}}
	Disarm(w)
	if err := h.serve(c); err != nil {
		h.refuse(c, err)
	}
}

func (h *Handler) serve(c *call) (err error) {
	if err = c.parsePath(); err != nil {
		return err
	}
	if c.who, err = h.authenticate(c); err != nil {
		return err
	}
	audit.From(c.request.Context()).Identify(c.who)
	switch c.request.Method {
	case http.MethodGet, http.MethodHead:
		return h.get(c)
	case http.MethodPut:
		return h.put(c)
	}
	c.Header().Set("Allow", "GET, HEAD, PUT")
	return refusef(http.StatusMethodNotAllowed, "a job's files take GET, HEAD and PUT")
}

func (h *Handler) authenticate(c *call) (certs.Identity, error) {
	// The control folder holds the job's proxy, so nothing but a backend's pass opens it.
	if query := c.request.URL.Query(); query.Has("pass") || c.area == federation.ControlArea {
		return h.Federation.Redeem(c.request.Context(), c.id, c.area, query.Get("pass"))
	}
	who, err := h.Auth.Request(c.request)
	switch {
	case errors.Is(err, certs.ErrBusy):
		return who, refusef(http.StatusServiceUnavailable, "%v", err)
	case err != nil && c.request.Header.Get("Authorization") == "" && !errors.Is(err, certs.ErrNoProof):
		return who, refusef(http.StatusForbidden, "%v", err) // a certificate that will not do
	case err != nil:
		c.Header()["Www-Authenticate"] = []string{`Basic realm="gridgate", charset="UTF-8"`, `Bearer realm="gridgate"`}
		return who, refusef(http.StatusUnauthorized, "%v", err)
	}
	return who, nil
}

var filesPath = regexp.MustCompile(`(?s)^/+jobs/([^/]+)/(files|control)(?:/(.*))?$`)

func (c *call) parsePath() error {
	m := filesPath.FindStringSubmatch(c.request.URL.Path)
	if m == nil {
		return refusef(http.StatusNotFound, "a job's files are at /jobs/ID/files/PATH")
	}
	c.id, c.area = job.ID(m[1]), federation.Area(m[2])
	return c.setName(m[3])
}

func (c *call) setName(name string) error {
	switch {
	case strings.Contains(name, "\x00"):
		return refusef(http.StatusBadRequest, "the path holds a NUL byte")
	case slices.Contains(strings.Split(name, "/"), ".."):
		return refusef(http.StatusForbidden, "the path may not hold \"..\": it must stay in the job's session directory")
	}
	c.name = path.Clean("./" + name)
	return nil
}
