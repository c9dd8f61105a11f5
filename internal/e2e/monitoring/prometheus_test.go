package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	tool := exec.CommandContext(t.Context(), testenv.Program(t, "promtool", "prometheus"), args...)
	tool.Stdin = strings.NewReader(input)
	if output, err := tool.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", "../../../deploy/monitoring/alerts.yml")
	promtool(t, "", "test", "rules", "testdata/alerts_test.yml")
}

func TestTheRulesAndTheManualNameRealMetrics(t *testing.T) {
	t.Parallel()
	namesIn := func(text string) []string { return regexp.MustCompile(`\bgridgate_\w+`).FindAllString(text, -1) }
	scraped, manual := scrape(t, busyGateway(t)), namesIn(testenv.ProjectFile(t, "docs/monitoring.md"))
	for _, name := range slices.Concat(manual, namesIn(testenv.ProjectFile(t, "deploy/monitoring/alerts.yml"))) {
		if !slices.Contains(namesIn(scraped), name) {
			t.Errorf("there is no metric %s", name)
		}
	}
	for _, declared := range regexp.MustCompile(`# TYPE (gridgate_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !slices.Contains(manual, declared[1]) {
			t.Errorf("the manual lacks %s", declared[1])
		}
	}
	// Prometheus would have every time in seconds, and admins count a certificate's in days.
	promtool(t, strings.ReplaceAll(scraped, "expiry_days", "expiry"), "check", "metrics")
}

// startPrometheus returns its URL.
func startPrometheus(t *testing.T, g *rig.Gateway) string {
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", rig.FreePort(t))
	settings := fmt.Sprintf("{global: {scrape_interval: 500ms}, scrape_configs: [{job_name: gridgate, static_configs: [{targets: [%q]}]}]}", strings.TrimPrefix(g.Ops, "http://"))
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "settings"), []byte(settings), 0o600))
	server := exec.CommandContext(t.Context(), testenv.Program(t, "prometheus", "prometheus"),
		"--config.file="+filepath.Join(dir, "settings"), "--storage.tsdb.path="+dir, "--web.listen-address="+address)
	testenv.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the context has killed it
	return "http://" + address
}

// hasData is false too while Prometheus is starting.
func hasData(t *testing.T, prometheus, query string) bool {
	reply, err := http.DefaultClient.Do(testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, prometheus+"/api/v1/query?query="+url.QueryEscape(query), nil)))
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	var answer struct {
		Data struct {
			Result []json.RawMessage `json:"result"`
		} `json:"data"`
	}
	return json.NewDecoder(reply.Body).Decode(&answer) == nil && len(answer.Data.Result) > 0
}

func TestPrometheusHasDataForEveryPanel(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct {
			Title   string `json:"title"`
			Targets []struct {
				Expr string `json:"expr"`
			} `json:"targets"`
		} `json:"panels"`
	}
	filled := strings.NewReplacer("$job", "gridgate", "$__rate_interval", "1m").Replace(testenv.ProjectFile(t, "deploy/monitoring/grafana-dashboard.json"))
	testenv.Check(t, json.Unmarshal([]byte(filled), &dashboard))
	testenv.WantEqual(t, len(dashboard.Panels) > 0, true)
	prometheus := startPrometheus(t, busyGateway(t))
	deadline, ticks := time.Now().Add(rig.Patience), time.Tick(100*time.Millisecond)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			for ; !hasData(t, prometheus, target.Expr); <-ticks {
				if time.Now().After(deadline) {
					t.Fatalf("the panel %q has no data for %s", panel.Title, target.Expr)
				}
			}
		}
	}
}
