package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/chromium"
	"gridgate/internal/testenv"
)

func TestEachPageOfANewGatewaySaysWhatWillAppearThere(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	v := browse(t, g, g.Admin)
	v.page("")
	v.See("main", "Slots in use 0 of 32", "No job ended", "No job started")
	v.Miss("header", "Sign out") // nothing ends a certificate's sign-in
	v.look("empty-overview")
	for _, page := range [][2]string{{"Jobs", "No jobs yet"}, {"Reservations", "No reservations"}, {"Usage", "No usage"}, {"Mapping", "Give a DN"}} {
		v.Click(page[0])
		v.See("main", page[1])
		v.look("empty-" + strings.ToLower(page[0]))
	}
	for path, words := range map[string]string{"nowhere": "No such page", "jobs/%zz": "no job", "jobs?state=asleep": "must be among", "?span=x": "History"} {
		v.page(path)
		v.See("main", words)
	}

	brightness := func(scheme string) int {
		v.Prefer(scheme)
		return chromium.Call[int](v.Browser, `() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/))`)
	}
	if light, dark := brightness("light"), brightness("dark"); light < 200 || dark > 50 {
		t.Errorf("the page's brightness is %d in the light and %d in the dark", light, dark)
	}
}

func TestTheTreeFollowsEachSiteAndAnAdminDrainsAndResumes(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	lower := g.Sibling(rig.Backends(rig.Fork("cluster", 8), rig.Fork("lab", 2)))
	lost := g.Sibling()
	lost.Stop()
	report := filepath.Join(g.Dir, "report")
	measure := func(busy int) {
		testenv.Check(t, os.WriteFile(report+".new", fmt.Appendf(nil, "BEGIN\nbusy = %d\nEND\n", busy), 0o644))
		testenv.Check(t, os.Rename(report+".new", report))
	}
	measure(0)
	desk := rig.Fork("desk", 4)
	desk.Guard = &config.Guard{Probe: config.Words{"/bin/cat", report}, Every: config.Duration(1e9), Suspend: "busy > 0"}
	g.Restart(rig.Backends(rig.Fork("east", 10), lower.AsBackend("partner", g.Alice), desk, lost.AsBackend("lost", g.Alice)))

	v := browse(t, g, g.Admin)
	v.page("")
	v.See(site("partner", "cluster"), "healthy", "0 of 8")
	v.See(site("lost"), "down", "no slots")
	v.See(site("desk"), "guard open")

	wide := shell("wide", "sleep 600")
	wide.Slots, wide.Queues = 6, []string{"east"}
	g.Submit(wide)
	g.Await(g.Submit(shell("quick", "true")))
	measure(1)
	v.See(site("east"), "6 of 10")
	v.See(site("desk"), "guard suspended", "busy > 0")
	v.See(".tiles", "Slots in use 6 of 20", "Jobs running 1", "Healthy backends 2 of 4")
	v.See(card("Throughput"), "1 finished")
	v.Miss(card("Waiting time"), "No job started")

	// The rest is by keyboard alone.
	v.TabTo("Drain east")
	v.Press(kb.Enter)
	v.See("dialog", "Drain east?")
	v.look("question")
	v.Press(kb.Escape)
	v.Until(`() => !document.querySelector('dialog')`)
	testenv.WantEqual(t, g.Site().Backends[0].Drained, false)
	v.Press(kb.Enter)
	v.See("dialog", "Drain east?")
	v.TabTo("Drain")
	v.Press(kb.Enter)
	v.See(site("east"), "drained")
	testenv.WantEqual(t, g.Site().Backends[0].Drained, true)
	v.look("troubled-overview")
	testenv.WantEqual(t, v.Focused(), "Resume east")
	v.Press(kb.Enter)
	v.See(site("east"), "6 of 10")
	testenv.WantEqual(t, g.Site().Backends[0].Drained, false)

	v.TabTo("Week")
	v.Press(kb.Enter)
	v.See("[aria-current=true]", "Week")
	v.See(card("Throughput"), "1 finished", "jobs that ended")
	v.TabTo("Throughput")
	v.Press(kb.ArrowLeft)
	v.Miss(card("Throughput"), "jobs that ended") // but the step's time
}

