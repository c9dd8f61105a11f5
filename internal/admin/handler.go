package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/usage"
)

// cancelWidth is how many cancellations share one sync.
const cancelWidth = 128

// Detail is all that an admin can see of a job.
type Detail struct {
	job.Summary
	Front    string        `json:"front"`
	Account  string        `json:"account"`
	Session  string        `json:"session_dir,omitempty"`
	Spec     job.Spec      `json:"spec"`
	Attempts []job.Attempt `json:"attempts"`
	History  []job.Event   `json:"history"`
}

// Selection picks jobs to cancel: those listed, or else the unfinished ones that the filter admits.
type Selection struct {
	IDs    []job.ID
	Filter federation.Filter
}

// Cancellation is how a Selection fared.
type Cancellation struct {
	Jobs     []job.Summary
	Refusals []string
}

// Drainage is a backend, and whether it is to be drained or resumed.
type Drainage struct {
	Backend string
	Drained bool
}

type service struct {
	*federation.Federation
	log *slog.Logger
}

// NewHandler serves a listener from Listen, on a server whose ConnContext is NotePeer.
func NewHandler(f *federation.Federation, whois func(context.Context, string) certs.Explanation, reporter func() usage.Reporter, log *slog.Logger) *http.ServeMux {
	s, routes := service{f, log}, http.NewServeMux()
	route(routes, "jobs", s.jobs)
	route(routes, "job", s.job)
	route(routes, "cancel", s.cancel)
	route(routes, "drain", s.drain)
	route(routes, "site", func(ctx context.Context, _ certs.Identity, _ struct{}) (federation.Snapshot, error) {
		return f.Site(ctx)
	})
	route(routes, "replicas", func(ctx context.Context, _ certs.Identity, _ struct{}) ([]federation.ReplicaStatus, error) {
		return f.Replicas(ctx)
	})
	route(routes, "whois", func(ctx context.Context, _ certs.Identity, text string) (certs.Explanation, error) {
		return whois(ctx, text), nil
	})
	leases := federation.Leases{Federation: f}
	route(routes, "leases", func(ctx context.Context, _ certs.Identity, _ struct{}) ([]federation.Lease, error) {
		return leases.List(ctx)
	})
	route(routes, "release", func(ctx context.Context, _ certs.Identity, account string) (*federation.Lease, error) {
		lease, err := leases.End(ctx, account)
		if err == nil {
			audit.From(ctx).Did(audit.Event{Action: "release-account", Target: account})
		}
		return lease, err
	})
	handle(routes, "usage", func(w http.ResponseWriter, r *http.Request, who certs.Identity) error {
		return reporter().Serve(w, r, who)
	})
	return routes
}

// handle serves one verb. Its errors go to an admin, so they are given in full.
func handle(routes *http.ServeMux, verb string, serve func(http.ResponseWriter, *http.Request, certs.Identity) error) {
	routes.HandleFunc("POST /"+verb, func(w http.ResponseWriter, r *http.Request) {
		trail := audit.From(r.Context())
		trail.Asks(verb)
		who, err := identify(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		trail.Identify(who)
		if err := serve(w, r, who); err != nil {
			trail.Refuse(audit.Event{}, job.AsError(err))
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		}
	})
}

// route is handle for a verb that takes and gives one JSON value.
func route[In, Out any](routes *http.ServeMux, verb string, serve func(context.Context, certs.Identity, In) (Out, error)) {
	handle(routes, verb, func(w http.ResponseWriter, r *http.Request, who certs.Identity) error {
		var in In
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			return err
		}
		out, err := serve(r.Context(), who, in)
		if err == nil {
			_ = json.NewEncoder(w).Encode(out) // the client sees a reply that is cut short
		}
		return err
	})
}

func (s service) jobs(ctx context.Context, who certs.Identity, filter federation.Filter) ([]job.Summary, error) {
	summaries := []job.Summary{}
	for j, err := range s.Jobs(ctx, who, filter) {
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, j.Summary())
	}
	return summaries, nil
}

func (s service) job(ctx context.Context, who certs.Identity, id job.ID) (Detail, error) {
	j, err := s.Job(ctx, who, id)
	if err != nil {
		return Detail{}, err
	}
	detail := Detail{
		Summary: j.Summary(), Front: j.Front, Account: j.Account, Spec: j.Spec.Expand(job.Readable),
		Attempts: append([]job.Attempt{}, j.Attempts...), History: j.History,
	}
	if w, err := s.Workspace(ctx, who, id); err == nil {
		detail.Session = w.Session
	}
	return detail, nil
}

func (s service) drain(ctx context.Context, who certs.Identity, drainage Drainage) (federation.Snapshot, error) {
	if err := s.SetDrained(ctx, who, drainage.Backend, drainage.Drained); err != nil {
		return federation.Snapshot{}, err
	}
	return s.Site(ctx)
}

func (s service) cancel(ctx context.Context, who certs.Identity, selection Selection) (Cancellation, error) {
	ids := selection.IDs
	if len(ids) == 0 {
		selection.Filter.Unfinished = true
		unfinished, err := s.jobs(ctx, who, selection.Filter)
		if err != nil {
			return Cancellation{}, err
		}
		for _, summary := range unfinished {
			ids = append(ids, summary.ID)
		}
	}
	var mu sync.Mutex
	var cancelling errgroup.Group
	cancelling.SetLimit(cancelWidth)
	result := Cancellation{Jobs: []job.Summary{}}
	// Youngest first, so that a freed slot starts no job that is about to be cancelled.
	for _, id := range slices.Backward(ids) {
		cancelling.Go(func() error {
			j, err := s.Cancel(ctx, who, id)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				result.Jobs = append(result.Jobs, j.Summary())
			case len(selection.IDs) > 0 || !job.HasCode(err, job.WrongState):
				audit.From(ctx).Refuse(audit.Event{Job: id}, job.AsError(err))
				result.Refusals = append(result.Refusals, err.Error())
			}
			return nil
		})
	}
	err := cancelling.Wait()
	slices.SortFunc(result.Jobs, func(a, b job.Summary) int { return cmp.Compare(a.ID, b.ID) })
	s.log.Info("an admin cancelled jobs", "by", who.Name, "count", len(result.Jobs))
	return result, err
}
