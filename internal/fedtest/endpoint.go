package fedtest

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"

	"gridgate/federation"
	"gridgate/internal/files"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// ServeFiles gives the site the HTTPS endpoint behind Task.URL, as localhost under a CA. Call it before Start.
// While the site is stopped, the endpoint hangs up.
func (s *Site) ServeFiles(ca *pki.CA, host *pki.Entity) {
	s.files = &atomic.Pointer[files.Handler]{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := s.files.Load()
		if handler == nil || !r.URL.Query().Has("pass") {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*host.Credential.TLS()}}
	server.StartTLS()
	s.t.Cleanup(server.Close)
	s.Settings.Endpoint = federation.Endpoint{
		URL: strings.Replace(server.URL, "127.0.0.1", "localhost", 1),
		CA:  func() []byte { return testenv.Must(os.ReadFile(ca.CertFile)) },
	}
}

// pointFiles points the endpoint at the federation as it is now.
func (s *Site) pointFiles() {
	switch {
	case s.files == nil:
	case s.Federation == nil:
		s.files.Store(nil)
	default:
		s.files.Store(files.NewHandler(files.Options{Federation: s.Federation, MaxBytes: s.Settings.Limits.StagedBytes, Log: s.Options.Log}))
	}
}
