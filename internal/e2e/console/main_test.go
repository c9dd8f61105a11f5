// Package console_test drives the web console with a real browser.
package console_test

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/chromium"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

var screenshots = flag.String("screenshots", "", "keep a picture of each page in this folder")

func TestMain(m *testing.M) { rig.Main(m) }

// visit is a browser at a gateway's console.
type visit struct {
	*chromium.Browser
	t *testing.T
	g *rig.Gateway
}

// browse presents the user's certificate, unless that is nil.
func browse(t *testing.T, g *rig.Gateway, user *pki.User) visit {
	return visit{chromium.Start(t, g.CA.CertFile, user), t, g}
}

func (v visit) page(path string) {
	v.t.Helper()
	v.Open(v.g.URL + "/console/#/" + path)
	v.awaitLoaded()
}

func (v visit) awaitLoaded() {
	v.t.Helper()
	v.Until(`() => document.querySelector('main > div') && !document.querySelector('[aria-busy]')`)
}

// look checks that the page fits a desk's screen and a phone's, and keeps pictures if it is asked to.
func (v visit) look(name string) {
	v.t.Helper()
	v.awaitLoaded()
	for _, screen := range []struct {
		name, scheme string
		width        int64
	}{{"phone", "light", 375}, {"dark", "dark", 820}, {"desk", "light", 1200}} {
		v.Resize(screen.width, 700)
		v.Prefer(screen.scheme)
		if width := chromium.Call[int64](v.Browser, `() => document.documentElement.scrollWidth`); width > screen.width {
			v.t.Errorf("%s is %d pixels wide on a screen of %d", name, width, screen.width)
		}
		if *screenshots != "" {
			testenv.Check(v.t, os.MkdirAll(*screenshots, 0o755))
			testenv.Check(v.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+screen.name+".png"), v.Screenshot(), 0o644))
		}
	}
	v.Miss("main", "undefined", "NaN", "Invalid Date", "[object")
}

// status is that of a request by the page's own script.
func (v visit) status(method, path string) int {
	v.t.Helper()
	return chromium.Call[int](v.Browser, `async (method, path) => (await fetch(path, { method })).status`, method, path)
}

func gridgate(t *testing.T, g *rig.Gateway, user *pki.User, args ...string) string {
	t.Helper()
	result := g.Run(user, rig.Gridgate, args...)
	if result.Code != 0 {
		t.Fatalf("gridgate %q: %s", args, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

func link(t *testing.T, g *rig.Gateway, flags ...string) string {
	t.Helper()
	return gridgate(t, g, nil, append([]string{"admin", "-c", g.ConfigFile, "console"}, flags...)...)
}

func shell(name, script string) job.Spec {
	return job.Spec{Name: name, Executable: "/bin/sh", Arguments: []string{"-c", script}, Stdout: "out", Stderr: "err", WallTime: 600}
}

func submit(t *testing.T, g *rig.Gateway, user *pki.User, spec job.Spec) job.ID {
	t.Helper()
	definition, _ := translators.ToJSDL(&spec) // a gridgate reads all of it
	activity, err := g.BES(user).Create(t.Context(), definition, "")
	testenv.Check(t, err)
	return job.ID(activity)
}

// send gives the status of a request without a browser.
func send(client *http.Client, method, url, body string) int {
	reply, err := client.Do(testenv.Must(http.NewRequest(method, url, strings.NewReader(body))))
	if err != nil {
		panic(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}

// site selects a backend's row of the tree, or that of a site below it.
func site(names ...string) string {
	return `.tree li[data-key="` + strings.Join(names, `"] li[data-key="`) + `"] > .site`
}

func card(title string) string { return `[data-key="` + title + `"]` }
