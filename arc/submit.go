package arc

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/overload"
	"gridgate/translators"
)

// What the front remembers of a job.
const (
	rerunsNote = "arc.reruns"
	logDirNote = "arc.logdir"
)

func (h *handler) submit(c *call, body []byte) error {
	requests, err := h.readRequests(c.request.Context(), body)
	if err != nil {
		return err
	}
	var parts map[int]outcome
	if c.query("instances") == "" {
		parts = h.submitParts(c, requests)
	} else if requests, err = h.instances(c, requests); err != nil {
		return err
	}
	return c.replyForEach(len(requests), true, func(i int, part *etree.Element) {
		made, isPart := parts[i]
		if !isPart {
			made.id, made.err = h.submitOne(c.request.Context(), c, requests[i])
		}
		if made.err != nil {
			refused := h.explain(made.err)
			audit.From(c.request.Context()).Refuse(audit.Event{}, refused)
			h.Log.Info("an ARC job was refused", "who", c.who.Name, "reason", refused.Message)
			status := http.StatusInternalServerError
			if refused.Code == job.Closed {
				status = http.StatusServiceUnavailable
			}
			addNumber(part, "status-code", status)
			addText(part, "reason", refused.Message)
			return
		}
		addNumber(part, "status-code", http.StatusCreated)
		addText(part, "reason", "Created")
		addText(part, "id", string(made.id))
		addText(part, "state", "ACCEPTING") // HTCondor requires this one
	})
}

func (h *handler) readRequests(ctx context.Context, body []byte) (requests []translators.ARCRequest, err error) {
	err = overload.From(ctx).Expand(ctx, h.Limits.DescriptionBytes, func(limit int64) bool {
		var fault error
		requests, fault = translators.ReadARC(body, translators.RSLOptions{MaxDepth: h.Limits.Nesting, MaxBytes: limit, MaxJobs: h.Limits.JobsPerRequest})
		if fault != nil {
			// Clients show only the reasons that come with a job.
			requests = []translators.ARCRequest{{Err: fault}}
		}
		return slices.ContainsFunc(requests, func(r translators.ARCRequest) bool { return overload.Outgrew(r.Err) })
	})
	return requests, err
}

// instances copies the one description, as often as is asked and the limits allow.
func (h *handler) instances(c *call, requests []translators.ARCRequest) ([]translators.ARCRequest, error) {
	wanted, errWanted := strconv.Atoi(c.query("instances"))
	least, errLeast := strconv.Atoi(cmp.Or(c.query("instances_min"), "1"))
	switch {
	case errWanted != nil || errLeast != nil || least < 1 || wanted < least:
		return nil, job.Errorf(job.Invalid, "instances and instances_min must be whole numbers above zero, and the first no less than the second")
	case len(requests) != 1:
		return nil, job.Errorf(job.Invalid, "instances takes one description, and there are %d", len(requests))
	case least > h.Limits.JobsPerRequest:
		return nil, job.Errorf(job.OverLimit, "instances_min is %d, and the limit is %d (limits.jobs_per_request)", least, h.Limits.JobsPerRequest)
	}
	if requests[0].Err != nil {
		wanted = 1
	}
	if ctx := c.request.Context(); wanted > overload.ManyItems {
		if err := overload.From(ctx).Enlarge(ctx); err != nil {
			return nil, err
		}
	}
	return slices.Repeat(requests, min(wanted, h.Limits.JobsPerRequest)), nil
}

func (h *handler) submitOne(ctx context.Context, c *call, request translators.ARCRequest) (job.ID, error) {
	d := request.Description
	switch {
	case request.Err != nil:
		return "", request.Err
	case d.Lifetime > int64(h.Limits.KeepFinished/time.Second):
		return "", job.Errorf(job.Unsupported, "the job's lifetime is longer than the %s for which the site keeps one (limits.keep_finished)", h.Limits.KeepFinished)
	}
	submission := federation.Submission{ID: h.Federation.NewID(), Spec: request.Spec, Front: front, Notes: map[string]string{}}
	spec, url := &submission.Spec, h.BaseURL+servicePath+"/rest/"+c.version+"/jobs/"+string(submission.ID)
	spec.Environment = map[string]string{
		"GRID_GLOBAL_JOBID": string(submission.ID), "GRID_GLOBAL_JOBURL": url, "GRID_GLOBAL_JOBHOST": h.Hostname, "GRID_GLOBAL_JOBINTERFACE": interfaceName,
	}
	maps.Copy(spec.Environment, request.Spec.Environment)
	if queue := c.query("queue"); len(spec.Queues) == 0 && queue != "" {
		spec.Queues = []string{queue}
	}
	if d.Reruns != nil {
		submission.Notes[rerunsNote] = strconv.FormatInt(*d.Reruns, 10)
	}
	if d.LogDirectory != "" {
		submission.Notes[logDirNote] = d.LogDirectory
	}
	if id := job.ID(cmp.Or(d.Delegation, c.query("delegation_id"))); id != "" {
		if err := h.useDelegation(ctx, c, id, &submission); err != nil {
			return "", err
		}
	}
	if d.DryRun {
		// As at A-REX, it is accepted and never starts.
		submission.PauseAt = job.BeforeStageIn
	}
	_, err := h.Federation.Submit(ctx, c.who, submission)
	return submission.ID, err
}
