package gram_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/fork"
	"gridgate/federation/adapters/gram"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testenv"
)

func TestKilledGatewaysLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	own := testenv.Must(g.CA.User("gateway"))
	site := gram5.Start(t, g.CA, &pki.Entity{CertFile: g.Dir + "/hostcert.pem", KeyFile: g.Dir + "/hostkey.pem"}, own.DN)
	g.Restart(func(c *config.Config) {
		c.Identity.Rules[1].Backends = nil
		c.Backends = []config.Backend{{Name: "legacy", Type: config.GRAM, Slots: new(8), Poll: config.Duration(time.Second), Grid: config.Grid{
			URL: site.Contact, Credential: own.ProxyFile, GASSListen: fmt.Sprint("127.0.0.1:", rig.FreePort(t)),
		}}}
	})
	var ids []job.ID
	for i, state := range []job.State{job.Queued, job.Running} {
		for range 2 {
			ids = append(ids, g.Submit(fedtest.Shell("printf x >>"+g.Shared()+"/$GRIDGATE_JOB_ID; echo done")))
		}
		g.Until("the site has a job", func() bool {
			now := g.Job(ids[2*i]).State
			return now == state || now == job.Running || now.Final()
		})
		g.Restart()
	}
	for _, id := range ids {
		g.Await(id, job.Finished)
		testenv.WantEqual(t, g.Read(id, "out")+string(testenv.Must(os.ReadFile(g.Shared()+"/"+string(id)))), "done\nx")
	}
}

func TestAJobQueuedTooLongIsWithdrawn(t *testing.T) {
	t.Parallel()
	p, s := startGridgate(t), fedtest.New(t)
	full := fedtest.Shell(testenv.NewGate(t, s.Shared, "full").Wait())
	full.Slots, full.Queues = 10, []string{"east"}
	p.gateway.Await(p.gateway.Submit(full), job.Running)
	site := federation.BackendSettings{Name: "site", Type: "gram", MaxQueueTime: time.Second, Backend: p.open(t, func(o *gram.Options) { o.Queue = "east" })}
	s.Settings.Retry.Moves = 1
	s.Start(site)
	id := counted(s, "true")
	s.Await(id, job.Queued)
	p.gateway.Until("the job is committed", func() bool { return len(p.gateway.Jobs()) == 2 && p.gateway.Jobs()[1].State == job.Waiting })
	s.Settings.Backends = append(s.Settings.Backends, federation.BackendSettings{Name: "here", Type: "fork", Backend: fork.New(fork.Options{Slots: 1})})
	s.Reconfigure(t.Context(), s.Settings)
	wantRanOnce(t, s, id)
	testenv.WantEqual(t, p.gateway.Jobs()[1].State, job.Cancelled)
}

func TestTheSiteGetsALimitedShortProxyThatIsRenewed(t *testing.T) {
	atBoth(t, func(t *testing.T, p *peer, s *fedtest.Site) {
		const life = time.Hour
		run(s, p.open(t, func(o *gram.Options) { o.ProxyLife = life }))
		gate := testenv.NewGate(t, s.Shared, "gate")
		id := counted(s, `[ -z "$X509_USER_PROXY" ] || exit; `+gate.Wait())
		gate.Reached()
		var pattern string
		if p.globus != nil {
			pattern = p.globus.Home + "/.globus/job/*/*/x509_user_proxy"
		} else {
			pattern = p.gateway.Dir + "/data/sessions/*/*.control/proxy"
		}
		files := testenv.Must(filepath.Glob(pattern))
		if len(files) != 1 {
			t.Fatalf("the site holds the proxies %q", files)
		}
		file := files[0]
		given := testenv.Must(certs.LoadCredential(file, file))
		testenv.WantEqual(t, testenv.Must(p.client().Trust.Verify(given.Chain)), certs.Peer{DN: p.user.DN, Limited: true})
		if left := time.Until(given.NotAfter()); left > life {
			t.Errorf("the site's proxy lasts for %v", left)
		}
		// A gateway that has just started cannot know the proxy's age, and so renews it.
		run(s, p.open(t, func(o *gram.Options) { o.ProxyLife = 2 * life }))
		eventually(t, "the proxy is renewed", func() bool {
			now, err := certs.LoadCredential(file, file)
			return err == nil && time.Until(now.NotAfter()) > life
		})
		gate.Open()
		wantRanOnce(t, s, id)
	})
}

func TestALowerGatewaySeesTheJobsOwnerAndNeeds(t *testing.T) {
	t.Parallel()
	p, s := startGridgate(t), fedtest.New(t)
	p.gateway.Reload(func(c *config.Config) { c.Identity.Rules[0].Gateway = true })
	run(s, p.open(t, func(o *gram.Options) { o.Queue = "west" }))
	spec := fedtest.Shell(`echo "$SITE"; ulimit -n; ulimit -t`)
	spec.Slots, spec.WallTime, spec.CPUTime, spec.Limits = 2, 61, 50, map[job.Limit]uint64{job.LimitOpenFiles: 40}
	id := s.Accept(spec)
	s.Await(id, job.Finished)
	testenv.WantEqual(t, s.Read(id, "out"), "west\n40\n50\n")
	testenv.WantEqual(t, p.gateway.Jobs()[0].Owner, s.Alice.Name)

	spec.Exclusive = true
	testenv.WantEqual(t, s.Await(s.Accept(spec), job.Failed).Failure.Field, "exclusive")
}
