package console_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/chromium"
	"gridgate/internal/testenv"
)

func TestWhatUsersWriteShowsAsText(t *testing.T) {
	t.Parallel()
	const name, printed = `<script>alert(1)</script>`, `<img src=x onerror=alert(2)>`
	g := rig.Start(t)
	id := g.Submit(shell(name, "echo '"+printed+"'; sleep 600"))
	long := g.Submit(shell(strings.Repeat("long", 200), "echo "+strings.Repeat("wide", 200)))
	v := browse(t, g, g.Admin)
	wantNoMarkup := func() {
		t.Helper()
		testenv.WantEqual(t, chromium.Call[int](v.Browser, `() => document.querySelectorAll('main :is(script, img), dialog script').length`), 0)
	}
	v.page("jobs?q=" + url.QueryEscape(name))
	v.Click(name)
	v.See("h1", name)
	v.See(card("stdout"), printed)
	v.See(card("Description"), printed)
	v.Click("Cancel job")
	v.See("dialog", "Cancel "+name+"?")
	wantNoMarkup()
	v.page("jobs?owner=" + url.QueryEscape(printed))
	v.See("main", printed)
	wantNoMarkup()
	v.page("jobs/" + url.PathEscape(printed))
	v.See(".problem", printed)
	wantNoMarkup()
	v.page("jobs")
	v.See("tbody", name, string(id))
	v.look("jobs-long")
	v.page("jobs/" + string(long))
	v.look("job-long")

	// Nor could a slip in the console's scripts let it through.
	testenv.WantEqual(t, v.TakeFaults(), nil)
	slip := `text => { try { document.body.innerHTML = text; return 'taken'; } catch (error) { return error.name; } }`
	testenv.WantEqual(t, chromium.Call[string](v.Browser, slip, printed), "TypeError")
	v.page("jobs") // by when the browser has reported that
	v.TakeFaults()
}

func TestAUserSeesOnlyTheirOwnAndCannotActAsAnAdmin(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	g.Await(g.Submit(shell("alice's first", "true")))
	hers := g.Submit(shell("alice's secret", "echo private; sleep 600"))
	g.Await(submit(t, g, g.Bob, shell("bob's own", "true")))
	g.Await(hers, job.Running)
	booked := gridgate(t, g, g.Admin, "reserve", g.URL, "--start", "+1h", "--duration", "1h", "--slots", "west=2")

	v := browse(t, g, g.Bob)
	v.page("")
	v.See("header", "bob")
	v.See(site("west"), "of 22")
	v.Miss("body", "Drain", "Mapping")
	v.page("jobs")
	v.See("main", "Your jobs", "bob's own")
	v.Miss("main", "alice")
	for path, words := range map[string]string{
		"jobs?q=" + string(hers): "No job matches", "jobs?q=secret": "No job matches", "jobs?owner=" + url.QueryEscape(g.Alice.DN): "No job matches",
		"jobs/" + string(hers): "no job", "mapping": "No such page", "reservations": "No reservations", "usage?period=all": "bob",
	} {
		v.page(path)
		v.See("main", words)
		v.Miss("main :is(table, .card, h1)", "alice", "private", booked)
	}
	for _, part := range []string{"", "/why", "/description", "/output/stdout", "/files/out"} {
		testenv.WantEqual(t, v.status("GET", "/api/v1/jobs/"+string(hers)+part), http.StatusNotFound)
	}
	testenv.WantEqual(t, v.status("POST", "/api/v1/jobs/"+string(hers)+"/cancel"), http.StatusNotFound)
	testenv.WantEqual(t, v.status("POST", "/api/v1/backends/west/drain"), http.StatusForbidden)
	testenv.WantEqual(t, g.Job(hers).State, job.Running)
}

// otherOrigin serves an empty page on another port of the same host, from which a browser would send even a strict cookie.
func otherOrigin(t *testing.T, g *rig.Gateway) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><body>") }))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*testenv.Must(certs.LoadCredential(g.Host().CertFile, g.Host().KeyFile)).TLS()}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
}

func TestAPageOfAnotherOriginCannotActOrRead(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Audit.File = "audit.log" })
	id, other := g.Submit(shell("precious", "sleep 600")), otherOrigin(t, g)
	g.Await(id, job.Running)
	v := browse(t, g, g.Admin)
	orders := [][2]string{
		{"/api/v1/jobs/" + string(id) + "/cancel", ""}, {"/api/v1/backends/east/drain", ""}, {"/console/session", `{"token": "another's"}`},
		{"/arex/rest/1.0/jobs?action=kill", `{"job": [{"id": "` + string(id) + `"}]}`},
	}
	const send = `(url, body) => fetch(url, { method: 'POST', body, mode: 'no-cors', credentials: 'include' }).then(() => true)`
	const read = `url => fetch(url, { credentials: 'include' }).then(reply => reply.text(), error => error.name)`
	const frame = `src => new Promise(done => document.body.append(Object.assign(document.createElement('iframe'), { src, onload: () => done(true) })))`
	for i, start := range []string{g.URL + "/console/", link(t, g)} { // by certificate, and then with a session
		v.Open(start)
		v.See("header", "admin")
		v.Open(other)
		for _, order := range orders {
			chromium.Call[bool](v.Browser, send, g.URL+order[0], order[1])
		}
		testenv.WantEqual(t, chromium.Call[string](v.Browser, read, g.URL+"/api/v1/jobs"), "TypeError")
		audited := string(testenv.Must(os.ReadFile(filepath.Join(g.Dir, "audit.log"))))
		testenv.WantEqual(t, strings.Count(audited, "a page of another origin may not act here"), (i+1)*len(orders))
	}
	testenv.WantEqual(t, g.Job(id).State, job.Running)
	testenv.WantEqual(t, g.Site().Backends[0].Drained, false)

	chromium.Call[bool](v.Browser, frame, g.URL+"/console/")
	v.page("")
	if faults := strings.Join(v.TakeFaults(), "\n"); !strings.Contains(faults, "frame-ancestors") {
		t.Errorf("the console was shown in a frame: the browser reported only %q", faults)
	}
	// The same orders work from the console's own page.
	chromium.Call[bool](v.Browser, send, g.URL+orders[0][0], "")
	g.Await(id, job.Cancelled)
}
