package bes

import (
	"context"
	"io"
	"net/http"
)

// A password is inside the message, so a stranger's message must be parsed before it can be refused, and its
// tree is many times its size. Only a few large ones are therefore taken in at a time.
const (
	largeMessageBytes      = 256 << 10
	largeMessagesAtOneTime = 2
)

// rationedBody waits for a turn before it reads on past largeMessageBytes.
type rationedBody struct {
	io.Reader
	ctx     context.Context
	turns   chan struct{}
	read    int64
	hasTurn bool
}

// bodyOf is the request's body, rationed unless it is small or a certificate or token vouches for it. Call done once it is parsed.
func (h *handler) bodyOf(r *http.Request) (body io.Reader, done func()) {
	if r.ContentLength >= 0 && r.ContentLength <= largeMessageBytes {
		return r.Body, func() {}
	}
	if _, err := h.Auth.Request(r); err == nil {
		return r.Body, func() {}
	}
	rationed := &rationedBody{Reader: r.Body, ctx: r.Context(), turns: h.turns}
	return rationed, func() {
		if rationed.hasTurn {
			<-h.turns
		}
	}
}

func (b *rationedBody) Read(p []byte) (int, error) {
	if b.read >= largeMessageBytes && !b.hasTurn {
		select {
		case b.turns <- struct{}{}:
			b.hasTurn = true
		case <-b.ctx.Done():
			return 0, b.ctx.Err()
		}
	}
	n, err := b.Reader.Read(p)
	b.read += int64(n)
	return n, err
}
