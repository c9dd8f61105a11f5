package arc_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"gridgate/certs"
	"gridgate/federation/adapters/arc"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// front stands before the real site, and spoils its replies.
type front struct {
	ca   *pki.CA
	host *pki.Entity
	user *pki.User
	site *url.URL
}

// edit changes the reply to a request. With nil, the reply breaks off.
type edit func(r *http.Request, reply []byte) []byte

func (f front) start(t *testing.T, change edit) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: f.site.Host})
	transport := &http.Transport{TLSClientConfig: testenv.Must(certs.OpenTrust(f.ca.TrustDir, nil)).HostClient(f.user.Proxy, "localhost")}
	proxy.Transport, proxy.ErrorLog = transport, log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(reply *http.Response) error {
		body, err := io.ReadAll(reply.Body)
		changed := change(reply.Request, body)
		if changed == nil {
			panic(http.ErrAbortHandler)
		}
		err = errors.Join(err, reply.Body.Close())
		reply.Header.Del("Content-Length")
		reply.Body = io.NopCloser(bytes.NewReader(changed))
		return err
	}
	server := httptest.NewUnstartedServer(proxy)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*f.host.Credential.TLS()}}
	server.StartTLS()
	t.Cleanup(func() { server.Close(); transport.CloseIdleConnections() })
	return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
}

func (f front) gateway(t *testing.T, change edit) *fedtest.Site {
	return over(t, open(f.ca, f.user, arc.Options{URL: f.start(t, change)}))
}

func faults(ca *pki.CA, host *pki.Entity, user *pki.User, site string) map[string]func(*testing.T) {
	f := front{ca, host, user, testenv.Must(url.Parse(site))}
	return map[string]func(*testing.T){
		"LostReplies": f.lostReplies, "Forgotten": f.forgotten, "FailsEarly": f.failsEarly, "FullSite": f.fullSite, "Token": f.token,
	}
}

var anyState = regexp.MustCompile(`<state>\w+`)

// lostReplies loses the first reply of each kind, and calls the job wiped once.
func (f front) lostReplies(t *testing.T) {
	seen := map[string]*atomic.Bool{"action=new": {}, "/session/start": {}, "/session/out": {}}
	var lists atomic.Int32
	s := f.gateway(t, func(r *http.Request, reply []byte) []byte {
		for kind, before := range seen {
			if strings.HasSuffix(r.URL.String(), kind) && !before.Swap(true) {
				return nil
			}
		}
		if r.URL.Query().Has("state") && lists.Add(1) == 2 {
			return anyState.ReplaceAll(reply, []byte("<state>WIPED"))
		}
		return reply
	})
	id := s.Accept(fedtest.Shell("echo ran | tee -a " + s.Shared + "/runs"))
	s.Await(id, job.Finished)
	testenv.WantEqual(t, s.Read(id, "out")+string(testenv.Must(os.ReadFile(s.Shared+"/runs"))), "ran\nran\n")
	for kind, lost := range seen {
		if !lost.Load() {
			t.Errorf("no reply to %s was lost", kind)
		}
	}
}

func (f front) forgotten(t *testing.T) {
	s := f.gateway(t, func(r *http.Request, reply []byte) []byte {
		if r.URL.Query().Has("state") {
			return []byte("<jobs/>")
		}
		return reply
	})
	testenv.WantEqual(t, s.Await(s.Accept(fedtest.Shell("true")), job.Failed).Failure.Code, job.Lost)
}

// failsEarly has the site publish a runtime environment that it lacks.
func (f front) failsEarly(t *testing.T) {
	s := f.gateway(t, func(_ *http.Request, reply []byte) []byte {
		return append([]byte{}, bytes.ReplaceAll(reply, []byte("<AppName>APPS/GREET"), []byte("<AppName>APPS/GONE"))...)
	})
	spec := fedtest.Shell("true")
	spec.Runtimes = []job.Runtime{{Name: "APPS/GONE"}}
	failure := s.Await(s.Accept(spec), job.Failed).Failure
	testenv.WantEqual(t, failure.Code, job.Refused)
	testenv.WantError(t, failure, "before it ran")
}

// fullSite has the batch system say, three times, that the job is still in its queue.
func (f front) fullSite(t *testing.T) {
	var asked atomic.Int32
	s := f.gateway(t, func(r *http.Request, reply []byte) []byte {
		if r.URL.Query().Get("action") != "info" {
			return append([]byte{}, regexp.MustCompile(`<FreeSlots>\d+`).ReplaceAll(reply, []byte("<FreeSlots>0"))...)
		}
		state := map[bool]string{false: "Q", true: "R"}[asked.Add(1) > 3]
		return bytes.Replace(reply, []byte("</ComputingActivity>"), []byte("<State>nordugrid:INLRMS:"+state+"</State></ComputingActivity>"), 1)
	})
	gate := testenv.NewGate(t, s.Shared, "gate")
	id := s.Accept(fedtest.Shell(gate.Wait()))
	s.Await(id, job.Running)
	testenv.WantEqual(t, asked.Load(), 4)
	gate.Open()
	s.Await(id, job.Finished)
}

func (f front) token(t *testing.T) {
	var shown atomic.Pointer[string]
	file := testenv.Dir(t) + "/token"
	backend := open(f.ca, nil, arc.Options{TokenFile: file, URL: f.start(t, func(r *http.Request, reply []byte) []byte {
		shown.Store(new(r.Header.Get("Authorization")))
		return reply
	})})
	for _, token := range []string{"first", "second"} {
		testenv.Check(t, os.WriteFile(file, []byte(token+"\n"), 0o600))
		testenv.Must(backend.Probe(t.Context()))
		testenv.WantEqual(t, *shown.Load(), "Bearer "+token)
	}
	testenv.Check(t, os.WriteFile(file, nil, 0o600))
	_, err := probe(t, backend)
	testenv.WantError(t, err, "must hold one token")
}
