// Package client talks to an ARC REST 1.0 service, such as A-REX or a gridgate. It speaks XML, since the shape
// of A-REX 6's JSON changes with the number of items.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"gridgate/certs"
)

const (
	// patience bounds a call, and a transfer's silence.
	patience = 2 * time.Minute
	// maxReplyBytes admits a large site's information document, or its list of a million jobs.
	maxReplyBytes = 128 << 20
	// xmlType must be exact: given a charset, A-REX ignores the body.
	xmlType = "application/xml"
)

// Options says where the service is, and who calls it.
type Options struct {
	// URL is https://host:port/arex. The path may be left out, or end in /rest/1.0.
	URL   string
	Trust *certs.Trust
	// Credential and Token are asked before each request. Either may be nil.
	Credential func() *certs.Credential
	Token      func() (string, error)
}

// Client is safe for concurrent use.
type Client struct {
	options    Options
	base, host string

	mu        sync.Mutex
	shown     *certs.Credential
	transport *http.Transport
}

// Error is the service's refusal of a request, or of one job in it.
type Error struct {
	Status int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (%d)", e.Reason, e.Status) }

// HasStatus reports whether err is an Error with that HTTP status.
func HasStatus(err error, status int) bool {
	refusal, refused := errors.AsType[*Error](err)
	return refused && refusal.Status == status
}

// New does not touch the network.
func New(options Options) (*Client, error) {
	site, err := url.Parse(options.URL)
	if err != nil || site.Scheme != "https" || site.Hostname() == "" || site.RawQuery != "" {
		return nil, fmt.Errorf("%q is not of the form https://host:port/arex", options.URL)
	}
	service := cmp.Or(strings.TrimSuffix(strings.TrimRight(site.EscapedPath(), "/"), "/rest/1.0"), "/arex")
	return &Client{options: options, host: site.Hostname(), base: "https://" + site.Host + service + "/rest/1.0/"}, nil
}

// Close drops the connections that are idle.
func (c *Client) Close() { c.connections().CloseIdleConnections() }

// connections starts afresh when the credential changes, since a connection keeps the one that opened it.
func (c *Client) connections() *http.Transport {
	var credential *certs.Credential
	if c.options.Credential != nil {
		credential = c.options.Credential()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.transport != nil && c.shown == credential {
		return c.transport
	}
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
	c.shown, c.transport = credential, &http.Transport{
		TLSClientConfig: c.options.Trust.HostClient(credential, c.host), MaxIdleConnsPerHost: 8, IdleConnTimeout: 30 * time.Second,
	}
	return c.transport
}

// lively puts off a timer for as long as bytes flow.
type lively struct {
	io.Reader
	silence *time.Timer
}

func (l lively) Read(p []byte) (int, error) {
	defer l.silence.Reset(patience)
	return l.Reader.Read(p)
}

// do gives read the body of a success. It follows no redirect: the credential is for this site alone.
func (c *Client) do(ctx context.Context, method, path string, body io.Reader, size int64, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the site has been silent for %s", patience)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, nil)
	if err != nil {
		return err
	}
	if request.Header.Set("Accept", xmlType); size > 0 {
		request.Body, request.ContentLength = io.NopCloser(lively{body, silence}), size
	}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", xmlType)
	}
	if c.options.Token != nil {
		token, err := c.options.Token()
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := c.connections().RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	const longestReason = 1 << 10
	if reply.StatusCode >= http.StatusMultipleChoices {
		// A-REX 6 has its words in the status line, and others in the body.
		text, _ := io.ReadAll(io.LimitReader(reply.Body, longestReason)) // the status says enough
		phrase := strings.TrimPrefix(reply.Status, strconv.Itoa(reply.StatusCode)+" ")
		return &Error{reply.StatusCode, cmp.Or(strings.Join(strings.Fields(string(text)), " "), phrase)}
	}
	if read != nil {
		err = read(lively{reply.Body, silence})
	}
	_, _ = io.CopyN(io.Discard, reply.Body, longestReason) // only so that the connection is used again
	return err
}

// call decodes the reply to a POST of body, or to a GET if there is none.
func call[Reply any](ctx context.Context, c *Client, path string, body []byte) (reply Reply, err error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	err = c.do(ctx, method, path, bytes.NewReader(body), int64(len(body)), func(r io.Reader) error {
		if err := xml.NewDecoder(io.LimitReader(r, maxReplyBytes)).Decode(&reply); err != nil {
			return fmt.Errorf("the reply from %s is not that of an ARC service: %w", c.base+path, err)
		}
		return nil
	})
	return reply, err
}
