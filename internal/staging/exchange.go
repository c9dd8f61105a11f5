package staging

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/staging/cache"
)

// request is one HTTP request, which can be sent more than once.
type request struct {
	method    string
	url       *url.URL
	body      *source
	login     *job.Login
	onlyIfNew bool
	askFirst  bool
	// unless is a version that need not be sent.
	unless *cache.Version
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
	return e.secure(conn, u, cred, func(chain []*x509.Certificate) error { return h.trust.VerifyWebHost(chain, u.Hostname()) })
}

func (e *endpoint) secure(conn net.Conn, u *url.URL, cred *certs.Credential, verify func([]*x509.Certificate) error) (net.Conn, error) {
	config := certs.ClientConfig(cred, verify)
	config.ServerName = u.Hostname()
	if show := config.GetClientCertificate; show != nil {
		config.GetClientCertificate = func(asked *tls.CertificateRequestInfo) (*tls.Certificate, error) {
			e.showedProxy = true
			return show(asked)
		}
	}
	secured := tls.Client(conn, config)
	if err := secured.Handshake(); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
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
	req := &http.Request{
		Method: r.method, URL: r.url, Header: http.Header{"User-Agent": {"gridgate"}},
		// Without these, the transport sends the body whatever the answer to Expect.
		ProtoMajor: 1, ProtoMinor: 1, Close: true,
	}
	if r.login != nil && r.login.Token != "" {
		req.Header.Set("Authorization", "Bearer "+r.login.Token)
	} else if r.login != nil {
		req.SetBasicAuth(r.login.User, r.login.Password)
	}
	if r.askFirst {
		req.Header.Set("Expect", "100-continue")
	}
	if r.onlyIfNew {
		req.Header.Set("If-None-Match", "*")
	}
	if r.unless != nil && r.unless.Tag != "" {
		req.Header.Set("If-None-Match", r.unless.Tag)
	} else if r.unless != nil {
		req.Header.Set("If-Modified-Since", r.unless.Modified.UTC().Format(http.TimeFormat))
	}
	if r.body != nil && r.body.size() > 0 {
		req.Body, req.ContentLength = io.NopCloser(r.body.open()), r.body.size()
	}
	return req
}
