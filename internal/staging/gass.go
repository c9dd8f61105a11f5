package staging

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	"gridgate/federation/job"
)

// errOrdinaryHost ends a handshake with a server that is not the owner's, but is the host that the URL names.
var errOrdinaryHost = errors.New("the server is an ordinary https host, not the owner's GASS server")

// ordinaryFor is how long that is remembered, so that live output does not ask again and again.
const ordinaryFor = time.Hour

// gassScheme talks to the file server of a Globus client, which proves to be the job's owner and so may be at
// a private address. RSL writes it and a web server alike, so one that proves to be the latter is left to web.
type gassScheme struct {
	web      *httpScheme
	ordinary sync.Map // of jobServer
}

type jobServer struct {
	job     job.ID
	address string
}

var (
	gassURL      = regexp.MustCompile(`(?s)^([^/]*//[^/?#]*)(.*)$`)
	gassTerminal = regexp.MustCompile(`^/+dev/std(out|err)$`)
	// unsafeInPath finds what cannot stand in a request line. Globus tools put file names in URLs unescaped.
	unsafeInPath = regexp.MustCompile(`%[0-9A-Fa-f]{2}|[^A-Za-z0-9/._~-]`)
)

func (g *gassScheme) check(e *endpoint) (err error) {
	m := gassURL.FindStringSubmatch(e.transfer.URL)
	if m == nil {
		return job.Errorf(job.Invalid, "the URL names no host")
	}
	if e.url, err = parseNetworkURL(m[1] + escapePath(m[2])); err != nil {
		return err
	}
	if e.workspace.Credential == nil {
		return job.Errorf(job.Invalid, "a GASS server can be reached only with a delegated proxy, and the job has none")
	}
	return checkHost(e.url, g.web.dialer.policy.CheckOwner)
}

func escapePath(path string) string {
	escaped := unsafeInPath.ReplaceAllStringFunc(path, func(found string) (spelled string) {
		if found[0] == '%' && len(found) > 1 {
			return found
		}
		for _, b := range []byte(found) {
			spelled += fmt.Sprintf("%%%02X", b)
		}
		return spelled
	})
	if escaped == "" || escaped[0] != '/' {
		return "/" + escaped
	}
	return escaped
}

func (g *gassScheme) isOrdinary(e *endpoint) bool {
	_, known := g.ordinary.Load(jobServer{e.workspace.Job.ID, address(e.url)})
	return known
}

// asWeb is the endpoint under the ordinary rules.
func (g *gassScheme) asWeb(e *endpoint) (*endpoint, error) {
	web := *e
	web.scheme, web.protocol = g.web, "https"
	return &web, g.web.check(&web)
}

func (g *gassScheme) supports(e *endpoint, creation job.Creation) bool {
	if g.isOrdinary(e) {
		return g.web.supports(e, creation)
	}
	return creation != job.DontOverwrite
}

func (g *gassScheme) get(ctx context.Context, e *endpoint, to *sink) error {
	reply, err := g.exchange(ctx, e, request{method: http.MethodGet, url: e.url})
	if errors.Is(err, errOrdinaryHost) {
		web, err := g.asWeb(e)
		if err != nil {
			return err
		}
		return g.web.get(ctx, web, to)
	}
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	to.visit.end() // a GASS server tells nothing of a file
	return g.web.receive(reply, to)
}

func (g *gassScheme) put(ctx context.Context, e *endpoint, from *source, creation job.Creation) error {
	err := g.putToOwner(ctx, e, from, creation)
	if !errors.Is(err, errOrdinaryHost) || e.inPieces {
		return err
	}
	web, err := g.asWeb(e)
	if err == nil {
		err = web.checkCreation(creation)
	}
	if err != nil {
		return err
	}
	return g.web.put(ctx, web, from, creation)
}

func (g *gassScheme) putToOwner(ctx context.Context, e *endpoint, from *source, creation job.Creation) error {
	terminal := gassTerminal.MatchString(e.url.Path)
	if terminal && from.size() == 0 {
		return nil
	}
	r := request{method: http.MethodPut, url: e.url, body: from}
	if creation == job.Append {
		r.method = http.MethodPost
		r.url = &url.URL{Scheme: "https", Host: e.url.Host, Path: "/globus-bins/GASSappend", RawQuery: e.url.EscapedPath()}
	}
	reply, err := g.exchange(ctx, e, r)
	t, broke := errors.AsType[*transient](err)
	switch {
	case from.size() == 0 && errors.Is(err, io.EOF):
		return nil // the server makes the empty file, then hangs up without a reply
	case broke && terminal && from.touched.Load():
		return mayHaveLanded(t.cause) // even a PUT adds to what a terminal shows
	case err != nil:
		return err
	}
	defer reply.Body.Close()
	return storedOrError(reply, from)
}

func (g *gassScheme) exchange(ctx context.Context, e *endpoint, r request) (*http.Response, error) {
	if g.isOrdinary(e) {
		return nil, errOrdinaryHost
	}
	conn, err := g.web.dialer.dialOwner(ctx, address(e.url))
	if err == nil {
		conn, err = e.secure(conn, e.url, e.workspace.Credential, func(chain []*x509.Certificate) error { return g.verify(e, chain) })
	}
	if err != nil {
		return nil, g.web.dialer.classify(err)
	}
	return g.web.exchange(ctx, conn, r)
}

// verify runs before the job's proxy is shown.
func (g *gassScheme) verify(e *endpoint, chain []*x509.Certificate) error {
	cred := e.workspace.Credential
	err := g.web.trust.VerifySubject(chain, cred.DN())
	if err != nil && g.web.trust.VerifyWebHost(chain, e.url.Hostname()) == nil {
		key := jobServer{e.workspace.Job.ID, address(e.url)}
		g.ordinary.Store(key, true)
		time.AfterFunc(ordinaryFor, func() { g.ordinary.Delete(key) })
		return errOrdinaryHost
	}
	if end := cred.NotAfter(); err == nil && time.Now().After(end) {
		return fmt.Errorf("the job's delegated proxy expired at %s", end.UTC().Format(time.RFC3339))
	}
	return err
}
