package arc_test

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// startVOs admits testvo to east and othervo to west, whose VOMS server has the gateway's own certificate.
func startVOs(t testing.TB, edits ...func(*config.Config)) *rig.Gateway {
	t.Helper()
	testenv.Program(t, "voms-proxy-fake", "voms-clients")
	g := rig.New(t)
	for _, vo := range []string{"testvo", "othervo"} {
		testenv.Check(t, os.MkdirAll(filepath.Join(g.Dir, "vomsdir", vo), 0o755))
		write(t, g.Dir, "vomsdir/"+vo+"/localhost.lsc", "/CN=old\r\n/CN=old CA\r\n------ NEXT CHAIN ------\r\n/DC=org/DC=example/CN=localhost\r\n"+g.CA.Credential.DN())
	}
	write(t, g.Dir, "banned", "# nobody\n")
	g.Config.TLS.VOMSDir, g.Config.Identity.Bans = "vomsdir", "banned"
	g.Config.Identity.VOs = []certs.VO{{Name: "testvo", Backends: []string{"east"}}, {Name: "othervo", Backends: []string{"west"}}}
	g.Config.Identity.Rules = []certs.Rule{
		{FQAN: "/testvo/Role=admin", Account: testenv.Account(), Admin: true},
		{FQAN: "/testvo/*", Account: testenv.Account()}, {FQAN: "/othervo/*", Account: testenv.Account()},
	}
	g.Restart(edits...)
	return g
}

// joined gives a user a proxy from VOMS's own tool. Later options override earlier ones.
func joined(t testing.TB, g *rig.Gateway, user *pki.User, vo, fqan string, options ...string) *pki.User {
	t.Helper()
	member := *user
	member.ProxyFile = filepath.Join(t.TempDir(), "proxy")
	made := g.Run(nil, "voms-proxy-fake", append([]string{
		"-q", "-rfc", "-bits", "2048", "-cert", user.CertFile, "-key", user.KeyFile, "-certdir", g.CA.TrustDir, "-out", member.ProxyFile,
		"-voms", vo, "-uri", "localhost:15000", "-hostcert", "hostcert.pem", "-hostkey", "hostkey.pem", "-fqan", fqan,
	}, options...)...)
	proxy, err := certs.LoadCredential(member.ProxyFile, member.ProxyFile)
	if member.Proxy = proxy; err != nil {
		t.Fatal(err, made)
	}
	return &member
}

func whois(g *rig.Gateway, subject string) string {
	return g.Run(nil, rig.Gridgate, "admin", "-c", g.ConfigFile, "whois", subject).Stdout
}

func TestOneDNInTwoVOs(t *testing.T) {
	t.Parallel()
	g := startVOs(t)
	gate, ids := testenv.NewGate(t, g.Shared(), "vos"), map[string]job.ID{}
	for vo, options := range map[string][]string{"testvo": nil, "othervo": {"-newformat"}} {
		member := joined(t, g, g.Alice, vo, "/"+vo+"/Role=NULL/Capability=NULL", options...)
		r := newREST(t, g, member, "1.0")
		ids[vo] = r.submit(`&(executable="/bin/sh")(arguments="-c" "` + strings.ReplaceAll(gate.Wait(), `"`, `""`) + `; echo $SITE; cat $X509_USER_PROXY >proxy")
			(stdout=out)(delegationid=` + r.delegate(member.Proxy, time.Hour) + `)`)
		g.Await(ids[vo], job.Running)
	}
	r := newREST(t, g, joined(t, g, g.Alice, "testvo", "/testvo/sub"), "1.0")
	// DIRAC's reading.
	info := decode[struct {
		Domains struct {
			AdminDomain struct {
				Services struct {
					ComputingService struct {
						ComputingShare []struct{ ID, RunningJobs, WaitingJobs, FreeSlots string }
					}
				}
			}
		}
	}](t, r.want(200, get, "info?schema=glue2", "").body)
	var shares []string
	for _, share := range info.Domains.AdminDomain.Services.ComputingService.ComputingShare {
		shares = append(shares, strings.Join([]string{share.ID[strings.LastIndex(share.ID, ":")+1:], share.RunningJobs, share.WaitingJobs, share.FreeSlots}, " "))
	}
	testenv.WantEqual(t, shares, []string{"default 2 0 30", "default_testvo 1 0 9", "default_othervo 1 0 21"})
	gate.Open()
	for vo, site := range map[string]string{"testvo": "east\n", "othervo": "west\n"} {
		testenv.WantEqual(t, g.Await(ids[vo], job.Finished).VO, vo)
		session := "jobs/" + string(ids[vo]) + "/session/"
		testenv.WantEqual(t, r.want(200, get, session+"out", "").body, site)
		wantIn(t, whois(g, write(t, t.TempDir(), "proxy", r.want(200, get, session+"proxy", "").body)), "for the VO "+vo)
	}
	wantIn(t, whois(g, joined(t, g, g.Bob, "testvo", "/testvo", "-fqan", "/testvo/Role=admin/Capability=NULL").ProxyFile), "on east, by rule 1", "rule 3 is for the FQAN /othervo/*")
}

