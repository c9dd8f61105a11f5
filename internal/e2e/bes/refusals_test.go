package bes_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
	"gridgate/soap"
)

const (
	notAuthorized = "NotAuthorizedFault"
	notAccepting  = "NotAcceptingNewActivitiesFault"
	unsupported   = "UnsupportedFeatureFault"
	invalid       = "InvalidRequestMessageFault"
)

// goesOn checks that the refusals stored nothing, and that the gateway still runs jobs.
func goesOn(t *testing.T, g *rig.Gateway) {
	t.Helper()
	if jobs := g.Jobs(); len(jobs) > 0 {
		t.Errorf("a refused request left %+v", jobs)
	}
	g.Await(as(t, g, g.Alice).create(shell("true")), job.Finished)
}

func login(password, kind string) string {
	return `<wsse:Security s:mustUnderstand="1"><wsse:UsernameToken><wsse:Username>` + rig.Username +
		`</wsse:Username><wsse:Password Type="urn:profile#` + kind + `">` + password + `</wsse:Password></wsse:UsernameToken></wsse:Security>`
}

func TestWhoIsRefused(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	if err := g.CA.Revoke(g.Bob.Credential); err != nil {
		t.Fatal(err)
	}
	outsider := testenv.Must(testenv.Must(pki.New(t.TempDir())).User("alice"))
	var replies []reply
	for reason, user := range map[string]*pki.User{
		"not mapped": g.Stranger, "revoked": g.Bob, "expired": testenv.Must(g.CA.ExpiredUser("old")), "CN=": outsider,
		"limited proxy": testenv.Must(g.Alice.Limited()), "present a client certificate": nil,
	} {
		r := as(t, g, user).call("bes:CreateActivity", document(shell("true")))
		r.wantFault(t, notAuthorized, reason)
		replies = append(replies, r)
	}
	anonymous := as(t, g, nil)
	for reason, header := range map[string]string{"password": login("guess", "PasswordText"), "PasswordDigest": login("eA==", "PasswordDigest")} {
		anonymous.headers = header
		anonymous.call("bes:CreateActivity", document(shell("true"))).wantFault(t, notAuthorized, reason)
	}
	goesOn(t, g)
	anonymous.headers = login(rig.Password, "PasswordText")
	if owner := g.Job(anonymous.create(shell("true"))).Owner; owner != rig.Username {
		t.Errorf("the owner is %s", owner)
	}
	wantValid(t, g, replies...)
}

func TestOnlyAnAdminClosesTheSite(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	alice, admin := as(t, g, g.Alice), as(t, g, g.Admin)
	denied := alice.call("mgmt:StopAcceptingNewActivities", "")
	denied.wantFault(t, notAuthorized, "admin")
	stopped := admin.call("mgmt:StopAcceptingNewActivities", "")
	refused := alice.call("bes:CreateActivity", document(shell("true")))
	refused.wantFault(t, notAccepting, "not accepting")
	if r := alice.call("bes:GetFactoryAttributesDocument", ""); r.Body.FindElement("*[IsAcceptingNewActivities='false']") == nil {
		t.Errorf("got %s", r.text)
	}
	started := admin.call("mgmt:StartAcceptingNewActivities", "")
	goesOn(t, g)
	wantValid(t, g, denied, stopped, refused, started)
}

func TestAnotherUsersJobDoesNotExist(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	alice, bob := as(t, g, g.Alice), as(t, g, g.Bob)
	hers, his := alice.create(sleeper()), bob.create(shell("true"))
	g.Await(his, job.Finished)
	var replies []reply
	for _, operation := range []string{"bes:GetActivityStatuses", "bes:GetActivityDocuments", "bes:TerminateActivities", "gg:CleanActivities"} {
		r := bob.call(operation, identifiers(hers, "no-such-job", "", job.ID(strings.Repeat("x", 40_000)), his))
		var faults []string
		for _, response := range r.Body.ChildElements() {
			faults = append(faults, response.FindElement("Fault/detail/*").NotNil().Tag)
		}
		want := strings.Repeat("UnknownActivityIdentifierFault,", 4)
		if operation == "bes:TerminateActivities" {
			want += "CantApplyOperationToCurrentStateFault"
		}
		if r.status != http.StatusOK || strings.Join(faults, ",") != want {
			t.Errorf("%s: got HTTP %d with %q", operation, r.status, faults)
		}
		replies = append(replies, r)
	}
	g.Await(hers, job.Running)
	if got := outcome(as(t, g, g.Admin).status(hers, "0")); got != "Running west" {
		t.Errorf("an admin sees %q", got)
	}
	wantValid(t, g, replies...)
}

func TestWhatIsRefusedByElement(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	staged := func(path, url string) []job.Transfer { return []job.Transfer{{Path: path, URL: url}} }
	var replies []reply
	for _, c := range []struct {
		spec                  job.Spec
		kind, element, reason string
	}{
		{job.Spec{Slots: 23}, unsupported, "TotalCPUCount", "22 slots"},
		{job.Spec{MemoryBytes: 1 << 60}, unsupported, "TotalPhysicalMemory", "of memory"},
		{job.Spec{OS: "WINNT"}, unsupported, "OperatingSystem", "WINNT"},
		{job.Spec{Queues: []string{"east"}}, unsupported, "CandidateHosts", "east"},
		{job.Spec{Account: "root"}, unsupported, "UserName", "root"},
		{job.Spec{StageIn: staged("a", "srm://localhost/a")}, unsupported, "", "srm"},
		{job.Spec{StageIn: staged("../a", "file://"+g.Shared()+"/a")}, notAuthorized, "", "session directory"},
		{job.Spec{StageOut: staged("a", "file://"+g.Dir+"/a")}, notAuthorized, "", "local_roots"},
		{job.Spec{StageOut: staged("a", "results/a")}, invalid, "DataStaging", "no scheme"},
	} {
		c.spec.Executable = "/bin/true"
		r := as(t, g, g.Bob).call("bes:CreateActivity", document(c.spec))
		r.wantFault(t, c.kind, c.reason)
		if c.element != "" && r.Body.FindElement("detail/*/*[text()='"+c.element+"']") == nil {
			t.Errorf("%s is not named in %s", c.element, r.text)
		}
		replies = append(replies, r)
	}
	goesOn(t, g)
	wantValid(t, g, replies...)
}

