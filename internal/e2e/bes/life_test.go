package bes_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func (c *caller) slots() string {
	c.t.Helper()
	slots := c.call("bes:GetFactoryAttributesDocument", "").Body.FindElement("FactoryResourceAttributesDocument/Slots")
	var figures []string
	for _, name := range []string{"total", "free", "used", "running", "waiting"} {
		figures = append(figures, slots.SelectAttrValue(name, "?"))
	}
	return strings.Join(figures, " ")
}

func TestTheBackendsArePublishedAsOneSite(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	alice := as(t, g, g.Alice)
	for range 6 {
		g.Await(alice.create(sleeper()), job.Running)
	}
	for name, c := range map[string]struct {
		*caller
		references int
	}{"owner": {alice, 6}, "another": {as(t, g, g.Bob), 0}, "stranger": {as(t, g, g.Stranger), 0}, "anonymous": {as(t, g, nil), 0}} {
		r := c.call("bes:GetFactoryAttributesDocument", "")
		if got := len(r.Body.FindElements("*/ActivityReference")); c.slots() != "32 26 6 6 0" || got != c.references {
			t.Errorf("%s sees the slots %s and %d jobs", name, c.slots(), got)
		}
	}
	full := alice.call("bes:GetFactoryAttributesDocument", "")
	if got := len(full.Body.FindElements("*/ContainedResource[@xsi:type]")); got != 2 {
		t.Errorf("%d backends have a type", got)
	}
	filtered := alice.call("bes:GetFactoryAttributesDocument", `<BasicFilter xmlns="http://schemas.ogf.org/hpcp/2007/01/bp">`+
		`<ActivityReferences>false</ActivityReferences><ContainedResources>false</ContainedResources></BasicFilter>`)
	if filtered.Body.FindElement("*/ActivityReference") != nil || filtered.Body.FindElement("*/ContainedResource") != nil {
		t.Errorf("the filter was ignored: %s", filtered.text)
	}
	wantValid(t, g, full, filtered)
}

func TestStrangersLearnOnlyOfPublishedBackends(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	wantListed := func(user *pki.User, want ...string) {
		t.Helper()
		c := as(t, g, user)
		attributes := c.call("bes:GetFactoryAttributesDocument", "")
		wantValid(t, g, attributes)
		testenv.WantEqual(t, attributes.Body.FindElement("*/TotalNumberOfContainedResources").Text(), fmt.Sprint(len(want)))
		property := c.post(c.envelope(`<GetResourceProperty xmlns="http://docs.oasis-open.org/wsrf/rp-2">bes:ContainedResource</GetResourceProperty>`))
		for _, r := range []reply{attributes, property} {
			var names []string
			for _, name := range r.Body.FindElements(".//ContainedResource/ResourceName") {
				names = append(names, name.Text())
			}
			if r.status != http.StatusOK || !slices.Equal(names, want) {
				t.Errorf("want the backends %q in %s", want, r.text)
			}
		}
	}
	wantListed(nil)
	wantListed(g.Stranger)
	wantListed(g.Alice, "east", "west")
	testenv.WantEqual(t, g.Reload(func(c *config.Config) { c.Backends[1].Publish = true }), true)
	wantListed(nil, "west")
	wantListed(g.Stranger, "west")
}

func TestAHundredJobsForFourSlotsAreCountedAndCancelled(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Backends = []config.Backend{rig.Fork("west", 4)} })
	alice := as(t, g, g.Alice)
	var ids []job.ID
	for range 100 {
		ids = append(ids, alice.create(sleeper()))
	}
	for _, id := range ids[:4] {
		g.Await(id, job.Running)
	}
	if got := alice.slots(); got != "4 0 4 4 96" {
		t.Errorf("the slots are %s", got)
	}
	slices.Reverse(ids)
	if r := alice.call("bes:TerminateActivities", identifiers(ids...)); len(r.Body.FindElements("Response[Terminated='true']")) != 100 {
		t.Fatalf("got %s", r.text)
	}
	r := alice.call("bes:GetActivityStatuses", identifiers(ids...)+`<gg:Wait seconds="50"/>`)
	for i, response := range bes.Children(r.Body, "Response") {
		address, status := response.FindElement("*/Address").Text(), outcome(bes.Child(response, "ActivityStatus"))
		if !strings.HasSuffix(address, string(ids[i])) || !strings.HasPrefix(status, "Cancelled") {
			t.Errorf("response %d says that %s is %s", i, address, status)
		}
	}
}

