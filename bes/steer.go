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

func (h *handler) explain(ctx context.Context, c *call, reply *etree.Element) error {
	activities, err := h.activities(c)
	h.respondToEach(ctx, c, reply, activities, func(a activity, response *etree.Element) error {
		if a.err != nil {
			return a.err
		}
		verdicts, err := h.Federation.Why(ctx, c.who, a.id)
		protocol.AddVerdicts(response, verdicts)
		return err
	})
	return err
}
