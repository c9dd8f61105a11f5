package staging

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/staging/cache"
	"gridgate/internal/testenv"
)

var longAgo = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

func (b *bench) withCache() *bench {
	c := cache.New(b.t.TempDir(), slog.New(slog.DiscardHandler))
	testenv.Must(c.MakeFolder())
	testenv.Check(b.t, c.Open(cache.Limits{Bytes: 1 << 20}))
	b.t.Cleanup(c.Close)
	b.options.Cache = c
	return b
}

// checkCaching takes a URL that stands for a path. A change that keeps the size and the time shows where the
// bytes came from.
func (b *bench) checkCaching(t job.Transfer, path string) {
	b.t.Helper()
	set := func(content string, modified time.Time) {
		testenv.Check(b.t, cmp.Or(os.WriteFile(path, []byte(content), 0o644), os.Chtimes(path, modified, modified)))
	}
	b.withCache()
	set("one", longAgo)
	b.wantFetched(t, "one")
	set("two", longAgo)
	b.wantFetched(t, "one")
	set("two", longAgo.Add(-time.Hour))
	b.wantFetched(t, "two")
	testenv.Check(b.t, os.Remove(path))
	if b.fetch(t) == nil {
		b.t.Error("a file that is gone came from the cache")
	}
	set("new", longAgo)
	b.wantFetched(t, "new")
}

func TestCachingOverHTTPAndFTP(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	url, dir := startFTP(t, "")
	b.checkCaching(job.Transfer{URL: url + "/file"}, dir+"/file")
	b.checkCaching(job.Transfer{URL: url + "/file", Login: ann}, dir+"/file")
	b.wantNotFetched(job.Transfer{URL: url + "/file", Login: &job.Login{User: "ann", Password: "wrong"}}, "530")
	b.checkCaching(job.Transfer{URL: serve(t, http.FileServer(http.Dir(dir)).ServeHTTP) + "/file"}, dir+"/file")
}

// origin counts the bodies that it sends. Each names whoever asked, under one ETag and at one size.
type origin struct {
	header http.Header
	sent   atomic.Int32
	closed atomic.Bool
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, values := range o.header {
		w.Header().Set(name, values[0])
	}
	who, _, _ := r.BasicAuth()
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		who = strings.Split(r.TLS.PeerCertificates[0].Issuer.String(), "CN=")[1][:3]
	}
	switch tag := w.Header().Get("ETag"); {
	case o.closed.Load():
		w.WriteHeader(http.StatusForbidden)
	case tag != "" && r.Header.Get("If-None-Match") == tag:
		w.WriteHeader(http.StatusNotModified)
	default:
		o.sent.Add(1)
		_, _ = io.WriteString(w, "for "+cmp.Or(who, "all"))
	}
}

func tagged() *origin { return &origin{header: http.Header{"Etag": {`"1"`}}} }

func TestAHitNeedsTheRightToReadAndCountsAsADownload(t *testing.T) {
	t.Parallel()
	b, o := newBench(t).withCache(), tagged()
	input := job.Transfer{Path: "in", URL: serve(t, o.ServeHTTP) + "/file?token=secret"}
	size, cached := b.Known(input.URL)
	testenv.WantEqual(t, fmt.Sprint(size, cached, b.Rate(input.URL)), "-1 false 0")
	b.wantFetched(input, "for all")
	b.shell("echo spoilt >in")
	size, cached = b.Known(input.URL)
	rate := b.Rate("ftp://127.0.0.1/other")
	testenv.WantEqual(t, fmt.Sprint(size, cached, rate > 0), "7 true true")

	b.w.Job.Owner = bob.DN
	budget := budgetOf(10)
	testenv.Check(t, b.Fetch(t.Context(), b.w, input, budget))
	wantFile(t, b.w.Resolve("in"), "for all")
	testenv.WantEqual(t, fmt.Sprint(o.sent.Load(), budget.Load(), b.Rate(input.URL)), fmt.Sprint(1, 3, rate))
	testenv.WantError(t, b.Fetch(t.Context(), b.w, input, budget), "limits.staged_bytes")

	b.wantFetched(job.Transfer{URL: input.URL, Uncached: true}, "for all")
	testenv.WantEqual(t, o.sent.Load(), 2)
	kept := b.options.Cache
	b.allow()
	b.options.Cache = kept
	b.wantNotFetched(input, "outbound policy")
}

