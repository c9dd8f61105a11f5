package client

import (
	"context"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/soap"
)

// Offers asks a gridgate where a JobDefinition could run, the best first, and tells it how long ctx has left.
// With firm, it holds the best offer's slots.
func (c *Client) Offers(ctx context.Context, definition *etree.Element, firm bool) ([]job.Offer, error) {
	request := gg.New(protocol.GetOffers.Name)
	request.CreateAttr("firm", strconv.FormatBool(firm))
	if deadline, bounded := ctx.Deadline(); bounded {
		request.CreateAttr("within", strconv.FormatFloat(max(time.Until(deadline), time.Millisecond).Seconds(), 'f', 3, 64))
	}
	request.AddChild(soap.Detach(definition))
	reply, err := c.call(ctx, protocol.GetOffers, request)
	if err != nil {
		return nil, err
	}
	return protocol.ReadOffers(reply)
}
