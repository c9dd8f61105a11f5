package arc_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/issuer"
	"gridgate/internal/testenv"
)

func bearing(t *testing.T, g *rig.Gateway, token string) rest {
	return rest{t, g.Bearer(token), g.URL + "/arex/rest/1.0/"}
}

func scoped(scope string) func(*issuer.Claims) { return func(c *issuer.Claims) { c.Scope = scope } }

// ARC 6's clients insist on a proxy to delegate, so these have one that no rule maps.
func TestClientsWithToken(t *testing.T) {
	t.Parallel()
	g, tokens := rig.StartWithIssuer(t, publishWest)
	newUser := func(t *testing.T) *rig.ARC {
		a := g.NewARC(t, g.Stranger)
		a.Env = append(a.Env, "BEARER_TOKEN="+tokens.Token("pilot"))
		return a
	}
	wantIn(t, newUser(t).Run("arcinfo", "-c", g.URL+"/arex"), "Computing service: rig")
	useClients(t, g, newUser)
}

func TestBadTokensAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	g, tokens := rig.StartWithIssuer(t)
	forged := issuer.NewKey()
	forged.KeyID = tokens.Key().KeyID
	with := func(edit func(*issuer.Claims)) string { return tokens.Token("pilot", edit) }
	for words, token := range map[string]string{
		`audience "https://other"`: with(func(c *issuer.Claims) { c.Audience = jwt.Audience{"https://other"} }),
		"expired at":               with(func(c *issuer.Claims) { c.Expiry = jwt.NewNumericDate(time.Now().Add(-time.Second)) }),
		"no expiry":                with(func(c *issuer.Claims) { c.Expiry = nil }),
		"not valid before":         with(func(c *issuer.Claims) { c.NotBefore = jwt.NewNumericDate(time.Now().Add(time.Hour)) }),
		"not one that this site":   with(func(c *issuer.Claims) { c.Issuer += "/other" }),
		"none of the scopes":       with(scoped("storage.read:/")),
		"scope compute.read":       with(scoped("compute.create")),
		"is not mapped":            tokens.Token("other"),
		"is not signed":            base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(tokens.Token("pilot"), ".")[1] + ".",
		"signature is not":         tokens.SignedWith(forged, "pilot"),
		"does not publish":         tokens.SignedWith(issuer.NewKey(), "pilot"),
		"only RSA and ECDSA":       tokens.SignedWith(jose.JSONWebKey{Key: make([]byte, 32), Algorithm: "HS256"}, "pilot"),
		"not a signed JWT":         "nonsense",
	} {
		wantIn(t, bearing(t, g, token).want(403, get, "jobs", "").body, words)
		if strings.Contains(g.Log(), token) {
			t.Errorf("the log holds the token that %s", words)
		}
	}
}

func TestEachScopeAllowsItsOwn(t *testing.T) {
	t.Parallel()
	g, tokens := rig.StartWithIssuer(t)
	only := func(scope string) rest { return bearing(t, g, tokens.Token("pilot", scoped("compute."+scope))) }
	wantIn(t, only("read").post("new", trivial)[0].Reason, "lacks the scope compute.create")
	id := only("create").submit(`&(executable="/bin/true")(inputfiles=(a "")(b ""))`)
	file := "jobs/" + string(id) + "/session/a"
	wantIn(t, only("create").want(403, put, file, "text").body, "compute.modify")
	only("modify").want(200, put, file, "text")
	only("modify").want(403, get, file, "")
	only("read").want(200, get, file, "")
	wantIn(t, only("read").act("kill", id).Reason, "compute.cancel")
	wantIn(t, only("read").want(403, put, "delegations/any?action=get", "").body, "compute.create")
	testenv.WantEqual(t, only("cancel").act("kill", id).Code, "202")
	testenv.WantEqual(t, g.Await(id, job.Cancelled).VO, "testvo")
}

func TestKeysRotateAndOutliveTheirIssuer(t *testing.T) {
	t.Parallel()
	g, tokens := rig.StartWithIssuer(t)
	old := tokens.Token("pilot")
	bearing(t, g, old).want(200, get, "jobs", "")
	tokens.Rotate()
	bearing(t, g, tokens.Token("pilot")).want(200, get, "jobs", "")
	bearing(t, g, old).want(403, get, "jobs", "")
	tokens.Close()
	g.Kill()
	g.Restart()
	bearing(t, g, tokens.Token("pilot")).want(200, get, "jobs", "")
	tokens.Rotate()
	wantIn(t, bearing(t, g, tokens.Token("pilot")).want(403, get, "jobs", "").body, "cannot be asked")
}

func TestTokensOnOtherInterfaces(t *testing.T) {
	t.Parallel()
	g, tokens := rig.StartWithIssuer(t, func(c *config.Config) {
		c.Identity.Rules = []certs.Rule{{Issuer: c.Identity.Issuers[0].URL, Group: "/testvo/west/*", Account: testenv.Account(), Backends: []string{"west"}}}
	})
	member := tokens.Token("carol", func(c *issuer.Claims) { c.Groups = []string{"/testvo", "/testvo/west"} })
	run := func(token string) string {
		cmd := g.Command(nil, rig.Gridgate, "run", g.URL, "--", "/bin/sh", "-c", "echo on $SITE")
		cmd.Env = append(cmd.Env, "BEARER_TOKEN_FILE="+write(t, t.TempDir(), "token", token+"\n"))
		printed, _ := cmd.CombinedOutput() // what it printed says how it went
		return string(printed)
	}
	wantIn(t, run(member), "on west") // BES and the file endpoint
	wantIn(t, run(tokens.Token("pilot", scoped("compute.read"))), "lacks the scope compute.create")

	const query = `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><createManagedJob xmlns="http://www.globus.org/namespaces/2004/10/gram/job">
		<job><executable>/bin/true</executable></job></createManagedJob></s:Body></s:Envelope>`
	factory := func(token string) answer {
		return rest{t, g.Bearer(token), g.URL}.do(post, "/wsrf/services/ManagedJobFactoryService", query, "Content-Type", "text/xml")
	}
	wantIn(t, factory(member).body, "managedJobEndpoint")
	wantIn(t, factory(tokens.Token("carol")).body, "is not mapped")

	explained := g.Run(nil, rig.Gridgate, "admin", "-c", g.ConfigFile, "whois", tokens.Token("pilot", scoped("compute.read"))).Stdout
	wantIn(t, explained, tokens.URL+",pilot runs as", "for the VO testvo", "rule 1 is for the group /testvo/west/*", "lacks the scope compute.cancel")
}
