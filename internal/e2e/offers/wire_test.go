package offers_test

import (
	"encoding/json"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// site has east, with 2 slots that are twice as fast, and west with 4.
type site struct {
	*rig.Gateway
	token string
}

func TestOffersAtOneGateway(t *testing.T) {
	t.Parallel()
	east := priced(rig.Fork("east", 2), 3*job.Unit)
	east.Speed = new(2.0)
	gateway, issuer := rig.StartWithIssuer(t, rig.Backends(east, priced(rig.Fork("west", 4), job.Unit/2)), func(c *config.Config) {
		c.Broker.CounterOffers, c.Limits.DescriptionBytes = true, 8<<10
	})
	g := site{gateway, issuer.Token("pilot")}
	t.Run("zeep", g.zeep)
	t.Run("commands", g.commands)
	t.Run("JSON", g.overJSON)
	t.Run("JSON refusals", g.refusals)
}

func (g site) zeep(t *testing.T) {
	result := g.Run(nil, testenv.Python(t, "zeep", "python3-zeep"), testenv.Must(filepath.Abs("testdata/offers.py")), g.URL, g.CA.CertFile, g.Alice.ProxyFile)
	var seen struct {
		Offers []string
		ID     job.ID
	}
	if err := json.Unmarshal([]byte(result.Stdout), &seen); err != nil {
		t.Fatalf("%v: %s", err, result.Stderr)
	}
	testenv.WantEqual(t, seen.Offers, []string{"west 10 20 False None", "east 10 60 False 2", "west 10 20 True None"})
	g.Await(seen.ID, job.Finished)
	testenv.WantEqual(t, g.Site().Slots.Used, 0)
}

func (g site) commands(t *testing.T) {
	wide := func(slots string) string {
		return writeJob(t, g.Gateway, slots+".json", `{"executable": "/bin/true", "slots": `+slots+`}`)
	}
	fails := func(code int, words, verb string, args ...string) {
		t.Helper()
		if result := g.Run(g.Alice, rig.Gridgate, append([]string{verb, g.URL}, args...)...); result.Code != code || !strings.Contains(result.Stderr, words) {
			t.Errorf("%s %q gave %+v, want %d and %q", verb, args, result, code, words)
		}
	}
	// Its input does not exist, and need not.
	absent := writeJob(t, g.Gateway, "absent.json", `{"executable": "/bin/true", "slots": 4, "stage_in": [{"path": "in", "url": "absent"}]}`)
	table := g.Run(g.Alice, rig.Gridgate, "offers", g.URL, absent, "--estimate", "10m").Stdout
	rows := regexp.MustCompile(`^BACKEND +START +FINISH +COST +FIRM +COUNTER-OFFER +TICKET\nwest +now +\S+ +20 +no +- +\S+\neast +now +\S+ +60 +no +slots=2 +(\S+)\n$`).FindStringSubmatch(table)
	if rows == nil {
		t.Fatalf("the table is\n%s", table)
	}
	testenv.WantEqual(t, command[job.Summary](t, g.Gateway, g.Alice, "submit", wide("4"), "--estimate", "10m", "--ticket", rows[1], "--wait").Backend, "east")
	fails(1, "the ticket has been used", "submit", wide("4"), "--estimate", "10m", "--ticket", rows[1])
	fails(1, "only counter-offers", "submit", wide("4"), "--best-offer", "--estimate", "10m", "--requirements", "cost > 50")
	fails(1, "west has 4 slots, and the job asks for 5", "submit", wide("5"), "--best-offer")
	fails(1, "there is no offer", "offers", wide("1"), "--budget", "0")
	fails(2, "best-offer", "submit", wide("1"), "--best-offer", "--ticket", rows[1])

	// By most-free it would go west.
	best := g.Run(g.Alice, rig.Gridgate, "submit", g.URL, wide("1"), "--best-offer", "--estimate", "10m", "--wait")
	if best.Code != 0 || !strings.Contains(best.Stderr, "claiming the firm offer of east, at the cost 15") {
		t.Errorf("--best-offer gave %+v", best)
	}
	testenv.WantEqual(t, g.Job(job.ID(strings.TrimSpace(best.Stdout))).Backend, "east")

	hold := command[[]job.Offer](t, g.Gateway, g.Alice, "offers", wide("4"), "--firm")[0]
	fails(1, "no backend can start the job now", "offers", wide("4"), "--firm")
	later := command[job.Summary](t, g.Gateway, g.Alice, "submit", wide("4"), "--best-offer")
	testenv.WantEqual(t, g.Job(later.ID).State, job.Waiting)
	g.Submit(job.Spec{Executable: "/bin/true", Slots: 4, Wishes: job.Wishes{Ticket: hold.Ticket}})
	g.Await(later.ID, job.Finished)
}

// post signs in with the password if there is one.
func (g site) post(t *testing.T, user *pki.User, password, query, text string) (status int, body string) {
	t.Helper()
	request := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+"/offers"+query, strings.NewReader(text)))
	if password != "" {
		request.SetBasicAuth(rig.Username, password)
	}
	response, err := g.Client(user).Do(request)
	testenv.Check(t, err)
	defer response.Body.Close()
	testenv.WantEqual(t, response.Header.Get("Content-Type"), "application/json")
	return response.StatusCode, string(testenv.Must(io.ReadAll(response.Body)))
}

