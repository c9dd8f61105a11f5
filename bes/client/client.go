// Package client talks to an OGSA-BES endpoint: a gridgate, or any other. A site's refusal is a *job.Error;
// any other error means that no answer came.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/soap"
)

const (
	connectTimeout = 30 * time.Second
	// replyTimeout outlasts the longest wait that the client asks for.
	replyTimeout  = 2 * time.Minute
	maxReplyBytes = 256 << 20
	// idleConnections spares a busy parent gateway its handshakes.
	idleConnections = 32
)

// Options says how to reach a site and who asks.
type Options struct {
	// TLS verifies the site, and holds the client's certificate if it has one.
	TLS *tls.Config
	// Login is for a client with no certificate. It is sent only over TLS.
	Login *soap.UsernameToken
	// Token is a bearer token, which is also sent only over TLS.
	Token string
	// TLSFor is TLS for another of a gridgate's brokers. With it, the client fails over along the site's list of them.
	TLSFor func(host string) *tls.Config
	// Brokers is that list as an earlier client last saw it.
	Brokers protocol.Registry
}

// Client is safe for concurrent use.
type Client struct {
	factory *url.URL
	login   *soap.UsernameToken
	token   string
	brokers brokers
}

// New makes a client for a BES endpoint's URL, or for a gateway's https://host:port.
func New(address string, options Options) (*Client, error) {
	factory, err := url.Parse(address)
	switch {
	case err != nil || factory.Hostname() == "" || factory.Scheme != "https" && factory.Scheme != "http":
		return nil, fmt.Errorf("%q is not a URL such as https://gate.example.org:8443", address)
	case factory.User != nil:
		return nil, errors.New("the URL may not hold a user name or password")
	case (options.Login != nil || options.Token != "") && factory.Scheme != "https":
		return nil, errors.New("a token or a password is sent only to an https URL")
	case strings.Trim(factory.Path, "/") == "":
		factory.Path = "/bes"
	}
	c := &Client{factory: factory, login: options.Login, token: options.Token}
	given := &broker{base: c.base(), host: factory.Host, http: newHTTP(options.TLS)}
	if c.brokers.given, c.brokers.order = given, []*broker{given}; factory.Scheme == "https" {
		c.brokers.tlsFor, c.brokers.patience = options.TLSFor, failoverTimeout
	}
	c.brokers.adopt(options.Brokers)
	return c, nil
}

func newHTTP(config *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext, TLSClientConfig: config,
			TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: replyTimeout,
			ExpectContinueTimeout: time.Second, IdleConnTimeout: connectTimeout, MaxIdleConnsPerHost: idleConnections,
		},
		// A redirect would carry the password to a host that nobody named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Close ends the idle connections, once a list of brokers that is on its way has come.
func (c *Client) Close() { c.brokers.close() }

// call sends a request, and returns the body of its reply.
func (c *Client) call(ctx context.Context, operation protocol.Operation, body *etree.Element, headers ...*etree.Element) (*etree.Element, error) {
	message := soap.Message{Body: body, Headers: headers}
	if message.Address(c.factory.String(), operation.Action()); c.login != nil {
		message.SignIn(*c.login)
	}
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.factory.String(), bytes.NewReader(message.Marshal()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", message.Version.ContentType())
	request.Header.Set("SOAPAction", `"`+operation.Action()+`"`)
	response, err := c.send(request, mayRepeat(operation, &message))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		return nil, fmt.Errorf("%s answered %s: %s", c.factory, response.Status, plainReason(response))
	}
	reply, unreadable := soap.Read(response.Body, response.Header.Get("Content-Type"), soap.Limits{MaxBytes: maxReplyBytes})
	switch {
	case unreadable != nil && response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s is not a BES endpoint: it answered %s", c.factory, response.Status)
	case unreadable != nil:
		return nil, fmt.Errorf("the reply from %s is not SOAP: %s", c.factory, unreadable.Reason)
	case reply.Fault() != nil:
		return nil, protocol.ReadFault(reply.Fault())
	case !operation.Is(reply.Body, operation.Name+"Response"):
		return nil, fmt.Errorf("%s answered %s with <%s>", c.factory, operation.Name, reply.Body.FullTag())
	}
	return reply.Body, nil
}

// Do sends a gridgate a request that is safe to repeat, with the client's credential. Its URL has only a path and a query.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	address, err := url.Parse(c.base() + request.URL.RequestURI())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	if request.URL = address; c.login != nil {
		request.SetBasicAuth(c.login.Username, c.login.Password)
	}
	return c.send(request, true)
}

func (c *Client) send(request *http.Request, repeatable bool) (*http.Response, error) {
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return c.brokers.send(request, repeatable)
}

// plainReason reads the text of a refusal that is not SOAP.
func plainReason(response *http.Response) string {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status says enough by itself
	return strings.TrimSpace(string(text))
}
