package staging

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// webStore keeps what is PUT. Like many servers, it ignores If-None-Match.
type webStore struct{ files sync.Map }

func (s *webStore) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut {
		s.files.Store(r.URL.Path, testenv.Must(io.ReadAll(r.Body)))
	} else if content, ok := s.files.Load(r.URL.Path); ok {
		_, _ = w.Write(content.([]byte))
	} else {
		http.NotFound(w, r)
	}
}

func serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serveTLS(t *testing.T, handler http.Handler, as *certs.Credential) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
	if as != nil {
		server.TLS.Certificates = []tls.Certificate{*as.TLS()}
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func redirectTo(t *testing.T, url string) string {
	return serve(t, http.RedirectHandler(url, http.StatusFound).ServeHTTP)
}

func TestHTTPCarriesFilesBothWays(t *testing.T) {
	b, web := newBench(t), new(webStore)
	plain, secure := serve(t, web.ServeHTTP), serveTLS(t, web, host.Credential)
	for _, url := range []string{plain + "/a b", secure + "/b", redirectTo(t, secure+"/c")} {
		testenv.Check(t, b.deliver(job.Transfer{URL: url, Creation: job.DontOverwrite}, ""))
		b.wantFetched(job.Transfer{URL: url}, "")
		testenv.Check(t, b.deliver(job.Transfer{URL: url}, large()))
		testenv.WantError(t, b.deliver(job.Transfer{URL: url, Creation: job.DontOverwrite}, "x"), "the creation flag is dontOverwrite")
		b.wantFetched(job.Transfer{URL: url}, large())
	}
	testenv.WantEqual(t, b.streamPieces(job.Transfer{URL: plain + "/live"}, "one", "two"), []int64{0, 6})
}

func TestHTTPSChecksTheServerAndShowsTheProxy(t *testing.T) {
	b := newBench(t)
	whoami := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, (&certs.Credential{Chain: r.TLS.PeerCertificates}).DN())
	})
	b.wantFetched(job.Transfer{URL: serveTLS(t, whoami, host.Credential)}, alice.DN)
	b.wantNotFetched(job.Transfer{URL: serveTLS(t, whoami, bob.Credential)}, "bob")
	b.wantNotFetched(job.Transfer{URL: serveTLS(t, whoami, nil)}, "the certificate /O=Acme Co")
}

func TestRedirectsThatAreNotFollowed(t *testing.T) {
	b := newBench(t)
	unlisted := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a refused address was reached") }))
	unlisted.Listener.Close()
	unlisted.Listener = testenv.Must(net.Listen("tcp", "127.0.0.2:0"))
	unlisted.Start()
	defer unlisted.Close()
	downgrade := http.RedirectHandler(serve(t, http.NotFound), http.StatusFound)
	for want, url := range map[string]string{
		"127.0.0.2 is refused by the site's outbound policy": redirectTo(t, unlisted.URL),
		"a redirect from http to file://localhost":           redirectTo(t, "file://localhost"+b.root),
		"a redirect from https to http:":                     serveTLS(t, downgrade, host.Credential),
		"redirected more than 10 times":                      redirectTo(t, "/again"),
	} {
		b.wantNotFetched(job.Transfer{URL: url}, want)
		testenv.WantError(t, b.deliver(job.Transfer{URL: url}, "x"), want)
	}
}

func TestALoginStaysWithItsServerAndOutOfErrors(t *testing.T) {
	b := newBench(t)
	echo := func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		_, _ = io.WriteString(w, user+":"+password)
	}
	b.wantFetched(job.Transfer{URL: serve(t, echo), Login: ann}, "ann:p@ss/word")
	b.wantFetched(job.Transfer{URL: redirectTo(t, serve(t, echo)), Login: ann}, ":")

	server := serve(t, http.NotFound)
	for _, userInfo := range []string{"ann:secret", "ann:sec/ret", "ann:sec@ret", "ann:sec?ret"} {
		err := b.fetch(job.Transfer{URL: strings.Replace(server, "//", "//"+userInfo+"@", 1) + "/file?token=secret"})
		testenv.WantError(t, err, "fetching in from "+server+"/file: ")
	}
	for to, want := range map[string]bool{"https://a/x": true, "http://a:80/x": true, "https://a:8443/": false, "https://b/": false} {
		testenv.WantEqual(t, sameSite(testenv.Must(parseNetworkURL("http://a/")), testenv.Must(parseNetworkURL(to))), want)
	}
}

