package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
)

// ErrNoGateway says that nothing listens at the socket.
var ErrNoGateway = errors.New("no gateway answers")

// Client talks to the gateway at a socket's path.
type Client struct{ Socket string }

// Jobs lists jobs, oldest first.
func (c Client) Jobs(ctx context.Context, filter federation.Filter) ([]job.Summary, error) {
	return call[[]job.Summary](ctx, c, "jobs", filter)
}

// Job describes one job.
func (c Client) Job(ctx context.Context, id job.ID) (Detail, error) {
	return call[Detail](ctx, c, "job", id)
}

// Cancel cancels jobs.
func (c Client) Cancel(ctx context.Context, selection Selection) (Cancellation, error) {
	return call[Cancellation](ctx, c, "cancel", selection)
}

// Site returns the slots and the backends.
func (c Client) Site(ctx context.Context) (federation.Snapshot, error) {
	return call[federation.Snapshot](ctx, c, "site", struct{}{})
}

// Drain drains or resumes a backend, and returns the site as that leaves it.
func (c Client) Drain(ctx context.Context, drainage Drainage) (federation.Snapshot, error) {
	return call[federation.Snapshot](ctx, c, "drain", drainage)
}

// Replicas lists those that are running.
func (c Client) Replicas(ctx context.Context) ([]federation.ReplicaStatus, error) {
	return call[[]federation.ReplicaStatus](ctx, c, "replicas", struct{}{})
}

// Leases lists the pool accounts that are taken.
func (c Client) Leases(ctx context.Context) ([]federation.Lease, error) {
	return call[[]federation.Lease](ctx, c, "leases", struct{}{})
}

// Release frees a pool account.
func (c Client) Release(ctx context.Context, account string) (federation.Lease, error) {
	return call[federation.Lease](ctx, c, "release", account)
}

// Whois explains how a name, a chain of certificates in PEM or a token is mapped.
func (c Client) Whois(ctx context.Context, name string) (certs.Explanation, error) {
	return call[certs.Explanation](ctx, c, "whois", name)
}

// Usage opens a report, for a query that usage.ParseQuery reads.
func (c Client) Usage(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	return c.post(ctx, "usage?"+query.Encode(), nil)
}

func call[Out, In any](ctx context.Context, c Client, verb string, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	reply, err := c.post(ctx, verb, body)
	if err != nil {
		return out, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&out)
	return out, err
}

func (c Client) post(ctx context.Context, target string, body []byte) (io.ReadCloser, error) {
	response, err := c.respond(ctx, target, body)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (c Client) respond(ctx context.Context, target string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://gateway/"+target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: &http.Transport{DialContext: c.dial, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // the URL is made up
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(response.Body) // part of a reason is better than none
		return nil, errors.New(strings.TrimSpace(string(reason)))
	}
	return response, nil
}

func (c Client) dial(context.Context, string, string) (net.Conn, error) {
	conn, err := atSocket(c.Socket, func(addr *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, addr) })
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("only root and the gateway's own account may use %s", c.Socket)
	case err != nil:
		return nil, fmt.Errorf("%w at %s: start one with `gridgate serve`", ErrNoGateway, c.Socket)
	}
	return conn, nil
}
