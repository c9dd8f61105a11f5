package coallocate_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

// step is a coordinator's call to a participant.
type step string

const (
	room    step = "room"
	prepare step = "prepare"
	commit  step = "commit"
	abort   step = "abort"
	release step = "release"
)

func stepOf(r *http.Request) step {
	switch last := step(path.Base(r.URL.Path)); {
	case last == "availability":
		return room
	case !strings.Contains(r.URL.Path, "/commands/"):
		return ""
	case last == commit || last == abort || last == release:
		return last
	}
	return prepare
}

// hook sees each step before the participant does, and again before the coordinator has the answer. False cuts the connection.
type hook func(s step, answered bool) (pass bool)

// tap stands before a lower gateway.
type tap struct {
	*rig.Gateway
	address string
	hook    atomic.Pointer[hook]
}

func (p *tap) set(h hook) { p.hook.Store(&h) }

func passAll(step, bool) bool { return true }

// newTap starts a gateway of four slots beside the first, whose host credential they all share.
func newTap(t testing.TB, first *rig.Gateway, edits ...func(*config.Config)) *tap {
	t.Helper()
	p := &tap{Gateway: first.Sibling(append(edits, rig.Backends(rig.Fork("here", 4)), serving(first))...)}
	p.set(passAll)
	call := func(r *http.Request, answered bool) {
		if !(*p.hook.Load())(stepOf(r), answered) {
			panic(http.ErrAbortHandler)
		}
	}
	proxy, silent := httputil.NewSingleHostReverseProxy(testenv.Must(url.Parse(p.URL))), log.New(io.Discard, "", 0)
	proxy.Transport, proxy.ErrorLog = p.Client(p.Stranger).Transport, silent
	proxy.ModifyResponse = func(answer *http.Response) error { call(answer.Request, true); return nil }
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call(r, false)
		proxy.ServeHTTP(w, r)
	}))
	host := testenv.Must(certs.LoadCredential(p.Config.TLS.Cert, p.Config.TLS.Key))
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{*host.TLS()}}, silent
	server.StartTLS()
	t.Cleanup(server.Close)
	p.address = server.Listener.Addr().String()
	return p
}

// backendAt leads to the tap through an address on loopback.
func (p *tap) backendAt(name, address string) config.Backend {
	backend := p.AsBackend(name, p.Stranger)
	backend.URL = "https://" + strings.Replace(address, "127.0.0.1", "localhost", 1)
	return backend
}
