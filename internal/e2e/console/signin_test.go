package console_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/chromium"
	"gridgate/internal/testbed/issuer"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

const pilotJob = `{"name": "pilot job", "executable": "/bin/sleep", "arguments": ["600"]}`

func TestALinkSignsOneBrowserInOnce(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Audit.File = "audit.log" })
	v := browse(t, g, nil)
	v.Open(g.URL + "/console")
	v.See("main", "Sign in to rig", "With a token", "With a certificate", "gridgate admin console")
	v.look("sign-in")
	testenv.WantEqual(t, v.status("GET", "/api/v1/site"), http.StatusUnauthorized)

	address := link(t, g)
	_, secret, _ := strings.Cut(address, "#link=")
	v.Open(address)
	v.See("header", "admin", "Mapping")
	testenv.WantEqual(t, chromium.Call[string](v.Browser, `() => location.href + document.cookie`), g.URL+"/console/#/")

	v.awaitLoaded()
	g.Stop()
	v.See(".problem", "The gateway does not answer", "out of date")
	v.See(site("east"), "0 of 10")
	g.Restart()
	v.Until(`() => !document.querySelector('.problem')`)
	v.See("header", "admin")

	v.Click("Sign out")
	v.See("main", "Sign in to rig")
	testenv.WantEqual(t, v.status("GET", "/api/v1/site"), http.StatusUnauthorized)
	v.Open(address)
	v.See(".problem", "This link has been used or has expired")

	audited := string(testenv.Must(os.ReadFile(filepath.Join(g.Dir, "audit.log"))))
	for _, action := range []string{"console-link", "sign-in", "sign-out"} {
		if !strings.Contains(audited, `"`+action+`"`) {
			t.Errorf("the audit log lacks %s:\n%s", action, audited)
		}
	}
	if strings.Contains(audited+g.Log(), secret) {
		t.Error("a log holds the link's secret")
	}

	v.Open(link(t, g, "--as", g.Bob.DN))
	v.See("header", "bob")
	v.Miss("header", "admin", "Mapping")
	if refused := g.Run(nil, rig.Gridgate, "admin", "-c", g.ConfigFile, "console", "--as", g.Stranger.DN); refused.Code != 1 || !strings.Contains(refused.Stderr, g.Stranger.DN) {
		t.Errorf("a link for a stranger gave %+v", refused)
	}
}

func TestATokenSignsInWithItsOwnRightsUntilItIsBanned(t *testing.T) {
	t.Parallel()
	bans := filepath.Join(testenv.Dir(t), "bans")
	testenv.Check(t, os.WriteFile(bans, nil, 0o644))
	g, tokens := rig.StartWithIssuer(t, func(c *config.Config) { c.Identity.Bans = bans })
	testenv.WantEqual(t, send(g.Bearer(tokens.Token("pilot")), "POST", g.URL+"/api/v1/jobs", pilotJob), http.StatusCreated)
	id := g.Jobs()[0].ID
	g.Await(id, job.Running)

	v := browse(t, g, nil)
	v.page("jobs/" + string(id))
	v.Paste("#token", tokens.SignedWith(issuer.NewKey(), "pilot"))
	v.Press(kb.Enter)
	v.See(".problem", "The token is signed with the key")
	v.Paste("#token", "Bearer "+tokens.Token("pilot", func(c *issuer.Claims) { c.Scope = "compute.read" }))
	v.Press(kb.Enter)
	v.See("h1", "pilot job") // the page that was asked for
	v.Click("Cancel job")
	v.Click("Cancel job")
	v.See("#toast", "compute.cancel")
	testenv.WantEqual(t, g.Job(id).State, job.Running)

	testenv.Check(t, os.WriteFile(bans, []byte(tokens.URL+",pilot\n"), 0o644))
	v.See("main", "Sign in", "banned")
	v.Miss("main", "pilot job")
}

func TestACertificateThatIsNotMappedIsToldSo(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	v := browse(t, g, g.Stranger)
	v.page("")
	v.See(".problem", g.Stranger.DN)
	v.Open(link(t, g)) // a session is believed before it
	v.See("header", "admin")
	v.See(site("west"), "0 of 22")
}

func TestASessionAndTheHistoryHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	c := rig.StartCluster(t, 2, rig.OnRedis(redis.Start(t, redis.Options{})))
	first, second := c.Replicas[0], c.Replicas[1]

	_, secret, _ := strings.Cut(link(t, first, "--as", c.Alice.DN), "#link=")
	jar := testenv.Must(cookiejar.New(nil))
	var admitted atomic.Int32
	var trying sync.WaitGroup
	for i := range 8 {
		r := c.Replicas[i%2]
		client := r.Client(nil)
		client.Jar = jar
		trying.Go(func() {
			if send(client, "POST", r.URL+"/console/session", `{"link": "`+secret+`"}`) == http.StatusOK {
				admitted.Add(1)
			}
		})
	}
	trying.Wait()
	testenv.WantEqual(t, admitted.Load(), 1)

	client, address := c.Client(nil), testenv.Must(url.Parse(c.URL))
	client.Jar = jar
	testenv.WantEqual(t, send(client, "GET", second.URL+"/api/v1/jobs", ""), http.StatusOK)
	testenv.WantEqual(t, send(client, "POST", second.URL+"/api/v1/jobs", pilotJob), http.StatusForbidden) // nobody has proved to be Alice
	for _, body := range []string{"", "{", "{}", `{"link": "a", "token": "b"}`, `{"link": 1}`} {
		testenv.WantEqual(t, send(client, "POST", first.URL+"/console/session", body), http.StatusBadRequest)
	}
	copied := jar.Cookies(address)
	testenv.WantEqual(t, send(client, "DELETE", first.URL+"/console/session", ""), http.StatusOK)
	copied[0].Path = "/"
	jar.SetCookies(address, copied)
	testenv.WantEqual(t, send(client, "GET", second.URL+"/api/v1/jobs", ""), http.StatusUnauthorized)

	v := browse(t, c.Gateway, nil)
	v.Open(link(t, second)) // which leads to the balancer
	v.See("header", "admin")
	c.Await(c.Submit(shell("quick", "true")))
	for _, r := range c.Replicas {
		v.Open(r.URL + "/console/")
		v.See(card("Throughput"), "1 finished")
	}
	v.page("")
	first.Kill()
	c.AwaitBalanced()
	c.Await(c.Submit(shell("later", "true")))
	v.See(card("Throughput"), "2 finished")
	v.Click("Drain west")
	v.Click("Drain")
	v.See(site("west"), "drained")
	second.Verify()
}
