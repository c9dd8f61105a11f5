package gram_test

import (
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"gridgate/certs/gsi"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

const trivial = "&(executable=/bin/true)"

func TestGlobusrunShowsWhyACredentialIsRefused(t *testing.T) {
	s := startForGlobus(t, func(c *config.Config) { c.Identity.Rules[1].DN = "/DC=org/DC=example/CN=old*" })
	revoked := testenv.Must(s.CA.User("old-revoked"))
	s.must(s.CA.Revoke(revoked.Credential))
	s.Restart()
	for says, user := range map[string]*pki.User{"not mapped": s.Stranger, "revoked": revoked, "limited proxy": testenv.Must(s.Alice.Limited())} {
		s.expectExit(s.Run(user, "globusrun", "-o", "-r", s.Gatekeeper, trivial), protocol.NotAuthenticated, says)
		s.expectExit(s.Run(user, "globusrun", "-a", "-r", s.Gatekeeper), 1, "authentication with the remote server failed")
	}
	// No client signs a proxy with an expired certificate, so only a request with no delegation gets that far.
	expired := s.client(testenv.Must(s.CA.ExpiredUser("old-expired")))
	_, err := expired.Status(t.Context(), protocol.JobContact(s.Gatekeeper, "any", "localhost"))
	s.expectRefusal(err, protocol.NotAuthenticated, "expired at")
	if jobs := s.Jobs(); len(jobs) > 0 {
		t.Errorf("there are jobs: %v", jobs)
	}
}

func (s *site) trySubmit(user *pki.User, service, rsl string) error {
	_, err := s.client(user).Submit(s.t.Context(), s.Gatekeeper+service, protocol.JobRequest{RSL: rsl})
	return err
}

func TestGlobusrunShowsWhyAJobFails(t *testing.T) {
	s := startForGlobus(t)
	const gass = "$(GLOBUSRUN_GASS_URL)"
	link := s.Shared() + "/link"
	s.must(os.Symlink("/etc/passwd", link))
	for _, c := range []struct {
		rsl  string
		code protocol.Code
		says string
	}{
		{trivial + "(colour=red)", 1, "colour"},
		{trivial + "(count=23)", 51, "has 22 slots"},
		{trivial + "(queue=north)", 37, "north"},
		{trivial + "(username=root)", 167, "not as root"},
		{trivial + "(file_stage_in=(file:///etc/passwd p))", 162, "outside"},
		{trivial + "(file_stage_in=(gopher://localhost/a a))", 141, "gopher"},
		{"&(executable=/no/such)", 5, "/no/such"},
		{"&(executable=/etc/passwd)", 72, "/etc/passwd"},
		{trivial + "(directory=/no/such)", 4, "/no/such"},
		{trivial + "(stdin=/no/such)", 11, "/no/such"},
		{"&(executable=" + gass + "/no/such)", 43, "/no/such"},
		{trivial + "(stdin=" + gass + "/no/such)", 44, "/no/such"},
		{trivial + "(file_stage_in=(" + link + " " + link + ".copy))", 135, "leads out"},
		{trivial + "(file_stage_in=(" + gass + "/no/such " + link + ".copy))", 135, "/no/such to " + link + ".copy"},
		{shell("echo hi") + "(stdout=" + gass + "/no/such)", 73, "/no/such"},
	} {
		s.expectExit(s.Run(s.Alice, "globusrun", "-w", "-r", s.Gatekeeper, c.rsl), c.code, c.says)
	}
	jobs := s.Jobs()
	if last := jobs[len(jobs)-1]; last.State != job.Failed || last.ExitCode == nil || *last.ExitCode != 0 {
		t.Errorf("the job whose output was not delivered is %+v", last)
	}
	s.expectExit(s.Run(s.Alice, "globusrun", "-r", s.Gatekeeper, "&(restart="+protocol.JobContact(s.Gatekeeper, "none", "localhost")+")"), 121, "none")
	s.expectExit(s.Run(s.Bob, "globusrun", "-r", s.Gatekeeper+"/jobmanager-east", trivial), protocol.UnknownService, "")
	s.expectExit(s.Run(s.Alice, "globusrun", "-d", "-r", s.Gatekeeper, trivial), 0, "Dryrun successful")
	if len(s.Jobs()) != len(jobs) {
		t.Error("a dry run or a refusal stored a job")
	}
}

func TestAJobIsItsOwnersAlone(t *testing.T) {
	s := start(t)
	contact := s.submit(sleeper, nil)
	s.Await(idOf(contact), job.Running)
	bob, admin := s.client(s.Bob), s.client(s.Admin)
	s.refuses(protocol.UnknownJob)(bob.Status(t.Context(), contact))
	s.refuses(protocol.UnknownJob)(bob.Cancel(t.Context(), contact))
	s.refuses(protocol.NotAuthenticated)(s.client(s.Stranger).Status(t.Context(), contact))
	s.expectRefusal(bob.Renew(t.Context(), contact), protocol.UnknownJob, "")
	s.expectRefusal(s.trySubmit(s.Bob, "", "&(restart="+contact+")"), protocol.NothingToRestart, "")

	// An admin may look and cancel, but never directs the owner's proxy.
	s.expectRefusal(admin.Renew(t.Context(), contact), protocol.Denied, "owner")
	s.expectRefusal(s.trySubmit(s.Admin, "", "&(restart="+contact+")"), protocol.Denied, "owner")
	s.refuses(protocol.Denied)(admin.Signal(t.Context(), contact, protocol.SignalRedirect, "&(stdout=a)"))
	s.refuses(protocol.Denied)(admin.Signal(t.Context(), contact, protocol.SignalStopManager, ""))
	s.answers(protocol.Active)(s.client(testenv.Must(s.Alice.Limited())).Status(t.Context(), contact))
	if got, err := admin.Cancel(t.Context(), contact); got.Failure != protocol.SystemCancelled {
		t.Errorf("an admin's cancel gave %+v, %v", got, err)
	}
}

func TestLimitsAndAddressesAreRefusedByName(t *testing.T) {
	s := start(t, func(c *config.Config) {
		c.Limits.BodyBytes, c.Limits.DescriptionBytes, c.Limits.Nesting, c.Limits.JobsPerIdentity = 8192, 4096, 5, 1
		c.Outbound = config.Outbound{Deny: []config.Network{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}}}
	})
	arguments := func(n int) string { return trivial + "(arguments=" + strings.Repeat("a", n) + ")" }
	s.expectRefusal(s.trySubmit(s.Alice, "", arguments(4<<20)), protocol.RSLTooLarge, "limits.body_bytes")
	s.expectRefusal(s.trySubmit(s.Alice, "", arguments(5000)), protocol.RSLTooLarge, "limits.description_bytes")
	s.expectRefusal(s.trySubmit(s.Alice, "", "&(a=((((((a)))))))"), protocol.BadRSL, "limits.nesting")
	s.expectRefusal(s.trySubmit(s.Alice, "/jobmanager-east", trivial+"(queue=west)"), protocol.UnknownQueue, "jobmanager-east")

	own := s.listen(s.Alice).url
	s.expectRefusal(s.trySubmit(s.Alice, "", trivial+"(stdin="+own+"in)"), protocol.Denied, "outbound.deny")
	_, err := s.client(s.Alice).Submit(t.Context(), s.Gatekeeper, protocol.JobRequest{RSL: trivial, Callback: own, Mask: protocol.Done})
	s.expectRefusal(err, protocol.BadCallback, "outbound.deny")

	s.submit(sleeper, nil)
	s.expectRefusal(s.trySubmit(s.Alice, "", trivial), protocol.NotAccepting, "limits.jobs_per_identity")

	s.Restart(func(c *config.Config) { c.Limits.ConnectionsPerAddress = 1 })
	defer s.dial().Close()
	s.expectRefusal(s.trySubmit(s.Bob, "", trivial), protocol.NotAccepting, "limits.connections_per_address")
}

