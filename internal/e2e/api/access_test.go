package api_test

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/issuer"
	"gridgate/internal/testenv"
)

// operations has a line for each of those under /api/v1 that meet a condition, so that a new one cannot be left out.
func operations(id job.ID, wanted func(method, path string, tags []string) bool) (lines []string) {
	filled := strings.NewReplacer("{id}", string(id), "{stream}", "stdout", "{path}", "out", "{name}", "east", "{account}", "nobody")
	for _, route := range document().routes {
		if path, ours := strings.CutPrefix(route.Path, protocol.Root); ours && wanted(route.Method, path, route.Operation.Tags) {
			lines = append(lines, route.Method+" "+filled.Replace(path))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestAUserCannotSeeOrActOnAnothersJob(t *testing.T) {
	alice := start(t)
	bob := alice.as(alice.Bob)
	cursor := get[protocol.Changes](bob, "/changes").Cursor
	spec := fedtest.Shell("echo private; sleep 600")
	spec.Name = "private"
	id := alice.Await(alice.submit(spec), job.Running).ID
	before := alice.Job(id)

	lines := operations(id, func(_, path string, _ []string) bool { return strings.HasPrefix(path, "/jobs/{id}") })
	testenv.WantEqual(t, len(lines), 13)
	for _, line := range lines {
		// It is refused in the very words of a job that does not exist.
		other, absent := bob.want(http.StatusNotFound, line, nil), bob.send(strings.Replace(line, string(id), "absent", 1), nil)
		testenv.WantEqual(t, strings.Replace(other.body, string(id), "absent", 1), absent.body)
	}
	for _, one := range []bool{false, true} {
		bob.refused(http.StatusNotFound, "there is no job", "POST /wait", protocol.Wait{IDs: []job.ID{id}, Any: one})
	}
	for _, action := range []protocol.Action{protocol.Cancel, protocol.Suspend, protocol.Resume, protocol.Release, protocol.Rerun, protocol.Clean} {
		outcome := decode[protocol.Outcome](bob, bob.want(http.StatusMultiStatus, "POST /control", protocol.Control{Action: action, IDs: []job.ID{id}}))
		testenv.WantEqual(t, outcome.Refusals[0].Code, job.NotFound)
		testenv.WantEqual(t, post[protocol.Outcome](bob, "/control", protocol.Control{Action: action, All: true}).Jobs, []job.Summary{})
	}
	for _, query := range []string{"", "q=private", "q=" + string(id), "id=" + string(id), "owner=" + alice.Alice.DN, "state=running", "backend=" + before.Backend} {
		testenv.WantEqual(t, get[protocol.Page](bob, "/jobs?"+query), protocol.Page{Jobs: []job.Summary{}})
		testenv.WantEqual(t, idsOf(get[protocol.Page](alice.as(alice.Admin), "/jobs?"+query).Jobs), []job.ID{id})
	}
	testenv.WantEqual(t, get[protocol.Changes](bob, "/changes?timeout_s=0.1&cursor="+cursor).IDs, []job.ID{})
	testenv.WantEqual(t, alice.Job(id), before)

	for _, line := range operations(id, func(_, _ string, tags []string) bool { return slices.Contains(tags, "admin") }) {
		bob.refused(http.StatusForbidden, "only an admin", line, nil)
	}
	nobody, stranger := alice.as(nil), alice.as(alice.Stranger)
	for _, line := range operations(id, func(_, path string, _ []string) bool { return path != "/openapi.json" }) {
		nobody.refused(http.StatusUnauthorized, "present a client certificate", line, nil)
		stranger.refused(http.StatusForbidden, "is not mapped", line, nil)
	}
}

func TestAPageOfAnotherOriginCannotAct(t *testing.T) {
	alice := start(t)
	admin, id := alice.as(alice.Admin), alice.submitAll("?hold=true", sleeper)[0]
	for _, page := range []caller{
		admin.with("Sec-Fetch-Site", "cross-site"), admin.with("Sec-Fetch-Site", "same-site"),
		admin.with("Origin", "https://other.example.org"), admin.with("Origin", "https://localhost"), admin.with("Origin", "null"),
	} {
		for _, line := range operations(id, func(method, _ string, _ []string) bool { return method != http.MethodGet }) {
			page.refused(http.StatusForbidden, "another origin", line, `{"executable": "/bin/true"}`)
		}
		// Without this header, a browser lets the page read no reply.
		for _, line := range []string{"GET /jobs", "OPTIONS /jobs"} {
			testenv.WantEqual(t, page.send(line, nil).header.Get("Access-Control-Allow-Origin"), "")
		}
	}
	if jobs := alice.Jobs(); len(jobs) != 1 || jobs[0].State != job.Held || alice.Site().Backends[0].Drained {
		t.Errorf("the jobs are %+v, and the site %+v", jobs, alice.Site())
	}
	own := admin.with("Sec-Fetch-Site", "same-origin").with("Origin", alice.URL)
	testenv.WantEqual(t, post[job.Summary](own, at(id, "/cancel"), nil).State, job.Cancelled)
}

func TestEachKindOfCredentialHasItsRights(t *testing.T) {
	t.Parallel()
	g, tokens := rig.StartWithIssuer(t)
	alice := callerAt(t, g)
	testenv.WantEqual(t, get[protocol.Caller](alice.as(g.Bob), "/me"), protocol.Caller{
		Name: g.Bob.DN, Account: testenv.Account(), Backends: []string{"west"}, Rights: []string{"cancel", "modify", "read", "submit"},
	})
	carol := alice.as(nil).with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(rig.Username+":"+rig.Password)))
	testenv.WantEqual(t, get[protocol.Caller](carol, "/me").Name, rig.Username)
	alice.as(testenv.Must(g.Alice.Limited())).refused(http.StatusForbidden, "limited proxy", "POST /jobs", nothing)

	scoped := func(scope string) caller {
		return alice.over(g.Bearer(tokens.Token("pilot", func(c *issuer.Claims) { c.Scope = scope })))
	}
	reader, maker := scoped("compute.read"), scoped("compute.create")
	id := maker.submitAll("?hold=true", fedtest.Shell("true"))[0]
	testenv.WantEqual(t, get[protocol.Caller](reader, "/me").Rights, []string{"read"})
	testenv.WantEqual(t, get[protocol.Detail](reader, at(id, "")).VO, "testvo")
	for _, line := range operations(id, func(method, path string, _ []string) bool {
		return method != http.MethodGet && strings.HasPrefix(path, "/jobs")
	}) {
		reader.refused(http.StatusForbidden, "lacks the scope", line, `{"executable": "/bin/true"}`)
	}
	for _, line := range operations(id, func(method, path string, _ []string) bool {
		return method == http.MethodGet && (strings.HasPrefix(path, "/jobs") || strings.HasPrefix(path, "/usage") || path == "/changes")
	}) {
		maker.refused(http.StatusForbidden, "lacks the scope compute.read", line, nil)
	}

	g.Reload(func(c *config.Config) { c.Identity.Rules[len(c.Identity.Rules)-1].Admin = true })
	reader.refused(http.StatusForbidden, "lacks the scope", "POST /backends/east/drain", nil)
	reader.refused(http.StatusForbidden, "lacks the scope", "DELETE /leases/nobody", nil)
}

func TestOpaqueNamesStayHidden(t *testing.T) {
	alice := start(t, func(c *config.Config) { c.Broker.OpaqueNames = true })
	bob := alice.as(alice.Bob).with(protocol.KeyHeader, "k")
	id := bob.Await(bob.submit(sleeper), job.Running).ID
	shown := get[federation.Snapshot](bob, "/site").Backends[1].Name
	testenv.WantEqual(t, idsOf(get[protocol.Page](bob, "/jobs?backend="+shown).Jobs), []job.ID{id})
	testenv.WantEqual(t, get[protocol.Page](bob, "/jobs?backend=west"), protocol.Page{Jobs: []job.Summary{}})
	for _, c := range []struct {
		line string
		body any
	}{
		{"GET /me", nil}, {"GET /site", nil}, {"GET /jobs", nil}, {"POST /jobs", sleeper}, {"GET " + at(id, ""), nil}, {"GET " + at(id, "/why"), nil},
		{"POST " + at(id, "/suspend"), nil}, {"POST /control", protocol.Control{Action: protocol.Cancel, Backend: shown}},
		{"GET " + at(id, "/wait"), nil}, {"POST /control", protocol.Control{Action: protocol.Clean, All: true}},
	} {
		if r := bob.send(c.line, c.body); strings.Contains(r.body, "west") || !strings.Contains(r.body, shown) {
			t.Errorf("%s gave %s", c.line, r.body)
		}
	}
}

func TestTheLimitsTheBansAndTheAuditLogHold(t *testing.T) {
	alice := start(t, func(c *config.Config) {
		c.Audit.File, c.Limits.BodyBytes, c.Limits.DescriptionBytes, c.Limits.StagedBytes = "audit.log", 1<<20, 1<<10, 2<<20+100
		c.Limits.JobsPerRequest, c.Limits.IDsPerQuery, c.Limits.JobsPerIdentity = 3, 2, 2
	})
	long := func(bytes int) string { return `{"executable": "` + strings.Repeat("x", bytes) + `"}` }
	alice.refused(http.StatusRequestEntityTooLarge, "limits.description_bytes", "POST /jobs", long(2<<10))
	alice.refused(http.StatusRequestEntityTooLarge, "limits.body_bytes", "POST /control", long(2<<20))
	alice.refused(http.StatusRequestEntityTooLarge, "limits.jobs_per_request", "POST /jobs", slices.Repeat([]job.Spec{nothing}, 4))
	alice.refused(http.StatusTooManyRequests, "limits.jobs_per_request", "POST /jobs?array=4", nothing)
	alice.refused(http.StatusBadRequest, "limits.ids_per_query", "POST /wait", protocol.Wait{IDs: []job.ID{"a", "b", "c"}})
	alice.refused(http.StatusBadRequest, "limits.ids_per_query", "POST /control", protocol.Control{Action: protocol.Cancel, IDs: []job.ID{"a", "b", "c"}})
	id := alice.submitAll("?hold=true", []job.Spec{nothing, nothing})[0]
	alice.refused(http.StatusTooManyRequests, "limits.jobs_per_identity", "POST /jobs", nothing)
	// An upload streams, under a limit of its own.
	alice.want(http.StatusCreated, "PUT "+at(id, "/files/a"), long(2<<20))
	alice.refused(http.StatusRequestEntityTooLarge, "limits.staged_bytes", "PUT "+at(id, "/files/b"), long(100))
	post[job.Summary](alice.as(alice.Admin), at(id, "/cancel"), nil)

	bans := filepath.Join(alice.Dir, "bans")
	testenv.Check(t, os.WriteFile(bans, []byte(alice.Bob.DN+"\n"), 0o644))
	alice.Reload(func(c *config.Config) {
		c.Identity.Bans, c.Limits.RequestsPerSecond, c.Limits.RequestBurst = bans, 1, 2
	})
	alice.as(alice.Bob).refused(http.StatusForbidden, "banned", "GET /jobs", nil)
	r := alice.send("GET /me", nil)
	for end := time.Now().Add(rig.Patience); r.status == http.StatusOK && time.Now().Before(end); {
		r = alice.send("GET /me", nil)
	}
	if r.status != http.StatusTooManyRequests || r.header.Get("Retry-After") == "" || !strings.Contains(r.body, "limits.requests_per_second") {
		t.Errorf("a flood got %+v", r)
	}

	alice.Stop() // a line may follow its reply
	log := string(testenv.Must(os.ReadFile(filepath.Join(alice.Dir, "audit.log"))))
	for _, words := range [][]string{
		{`"submit"`, string(id), alice.Alice.DN}, {`"upload"`, `"target":"a"`}, {`"cancel"`, string(id), alice.Admin.DN, `"owner":"` + alice.Alice.DN},
		{`"refused"`, "POST /api/v1/jobs", "limits.jobs_per_identity"}, {`"refused"`, "banned"}, {`"refused"`, "limits.requests_per_second"},
	} {
		if !slices.ContainsFunc(strings.Split(log, "\n"), func(line string) bool {
			return !slices.ContainsFunc(append(words, `"front":"api"`), func(word string) bool { return !strings.Contains(line, word) })
		}) {
			t.Errorf("no line of the audit log has %q:\n%s", words, log)
		}
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	admin := start(t)
	admin = admin.as(admin.Admin)
	for _, c := range []struct {
		line, body, words string
		status            int
	}{
		{"GET /jobs?stat=running", "", `no parameter "stat", but there are q,`, 400},
		{"GET /me?x=1", "", "takes none", 400},
		{"GET /jobs?state=done", "", `among held, waiting`, 400},
		{"GET /jobs?limit=0", "", "limit must be at least 1", 400},
		{"GET /jobs?limit=1001", "", "limit must be at most 1000", 400},
		{"GET /jobs?limit=ten", "", "limit must be a whole number", 400},
		{"GET /jobs?limit=1&limit=2", "", "more than once", 400},
		{"GET /jobs?members=no", "", "true or false", 400},
		{"GET /jobs?cursor=%00", "", "not that of an earlier page", 400},
		{"GET /jobs?q=%zz", "", "cannot be read", 400},
		{"GET /jobs/x/wait?timeout_s=NaN", "", "not negative", 400},
		{"GET /changes?cursor=x", "", "cursor must be", 400},
		{"GET /usage/totals?from=2026", "", "a month such as", 400},
		{"GET /usage/totals?from=2026-03&to=2026-02", "", "may not come after", 400},
		{"POST /jobs", "", "empty", 400},
		{"POST /jobs", `{"executable": "/bin/true", "slot": 2}`, `unknown field "slot"`, 400},
		{"POST /jobs", `{"executable": "/bin/true"`, "malformed JSON", 400},
		{"POST /jobs", `{"executable": "/bin/true", "wishes": {"deadline": "9999-12-31T23:59:59-10:00"}}`, "deadline or the estimate is out of range", 400},
		{"POST /jobs", `{"executable": "/bin/true", "wishes": {"deadline": "0000-01-01T00:00:00+10:00"}}`, "deadline or the estimate is out of range", 400},
		{"PUT //reservations/r/commands/c", `{"action": "reserve", "request": {"slots": 1, "duration_s": 600, "end_by": "9999-12-31T23:59:59-10:00"}}`, "out of range", 400},
		{"GET /availability?start=9999-12-31T23:59:59-10:00", "", "start must be a time", 400},
		{"POST /jobs", `{"executable": "/bin/true", "wishes": {"checkpoints": ["../saved"]}}`, "not a path below", 400},
		{"POST /jobs", `{"executable": "/bin/true", "runtimes": [{"name": "A", "options": ["\u0000"]}]}`, "holds a NUL", 400},
		{"POST /jobs", `{"executable": "/bin/true", "project": "a\u0000b"}`, "project holds a NUL", 400},
		{"POST /jobs?array_step=2", `{"executable": "/bin/true"}`, "array must be given with", 400},
		{"POST /control", "", "needs a JSON object", 400},
		{"POST /control", `{"action": "cancel", "ids": []}`, "either by ids", 400},
		{"POST /control", `{"action": "cancel", "ids": ["a"], "all": true}`, "either by ids", 400},
		{"POST /control", `{"action": "kill", "all": true}`, "one of cancel, clean", 400},
		{"POST /control", `{"action": "cancel", "ids": "a"}`, "ids cannot be a JSON string", 400},
		{"POST /control", `{"action": "cancel", "all": true, "state": "held"}`, `unknown field "state"`, 400},
		{"POST /wait", `{"ids": ["a"]} {"ids": ["b"]}`, "goes on after", 400},
		{"POST /wait", `{}`, "at least one job", 400},
		{"POST /whois", `{}`, "subject must be", 400},
		{"POST /backends/north/drain", "", `no backend "north"`, 404},
		{"GET /job", "", "openapi.json lists the routes", 404},
		{"GET //api/v2/jobs", "", "openapi.json lists the routes", 404},
		{"PUT /jobs", "", "takes GET or POST", 405},
		{"GET /jobs/x/cancel", "", "takes POST", 405},
	} {
		admin.refused(c.status, c.words, c.line, c.body)
	}
	testenv.WantEqual(t, admin.Jobs(), []job.Summary{})
}
