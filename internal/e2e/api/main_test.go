// Package api_test drives the JSON API of a real gateway, and judges every exchange by its OpenAPI document.
package api_test

import (
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) {
	if os.Args[0] == rig.Gridgate {
		rig.Main(m)
	}
	code := m.Run()
	for _, narrowing := range []string{"test.run", "test.skip", "test.list"} {
		if flag.Lookup(narrowing).Value.String() != "" {
			os.Exit(code)
		}
	}
	if missed := document().unexercised(); code == 0 && len(missed) > 0 {
		fmt.Println("FAIL: no test has exercised these operations of the document:", missed)
		code = 1
	}
	os.Exit(code)
}

// caller is a gateway as one client sees it.
type caller struct {
	*rig.Gateway
	t      testing.TB
	client *http.Client
	header http.Header
}

// start returns Alice.
func start(t *testing.T, edits ...func(*config.Config)) caller {
	t.Helper()
	t.Parallel()
	return callerAt(t, rig.Start(t, edits...))
}

func callerAt(t testing.TB, g *rig.Gateway) caller { return caller{Gateway: g, t: t}.as(g.Alice) }

func (c caller) as(user *pki.User) caller { return c.over(c.Client(user)) }

func (c caller) over(client *http.Client) caller {
	c.client, client.Transport = client, judged{client.Transport, c.t}
	return c
}

func (c caller) with(name, value string) caller {
	if c.header = c.header.Clone(); c.header == nil {
		c.header = http.Header{}
	}
	c.header.Set(name, value)
	return c
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send takes a line such as "GET /jobs", whose path follows /api/v1 unless it starts with //. A body that is a string
// goes as it is, and any other as JSON.
func (c caller) send(line string, body any) reply {
	c.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	if outside, isOutside := strings.CutPrefix(path, "//"); isOutside {
		path = "/" + outside
	} else {
		path = protocol.Root + path
	}
	text, isText := body.(string)
	if !isText && body != nil {
		text = string(testenv.Must(json.Marshal(body)))
	}
	request := testenv.Must(http.NewRequestWithContext(c.t.Context(), method, c.URL+path, strings.NewReader(text)))
	switch {
	case strings.Contains(path, "/files/"):
		request.Header.Set("Content-Type", "application/octet-stream")
	case isText:
		request.Header.Set("Content-Type", "text/plain")
	case body != nil:
		request.Header.Set("Content-Type", "application/json")
	}
	for name, values := range c.header {
		request.Header[name] = values
	}
	response, err := c.client.Do(request)
	testenv.Check(c.t, err)
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, string(testenv.Must(io.ReadAll(response.Body)))}
}

func (c caller) want(status int, line string, body any) reply {
	c.t.Helper()
	r := c.send(line, body)
	if r.status != status {
		c.t.Fatalf("%s gave %d %.500s, want %d", line, r.status, r.body, status)
	}
	return r
}

func (c caller) refused(status int, words, line string, body any) {
	c.t.Helper()
	var refusal job.Error
	if r := c.send(line, body); r.status != status || json.Unmarshal([]byte(r.body), &refusal) != nil || !strings.Contains(refusal.Message, words) {
		c.t.Errorf("%s gave %d %.500s, want %d with %q", line, r.status, r.body, status, words)
	}
}

func decode[T any](c caller, r reply) (value T) {
	c.t.Helper()
	testenv.Check(c.t, json.Unmarshal([]byte(r.body), &value))
	return value
}

func get[T any](c caller, path string) T {
	c.t.Helper()
	return decode[T](c, c.want(http.StatusOK, "GET "+path, nil))
}

func post[T any](c caller, path string, body any) T {
	c.t.Helper()
	return decode[T](c, c.want(http.StatusOK, "POST "+path, body))
}

func idsOf(jobs []job.Summary) (ids []job.ID) {
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

func (c caller) submitAll(query string, description any) []job.ID {
	c.t.Helper()
	return idsOf(decode[protocol.Outcome](c, c.want(http.StatusCreated, "POST /jobs"+query, description)).Jobs)
}

func (c caller) submit(description any) job.ID {
	c.t.Helper()
	return c.submitAll("", description)[0]
}

func at(id job.ID, rest string) string { return protocol.JobPath(id) + rest }

// relay is an address from which the commands' and curl's requests reach the gateway as the caller's, and are judged.
func (c caller) relay() string {
	gateway := testenv.Must(url.Parse(c.URL))
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(gateway) }, Transport: c.client.Transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	host := testenv.Must(certs.LoadCredential(filepath.Join(c.Dir, "hostcert.pem"), filepath.Join(c.Dir, "hostkey.pem")))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*host.TLS()}}
	server.StartTLS()
	c.t.Cleanup(server.Close)
	return strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
}

// eventually asks again and again, for what leaves no line in the log.
func (c caller) eventually(want string, look func() string) {
	c.t.Helper()
	ticks := time.Tick(50 * time.Millisecond)
	for end := time.Now().Add(rig.Patience); ; <-ticks {
		if got := look(); got == want {
			return
		} else if time.Now().After(end) {
			c.t.Fatalf("waited in vain for %s, and have %s", want, got)
		}
	}
}

var (
	sleeper = job.Spec{Executable: "/bin/sleep", Arguments: []string{"600"}}
	nothing = job.Spec{Executable: "/bin/true"}
)
