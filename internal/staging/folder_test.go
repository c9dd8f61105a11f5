package staging

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// checkFolders sends a tree to a URL that does not exist yet, and fetches it back.
func (b *bench) checkFolders(t job.Transfer, keepsModes bool) {
	b.t.Helper()
	b.shell(`mkdir -p tree/empty 'tree/a b/c'; echo 1 >tree/one; : >'tree/a b/100% #?*; é'; echo 3 >'tree/a b/c/.run'
		chmod +x 'tree/a b/c/.run'; ln -s one tree/link; ln -s . tree/loop; ln -s /etc/passwd tree/out; mkfifo tree/pipe`)
	t.Path = "tree" // an output that turns out to be a folder needs no slash
	testenv.Check(b.t, b.Deliver(b.t.Context(), b.w, t))
	t.Path = "back/"
	testenv.Check(b.t, b.Fetch(b.t.Context(), b.w, t, budgetOf(6)))
	testenv.WantEqual(b.t, b.shell(`cd back; find . -mindepth 1 | LC_ALL=C sort; cat one link a*/c/.run`),
		"./a b\n./a b/100% #?*; é\n./a b/c\n./a b/c/.run\n./empty\n./link\n./one\n1\n1\n3")
	if keepsModes {
		testenv.WantEqual(b.t, b.shell(`find back -type f -executable`), "back/a b/c/.run")
	}
	testenv.WantError(b.t, b.Fetch(b.t.Context(), b.w, t, budgetOf(1)), "limits.staged_bytes")
	file := job.Transfer{Path: "wrong/", URL: t.URL + "/one", Login: t.Login}
	if err := b.Fetch(b.t.Context(), b.w, file, budgetOf(9)); err == nil {
		b.t.Error("a file was fetched as a folder")
	}
}

func TestLocalFolders(t *testing.T) {
	b := newBench(t)
	b.checkFolders(job.Transfer{URL: "file://" + b.root + "/new/tree"}, true)
	b.wantNotFetched(job.Transfer{URL: "file:back"}, "it is a directory")
	testenv.Check(t, b.Deliver(t.Context(), b.w, job.Transfer{Path: "back/", URL: "file:back/again/"}))
	testenv.WantEqual(t, b.shell("ls back/again"), "a b\nempty\nlink\none")
}

func TestFTPFolders(t *testing.T) {
	url, _ := startFTP(t, "")
	newBench(t).checkFolders(job.Transfer{URL: url + "/~/new/tree", Login: ann}, false)
}

func TestListingsThatCannotBeTaken(t *testing.T) {
	b := newBench(t)
	for listing, words := range map[string]string{
		`[{"name":"../x"}]`: "cannot name a file", `[{"name":"a/b"}]`: "cannot name a file", `[{"name":""}]`: "cannot name a file",
		`[{"name":"d","dir":true}]`: "at most 64 deep", `<html>`: "sent no listing",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, listing) }))
		testenv.WantError(t, b.Fetch(t.Context(), b.w, job.Transfer{Path: "in/", URL: server.URL}, budgetOf(99)), words)
		server.Close()
	}
	testenv.WantEqual(t, b.shell("ls -A"), "")
}

func TestTransfersTakeTurns(t *testing.T) {
	const turns = 2
	b := newBench(t)
	b.options.Turns = semaphore.NewWeighted(turns)
	var active atomic.Int32
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { time.AfterFunc(50*time.Millisecond, func() { close(full) }) }) // time for one too many to arrive
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		defer active.Add(-1)
		if now := active.Add(1); now > turns {
			t.Errorf("%d transfers are under way", now)
		} else if now == turns {
			fill()
		}
		<-full
	}))
	defer server.Close()
	var fetching sync.WaitGroup
	for i := range 8 {
		fetching.Go(func() {
			testenv.WantError(t, b.Fetch(t.Context(), b.w, job.Transfer{Path: fmt.Sprint(i), URL: server.URL}, budgetOf(9)), "")
		})
	}
	fetching.Wait()
}