func TestOnlyFailuresThatMayPassAreRetried(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	cutShort := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "99")
		_, _ = io.WriteString(w, "the start of a longer file")
	}
	for name, c := range map[string]struct {
		fault         http.HandlerFunc
		faults, tries int64
		refusal       string
	}{
		"busy twice":      {status(503), 2, 3, ""},
		"cut short twice": {cutShort, 2, 3, ""},
		"always cut":      {cutShort, 9, 3, "closed the connection early"},
		"always failing":  {status(500), 9, 3, "500 Internal Server Error (tried 3 times)"},
		"missing":         {status(404), 9, 1, "404 Not Found"},
		"only a part":     {status(206), 9, 1, "206 Partial Content"},
	} {
		t.Run(name, func(t *testing.T) {
			var tries atomic.Int64
			b, input := newBench(t), job.Transfer{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
				if tries.Add(1) <= c.faults {
					c.fault(w, r)
				} else {
					_, _ = io.WriteString(w, "whole")
				}
			})}
			if c.refusal == "" {
				b.wantFetched(input, "whole")
			} else {
				b.wantNotFetched(input, c.refusal)
			}
			testenv.WantEqual(t, tries.Load(), c.tries)
		})
	}
}

func TestAnUploadIsRepeatedOnlyWhereThatIsSafe(t *testing.T) {
	for creation, want := range map[job.Creation]string{job.Overwrite: "tried 3 times", job.DontOverwrite: "was not sent again"} {
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead {
				http.NotFound(w, r)
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		})
		err := newBench(t).deliver(job.Transfer{URL: url, Creation: creation}, "x")
		testenv.WantError(t, err, want)
		testenv.WantEqual(t, job.AsError(err).Code, job.StageOutFailed)
	}
}

func TestAServerThatTakesNothingHasStoredNothing(t *testing.T) {
	homePage := serve(t, func(http.ResponseWriter, *http.Request) {})
	testenv.WantError(t, newBench(t).deliver(job.Transfer{URL: homePage}, large()), "200 before it had taken the whole file")
}

func TestAServerThatKnowsNoExpectGetsThePlainUpload(t *testing.T) {
	b, web := newBench(t), new(webStore)
	target := job.Transfer{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Expect") != "" {
			w.WriteHeader(http.StatusExpectationFailed)
			return
		}
		web.ServeHTTP(w, r)
	})}
	testenv.Check(t, b.deliver(target, large()))
	b.wantFetched(target, large())
}

func TestATransferEndsWithItsBudgetItsContextOrAStall(t *testing.T) {
	b, hung := newBench(t), make(chan struct{}, 9)
	input := job.Transfer{Path: "in", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "no length was announced")
		_ = http.NewResponseController(w).Flush()
		hung <- struct{}{}
		<-r.Context().Done()
	})}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-hung; cancel() }()
	err := b.Fetch(ctx, b.w, input, budgetOf(99))
	testenv.WantError(t, err, "context canceled")

	err = b.Fetch(t.Context(), b.w, input, budgetOf(5))
	testenv.WantEqual(t, job.AsError(err).Code, job.OverLimit)
	b.dialer.stall = 20 * time.Millisecond
	testenv.WantError(t, b.fetch(input), "carried nothing for 20ms")
	testenv.WantEqual(t, b.shell("ls -A"), "")
}

// BenchmarkFetch shows by its allocations that a file is streamed.
func BenchmarkFetch(b *testing.B) {
	const size = 256 << 20
	zeros := testenv.Must(os.Open("/dev/zero"))
	defer zeros.Close()
	stager, url := newBench(b), serve(b, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.CopyN(w, zeros, size) })
	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		testenv.Check(b, stager.fetch(job.Transfer{URL: url}))
	}
}