func TestJobsAreSearchedFilteredAndPaged(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	oldest := submit(t, g, g.Bob, shell("the oldest", "exit 3"))
	g.Await(oldest)
	gridgate(t, g, nil, "admin", "-c", g.ConfigFile, "drain", "east")
	var many []string
	for i := range 130 {
		many = append(many, fmt.Sprintf(`{"name": "step-%03d", "executable": "/bin/true", "queues": ["east"]}`, i))
	}
	testenv.WantEqual(t, send(g.Client(g.Alice), "POST", g.URL+"/api/v1/jobs", "["+strings.Join(many, ",")+"]"), http.StatusCreated)
	all := g.Jobs()

	v := browse(t, g, g.Admin)
	rows := func(count int) {
		t.Helper()
		v.Until(`count => document.querySelectorAll('tbody tr').length === Number(count)`, fmt.Sprint(count))
	}
	v.page("jobs")
	for page := range 5 {
		v.See("main", fmt.Sprint("Page ", page+1), all[130-25*page].Name, all[106-25*page].Name)
		rows(25)
		v.Click("Older")
	}
	v.See("main", "Page 6", "the oldest", "finished, exit 3")
	rows(6)
	v.Miss("main", "Older")
	v.look("jobs-last")
	v.Click("Newer")
	v.See("main", "Page 5", all[6].Name)
	v.Click("Newest")
	v.See("main", "Page 1", all[130].Name)

	// The first look does not reach as far as the oldest.
	for _, text := range []string{"OLDES", "bob", string(oldest)} {
		v.Paste("#search", "step-01")
		rows(10)
		v.Paste("#search", text)
		rows(1)
		v.See("tbody", "the oldest")
	}
	v.Paste("#search", "nothing like it")
	v.Click("Show all jobs")
	rows(25)
	v.TabTo("State")
	v.Press("fi")
	rows(1)
	v.See("tbody", "the oldest")
	v.TabTo("Backend")
	v.Press("e")
	v.See("main", "No job matches")
	testenv.WantEqual(t, chromium.Call[string](v.Browser, `() => location.hash`), "#/jobs?state=finished&backend=east")

	v.page("jobs/" + string(oldest))
	v.Click(g.Bob.DN)
	v.See("main", "Of bob")
	rows(1)
	v.Click("Remove the filter")
	rows(25)
}

func TestAJobsPageFollowsItFromWaitingToItsCancellation(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	gate, admin := testenv.NewGate(t, g.Shared(), "gate"), func(args ...string) {
		gridgate(t, g, nil, append([]string{"admin", "-c", g.ConfigFile}, args...)...)
	}
	admin("drain", "east")
	spec := shell("ocean model", "echo first; echo a warning >&2; "+gate.Wait()+"; seq 20000; echo last; sleep 600")
	spec.Queues, spec.Slots, spec.Environment = []string{"east"}, 2, map[string]string{"GRID": "fine mesh"}
	id := g.Submit(spec)

	v := browse(t, g, g.Alice)
	v.page("jobs")
	v.Click("ocean model")
	v.See(card("Why it waits"), "east is drained by an admin", "west is not among the job's queues")
	v.See(card("Description"), "echo first", "GRID='fine mesh'", "Slots 2", "Time limit 10 min")
	v.look("job-waiting")
	v.Click("The whole text (JSDL)")
	v.See("details pre", "JobDefinition", "ocean model")

	admin("resume", "east")
	v.See(card("stdout"), "first")
	v.See(card("stderr"), "a warning")
	v.See(card("Attempts"), "east 2", "running")
	v.Miss("main", "Why it waits")
	v.See("details pre", "JobDefinition") // what the reader has opened stays open
	v.look("job-running")
	gate.Open()
	v.See(card("stdout"), "20000 last", "the last 64 KiB of 106.4 KiB")
	whole := chromium.Call[string](v.Browser, `async () => (await fetch(document.querySelector('a[download]').href)).text()`)
	testenv.WantEqual(t, whole, g.Read(id, "out"))

	v.Click("Cancel job")
	v.Click("Keep it")
	v.Until(`() => !document.querySelector('dialog')`)
	testenv.WantEqual(t, g.Job(id).State, job.Running)
	v.Click("Cancel job")
	v.Click("Cancel job")
	v.See(".heading .badge", "cancelled")
	v.See(card("Timeline"), "waiting", "running", "cancelled")
	v.Miss("main", "Cancel job")
	testenv.WantEqual(t, g.Job(id).State, job.Cancelled)
	v.look("job-cancelled")

	file := filepath.Join(g.Dir, "member.json")
	testenv.Check(t, os.WriteFile(file, []byte(`{"name": "member ${TASK_ID}", "executable": "/bin/true"}`), 0o644))
	sweep := gridgate(t, g, g.Alice, "submit", g.URL, file, "--array", "3")
	v.page("jobs/" + sweep)
	v.See(card("Members"), "Total 3", "Succeeded 3")
	v.look("job-sweep")
	v.Click("List those")
	v.Click("member 2")
	v.See(card("Output"), "discards its output")
}

