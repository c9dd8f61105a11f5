// Package replicas_test runs gateways as replicas on a real Redis, behind a real haproxy.
package replicas_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"
	"golang.org/x/sync/errgroup"

	"gridgate/bes/client"
	"gridgate/certs"
	"gridgate/federation/job"
	gramclient "gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func TestMain(m *testing.M) { rig.Main(m) }

func start(t *testing.T, replicas int) *rig.Cluster {
	t.Helper()
	return rig.StartCluster(t, replicas, rig.OnRedis(redis.Start(t, redis.Options{})))
}

// contactAt leads a job contact past the balancer.
func contactAt(c *rig.Cluster, r *rig.Gateway, contact string) string {
	return strings.Replace(contact, c.Gatekeeper, r.Gatekeeper, 1)
}

func freeSlotsInLDAP(t *testing.T, r *rig.Gateway) string {
	t.Helper()
	conn := testenv.Must(ldap.DialURL(r.LDAP))
	defer conn.Close()
	found := testenv.Must(conn.Search(&ldap.SearchRequest{BaseDN: "o=grid", Scope: ldap.ScopeWholeSubtree, Filter: "(objectClass=GlueCE)"}))
	return found.Entries[0].GetAttributeValue("GlueCEStateFreeCPUs")
}

func TestAnyReplicaAnswersForAnyJobAndAllPublishTheSameSlots(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	first, second, third := c.Replicas[0], c.Replicas[1], c.Replicas[2]
	gram := &gramclient.Client{Credential: c.Alice.Proxy, Trust: c.Trust()}
	overBES := second.Submit(fedtest.Shell("sleep 600"))
	overGRAM := testenv.Must(gram.Submit(t.Context(), third.Gatekeeper, protocol.JobRequest{RSL: "&(executable=/bin/sleep)(arguments=600)"})).Contact
	ids := []job.ID{overBES, job.ID(strings.Split(overGRAM, "/")[3])}
	for _, id := range ids {
		c.Await(id, job.Running)
	}
	for _, r := range c.Replicas {
		r.AwaitSlots(30, 32)
		testenv.WantEqual(t, r.Site().Backends, first.Site().Backends)
		testenv.WantEqual(t, freeSlotsInLDAP(t, r), "30")
		testenv.WantEqual(t, testenv.Must(gram.Status(t.Context(), contactAt(c, r, overGRAM))).State, protocol.Active)
		for _, result := range testenv.Must(r.BES(c.Alice).Statuses(t.Context(), client.Activity(ids[0]), client.Activity(ids[1]))) {
			testenv.WantEqual(t, result.State, job.Running)
		}
	}
	testenv.Must(third.BES(c.Alice).Terminate(t.Context(), client.Activity(overBES)))
	testenv.Must(gram.Cancel(t.Context(), contactAt(c, second, overGRAM)))
	for _, id := range ids {
		c.Await(id, job.Cancelled)
	}
	table := c.Run(nil, rig.Gridgate, "admin", "-c", third.ConfigFile, "replicas").Stdout
	if rows := strings.Split(strings.TrimSpace(table), "\n"); len(rows) != 4 || !strings.Contains(rows[1], "yes") || !strings.HasSuffix(rows[1], "east,west") {
		t.Errorf("admin replicas printed:\n%s", table)
	}
}

func TestARCsClientsWorkThroughTheBalancer(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	arc := c.NewARC(t, c.Alice)
	arc.Write("in", "carried\n")
	url, id := arc.Submit(`&(executable="/bin/cat")(arguments="in")(inputFiles=("in" ""))(stdout="out")`)
	c.Await(id, job.Finished)
	c.Leader().Kill()
	c.AwaitBalanced()
	arc.Run("arcget", url)
	testenv.WantEqual(t, arc.Read(string(id), "out"), "carried\n")
}

func TestLimitsPoolsAndTicketsHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	const most = 5
	c := rig.NewCluster(t, 3)
	c.Start(rig.OnRedis(redis.Start(t, redis.Options{})), func(own *config.Config) {
		own.Limits.JobsPerIdentity, own.Identity.Pools = most, map[string][]string{"one": {testenv.Account()}}
		own.Identity.Rules = []certs.Rule{{DN: "*", Pool: "one"}}
	})
	spec := fedtest.Shell("sleep 600")
	accepted := func(spec job.Spec, users ...*pki.User) (n int) {
		outcomes := make([]error, 4*len(c.Replicas))
		var submitting errgroup.Group
		for i := range outcomes {
			site := c.Replicas[i%len(c.Replicas)].BES(users[i%len(users)])
			definition, _ := translators.ToJSDL(&spec) // a gridgate reads all of it
			submitting.Go(func() error { _, outcomes[i] = site.Create(t.Context(), definition, ""); return nil })
		}
		testenv.Check(t, submitting.Wait())
		for _, err := range outcomes {
			if err == nil {
				n++
			}
		}
		return n
	}
	testenv.WantEqual(t, accepted(spec, c.Alice, c.Bob), most) // only one of the two gets the account

	holder := map[string]*pki.User{c.Alice.DN: c.Alice, c.Bob.DN: c.Bob}[c.Jobs()[0].Owner]
	for _, j := range c.Jobs() {
		testenv.Must(c.BES(holder).Terminate(t.Context(), client.Activity(j.ID)))
		c.Await(j.ID, job.Cancelled)
	}
	definition, _ := translators.ToJSDL(&spec)
	spec.Wishes.Ticket = testenv.Must(c.Replicas[1].BES(holder).Offers(t.Context(), definition, true))[0].Ticket
	testenv.WantEqual(t, accepted(spec, holder), 1)
}

func TestAReplicaThatDisagreesIsKeptOut(t *testing.T) {
	t.Parallel()
	c := start(t, 2)
	odd := c.Replicas[1]
	odd.Stop()
	for says, edit := range map[string]func(*config.Config){
		"secret_file differs from that of the running replica r0": func(own *config.Config) { own.SecretFile = "" },
		"session_dir is":                 func(own *config.Config) { own.SessionDir = "" },
		`name is "other" here and "rig"`: func(own *config.Config) { own.Name = "other" },
	} {
		own, file := *odd.Config, filepath.Join(odd.Dir, "odd.yaml")
		edit(&own)
		testenv.Check(t, own.Save(file))
		if result := c.Run(nil, rig.Gridgate, "serve", "-c", file); result.Code != 1 || !strings.Contains(result.Stderr, says) {
			t.Errorf("serve gave %+v, want %q", result, says)
		}
	}
}

func TestARollingRestartFailsNoJob(t *testing.T) {
	t.Parallel()
	c := start(t, 3)
	gate, runs := testenv.NewGate(t, c.Shared(), "gate"), filepath.Join(c.Shared(), "runs")
	var ids []job.ID
	var want string
	submit := func(script string) {
		ids = append(ids, c.Submit(fedtest.Shell(fmt.Sprintf("echo x >>%s; %s", runs, script))))
		want += "x\n"
	}
	submit(gate.Wait())
	for _, r := range c.Replicas {
		submit("true")
		r.Stop()
		submit("true")
		r.Restart()
		c.AwaitBalanced()
	}
	gate.Open()
	for _, id := range ids {
		c.Await(id, job.Finished)
	}
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(runs))), want)
}