func (s *site) dial() *net.TCPConn {
	conn := testenv.Must(net.Dial("tcp", s.Gatekeeper)).(*net.TCPConn)
	s.must(conn.SetDeadline(time.Now().Add(rig.Patience)))
	return conn
}

func TestMalformedMessages(t *testing.T) {
	s := start(t)
	post := func(body string) string {
		var text strings.Builder
		s.must(protocol.Request{Target: "/jobmanager", Body: []byte(body)}.Write(&text, "localhost"))
		return text.String()
	}
	whole := post(string(protocol.JobRequest{RSL: trivial}.Encode()))
	for message, want := range map[string]protocol.Code{
		"GET / HTTP/1.1\r\n\r\n":                   protocol.TransferFailed,
		whole[:len(whole)-10]:                      protocol.TransferFailed,
		post("protocol-version: 9\r\nrsl: a\r\n"):  protocol.VersionMismatch,
		post("protocol-version: 2\r\n"):            protocol.MissingField,
		post("protocol-version: 2\r\nrsl: \"open"): protocol.BadHTTP,
		whole: protocol.NoProxy,
	} {
		raw := s.dial()
		conn := testenv.Must(gsi.ConnectGatekeeper(t.Context(), raw, s.Trust().HostClient(s.Alice.Proxy, "localhost"), nil))
		testenv.Must(io.WriteString(conn, message))
		s.must(raw.CloseWrite())
		body, err := protocol.ReadReply(conn.Reader())
		if err == nil {
			err = &protocol.Error{Code: testenv.Must(protocol.ParseJobReply(body)).Code}
		}
		s.expectRefusal(err, want, "")
		raw.Close()
	}
	s.Await(idOf(s.submit(trivial, nil)), job.Finished)
}

func TestSilentClientIsDropped(t *testing.T) {
	s := start(t, func(c *config.Config) { c.Limits.Handshake = config.Duration(time.Second) })
	conn := s.dial()
	defer conn.Close()
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the gateway did not hang up: %v", err)
	}
}
