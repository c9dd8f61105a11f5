package replicas_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/haproxy"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

func TestGlobusJobRunGetsAllItsOutputThoughItsReplicaIsKilled(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "globus-job-run", "globus-gram-client-tools")
	c := start(t, 3)
	gate := testenv.NewGate(t, c.Shared(), "gate")
	cmd := c.Command(c.Alice, "globus-job-run", c.Gatekeeper, "-queue", "east", "/bin/sh", "-c", "echo early; "+gate.Wait()+"; echo late")
	stdout := bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
	testenv.Check(t, cmd.Start())
	testenv.WantEqual(t, testenv.Must(stdout.ReadString('\n')), "early\n")
	c.Driver("east").Kill()
	gate.Open()
	// A piece that was sent just before the kill may be sent again.
	testenv.WantEqual(t, strings.TrimPrefix(string(testenv.Must(io.ReadAll(stdout))), "early\n"), "late\n")
	testenv.Check(t, cmd.Wait())
}

func TestAClientThatExpectsToMeetItselfDoesAtAnyReplica(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	c := start(t, 2)
	contact := c.Run(c.Alice, "globusrun", "-q", "-b", "-r", c.Replicas[0].Gatekeeper, "&(executable=/bin/sleep)(arguments=600)").Stdout
	c.Await(job.ID(strings.Split(contact, "/")[3]), job.Running)
	bare := strings.TrimSuffix(contactAt(c, c.Replicas[1], contact), ":host@localhost\n")
	testenv.WantEqual(t, c.Run(c.Alice, "globusrun", "-status", bare), rig.Result{Stdout: "ACTIVE\n"})
}

func TestATransferUnderWayIsTakenOver(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	begun := make(chan struct{})
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			close(begun)
			<-r.Context().Done()
		}
		fmt.Fprint(w, "input")
	}))
	t.Cleanup(source.Close)
	c := start(t, 2)
	spec := fedtest.Shell("cat in")
	spec.Queues, spec.StageIn = []string{"east"}, []job.Transfer{{Path: "in", URL: source.URL}}
	id := c.Submit(spec)
	<-begun
	c.Driver("east").Kill()
	c.Await(id, job.Finished)
	testenv.WantEqual(t, c.Read(id, "out"), "input")
}

func TestAGRAMSiteFindsTheReplicaThatTookOver(t *testing.T) {
	t.Parallel()
	c := rig.NewCluster(t, 2)
	site, gass := c.Sibling(rig.Persistent), haproxy.Frontend{Port: rig.FreePort(t), Protocol: haproxy.Plain}
	c.Start(rig.OnRedis(redis.Start(t, redis.Options{})), func(own *config.Config) {
		listen := fmt.Sprint("127.0.0.1:", rig.FreePort(t))
		gass.Servers = append(gass.Servers, haproxy.Server{Address: listen})
		rig.Backends(config.Backend{Name: "legacy", Type: config.GRAM, Slots: new(4), Grid: config.Grid{
			URL: site.Gatekeeper, Credential: c.Alice.ProxyFile, GASSListen: listen, GASSAdvertise: fmt.Sprint("localhost:", gass.Port),
		}})(own)
	})
	balancer := haproxy.Start(t, gass)
	gate := testenv.NewGate(t, site.Shared(), "gate")
	id := c.Submit(fedtest.Shell(gate.Wait() + "; echo done"))
	gate.Reached()
	first := c.Driver("legacy")
	first.Pause()
	c.Until("the take-over", func() bool { return strings.Contains(c.Log(), "job recovered") })
	first.Resume()
	c.Until("the end of the first tenure", func() bool { return strings.Contains(first.Log(), `"lease lost","lease":"backend/legacy"`) })
	balancer.AwaitUp(1)
	gate.Open()
	c.Await(id, job.Finished)
	testenv.WantEqual(t, c.Read(id, "out"), "done\n")
	testenv.WantEqual(t, len(site.Records()), 1)
}
