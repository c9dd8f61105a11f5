package bes

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/soap"
	"gridgate/translators"
)

func (h *handler) offers(ctx context.Context, c *call, reply *etree.Element) error {
	inquiry, err := inquiryIn(c.Body)
	if err != nil {
		return err
	}
	definition := c.Body.SelectElement("JobDefinition")
	if definition == nil || len(c.Body.ChildElements()) > 1 {
		return blame("JobDefinition", job.Invalid, "GetOffers takes one JobDefinition, and nothing beside it")
	}
	if err := h.checkSize(definition, soap.Marshal(definition)); err != nil {
		return err
	}
	if inquiry.Spec, err = translators.FromJSDL(definition); err != nil {
		return err
	}
	translators.TakeUploads(&inquiry.Spec)
	offers, err := h.Federation.Offers(ctx, c.who, inquiry)
	if err != nil {
		return translators.BlameJSDL(definition, err)
	}
	protocol.WriteOffers(reply, offers)
	return nil
}

func inquiryIn(request *etree.Element) (inquiry federation.Inquiry, err error) {
	firm, within := request.SelectAttrValue("firm", "false"), request.SelectAttrValue("within", "0")
	if !slices.Contains([]string{"true", "false", "1", "0"}, firm) {
		return inquiry, blame(request.Tag, job.Invalid, "firm must be true or false, and is %.40q", firm)
	}
	seconds, err := strconv.ParseFloat(within, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 {
		return inquiry, blame(request.Tag, job.Invalid, "within must be a number of seconds, and is %.40q", within)
	}
	return federation.Inquiry{Firm: soap.True(firm), Within: time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))}, nil
}
