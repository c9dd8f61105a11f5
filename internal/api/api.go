// Package api serves the JSON API under /api/v1, which openapi.yaml describes. The HTTPS listener and the admin socket
// each give it their own way to tell who is calling.
package api

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/brokerhttp"
	"gridgate/internal/files"
	"gridgate/internal/history"
	"gridgate/internal/httpjson"
	"gridgate/internal/usage"
)

// front names the API in a job's record.
const front = "api"

// Options configures the handler.
type Options struct {
	Federation *federation.Federation
	Identify   httpjson.Identify
	Whois      func(ctx context.Context, subject string) certs.Explanation
	Files      *files.Handler
	Reporter   usage.Reporter
	History    *history.Recorder
	// Name is the site's.
	Name         string
	Descriptions brokerhttp.DescriptionLimits
	IDsPerQuery  int
	// Candid tells callers the causes of the gateway's own faults, which are otherwise only logged.
	Candid bool
	Log    *slog.Logger
}

type handler struct {
	Options
	router *mux.Router
}

// call is a request whose caller is known.
type call struct {
	http.ResponseWriter
	request *http.Request
	who     certs.Identity
	query   *query
}

func (c *call) pathValue(name string) string { return mux.Vars(c.request)[name] }

func (c *call) jobID() job.ID { return job.ID(c.pathValue("id")) }

// operation answers a call, unless it returns an error.
type operation func(context.Context, *call) error

// NewHandler serves every path under /api. Where a browser can reach it, it must be inside console.Guard.
func NewHandler(options Options) *mux.Router {
	h := &handler{Options: options, router: mux.NewRouter().SkipClean(true)}
	const get, post = http.MethodGet, http.MethodPost
	h.router.HandleFunc(protocol.Root+"/openapi.json", serveDocument).Methods(get)
	h.route(get, "/me", replying(h.caller))
	h.route(get, "/site", replying(h.site))
	h.route(get, "/history", replying(h.history), "span")

	h.route(get, "/jobs", replying(h.search), "q", "id", "name", "owner", "state", "backend", "sweep", "members", "limit", "scan", "cursor")
	h.route(post, "/jobs", h.submit, "hold", "array", "array_start", "array_step")
	h.route(get, "/jobs/{id}", replying(h.detail))
	h.route(http.MethodDelete, "/jobs/{id}", h.clean)
	for _, action := range []protocol.Action{protocol.Cancel, protocol.Suspend, protocol.Resume, protocol.Release, protocol.Rerun} {
		h.route(post, "/jobs/{id}/"+string(action), replying(func(ctx context.Context, c *call) (job.Summary, error) {
			return h.act(ctx, c.who, action, c.jobID())
		}))
	}
	h.route(get, "/jobs/{id}/wait", replying(h.waitForJob), "timeout_s", "while")
	h.route(get, "/jobs/{id}/why", replying(h.why))
	h.route(get, "/jobs/{id}/description", replying(h.description))
	h.route(get, "/jobs/{id}/output/{stream}", h.output, "offset", "limit", "timeout_s")
	h.route(get, "/jobs/{id}/files/{path:.*}", h.file)
	h.route(http.MethodPut, "/jobs/{id}/files/{path:.*}", h.file)
	h.route(post, "/wait", replying(h.waitForJobs))
	h.route(post, "/control", h.control)
	h.route(get, "/changes", replying(h.changes), "cursor", "timeout_s")

	h.route(get, "/reservations", replying(h.reservations), "all")
	h.route(get, "/availability", replying(h.availability), "start", "end", "queue")
	h.route(get, "/usage", h.usage, usage.Parameters()...)
	h.route(get, "/usage/totals", replying(h.usageTotals), "from", "to")

	h.route(post, "/backends/{name}/drain", forAdmins(certs.Cancel, replying(h.drain(true))))
	h.route(post, "/backends/{name}/resume", forAdmins(certs.Cancel, replying(h.drain(false))))
	h.route(post, "/whois", forAdmins(certs.Read, replying(h.whois)))
	h.route(get, "/replicas", forAdmins(certs.Read, replying(h.replicas)))
	h.route(get, "/leases", forAdmins(certs.Read, replying(h.leases)))
	h.route(http.MethodDelete, "/leases/{account}", forAdmins(certs.Modify, replying(h.endLease)))

	h.router.NotFoundHandler, h.router.MethodNotAllowedHandler = http.HandlerFunc(h.astray), http.HandlerFunc(h.astray)
	return h.router
}

// route serves an operation that takes these query parameters, and no others.
func (h *handler) route(method, path string, serve operation, parameters ...string) {
	h.router.HandleFunc(protocol.Root+path, func(w http.ResponseWriter, r *http.Request) {
		who, admitted := httpjson.Admit(w, r, h.Identify)
		if !admitted {
			return
		}
		query, err := parseQuery(r.URL.RawQuery, parameters)
		if err == nil {
			err = serve(r.Context(), &call{w, r, who, query})
		}
		if err != nil {
			httpjson.Refuse(w, r, h.Log.With("who", who.Name), h.worded(err))
		}
	}).Methods(method)
}

// worded is an error as this handler's callers may know it.
func (h *handler) worded(err error) error {
	if _, known := errors.AsType[*job.Error](err); h.Candid && !known {
		return job.Errorf(job.Internal, "%v", err)
	}
	return err
}

// replying is for an operation whose reply is one JSON value.
func replying[T any](answer func(context.Context, *call) (T, error)) operation {
	return func(ctx context.Context, c *call) error {
		body, err := answer(ctx, c)
		if err == nil {
			httpjson.Reply(c, http.StatusOK, body)
		}
		return err
	}
}

func forAdmins(right certs.Right, serve operation) operation {
	return func(ctx context.Context, c *call) error {
		if !c.who.Admin {
			return job.Errorf(job.Denied, "only an admin may do that")
		}
		if err := c.who.Need(right); err != nil {
			return err
		}
		return serve(ctx, c)
	}
}

// astray answers a request that no route takes.
func (h *handler) astray(w http.ResponseWriter, r *http.Request) {
	allowed := slices.DeleteFunc([]string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}, func(method string) bool {
		other, match := *r, mux.RouteMatch{}
		other.Method = method
		return !h.router.Match(&other, &match) || match.MatchErr != nil
	})
	if len(allowed) == 0 {
		httpjson.Reply(w, http.StatusNotFound, job.Errorf(job.NotFound, "there is nothing at %.100q: %s/openapi.json lists the routes", r.URL.Path, protocol.Root))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	httpjson.Reply(w, http.StatusMethodNotAllowed, job.Errorf(job.Invalid, "this path takes %s, not %.20s", strings.Join(allowed, " or "), r.Method))
}
