// Package monitoring_test checks /metrics, and the alert rules and the dashboard that rest on it.
package monitoring_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func fetch(t testing.TB, client *http.Client, url string) string {
	t.Helper()
	reply, err := client.Do(testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)))
	testenv.Check(t, err)
	defer reply.Body.Close()
	return string(testenv.Must(io.ReadAll(reply.Body)))
}

func scrape(t testing.TB, g *rig.Gateway) string {
	return fetch(t, http.DefaultClient, g.Ops+"/metrics")
}

// samples has each value by its name and labels, as they are written.
func samples(t *testing.T, g *rig.Gateway) map[string]float64 {
	values := map[string]float64{}
	for line := range strings.Lines(scrape(t, g)) {
		if space := strings.LastIndexByte(line, ' '); line[0] != '#' {
			values[line[:space]] = testenv.Must(strconv.ParseFloat(strings.TrimSpace(line[space:]), 64))
		}
	}
	return values
}

// wantSamples waits, since a request is counted after its reply and a job after its write.
func wantSamples(t *testing.T, g *rig.Gateway, want map[string]float64) {
	t.Helper()
	var wrong []string
	for deadline, ticks := time.Now().Add(rig.Patience), time.Tick(20*time.Millisecond); time.Now().Before(deadline); <-ticks {
		got := samples(t, g)
		wrong = nil
		for series, value := range want {
			if have, found := got["gridgate_"+series]; !found || have != value {
				wrong = append(wrong, fmt.Sprintf("%s is %v (found: %t), want %v", series, have, found, value))
			}
		}
		if wrong == nil {
			return
		}
	}
	t.Error(strings.Join(wrong, "\n"))
}

// busyGateway has done something of every kind that is counted.
func busyGateway(t *testing.T) *rig.Gateway {
	depot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodGet {
			fmt.Fprint(w, "12345")
		}
	}))
	t.Cleanup(depot.Close)
	g := rig.Start(t)
	staged := g.Submit(job.Spec{
		Executable: "/bin/cat", Arguments: []string{"in", "in"}, Stdout: "out", Queues: []string{"west"},
		StageIn: []job.Transfer{{Path: "in", URL: depot.URL + "/in"}}, StageOut: []job.Transfer{{Path: "out", URL: depot.URL + "/out"}},
	})
	g.Await(staged, job.Finished)
	testenv.WantEqual(t, fetch(t, g.Client(g.Alice), g.URL+"/jobs/"+string(staged)+"/files/in"), "12345")
	g.Await(g.Submit(job.Spec{Executable: "/no/such/program"}), job.Failed)
	g.Await(g.Submit(job.Spec{Executable: "/bin/sleep", Arguments: []string{"600"}, Slots: 3, Queues: []string{"east"}}), job.Running)
	testenv.WantEqual(t, g.Run(g.Stranger, rig.Gridgate, "run", g.URL, "--no-delegate", "--", "/bin/true").Code, 1)
	testenv.WantEqual(t, g.Run(nil, rig.Gridgate, "admin", "-c", g.ConfigFile, "drain", "west").Code, 0)
	return g
}

func TestMetricsSayWhatTheGatewayHasDone(t *testing.T) {
	t.Parallel()
	g := busyGateway(t)
	wantSamples(t, g, map[string]float64{
		`slots{backend="east",state="total"}`: 10, `slots{backend="east",state="free"}`: 7, `slots{backend="east",state="used"}`: 3,
		`site_slots{state="total"}`: 10, `backend_drained{backend="west"}`: 1, `backend_drained{backend="east"}`: 0,
		`backend_health{backend="east",health="healthy"}`: 1, `backend_health{backend="east",health="down"}`: 0,
		`jobs{state="running"}`: 1, `jobs{state="finished"}`: 1, `jobs{state="failed"}`: 1, `jobs{state="waiting"}`: 0,
		`jobs_accepted_total{front="bes"}`: 3, `job_wait_seconds_count{backend="east"}`: 1,
		`jobs_ended_total{reason="",state="finished"}`: 1, `jobs_ended_total{reason="no-executable",state="failed"}`: 1,
		`transfer_bytes_total{direction="in",via="staging"}`: 5, `transfer_bytes_total{direction="out",via="staging"}`: 10,
		`transfer_bytes_total{direction="out",via="endpoint"}`: 5, `request_duration_seconds_count{front="files"}`: 1,
		`store_up`: 1, `store_errors_total`: 0, `accepting`: 1,
	})
	got := samples(t, g)
	if got[`gridgate_refusals_total{front="bes",reason="denied"}`]+got[`gridgate_refusals_total{front="api",reason="denied"}`] == 0 {
		t.Errorf("the stranger's refusal is not counted: %v", got)
	}
	if got["gridgate_store_sync_seconds_count"] < 6 {
		t.Errorf("%v syncs are counted for three jobs", got["gridgate_store_sync_seconds_count"])
	}
	host := testenv.Must(certs.LoadCredential(g.Host().CertFile, g.Host().KeyFile))
	days, want := got[`gridgate_certificate_expiry_days{certificate="host"}`], time.Until(host.NotAfter()).Hours()/24
	if days < want || days > want+0.01 {
		t.Errorf("the host certificate has %v days, want %v", days, want)
	}
}

func TestACRLsEndIsShownOnceThereIsOne(t *testing.T) {
	t.Parallel()
	const series = `gridgate_certificate_expiry_days{certificate="crl"}`
	g := rig.Start(t)
	_, shown := samples(t, g)[series]
	testenv.WantEqual(t, shown, false)
	testenv.Check(t, g.CA.Revoke(g.Bob.Proxy))
	end, _ := g.Trust().FirstCRLExpiry()
	if days, want := samples(t, g)[series], time.Until(end).Hours()/24; days < want-0.01 || days > want+0.01 || want <= 0 {
		t.Errorf("the CRL has %v days, want %v", days, want)
	}
}

func TestASweepCountsAsItsMembers(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Backends(rig.Fork("east", 2)))
	submit := g.Command(g.Alice, rig.Gridgate, "submit", g.URL, "-", "--array", "1000")
	submit.Stdin = strings.NewReader("&(executable=/bin/sleep)(arguments=600)")
	testenv.Check(t, submit.Run())
	wantSamples(t, g, map[string]float64{`jobs{state="running"}`: 2, `jobs{state="waiting"}`: 998})
	g.Verify()
}

func TestWhatClientsSendMakesNoNewSeries(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	for _, path := range []string{"/own-word", "/jobs/own-word/files/own-word", "/arex/own-word", "/wsrf/services/own-word"} {
		fetch(t, g.Client(g.Alice), g.URL+path)
	}
	g.Await(g.Submit(job.Spec{Name: "own-word", Executable: "/own-word"}), job.Failed)
	wantSamples(t, g, map[string]float64{`refusals_total{front="files",reason="not-found"}`: 1})
	if text := scrape(t, g); strings.Contains(text, "own-word") || strings.Contains(text, "Alice") {
		t.Errorf("a client's words are in:\n%s", text)
	}
}

func TestAScrapeSaysThatTheStoreIsDown(t *testing.T) {
	t.Parallel()
	server := redis.Start(t, redis.Options{})
	g := rig.Start(t, rig.OnRedis(server), func(c *config.Config) { c.Store.Timeout = config.Duration(time.Second) })
	wantSamples(t, g, map[string]float64{"store_up": 1, "replicas": 1})
	server.Kill()
	wantSamples(t, g, map[string]float64{"store_up": 0})
	server.Restart()
	wantSamples(t, g, map[string]float64{"store_up": 1})
}
