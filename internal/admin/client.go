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
	"slices"
	"strconv"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
)

// ErrNoGateway says that nothing listens at the socket.
var ErrNoGateway = errors.New("no gateway answers")

// Client talks to the gateway at a socket's path.
type Client struct{ Socket string }

// Selection picks jobs to cancel: those listed, or else the unfinished ones that the filter admits.
type Selection struct {
	IDs    []job.ID
	Filter federation.Filter
}

// Drainage is a backend, and whether it is to be drained or resumed.
type Drainage struct {
	Backend string
	Drained bool
}

// Jobs lists jobs, oldest first.
func (c Client) Jobs(ctx context.Context, filter federation.Filter) ([]job.Summary, error) {
	query := url.Values{
		"owner": {filter.Owner}, "backend": {filter.Backend},
		"limit": {strconv.Itoa(protocol.LargestPage)}, "scan": {strconv.Itoa(protocol.LongestScan)},
	}
	for _, state := range job.States() {
		if filter.Unfinished && !state.Final() {
			query.Add("state", string(state))
		}
	}
	for jobs := []job.Summary{}; ; {
		page, err := protocol.Call[protocol.Page](ctx, c.send, protocol.Request{Path: "/jobs", Query: query})
		if jobs = append(jobs, page.Jobs...); err != nil || page.Next == "" {
			slices.Reverse(jobs)
			return jobs, err
		}
		query.Set("cursor", page.Next)
	}
}

// Job describes one job.
func (c Client) Job(ctx context.Context, id job.ID) (protocol.Detail, error) {
	return protocol.Call[protocol.Detail](ctx, c.send, protocol.Request{Path: protocol.JobPath(id)})
}

// Cancel cancels jobs.
func (c Client) Cancel(ctx context.Context, selection Selection) (protocol.Outcome, error) {
	order := protocol.Control{
		Action: protocol.Cancel, IDs: selection.IDs, Owner: selection.Filter.Owner, Backend: selection.Filter.Backend, All: len(selection.IDs) == 0,
	}
	return protocol.Call[protocol.Outcome](ctx, c.send, protocol.Request{Method: http.MethodPost, Path: "/control", Body: order})
}

// Site returns the slots and the backends.
func (c Client) Site(ctx context.Context) (federation.Snapshot, error) {
	return protocol.Call[federation.Snapshot](ctx, c.send, protocol.Request{Path: "/site"})
}

// Drain drains or resumes a backend, and returns the site as that leaves it.
func (c Client) Drain(ctx context.Context, drainage Drainage) (federation.Snapshot, error) {
	path := "/backends/" + url.PathEscape(drainage.Backend) + map[bool]string{true: "/drain", false: "/resume"}[drainage.Drained]
	return protocol.Call[federation.Snapshot](ctx, c.send, protocol.Request{Method: http.MethodPost, Path: path})
}

// Replicas lists those that are running.
func (c Client) Replicas(ctx context.Context) ([]federation.ReplicaStatus, error) {
	return protocol.Call[[]federation.ReplicaStatus](ctx, c.send, protocol.Request{Path: "/replicas"})
}

// Leases lists the pool accounts that are taken.
func (c Client) Leases(ctx context.Context) ([]federation.Lease, error) {
	return protocol.Call[[]federation.Lease](ctx, c.send, protocol.Request{Path: "/leases"})
}

// Release frees a pool account.
func (c Client) Release(ctx context.Context, account string) (federation.Lease, error) {
	return protocol.Call[federation.Lease](ctx, c.send, protocol.Request{Method: http.MethodDelete, Path: "/leases/" + url.PathEscape(account)})
}

// Whois explains how a name, a chain of certificates in PEM or a token is mapped.
func (c Client) Whois(ctx context.Context, name string) (certs.Explanation, error) {
	return protocol.Call[certs.Explanation](ctx, c.send, protocol.Request{Method: http.MethodPost, Path: "/whois", Body: protocol.Whois{Subject: name}})
}

// Usage opens a report, for a query that usage.ParseQuery reads.
func (c Client) Usage(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	response, err := protocol.Client(c.send).Open(ctx, protocol.Request{Path: "/usage", Query: query})
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// call is the other end of route.
func call[Out, In any](ctx context.Context, c Client, verb string, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	response, err := c.respond(ctx, verb, body)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&out)
	return out, err
}

func (c Client) respond(ctx context.Context, verb string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "/"+verb, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.send(request)
	if err == nil && response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, protocol.RefusalIn(response)
	}
	return response, err
}

func (c Client) send(request *http.Request) (*http.Response, error) {
	request.URL.Scheme, request.URL.Host = "http", "gateway"
	return (&http.Transport{DialContext: c.dial, DisableKeepAlives: true}).RoundTrip(request)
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
