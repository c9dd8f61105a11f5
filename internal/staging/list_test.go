package staging

import (
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

func TestAListSendsWhatItNames(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.shell(`mkdir sub; echo 1 >'a b'; echo 2 >sub/c; ln -s /etc/passwd link`)
	to := " file://" + b.root
	testenv.Check(t, b.deliver(job.Transfer{List: true, URL: "file://" + b.root + "/list"}, "kept\r\n\n/a\\ b"+to+"/one\r\nsub"+to+"/two"))
	testenv.WantEqual(t, b.shell(`cd "$ROOT"; cat one two/c; head -c4 list`), "1\n2\nkept")

	for line, words := range map[string]string{
		"../x" + to + "/x": "leads out", "link" + to + "/x": "link", "missing" + to + "/x": "no such file", "sub/c file:///etc/x": "local_roots",
		"a b" + to + "/x": "line 1 holds more than", "sub/c" + to + "/good": "line 2 repeats", "sub/c srm://far/x": "scheme srm",
		"sub/c http://ann:secret@127.0.0.2/x": "to http://127.0.0.2/x: ",
	} {
		b.shell(`rm -f "$ROOT/good"`)
		testenv.WantError(t, b.deliver(job.Transfer{List: true}, line+"\nsub/c"+to+"/good\n"), words)
		wantFile(t, b.root+"/good", "2\n")
	}
	if _, err := os.Stat(b.root + "/x"); err == nil {
		t.Error("a bad line was sent")
	}
	testenv.WantError(t, b.deliver(job.Transfer{List: true}, strings.Repeat("\n", maxListBytes+1)), "at most 10000 files")
	testenv.WantError(t, b.Deliver(t.Context(), b.w, job.Transfer{Path: "none", List: true}), "reading the list of outputs none")
}

func TestATokenGoesAsBearerAndOnlyWhereItMay(t *testing.T) {
	t.Parallel()
	b, token := newBench(t), &job.Login{Token: "sesame"}
	var heard sync.Map
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		heard.Store(r.URL.Path, r.Header.Get("Authorization"))
		if next := r.URL.Query().Get("next"); next != "" {
			http.Redirect(w, r, next, http.StatusTemporaryRedirect)
			return
		}
		_, _ = io.WriteString(w, r.Header.Get("Authorization"))
	})
	site, other, plain := serveTLS(t, echo, host.Credential), serveTLS(t, echo, host.Credential), serve(t, echo)
	b.wantFetched(job.Transfer{URL: site + "/?next=/here", Login: token}, "Bearer sesame")
	b.wantFetched(job.Transfer{URL: site + "/?next=" + other, Login: token}, "")

	list := job.Transfer{List: true, URL: plain + "/list", Login: token}
	testenv.Check(t, b.deliver(list, "out "+site+"/secure?next="+other+"/moved\nout "+plain+"/plain"))
	for path, want := range map[string]string{"/secure": "Bearer sesame", "/moved": "", "/plain": "", "/list": ""} {
		if got, _ := heard.Load(path); got != want {
			t.Errorf("%s got %v, want %q", path, got, want)
		}
	}
}
