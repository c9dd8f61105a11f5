package client

import (
	"context"
	"errors"
	"fmt"
	"net"

	"gridgate/certs/gsi"
	"gridgate/gram/protocol"
)

// connection carries one request, and is closed when its context ends.
type connection struct {
	*gsi.Conn
	contact protocol.Contact
	// release stops the watch on the context, and cause is why that ended.
	release func() bool
	cause   func() error
}

func dial(ctx context.Context, contact protocol.Contact, handshake func(net.Conn) (*gsi.Conn, error)) (*connection, error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", contact.Address())
	if err != nil {
		return nil, err
	}
	conn, err := handshake(raw)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", contact.Address(), err)
	}
	release := context.AfterFunc(ctx, func() { raw.Close() })
	return &connection{Conn: conn, contact: contact, release: release, cause: ctx.Err}, nil
}

func (c *connection) close() {
	c.release()
	c.Close()
}

func (c *connection) ask(request protocol.Request) ([]byte, error) {
	if err := request.Write(c, c.contact.Host); err != nil {
		return nil, c.unanswered(err)
	}
	return c.readReply()
}

func (c *connection) readReply() ([]byte, error) {
	body, err := protocol.ReadReply(c.Reader())
	if _, refused := errors.AsType[*protocol.Error](err); err != nil && !refused {
		return nil, c.unanswered(err)
	}
	return body, err
}

func (c *connection) unanswered(err error) error {
	if ended := c.cause(); ended != nil {
		err = ended
	}
	return fmt.Errorf("%w: %w", ErrUnanswered, err)
}