// reissued is a proxy of a user's that carries another proxy's extensions, after an edit.
func reissued(t *testing.T, user, from *pki.User, edit func([]byte) []byte) *pki.User {
	t.Helper()
	copied, template := *user, *user.Proxy.Chain[0]
	for _, extension := range from.Proxy.Chain[0].Extensions {
		extension.Value = edit(extension.Value)
		template.ExtraExtensions = append(template.ExtraExtensions, extension)
	}
	der := testenv.Must(x509.CreateCertificate(rand.Reader, &template, user.Credential.Chain[0], template.PublicKey, user.Credential.Key))
	copied.Proxy = &certs.Credential{Chain: []*x509.Certificate{testenv.Must(x509.ParseCertificate(der)), user.Credential.Chain[0]}, Key: user.Proxy.Key}
	return &copied
}

func TestAttributesThatFailGrantNothing(t *testing.T) {
	t.Parallel()
	g := startVOs(t)
	sound := joined(t, g, g.Alice, "testvo", "/testvo/Role=guest")
	foreign := testenv.Must(testenv.Must(pki.New(t.TempDir())).Host("localhost"))
	for words, user := range map[string]*pki.User{
		"does not list their server": joined(t, g, g.Alice, "testvo", "/testvo", "-hostcert", g.Bob.CertFile, "-hostkey", g.Bob.KeyFile),
		"server is not trusted":      joined(t, g, g.Alice, "testvo", "/testvo", "-hostcert", foreign.CertFile, "-hostkey", foreign.KeyFile),
		"testvo/elsewhere.lsc":       joined(t, g, g.Alice, "testvo", "/testvo", "-uri", "elsewhere:15000"),
		"is not in the VO":           joined(t, g, g.Alice, "othervo", "/testvo"),
		"they expired":               joined(t, g, g.Alice, "testvo", "/testvo", "-vomslife", "1", "-pastac", "2:00"),
		"somebody else":              reissued(t, g.Bob, sound, bytes.Clone),
		"signature is not":           reissued(t, g.Alice, sound, func(der []byte) []byte { return bytes.ReplaceAll(der, []byte("=guest"), []byte("=admin")) }),
	} {
		wantIn(t, newREST(t, g, user, "1.0").want(403, get, "jobs", "").body, "is not mapped", words)
		g.Until("the log to say why", func() bool { return strings.Contains(g.Log(), "not believed") && strings.Contains(g.Log(), words) })
	}
	newREST(t, g, reissued(t, g.Alice, sound, bytes.Clone), "1.0").want(200, get, "jobs", "")
}

func TestAttributesThatPassedAreJudgedAgain(t *testing.T) {
	t.Parallel()
	g := startVOs(t)
	r := newREST(t, g, joined(t, g, g.Alice, "testvo", "/testvo"), "1.0")
	const list = "vomsdir/testvo/localhost.lsc"
	listed := string(testenv.Must(os.ReadFile(filepath.Join(g.Dir, list))))
	r.want(200, get, "jobs", "")
	write(t, g.Dir, list, "/CN=other\n/CN=other CA\n")
	wantIn(t, r.want(403, get, "jobs", "").body, "does not list their server")
	write(t, g.Dir, list, listed)
	r.want(200, get, "jobs", "")
	testenv.Check(t, os.Remove(filepath.Join(g.Dir, list)))
	wantIn(t, r.want(403, get, "jobs", "").body, "cannot read testvo/localhost.lsc")

	r = newREST(t, g, joined(t, g, g.Alice, "othervo", "/othervo", "-vomslife", "1", "-pastac", "3597"), "1.0")
	for ticks, began := time.Tick(100*time.Millisecond), time.Now(); r.do(get, "jobs", "").status == 200 && time.Since(began) < rig.Patience; {
		<-ticks
	}
	wantIn(t, r.want(403, get, "jobs", "").body, "they expired")
}

