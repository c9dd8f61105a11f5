package api

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"runtime/debug"
	"slices"

	"golang.org/x/sync/errgroup"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/audit"
	"gridgate/internal/httpjson"
)

// changesAtOnce is how many of a request's changes share one sync.
const changesAtOnce = 128

// action is what can be done to a job, and the states in which a request that names no ids looks for jobs.
type action struct {
	do     func(*federation.Federation, context.Context, certs.Identity, job.ID) (*job.Job, error)
	states []job.State
}

var actions = map[protocol.Action]action{
	protocol.Cancel:  {(*federation.Federation).Cancel, slices.DeleteFunc(job.States(), job.State.Final)},
	protocol.Suspend: {(*federation.Federation).Suspend, []job.State{job.Running}},
	protocol.Resume:  {(*federation.Federation).Resume, []job.State{job.Suspended}},
	protocol.Release: {release, []job.State{job.Held}},
	protocol.Rerun:   {(*federation.Federation).Restart, []job.State{job.Finished, job.Failed}},
	protocol.Clean:   {clean, []job.State{job.Finished, job.Failed, job.Cancelled}},
}

// release refuses a sweep's member, on which it would have no effect.
func release(f *federation.Federation, ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) { //nolint:revive // as a method expression has them
	j, err := f.Release(ctx, who, id)
	if sweep, _, isMember := id.InSweep(); isMember && err == nil {
		return nil, job.Errorf(job.WrongState, "job %s is held and released with its sweep: release %s", id, sweep)
	}
	return j, err
}

// clean returns the job as it was.
func clean(f *federation.Federation, ctx context.Context, who certs.Identity, id job.ID) (*job.Job, error) { //nolint:revive // as a method expression has them
	j, err := f.Job(ctx, who.Reading(), id)
	if err != nil {
		return nil, err
	}
	return j, f.Clean(ctx, who, id)
}

func (h *handler) act(ctx context.Context, who certs.Identity, name protocol.Action, id job.ID) (job.Summary, error) {
	j, err := actions[name].do(h.Federation, ctx, who, id)
	switch {
	case err != nil:
		return job.Summary{}, err
	case name == protocol.Clean:
		return j.Summary(), nil
	}
	return h.summaryFor(ctx, who, j)
}

// summaryFor is for a job that a change has returned, which has the backends' own names even where those are hidden.
func (h *handler) summaryFor(ctx context.Context, who certs.Identity, j *job.Job) (job.Summary, error) {
	if a := j.Attempt(); a == nil || h.Federation.Shown(who, a.Backend) == a.Backend {
		return j.Summary(), nil
	}
	j, err := h.Federation.Job(context.WithoutCancel(ctx), who.Reading(), j.ID)
	if err != nil {
		return job.Summary{}, err
	}
	return j.Summary(), nil
}

func (h *handler) clean(ctx context.Context, c *call) error {
	err := h.Federation.Clean(ctx, c.who, c.jobID())
	if err == nil {
		c.WriteHeader(http.StatusNoContent)
	}
	return err
}

// result is how one job of a request has fared.
type result struct {
	place   int
	id      job.ID
	summary job.Summary
	err     error
}

// forEach hands a panic back to its caller, where package http lets it end one request and not the gateway.
func forEach[T any](items []T, do func(T)) {
	var doing errgroup.Group
	doing.SetLimit(changesAtOnce)
	for _, item := range items {
		doing.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
			}()
			do(item)
			return nil
		})
	}
	if err := doing.Wait(); err != nil {
		panic(err)
	}
}

func (h *handler) replyForEach(ctx context.Context, c *call, status int, results []result) {
	outcome, logged := protocol.Outcome{Jobs: []job.Summary{}}, false
	for _, r := range results {
		if r.err == nil {
			outcome.Jobs = append(outcome.Jobs, listed(r.summary))
			continue
		}
		refusal := job.AsError(h.worded(r.err))
		if refusal.Code == job.Internal && !logged && ctx.Err() == nil {
			h.Log.Error("part of a request failed", "path", c.request.URL.Path, "who", c.who.Name, "error", r.err)
			logged = true
		}
		audit.From(ctx).Refuse(audit.Event{Job: r.id}, refusal)
		status, outcome.Refusals = http.StatusMultiStatus, append(outcome.Refusals, protocol.Refusal{Index: r.place, ID: r.id, Error: *refusal})
	}
	httpjson.Reply(c, status, outcome)
}

func (h *handler) control(ctx context.Context, c *call) error {
	order, err := bodyOf[protocol.Control](c)
	if err != nil {
		return err
	}
	results, err := h.targetsOf(ctx, c.who, order)
	if err != nil {
		return err
	}
	turns := make([]*result, len(results))
	for i := range results {
		turns[i] = &results[i]
	}
	if order.Action == protocol.Cancel {
		slices.Reverse(turns) // so that a freed slot starts no job that is about to be cancelled
	}
	forEach(turns, func(r *result) { r.summary, r.err = h.act(ctx, c.who, order.Action, r.id) })
	if len(order.IDs) == 0 {
		results = slices.DeleteFunc(results, func(r result) bool { return job.HasCode(r.err, job.WrongState) || job.HasCode(r.err, job.NotFound) })
	}
	h.replyForEach(ctx, c, http.StatusOK, results)
	return nil
}

// targetsOf lists the jobs that an order names, or else those that it picks, the oldest first.
func (h *handler) targetsOf(ctx context.Context, who certs.Identity, order protocol.Control) (targets []result, err error) {
	action, known := actions[order.Action]
	switch picks := order.All || order.Owner != "" || order.Backend != ""; {
	case !known:
		return nil, job.Errorf(job.Invalid, "action must be one of %s, and is %.40q", spell(slices.Sorted(maps.Keys(actions))), order.Action)
	case picks == (len(order.IDs) > 0): // a script's empty list must not stand for every job
		return nil, job.Errorf(job.Invalid, "name the jobs either by ids, or with owner, backend or all")
	case !picks:
		places, err := h.distinct(ctx, order.IDs)
		for _, place := range places {
			targets = append(targets, result{place: place, id: order.IDs[place]})
		}
		return targets, err
	}
	search := federation.Search{Owner: order.Owner, Backend: order.Backend, States: action.states, Limit: protocol.LongestScan, Scan: protocol.LongestScan}
	for more := true; more && err == nil; more = search.Cursor != "" {
		search.Cursor, err = h.Federation.Search(ctx, who, search, func(j *job.Job) { targets = append(targets, result{id: j.ID}) })
	}
	if err != nil {
		return nil, err
	}
	slices.Reverse(targets)
	for i := range targets {
		targets[i].place = i
	}
	return targets, makeRoom(ctx, len(targets))
}