func TestAUserWhomTheSourceRefusesGetsNoHit(t *testing.T) {
	t.Parallel()
	b, o := newBench(t).withCache(), tagged()
	input := job.Transfer{URL: serve(t, o.ServeHTTP)}
	b.wantFetched(input, "for all")
	o.closed.Store(true)
	b.wantNotFetched(input, "403")
}

func TestUsersNeverGetEachOthersContent(t *testing.T) {
	t.Parallel()
	b, o := newBench(t).withCache(), tagged()
	plain, secure := serve(t, o.ServeHTTP), serveTLS(t, o, host.Credential)
	for range 2 {
		b.w.Job.Owner, b.w.Credential = "", nil
		b.wantFetched(job.Transfer{URL: plain}, "for all")
		b.wantFetched(job.Transfer{URL: plain, Login: ann}, "for ann")
		b.wantFetched(job.Transfer{URL: plain, Login: &job.Login{User: "eve"}}, "for eve")
		b.wantFetched(job.Transfer{URL: secure}, "for all")
		b.w.Job.Owner, b.w.Credential = alice.DN, alice.Proxy
		b.wantFetched(job.Transfer{URL: secure}, "for ali")
		b.w.Job.Owner, b.w.Credential = bob.DN, bob.Proxy
		b.wantFetched(job.Transfer{URL: secure}, "for bob")
	}
	testenv.WantEqual(t, o.sent.Load(), 6)
}

func TestWhatCannotBeProvedUnchangedIsNotKept(t *testing.T) {
	t.Parallel()
	b, date := newBench(t).withCache(), []string{longAgo.Format(http.TimeFormat)}
	for _, header := range []http.Header{
		{}, {"Etag": {`W/"1"`}}, {"Last-Modified": date, "Date": date}, {"Etag": {`"1"`}, "Cache-Control": {"No-Store"}}, {"Etag": {`"1"`}, "Vary": {"*"}},
	} {
		url := serve(t, (&origin{header: header}).ServeHTTP)
		b.wantFetched(job.Transfer{URL: url}, "for all")
		if size, cached := b.Known(url); cached || size != 7 {
			t.Errorf("under %v, the size is %d and cached is %v", header, size, cached)
		}
	}
}

func TestAChecksumJudgesTheSourceAndNotTheCache(t *testing.T) {
	t.Parallel()
	b, dir := newBench(t), t.TempDir()
	url := serve(t, http.FileServer(http.Dir(dir)).ServeHTTP) + "/file"
	b.withCache()
	for _, content := range []string{"twoone", "onetwo"} {
		testenv.Check(t, cmp.Or(os.WriteFile(dir+"/file", []byte(content), 0o644), os.Chtimes(dir+"/file", longAgo, longAgo)))
		b.wantFetched(job.Transfer{URL: url}, "twoone")
	}
	b.wantFetched(job.Transfer{URL: url, Checksum: sumOfOneTwo}, "onetwo")
	b.wantFetched(job.Transfer{URL: url}, "onetwo")
}

func TestManyJobsDownloadOnce(t *testing.T) {
	t.Parallel()
	const users, jobs = 3, 12
	b, o := newBench(t).withCache(), tagged()
	var asked, finished atomic.Int32
	allAsked := make(chan struct{})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("If-None-Match") != "" {
			o.ServeHTTP(w, r)
			return
		}
		if asked.Add(1) == users {
			close(allAsked)
		}
		<-allAsked
		w.Header().Set("ETag", `"1"`)
		w.(http.Flusher).Flush()
		// The one download ends only once the other users have broken theirs off.
		for finished.Load() < users-1 {
			select {
			case <-r.Context().Done():
				finished.Add(1)
				return
			case <-time.After(time.Millisecond):
			}
		}
		o.ServeHTTP(w, r)
	})
	var all sync.WaitGroup
	for i := range jobs {
		w, path := *b.w, fmt.Sprint("in", i)
		w.Job = &job.Job{Owner: fmt.Sprint(i % users)}
		all.Go(func() {
			if err := b.Fetch(t.Context(), &w, job.Transfer{Path: path, URL: url}, budgetOf(7)); err != nil {
				t.Error(err)
			}
			wantFile(t, w.Resolve(path), "for all")
		})
	}
	all.Wait()
	testenv.WantEqual(t, o.sent.Load(), 1)
}