// BenchmarkAVOMember is what each request costs before its front sees it.
func BenchmarkAVOMember(b *testing.B) {
	g := startVOs(b)
	auth := testenv.Must(certs.NewAuthenticator(g.Trust(), certs.AuthOptions{Policy: certs.Policy{Rules: g.Config.Identity.Rules}, VOMSDir: filepath.Join(g.Dir, "vomsdir")}))
	chain := joined(b, g, g.Alice, "testvo", "/testvo").Proxy.Chain
	b.ReportAllocs()
	for b.Loop() {
		testenv.Must(auth.Certificate(chain))
	}
}

func TestPoolsAndBans(t *testing.T) {
	t.Parallel()
	g := startVOs(t, func(c *config.Config) {
		c.Identity.Pools = map[string][]string{"members": {testenv.Account(), "member09..member09"}}
		c.Identity.Rules = []certs.Rule{{FQAN: "/testvo/*", Pool: "members"}}
	})
	admin := func(args ...string) rig.Result {
		return g.Run(nil, rig.Gridgate, append([]string{"admin", "-c", g.ConfigFile}, args...)...)
	}
	var members [3]*pki.User
	for i, user := range []*pki.User{g.Alice, g.Bob, g.Stranger} {
		members[i] = joined(t, g, user, "testvo", "/testvo")
	}
	wantIn(t, whois(g, members[2].ProxyFile), "the next free account of the pool members")
	held := newREST(t, g, members[0], "1.0").submit(`&(executable="/bin/true")(inputfiles=(a ""))`)
	newREST(t, g, members[1], "1.0").want(200, get, "jobs", "")
	g.Kill()
	g.Restart()
	alice, bob, third := newREST(t, g, members[0], "1.0"), newREST(t, g, members[1], "1.0"), newREST(t, g, members[2], "1.0")
	wantIn(t, third.want(403, get, "jobs", "").body, "all 2 accounts of the pool members are leased")
	wantIn(t, whois(g, members[1].ProxyFile), "runs as member09")
	wantIn(t, admin("leases").Stdout, g.Alice.DN, g.Bob.DN)
	wantIn(t, admin("release", testenv.Account()).Stderr, "still has 1 jobs", string(held))
	wantIn(t, admin("release", "member09").Stdout, "member09 is free")
	third.want(200, get, "jobs", "")
	bob.want(403, get, "jobs", "")

	write(t, g.Dir, "banned", `"/DC=org/DC=example/CN=ALI*" # for now`+"\n")
	wantIn(t, alice.want(403, get, "jobs", "").body, g.Alice.DN+" is banned")
	wantIn(t, whois(g, members[0].ProxyFile), "is not mapped", "is banned")
	third.want(200, get, "jobs", "")
	write(t, g.Dir, "banned", "/testvo/*\n")
	wantIn(t, third.want(403, get, "jobs", "").body, "/testvo is banned")
	testenv.Check(t, os.Remove(filepath.Join(g.Dir, "banned")))
	third.want(403, get, "jobs", "")
	write(t, g.Dir, "banned", "")
	alice.want(200, put, "jobs/"+string(held)+"/session/a", "")
	g.Await(held, job.Finished)
}

func TestBanStopsWaitingJobs(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Identity.Bans = write(t, filepath.Dir(c.DataDir), "banned", "") })
	g.Run(nil, rig.Gridgate, "admin", "-c", g.ConfigFile, "drain", "west")
	id := newREST(t, g, g.Bob, "1.0").submit(trivial)
	write(t, g.Dir, "banned", g.Bob.DN)
	g.Run(nil, rig.Gridgate, "admin", "-c", g.ConfigFile, "resume", "west")
	wantIn(t, g.Await(id, job.Cancelled).Reason, "is banned")
}