func TestNoAddressOrLinkLeadsWhereItMayNot(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Outbound.Allow = nil })
	source := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the refused address was reached") }))
	defer source.Close()
	linker := shell("ln -s " + write(t, g.Dir, "private", "x") + " link")
	linker.StageOut = []job.Transfer{{Path: "link", URL: "file://" + g.Shared() + "/copy"}}
	alice := as(t, g, g.Alice)
	fetcher := job.Spec{StageIn: []job.Transfer{{Path: "a", URL: source.URL}}}
	alice.call("bes:CreateActivity", document(fetcher)).wantFault(t, notAuthorized, "outbound")
	if status := alice.status(alice.create(linker), "50"); outcome(status) != "Failed 0 west" || !strings.Contains(gg.Text(status, "Reason"), "link") {
		t.Errorf("the job is %s: %s", outcome(status), gg.Text(status, "Reason"))
	}
	if _, err := os.Stat(filepath.Join(g.Shared(), "copy")); err == nil {
		t.Error("the link was followed")
	}
}

func TestMalformedMessagesAreRefused(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	alice := as(t, g, g.Alice)
	whole := alice.envelope("<bes:CreateActivity>" + document(shell("true")) + "</bes:CreateActivity>")
	for cut := 0; cut < len(whole); cut += 37 {
		alice.post(whole[:cut]).wantFault(t, invalid, "")
	}
	alice.post("\x00\xff").wantFault(t, invalid, "malformed XML")
	alice.post(`<!DOCTYPE a [<!ENTITY e "e">]>`+whole).wantFault(t, invalid, "DTD")
	alice.call("bes:Restart", "").wantFault(t, invalid, "no operation")
	alice.call("bes:CreateActivity", "").wantFault(t, invalid, "ActivityDocument")
	alice.call("bes:CreateActivity", document(shell("true"))+document(shell("true"))).wantFault(t, invalid, "one ActivityDocument")
	alice.call("bes:CreateActivity", document(shell("true"))+"<gg:Subscribe/>").wantFault(t, unsupported, "Subscribe")
	alice.call("bes:GetActivityStatuses", "<ActivityIdentifier/>").wantFault(t, invalid, "namespace")
	alice.call("bes:GetActivityStatuses", `<gg:Wait seconds="NaN"/>`).wantFault(t, invalid, "seconds")
	alice.headers = `<gg:Other s:mustUnderstand="1"/>`
	if r := alice.call("bes:CreateActivity", document(shell("true"))); r.Fault() == nil || r.Fault().Code != soap.MustUnderstand {
		t.Errorf("got %s", r.text)
	}
	goesOn(t, g)
}

func TestEachLimitIsNamed(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) {
		c.Limits.BodyBytes, c.Limits.DescriptionBytes, c.Limits.Nesting, c.Limits.IDsPerQuery = 10_000, 4000, 12, 8
		c.Limits.JobsPerIdentity, c.Limits.Jobs = 1, 2
	})
	alice := as(t, g, g.Alice)
	alice.call("bes:CreateActivity", document(shell(strings.Repeat(" ", 8<<20)))).wantFault(t, invalid, "limits.body_bytes")
	alice.call("bes:CreateActivity", document(shell(strings.Repeat(" ", 4000)))).wantFault(t, invalid, "limits.description_bytes")
	alice.call("bes:CreateActivity", strings.Repeat("<a>", 10)+strings.Repeat("</a>", 10)).wantFault(t, invalid, "limits.nesting")
	alice.call("bes:GetActivityStatuses", identifiers(make([]job.ID, 9)...)).wantFault(t, invalid, "limits.ids_per_query")
	goesOn(t, g)

	id := alice.create(shell("sleep 300" + strings.Repeat(" ", 3000)))
	documents := alice.call("bes:GetActivityDocuments", strings.Repeat(identifiers(id), 5))
	if got := len(documents.Body.FindElements("*/JobDefinition")); got != 3 || !strings.Contains(string(documents.text), "limits.body_bytes") {
		t.Errorf("a reply past the limit held %d documents", got)
	}
	alice.call("bes:CreateActivity", document(sleeper())).wantFault(t, notAccepting, "(limits.jobs_per_identity)")
	as(t, g, g.Bob).create(sleeper())
	admin := as(t, g, g.Admin)
	admin.call("bes:CreateActivity", document(sleeper())).wantFault(t, notAccepting, "(limits.jobs)")
	g.Reload(func(c *config.Config) { c.Limits.MinFreeDisk = 1 << 60 })
	admin.call("bes:CreateActivity", document(sleeper())).wantFault(t, notAccepting, "limits.min_free_disk")
}
