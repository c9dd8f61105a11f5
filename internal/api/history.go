package api

import (
	"cmp"
	"context"

	"gridgate/certs"
	"gridgate/internal/history"
)

func (h *handler) history(_ context.Context, c *call) (history.Series, error) {
	if err := c.who.Need(certs.Read); err != nil {
		return history.Series{}, err
	}
	return h.History.Series(cmp.Or(c.query.Get("span"), "1h"))
}
