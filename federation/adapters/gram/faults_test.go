package gram_test

import (
	"context"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/gram"
	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// atBoth runs a test against a site of each kind, each with a gateway of its own.
func atBoth(t *testing.T, test func(t *testing.T, p *peer, s *fedtest.Site)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, start := range map[string]func(*testing.T) *peer{"globus": startGlobus, "gridgate": startGridgate} {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, start(t), fedtest.New(t)) }) })
	}
	running.Wait()
}

func run(s *fedtest.Site, backend federation.Backend) {
	s.Start(federation.BackendSettings{Name: "site", Type: "gram", Backend: backend})
}

func (p *peer) client() *client.Client {
	return &client.Client{Credential: p.user.Proxy, Trust: testenv.Must(certs.OpenTrust(p.ca.TrustDir, nil))}
}

// awaitAtSite asks the site itself, while the gateway is down.
func (p *peer) awaitAtSite(t *testing.T, contact string, want protocol.State) {
	t.Helper()
	eventually(t, "the site calls the job "+want.String(), func() bool {
		status, _ := p.client().Status(t.Context(), contact)
		return status.State == want
	})
}

// eventually is for what another program does without telling.
func eventually(t *testing.T, what string, met func() bool) {
	t.Helper()
	for start := time.Now(); !met(); time.Sleep(200 * time.Millisecond) {
		if time.Since(start) > testenv.Patience/2 {
			t.Fatalf("still waiting until %s", what)
		}
	}
}

func counted(s *fedtest.Site, script string) job.ID {
	return s.Accept(fedtest.Shell("printf x >>" + s.Shared + "/runs; " + script + "; echo done; exit 7"))
}

func wantRanOnce(t *testing.T, s *fedtest.Site, id job.ID) {
	t.Helper()
	testenv.WantEqual(t, s.Await(id, job.Finished).ExitCode, new(7))
	testenv.WantEqual(t, s.Read(id, "out"), "done\n")
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(s.Shared+"/runs"))), "x")
}

func TestOutputThatFoundTheGatewayDownIsSentAgain(t *testing.T) {
	atBoth(t, func(t *testing.T, p *peer, s *fedtest.Site) {
		run(s, p.open(t))
		gate := testenv.NewGate(t, s.Shared, "gate")
		id := counted(s, gate.Wait())
		contact := s.Await(id, job.Running).Attempt().Handle
		s.Stop()
		gate.Open()
		p.awaitAtSite(t, contact, protocol.Failed)
		run(s, p.open(t))
		wantRanOnce(t, s, id)
	})
}

// A busy host soon gives the number of a program that has ended to another. Here the first job writes that in itself.
func TestTheEndOfAJobSparesWhoeverHasItsNumberNow(t *testing.T) {
	t.Parallel()
	p, s := startGridgate(t), fedtest.New(t)
	run(s, p.open(t))
	gate := testenv.NewGate(t, s.Shared, "gate")
	bystander := counted(s, "echo $$ >"+s.Shared+"/pid; "+gate.Wait())
	gate.Reached()
	ended := s.Await(s.Accept(fedtest.Shell("until [ -s ../state/copy1/pid ]; do :; done; cp "+s.Shared+"/pid ../state/copy1/pid")), job.Finished)
	testenv.WantEqual(t, ended.ExitCode, new(0))
	gate.Open()
	wantRanOnce(t, s, bystander)
}

func TestAJobThatCouldNotFetchItsInputsIsOfferedAgain(t *testing.T) {
	atBoth(t, func(t *testing.T, p *peer, s *fedtest.Site) {
		// The site is given a port on which the first gateway does not listen, and the second does.
		run(s, &committer{p.open(t, func(o *gram.Options) { o.Listen = "127.0.0.1:0" })})
		id := counted(s, "true")
		p.awaitAtSite(t, s.Await(id, job.Queued).Attempt().Handle, protocol.Failed)
		run(s, p.open(t))
		wantRanOnce(t, s, id)
	})
}

// committer takes only the first step of Await, as a gateway does that is killed after the commit.
type committer struct{ federation.Backend }

func (c *committer) Await(ctx context.Context, task *federation.Task, _ job.State) (federation.Status, error) {
	_, _ = c.Backend.Await(ctx, task, job.Held) // any state is news to it
	<-ctx.Done()
	return federation.Status{}, ctx.Err()
}

func TestAJobManagerThatHasGoneIsRestarted(t *testing.T) {
	t.Parallel()
	p, s := startGlobus(t), fedtest.New(t)
	run(s, p.open(t))
	gate := testenv.NewGate(t, s.Shared, "gate")
	id := counted(s, gate.Wait())
	s.Await(id, job.Running)
	gate.Reached()
	testenv.WantEqual(t, p.globus.Jobs(), 1)
	if p.globus.KillJobManagers() == 0 {
		t.Fatal("no job manager was found")
	}
	gate.Open()
	wantRanOnce(t, s, id)
	// The job's directory is no sign: Globus keeps it for the two-phase timeout if the commit overtakes its last callback.
	eventually(t, "the new manager has taken the commit of the job's end", func() bool { return p.globus.Jobs() == 0 })
}

func TestProbeSaysWhatToCorrect(t *testing.T) {
	atBoth(t, func(t *testing.T, p *peer, _ *fedtest.Site) {
		as := func(file string) func(*gram.Options) {
			return func(o *gram.Options) { o.Credential = testenv.Must(certs.OpenCredential(file, file)) }
		}
		host, _, _ := strings.Cut(p.contact, "/")
		closed := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
		closed.Close()
		cases := []struct {
			edit  func(*gram.Options)
			words string
		}{
			{func(*gram.Options) {}, ""},
			{func(o *gram.Options) { o.Contact = host + "/jobmanager-none" }, "no such service"},
			{func(o *gram.Options) { o.Contact = closed.Addr().String() }, "cannot be reached"},
			{as(testenv.Must(p.ca.User("unmapped")).ProxyFile), "CN=unmapped: ask it to map"},
			{as(testenv.Must(p.user.Limited()).ProxyFile), "not limited"},
			{as(testenv.Must(p.ca.ExpiredUser("old")).ProxyFile), "the credential expired"},
		}
		for _, c := range cases {
			_, err := p.open(t, c.edit).Probe(t.Context())
			testenv.WantError(t, err, c.words)
		}
		if p.gateway != nil { // Globus's fork manager ignores queues
			_, err := p.open(t, func(o *gram.Options) { o.Queue = "none" }).Probe(t.Context())
			testenv.WantError(t, err, `no queue "none"`)
		}
	})
}
