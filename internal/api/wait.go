package api

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/audit"
)

func hasEnded(j *job.Job) bool { return j.State.Final() }

func (h *handler) waitForJob(ctx context.Context, c *call) (job.Summary, error) {
	timeout, while := c.query.timeout(protocol.LongestWait), c.query.states("while")
	if c.query.err != nil {
		return job.Summary{}, c.query.err
	}
	waiting, cancel := patience(ctx, timeout)
	defer cancel()
	j, err := h.Federation.Wait(waiting, c.who, c.jobID(), func(j *job.Job) bool {
		return hasEnded(j) || (len(while) > 0 && !slices.Contains(while, j.State))
	})
	if j == nil {
		return job.Summary{}, err
	}
	return j.Summary(), nil
}

func (h *handler) waitForJobs(ctx context.Context, c *call) (waited protocol.Waited, err error) {
	wait, err := bodyOf[protocol.Wait](c)
	if err != nil {
		return waited, err
	}
	timeout := *cmp.Or(wait.TimeoutSeconds, new(protocol.LongestWait.Seconds()))
	if len(wait.IDs) == 0 || timeout < 0 {
		return waited, job.Errorf(job.Invalid, "ids must name at least one job, and timeout_s may not be negative")
	}
	places, err := h.distinct(ctx, wait.IDs)
	if err != nil {
		return waited, err
	}
	ids := make([]job.ID, len(places))
	for i, place := range places {
		ids[i] = wait.IDs[place]
	}
	// A first look refuses an unknown id at once, wherever it stands.
	waited, unfinished, err := h.look(ctx, c.who, ids, wait.Any)
	if err != nil || waited.Done {
		return waited, err
	}
	waiting, cancel := patience(ctx, timeout)
	defer cancel()
	if wait.Any {
		_, err = h.Federation.WaitForAny(waiting, c.who, unfinished, hasEnded)
	}
	for i := 0; i < len(unfinished) && !wait.Any && err == nil; i++ {
		_, err = h.Federation.Wait(waiting, c.who, unfinished[i], hasEnded)
	}
	if err != nil && !ranOut(waiting, err) {
		return waited, err
	}
	waited, _, err = h.look(context.WithoutCancel(ctx), c.who, ids, wait.Any)
	return waited, err
}

func (h *handler) look(ctx context.Context, who certs.Identity, ids []job.ID, oneIsEnough bool) (waited protocol.Waited, unfinished []job.ID, err error) {
	for _, id := range ids {
		j, err := h.Federation.Job(ctx, who, id)
		if err != nil {
			return waited, nil, err
		}
		if waited.Jobs = append(waited.Jobs, listed(j.Summary())); !hasEnded(j) {
			unfinished = append(unfinished, id)
		}
	}
	waited.Done = len(unfinished) == 0 || (oneIsEnough && len(unfinished) < len(ids))
	return waited, unfinished, nil
}

func (h *handler) changes(ctx context.Context, c *call) (protocol.Changes, error) {
	timeout, cursor := c.query.timeout(protocol.LongestWait), c.query.integer("cursor", 0, 0, math.MaxInt64)
	if err := cmp.Or(c.query.err, c.who.Need(certs.Read)); err != nil {
		return protocol.Changes{}, err
	}
	waiting, cancel := patience(ctx, timeout)
	defer cancel()
	audit.From(ctx).Waits()
	news, err := h.Federation.Changes(waiting, c.who, uint64(cursor))
	if news.Unknown && ranOut(waiting, err) { // the time was too short even to learn where the feed stands
		news, err = h.Federation.Changes(ctx, c.who, 0)
	}
	return protocol.Changes{Cursor: strconv.FormatUint(news.Cursor, 10), IDs: orEmpty(news.Changed), Unknown: news.Unknown}, err
}