func TestAKeyMakesCreateSafeToRepeat(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	alice, bob := as(t, g, g.Alice), as(t, g, g.Bob)
	const key = "<gg:IdempotentActivityID>k</gg:IdempotentActivityID>"
	replies := make([]reply, 8)
	var repeats sync.WaitGroup
	for i := range replies {
		repeats.Go(func() { replies[i] = alice.call("bes:CreateActivity", document(shell("true"))+key) })
	}
	repeats.Wait()
	replies = append(replies, alice.call("bes:CreateActivity", "<bes:ActivityDocument>"+jsdlOf(shell("true"))+key+"</bes:ActivityDocument>"))
	alice.headers, bob.headers = key, key
	first := alice.create(shell("true"))
	for _, r := range replies {
		if r.created(t) != first {
			t.Errorf("a repeat made %s beside %s", r.created(t), first)
		}
	}
	if bob.create(shell("true")) == first || len(g.Jobs()) != 2 {
		t.Errorf("another owner's key was not kept apart: %+v", g.Jobs())
	}
}

func TestReferencesAnswerAfterAKill(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Backends = []config.Backend{rig.Fork("west", 1)} })
	alice := as(t, g, g.Alice)
	finished := alice.create(shell("exit 3"))
	g.Await(finished, job.Finished)
	running := alice.create(shell(fmt.Sprintf("echo >>%[1]s/runs; until [ -e %[1]s/go ]; do sleep 0.05; done; exit 4", g.Shared())))
	g.Await(running, job.Running)
	waiting := alice.create(shell(fmt.Sprintf("exit $(wc -l <%s/runs)", g.Shared())))
	held := alice.create(job.Spec{Executable: "/bin/true", StageIn: []job.Transfer{{Path: "in", URL: "in"}}})

	g.Restart()
	alice = as(t, g, g.Alice)
	for id, want := range map[job.ID]string{finished: "Finished 3 west", running: "Running west", waiting: "Pending", held: "Pending"} {
		if got := outcome(alice.status(id, "0")); got != want {
			t.Errorf("after the restart a job is %q, want %q", got, want)
		}
	}
	write(t, g.Shared(), "go", "")
	for id, want := range map[job.ID]string{running: "Finished 4 west", waiting: "Finished 1 west"} {
		if got := outcome(alice.status(id, "50")); got != want {
			t.Errorf("in the end a job is %q, want %q", got, want)
		}
	}
}

func TestUndeliveredOutputFailsTheJobAndLosesNothing(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	target := httptest.NewServer(http.NotFoundHandler())
	defer target.Close()
	spec := shell("echo kept")
	spec.StageOut = []job.Transfer{{Path: "out", URL: target.URL + "/out?token=hush", Login: &job.Login{User: "u", Password: "hush"}}}
	spec.CleanUp = []string{"out"}
	bob := as(t, g, g.Bob)
	id := bob.create(spec)
	if status := bob.status(id, "50"); outcome(status) != "Failed 0 west" || !strings.Contains(gg.Text(status, "Reason"), "404") {
		t.Errorf("the job is %s: %s", outcome(status), gg.Text(status, "Reason"))
	}
	if got := g.Run(g.Bob, rig.Gridgate, "get", g.URL, string(id), "--file", "out"); got.Stdout != "kept\n" {
		t.Errorf("get gave %+v", got)
	}
	status, definition := bob.call("bes:GetActivityStatuses", identifiers(id)), bob.call("bes:GetActivityDocuments", identifiers(id))
	if bes.Child(bes.Child(definition.Body, "Response"), "JobDefinition") == nil {
		t.Errorf("no document: %s", definition.text)
	}
	if all := string(status.text) + string(definition.text) + g.Log(); strings.Contains(all, "hush") {
		t.Errorf("a secret got out: %s", all)
	}
	wantValid(t, g, status, definition)
}

func TestAJobFromGRAMIsTheSameJobOverBES(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	submitted := g.Run(g.Alice, testenv.Program(t, "globus-job-submit", "globus-gram-client-tools"), g.Gatekeeper, "/bin/sh", "-c", "exit 5")
	if submitted.Code != 0 {
		t.Fatalf("got %+v", submitted)
	}
	alice, id := as(t, g, g.Alice), g.Jobs()[0].ID
	if got := outcome(alice.status(id, "50")); got != "Finished 5 west" {
		t.Errorf("the job is %s", got)
	}
	r := alice.call("bes:GetActivityDocuments", identifiers(id))
	if r.Body.FindElement("//Argument[text()='exit 5']") == nil {
		t.Errorf("got %s", r.text)
	}
	wantValid(t, g, r)
}
