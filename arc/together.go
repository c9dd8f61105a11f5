package arc

import (
	"context"
	"slices"

	"gridgate/federation/job"
	"gridgate/translators"
)

// outcome is a new job's id, or why there is none.
type outcome struct {
	id  job.ID
	err error
}

// submitParts submits all of a request's jobs that start together, or none, and returns their outcomes by position.
// A description that cannot be read may have been meant as one of them.
func (h *handler) submitParts(c *call, requests []translators.ARCRequest) map[int]outcome {
	var parts []int
	var specs []*job.Spec
	for i := range requests {
		if spec := &requests[i].Spec; requests[i].Err == nil && spec.Wishes.Reservation != "" {
			parts, specs = append(parts, i), append(specs, spec)
		}
	}
	job.StartTogether("", specs)
	outcomes := map[int]outcome{}
	refused := slices.IndexFunc(requests, func(r translators.ARCRequest) bool { return r.Err != nil })
	for _, i := range parts {
		if refused >= 0 {
			break
		}
		id, err := h.submitOne(c.request.Context(), c, requests[i])
		if outcomes[i] = (outcome{id, err}); err != nil {
			refused = i
		}
	}
	for _, i := range parts {
		if refused < 0 || i == refused {
			continue
		}
		if id := outcomes[i].id; id != "" {
			_, _ = h.Federation.Cancel(context.WithoutCancel(c.request.Context()), c.who, id) // or else its barrier's time runs out
		}
		outcomes[i] = outcome{err: job.Errorf(job.Invalid, "its multi-job cannot start: job %d of the request was refused", refused+1)}
	}
	return outcomes
}
