package staging

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
)

const (
	maxRedirects = 10
	// askFirstAbove is the size past which an upload waits to hear whether it is wanted, or wanted elsewhere.
	askFirstAbove = 1 << 20
)

// httpScheme serves http and https: GET and PUT.
type httpScheme struct {
	dialer *dialer
	trust  *certs.Trust
}

func (h *httpScheme) check(e *endpoint) (err error) {
	if e.url, err = parseNetworkURL(e.transfer.URL); err != nil {
		return err
	}
	return checkHost(e.url, h.dialer.policy.Check)
}

func (h *httpScheme) supports(_ *endpoint, creation job.Creation) bool { return creation != job.Append }

func (h *httpScheme) get(ctx context.Context, e *endpoint, to *sink) error {
	reply, err := h.follow(ctx, e, request{method: http.MethodGet, url: e.url})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	return h.receive(reply, to)
}

func (h *httpScheme) receive(reply *http.Response, to *sink) error {
	// Another success, such as "accepted" or "partial content", does not carry the file.
	if reply.StatusCode != http.StatusOK && reply.StatusCode != http.StatusNonAuthoritativeInfo {
		return statusError(reply)
	}
	if err := to.expect(reply.ContentLength); err != nil {
		return err
	}
	_, err := io.Copy(to, reply.Body)
	return h.dialer.classify(err)
}

func (h *httpScheme) put(ctx context.Context, e *endpoint, from *source, creation job.Creation) error {
	onlyIfNew := creation == job.DontOverwrite
	if onlyIfNew { // many servers ignore If-None-Match
		reply, err := h.follow(ctx, e, request{method: http.MethodHead, url: e.url})
		if err != nil {
			return err
		}
		reply.Body.Close()
		if reply.StatusCode == http.StatusOK {
			return errExists
		}
		if t, ok := errors.AsType[*transient](statusError(reply)); ok {
			return t
		}
	}
	upload := request{method: http.MethodPut, url: e.url, body: from, onlyIfNew: onlyIfNew, askFirst: from.size() > askFirstAbove}
	reply, err := h.follow(ctx, e, upload)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if onlyIfNew && reply.StatusCode == http.StatusPreconditionFailed {
		return errExists
	}
	return storedOrError(reply)
}

func storedOrError(reply *http.Response) error {
	if reply.StatusCode/100 == 2 {
		return nil
	}
	return statusError(reply)
}

// statusError leaves out the server's own words, which may repeat the query.
func statusError(reply *http.Response) error {
	err := fmt.Errorf("the server answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
	switch reply.StatusCode {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusServiceUnavailable:
		seconds, _ := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16) // without one, back off as usual
		return &transient{cause: err, declined: true, after: time.Duration(seconds) * time.Second}
	case http.StatusInternalServerError, http.StatusBadGateway, http.StatusGatewayTimeout:
		return &transient{cause: err}
	}
	return err
}

type request struct {
	method    string
	url       *url.URL
	body      *source
	login     *job.Login
	onlyIfNew bool
	askFirst  bool
}

// follow sends a request, and sends it again wherever it is redirected. http.Client would turn a redirected
// PUT into a GET and report success, and would put the URL in its errors.
func (h *httpScheme) follow(ctx context.Context, e *endpoint, r request) (*http.Response, error) {
	r.login = loginOf(e.transfer)
	for range maxRedirects + 1 {
		conn, err := h.connect(ctx, e, r.url)
		if err != nil {
			return nil, h.dialer.classify(err)
		}
		reply, err := h.exchange(ctx, conn, r)
		if err != nil || !redirects(reply.StatusCode, r.method) {
			return reply, err
		}
		reply.Body.Close()
		next, err := reply.Location()
		switch {
		case err != nil || next.Hostname() == "":
			return nil, errors.New("the server redirected the request without a valid URL")
		case next.Scheme != "https" && (next.Scheme != "http" || r.url.Scheme == "https"):
			return nil, fmt.Errorf("a redirect from %s to %s is not followed", r.url.Scheme, redact(next.String()))
		case address(next) != address(r.url):
			r.login = nil
		}
		r.url = next
	}
	return nil, fmt.Errorf("the request was redirected more than %d times", maxRedirects)
}

func redirects(status int, method string) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return status == http.StatusSeeOther && method != http.MethodPut
}

func (h *httpScheme) connect(ctx context.Context, e *endpoint, u *url.URL) (net.Conn, error) {
	conn, err := h.dialer.dial(ctx, address(u))
	if err != nil || u.Scheme != "https" {
		return conn, err
	}
	cred := e.workspace.Credential
	if cred != nil && time.Now().After(cred.NotAfter()) {
		cred = nil // a server that does not need it might still refuse it
	}
	return secure(conn, u, cred, func(chain []*x509.Certificate) error { return h.verifyHost(chain, u.Hostname()) })
}

func secure(conn net.Conn, u *url.URL, cred *certs.Credential, verify func([]*x509.Certificate) error) (net.Conn, error) {
	config := certs.ClientConfig(cred, verify)
	config.ServerName = u.Hostname()
	secured := tls.Client(conn, config)
	if err := secured.Handshake(); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}

// verifyHost accepts a server that the trust directory or the system's roots vouch for.
func (h *httpScheme) verifyHost(chain []*x509.Certificate, host string) error {
	gridErr := h.trust.VerifyHost(chain, host)
	if gridErr == nil || len(chain) == 0 {
		return gridErr
	}
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{DNSName: host, Intermediates: intermediates})
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return gridErr
	}
	return err
}

// exchange sends one request on conn, which is closed with the reply's body. No connection is kept, since
// each is made with one job's credential.
func (h *httpScheme) exchange(ctx context.Context, conn net.Conn, r request) (*http.Response, error) {
	connected := func(context.Context, string, string) (net.Conn, error) { return conn, nil }
	transport := &http.Transport{
		DialContext: connected, DialTLSContext: connected, DisableKeepAlives: true,
		DisableCompression: true, ExpectContinueTimeout: time.Second, MaxResponseHeaderBytes: 1 << 20,
	}
	reply, err := transport.RoundTrip(r.build().WithContext(ctx))
	if err != nil {
		conn.Close()
		return nil, h.dialer.classify(err)
	}
	return reply, nil
}

func (r request) build() *http.Request {
	req := &http.Request{Method: r.method, URL: r.url, Header: http.Header{"User-Agent": {"gridgate"}}}
	if r.login != nil {
		req.SetBasicAuth(r.login.User, r.login.Password)
	}
	if r.askFirst {
		req.Header.Set("Expect", "100-continue")
	}
	if r.onlyIfNew {
		req.Header.Set("If-None-Match", "*")
	}
	if r.body != nil && r.body.size() > 0 {
		req.Body, req.ContentLength = io.NopCloser(r.body.open()), r.body.size()
	}
	return req
}