func (g site) overJSON(t *testing.T) {
	for _, text := range []string{
		`&(executable=/bin/true)(queue=west)`, `{"executable": "/bin/true", "queues": ["west"]}`,
		`<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><JobDescription><Application>
		<POSIXApplication xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"><Executable>/bin/true</Executable></POSIXApplication>
		</Application><Resources><CandidateHosts><HostName>west</HostName></CandidateHosts></Resources></JobDescription></JobDefinition>`,
	} {
		_, body := g.post(t, nil, rig.Password, "?firm=true&within=1m", text)
		var offers []job.Offer
		if err := json.Unmarshal([]byte(body), &offers); err != nil || backendsOf(offers) != "west" || !offers[0].Firm {
			t.Fatalf("%s was answered with %s", text, body)
		}
	}
	testenv.WantEqual(t, g.Site().Slots.Used, 3)
	response, err := g.Bearer(g.token).Post(g.URL+"/offers", "", strings.NewReader("&(executable=/bin/true)"))
	testenv.Check(t, err)
	defer response.Body.Close()
	testenv.WantEqual(t, response.StatusCode, http.StatusOK)
	status, body := g.post(t, g.Alice, "", "?firm", `{"executable": "/bin/true", "slots": 3}`)
	testenv.WantEqual(t, status, http.StatusOK)
	testenv.WantEqual(t, body, "[]\n")
}

func (g site) refusals(t *testing.T) {
	const sound = `&(executable=/bin/true)`
	for words, c := range map[string]struct {
		user                  *pki.User
		password, query, text string
		status                int
	}{
		"present a client certificate": {nil, "", "", sound, http.StatusUnauthorized},
		"password":                     {nil, "wrong", "", sound, http.StatusUnauthorized},
		"CN=stranger":                  {g.Stranger, "", "", sound, http.StatusForbidden},
		"firm must be":                 {g.Alice, "", "?firm=perhaps", sound, http.StatusBadRequest},
		"within must be":               {g.Alice, "", "?within=5", sound, http.StatusBadRequest},
		"no parameter":                 {g.Alice, "", "?frim=true", sound, http.StatusBadRequest},
		"is empty":                     {g.Alice, "", "", "", http.StatusBadRequest},
		"limits.description_bytes":     {g.Alice, "", "", sound + strings.Repeat(" ", 8<<10), http.StatusRequestEntityTooLarge},
		"for one job":                  {g.Alice, "", "", "+(" + sound + ")(" + sound + ")", http.StatusUnprocessableEntity},
		"west has 0 GPUs":              {g.Alice, "", "", `{"executable": "/bin/true", "gpus": 1}`, http.StatusUnprocessableEntity},
	} {
		if status, body := g.post(t, c.user, c.password, c.query, c.text); status != c.status || !strings.Contains(body, words) {
			t.Errorf("got %d %s, want %d and %q", status, body, c.status, words)
		}
	}
}