func TestReservationsUsageAndTheMappingTester(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) {
		c.Identity.Rules[0].VO, c.Identity.Rules[0].Reserve = "climate", true
		c.Links = []config.Link{{Name: "wire", Between: []string{"east", "west"}, Capacity: 2e9}}
	})
	for _, id := range []job.ID{g.Submit(shell("a", "true")), g.Submit(shell("b", "true")), submit(t, g, g.Bob, shell("c", "true"))} {
		g.Await(id)
	}
	soon := gridgate(t, g, g.Alice, "reserve", g.URL, "--start", "+6h", "--duration", "12h", "--slots", "east=5,west=2", "--link", "east:west=1Gbit")
	later := gridgate(t, g, g.Admin, "reserve", g.URL, "--start", "+72h", "--duration", "1h", "--slots", "west=22")

	v := browse(t, g, g.Admin)
	v.page("reservations")
	v.See("table", soon, "alice", "12 h", "east: 5 slots", "wire: 1 Gbit/s", later)
	// In hundredths of its track, a shape's start, width and height.
	place := func(row string) []int {
		return chromium.Call[[]int](v.Browser, `row => {
			const shape = document.querySelector(row + ' .track span'), own = shape.getBoundingClientRect(), all = shape.parentNode.getBoundingClientRect();
			return [(own.x - all.x) / all.width, own.width / all.width, own.height / all.height].map(share => Math.round(100 * share));
		}`, ".calendar "+card(row))
	}
	testenv.WantEqual(t, place(soon)[:2], []int{25, 50})
	testenv.WantEqual(t, place("east"), []int{25, 50, 50})
	testenv.WantEqual(t, place("link wire"), []int{25, 50, 50})
	v.Miss(".calendar", later)
	v.Click("Week")
	v.See(".calendar", later)
	v.look("reservations-week")

	v.Click("Usage")
	v.Click("12 months") // since a month may end during the test
	v.See("[aria-current=true]", "12 months")
	v.See(card(g.Alice.DN)+` [data-title=Attempts]`, "2")
	v.See(card(g.Bob.DN)+` [data-title=Attempts]`, "1")
	v.See(card("climate")+` [data-title=Attempts]`, "2")
	records := chromium.Call[string](v.Browser, `async () => (await fetch(document.querySelector('a[download]').href)).text()`)
	testenv.WantEqual(t, strings.Count(records, g.Alice.DN), 2)

	v.Click("Mapping")
	v.Paste("#subject", g.Bob.DN)
	v.Press(kb.Enter)
	v.See("main", "mapped", "Account "+testenv.Account(), "Backends west")
	v.look("mapping")
	v.Paste("#subject", g.Stranger.DN)
	v.Click("Test")
	v.See("main", g.Stranger.DN+" refused")
	v.look("mapping-refused")
	v.Paste("#subject", string(testenv.Must(os.ReadFile(g.Alice.ProxyFile))))
	v.Click("Test")
	v.See("main", g.Alice.DN+" mapped", "VO climate")
}
