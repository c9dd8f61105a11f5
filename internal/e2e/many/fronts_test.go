package many_test

import (
	"io"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func globusrunGivesWishesAndSeesTheirRefusal(t *testing.T, s *site) {
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	run := func(wishes string) rig.Result {
		return s.Run(s.Alice, "globusrun", "-o", "-r", s.Gatekeeper, "&(executable=/usr/bin/printenv)(arguments=SITE)"+wishes)
	}
	testenv.WantEqual(t, run(`(requirements='name == "east"')(priority=5)`), rig.Result{Stdout: "east\n"})
	earlier := shell("echo made >part")
	earlier.StageOut = []job.Transfer{{Path: "part"}}
	after := "&(executable=/bin/cat)(arguments=part)(after=" + string(s.Submit(earlier)) + ")"
	testenv.WantEqual(t, s.Run(s.Alice, "globusrun", "-o", "-r", s.Gatekeeper, after), rig.Result{Stdout: "made\n"})
	for wishes, says := range map[string]string{`(rank="1 +* 2")`: "rank", `(deadline=soon)`: "neither a length", `(requirements="price > 9")`: "west"} {
		if result := run(wishes); result.Code != int(protocol.UnsupportedValue) || !strings.Contains(result.Stdout+result.Stderr, says) {
			t.Errorf("%s gave %+v, want the exit status %d and %q", wishes, result, protocol.UnsupportedValue, says)
		}
	}
}

func arcsubGivesWishesAsVariables(t *testing.T, s *site) {
	arc := s.NewARC(t, s.Alice)
	_, id := arc.Submit(`&(executable="/usr/bin/env")(stdout="out")(priority=70)(environment=("GRIDGATE_WISH_REQUIREMENTS" 'name == "east"'))`)
	detail := s.Await(id, job.Finished)
	testenv.WantEqual(t, detail.Spec.Wishes, job.Wishes{Requirements: `name == "east"`, Priority: 20})
	testenv.WantEqual(t, detail.Backend, "east")

	// The manual says that the client drops these.
	for _, description := range []string{
		`&(executable="/bin/true")(policy="rank")`,
		`<ActivityDescription xmlns="http://www.eu-emi.eu/es/2010/12/adl"><Application><Executable><Path>/bin/true</Path></Executable></Application>
		<Resources><Policy xmlns="urn:gridgate:1">rank</Policy></Resources></ActivityDescription>`,
	} {
		_, id = arc.Submit(description)
		testenv.WantEqual(t, s.Await(id).Spec.Wishes, job.Wishes{})
	}
}

func TestEveryFrontShowsASweepAndAJobThatItLetDown(t *testing.T) {
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	s := start(t)
	post := func(address, kind, body string) string {
		response, err := s.Client(s.Alice).Post(s.URL+address, kind, strings.NewReader(body))
		testenv.Check(t, err)
		defer response.Body.Close()
		return string(testenv.Must(io.ReadAll(response.Body)))
	}
	submitted := s.Run(s.Alice, "globusrun", "-b", "-q", "-r", s.Gatekeeper, "&(executable=/bin/true)").Stdout
	contact := strings.TrimSpace(submitted)
	known := string(s.Jobs()[0].ID)
	shows := func(id job.ID, bes, gram, ws, arc string) {
		t.Helper()
		for want, got := range map[string]string{
			bes:  s.do("status", string(id), "--json"),
			gram: s.Run(s.Alice, "globusrun", "-status", strings.Replace(contact, known, string(id), 1)).Stdout,
			arc:  post("/arex/rest/1.0/jobs?action=info", "application/json", `{"job": [{"id": "`+string(id)+`"}]}`),
			ws: post("/wsrf/services/ManagedExecutableJobService", "text/xml", `<Envelope xmlns="http://schemas.xmlsoap.org/soap/envelope/">
				<Header><ResourceID xmlns="http://www.globus.org/namespaces/2004/10/gram/job">`+string(id)+`</ResourceID></Header><Body>
				<GetMultipleResourceProperties xmlns="http://docs.oasis-open.org/wsrf/2004/06/wsrf-WS-ResourceProperties-1.2-draft-01.xsd"
				xmlns:t="http://www.globus.org/namespaces/2004/10/gram/job/types" xmlns:f="http://www.globus.org/namespaces/2004/10/gram/job/faults">
				<ResourceProperty>t:state</ResourceProperty><ResourceProperty>f:fault</ResourceProperty></GetMultipleResourceProperties></Body></Envelope>`),
		} {
			if !strings.Contains(got, want) {
				t.Errorf("want %q in:\n%s", want, got)
			}
		}
	}
	gate := testenv.NewGate(t, s.Shared(), "gate")
	sweep := s.Submit(sweepOf(2, shell("[ ${N} = 0 ] || ! "+gate.Wait())))
	follower := job.ID(s.do("submit", s.describe("next.json", shell("true")), "--after", string(sweep)))
	gate.Reached()
	s.Await(sweep, job.Running)
	shows(sweep, `"running"`, "ACTIVE", ">Active<", "arcrest:RUNNING")
	shows(follower, `"held"`, "PENDING", ">Unsubmitted<", "arcrest:PREPARING")
	gate.Open()
	s.Await(follower, job.Failed)
	shows(sweep, "members-failed", "FAILED", "executionFailedFault", "1 of its 2 members failed")
	shows(follower, "earlier-failed", "FAILED", "executionFailedFault", "did not succeed")
	done := s.Submit(sweepOf(1, shell("true")))
	s.Await(done, job.Finished)
	shows(done, `"finished"`, "DONE", ">Done<", "arcrest:FINISHED")
}
