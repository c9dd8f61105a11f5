package bes

import (
	"context"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
)

func (h *handler) restart(ctx context.Context, c *call, reply *etree.Element) error {
	return h.confirmEach(ctx, c, reply, "Restarted", func(id job.ID) error {
		_, err := h.Federation.Restart(ctx, c.who, id)
		return err
	})
}

// mostVerdicts bounds a reply, which has one for each job and each backend.
const mostVerdicts = 200_000

func (h *handler) explain(ctx context.Context, c *call, reply *etree.Element) error {
	activities, err := h.activities(c, reply)
	given := 0
	for _, a := range activities {
		var verdicts []job.Verdict
		if given >= mostVerdicts {
			a.err = job.Errorf(job.Invalid, "the reply has reached %d verdicts: ask about this job in another request", mostVerdicts)
		} else if a.err == nil {
			verdicts, a.err = h.Federation.Why(ctx, c.who, a.id)
		}
		given += len(verdicts)
		protocol.AddVerdicts(a.response, verdicts)
		h.addFault(c, a.response, a.err)
	}
	return err
}
