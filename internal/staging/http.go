package staging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
)

const (
	maxRedirects = 10
	// askFirstAbove is the size past which an upload waits to hear whether it is wanted, or wanted elsewhere.
	// A server that answers a larger one unread resets the connection, which can lose its answer.
	askFirstAbove = 64 << 10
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
	reply, err := h.ask(ctx, e, to.visit)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusOK {
		if err := to.expect(reply.ContentLength); err != nil {
			return err
		}
		if err := to.visit.offer(versionOf(reply), isCommon(e, reply), dateOf(reply)); err != nil {
			return err
		}
	}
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

// list reads the JSON with which a gridgate describes a folder of a job. HTTP itself has no listing.
func (h *httpScheme) list(ctx context.Context, e *endpoint) ([]entry, error) {
	reply, err := h.follow(ctx, e, request{method: http.MethodGet, url: e.url})
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, statusError(reply)
	}
	text, err := io.ReadAll(io.LimitReader(reply.Body, maxListingBytes))
	if err != nil {
		return nil, h.dialer.classify(err)
	}
	var listing []struct {
		Name         string
		Dir, Special bool
	}
	if reply.Header.Get("Content-Disposition") != "" || json.Unmarshal(text, &listing) != nil {
		return nil, errors.New("the server sent no listing: over HTTP, only a gridgate's directories can be fetched")
	}
	var entries []entry
	for _, found := range listing {
		if !found.Special {
			entries = append(entries, entry{name: found.Name, folder: found.Dir})
		}
	}
	return entries, nil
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
	if err == nil && upload.askFirst && reply.StatusCode == http.StatusExpectationFailed {
		reply.Body.Close()
		upload.askFirst = false
		reply, err = h.follow(ctx, e, upload)
	}
	if e.transfer.GASS && e.url.Scheme == "http" && from.size() == 0 && errors.Is(err, io.EOF) {
		return nil // a GASS server makes the empty file, then hangs up without a reply
	}
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if onlyIfNew && reply.StatusCode == http.StatusPreconditionFailed {
		return errExists
	}
	return storedOrError(reply, from)
}

func storedOrError(reply *http.Response, sent *source) error {
	switch {
	case reply.StatusCode/100 != 2:
		return statusError(reply)
	case sent.size() > 0 && !sent.drained.Load():
		return fmt.Errorf("the server answered %d before it had taken the whole file", reply.StatusCode)
	}
	return nil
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
		case !sameSite(r.url, next):
			r.login = nil
		}
		r.url = next
	}
	return nil, fmt.Errorf("the request was redirected more than %d times", maxRedirects)
}

// sameSite says whether a login may follow a redirect: to the same server, or from its http port to its https one.
func sameSite(from, to *url.URL) bool {
	upgraded := from.Port() == "" && to.Port() == "" && strings.EqualFold(from.Hostname(), to.Hostname())
	return upgraded || address(from) == address(to)
}

func redirects(status int, method string) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return status == http.StatusSeeOther && method != http.MethodPut
}
