// Package client talks to a GRAM2 or GRAM5 site: a Globus gatekeeper, or a gridgate.
package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"gridgate/certs"
	"gridgate/certs/gsi"
	"gridgate/gram/protocol"
)

// ErrUnanswered marks an error that came after the request was sent, so the site may have acted on it.
var ErrUnanswered = errors.New("the site did not answer")

// Client acts as one person. Each call is a connection of its own, which ends with its context. A refusal
// by the site is a *protocol.Error.
type Client struct {
	Credential *certs.Credential
	Trust      *certs.Trust
	// FullProxy delegates proxies that can start jobs. The default is limited ones, as with globusrun.
	FullProxy bool
	// ProxyLife shortens the life of delegated proxies. Zero means as long as the credential's.
	ProxyLife time.Duration
}

// Submit delegates a proxy and asks for a job. The reply's Code is OK, AwaitingCommit for a two-phase job,
// or DryRunPassed, which has no contact.
func (c *Client) Submit(ctx context.Context, gatekeeper string, request protocol.JobRequest) (protocol.JobReply, error) {
	contact, err := protocol.ParseGatekeeper(gatekeeper)
	if err != nil {
		return protocol.JobReply{}, err
	}
	body, err := c.askGatekeeper(ctx, contact, c.delegation(), protocol.Request{Target: contact.Path, Body: request.Encode()})
	if err != nil {
		return protocol.JobReply{}, err
	}
	reply, err := protocol.ParseJobReply(body)
	switch {
	case err != nil:
		return protocol.JobReply{}, fmt.Errorf("%w clearly: %w", ErrUnanswered, err)
	case reply.Contact == "" && reply.Code != protocol.DryRunPassed:
		return protocol.JobReply{}, &protocol.Error{Code: reply.Code, Message: reply.Message}
	}
	return reply, nil
}

// Status asks after a job. A Globus site forgets one that has ended, unless it is two-phase, and then
// refuses the connection or answers UnknownJob.
func (c *Client) Status(ctx context.Context, job string) (protocol.Status, error) {
	return c.Query(ctx, job, protocol.Query{Verb: protocol.QueryStatus})
}

// Cancel ends a job.
func (c *Client) Cancel(ctx context.Context, job string) (protocol.Status, error) {
	return c.Query(ctx, job, protocol.Query{Verb: protocol.QueryCancel})
}

// Signal sends an order to a job. Globus wants some argument with the first four.
func (c *Client) Signal(ctx context.Context, job string, signal protocol.Signal, argument string) (protocol.Status, error) {
	return c.Query(ctx, job, protocol.Query{Verb: protocol.QuerySignal, Arguments: strconv.Itoa(int(signal)) + " " + argument})
}

// Query sends any query but a renewal.
func (c *Client) Query(ctx context.Context, job string, query protocol.Query) (protocol.Status, error) {
	conn, err := c.connectJob(ctx, job)
	if err != nil {
		return protocol.Status{}, err
	}
	defer conn.close()
	return statusOf(conn.ask(protocol.Request{Target: conn.contact.Path, Body: query.Encode()}))
}

// Renew replaces a job's proxy with one made from the client's credential.
func (c *Client) Renew(ctx context.Context, job string) error {
	conn, err := c.connectJob(ctx, job)
	if err != nil {
		return err
	}
	defer conn.close()
	request := protocol.Request{Target: conn.contact.Path, Body: protocol.Query{Verb: protocol.QueryRenew}.Encode()}
	if _, err := statusOf(conn.ask(request)); err != nil {
		return err
	}
	if err := conn.Renew(*c.delegation()); err != nil {
		return err
	}
	_, err = statusOf(conn.readReply())
	return err
}

func statusOf(body []byte, err error) (protocol.Status, error) {
	if err != nil {
		return protocol.Status{}, err
	}
	reply, err := protocol.ParseQueryReply(body)
	if err == nil && reply.Refusal != nil {
		return protocol.Status{}, reply.Refusal
	}
	return reply.Status, err
}

func (c *Client) delegation() *gsi.Delegation {
	return &gsi.Delegation{From: c.Credential, ProxyOptions: certs.ProxyOptions{Limited: !c.FullProxy, Lifetime: c.ProxyLife}}
}

func (c *Client) askGatekeeper(ctx context.Context, contact protocol.Contact, give *gsi.Delegation, request protocol.Request) ([]byte, error) {
	conn, err := dial(ctx, contact, func(raw net.Conn) (*gsi.Conn, error) {
		return gsi.ConnectGatekeeper(ctx, raw, c.tlsConfig(contact), give)
	})
	if err != nil {
		return nil, err
	}
	defer conn.close()
	return conn.ask(request)
}

func (c *Client) connectJob(ctx context.Context, job string) (*connection, error) {
	contact, err := protocol.ParseURL(job)
	if err != nil {
		return nil, err
	}
	return dial(ctx, contact, func(raw net.Conn) (*gsi.Conn, error) { return gsi.Connect(ctx, raw, c.tlsConfig(contact)) })
}

func (c *Client) tlsConfig(contact protocol.Contact) *tls.Config {
	switch {
	case contact.ServerHost != "":
		return c.Trust.HostClient(c.Credential, contact.ServerHost)
	case contact.ServerDN != "":
		return certs.ClientConfig(c.Credential, func(chain []*x509.Certificate) error {
			return c.Trust.VerifySubject(chain, contact.ServerDN)
		})
	}
	return c.Trust.OwnerClient(c.Credential)
}
