package bes

import (
	"context"
	"strconv"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
)

func (h *handler) share(ctx context.Context, c *call, reply *etree.Element) error {
	share, err := h.Federation.Share(ctx, c.who, c.Body.SelectAttrValue("sender", ""), c.Body.SelectAttrValue("queue", ""))
	protocol.WriteShare(reply, share)
	return err
}

func (h *handler) changes(ctx context.Context, c *call, reply *etree.Element) error {
	cursor, err := strconv.ParseUint(c.Body.SelectAttrValue("cursor", "0"), 10, 64)
	if err != nil {
		return blame(c.Body.Tag, job.Invalid, "the cursor must be 0, or that of an earlier reply")
	}
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	news, err := h.Federation.Changes(ctx, c.who, cursor)
	protocol.WriteNews(reply, news)
	return err
}
