package speed_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gridgate/federation"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/load"
	"gridgate/internal/testbed/arex"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testenv"
)

type report struct {
	Protocol    load.Protocol
	Interrupted bool
	Phases      []load.Result
}

func readReport(t *testing.T, printed string) (r report, done string) {
	t.Helper()
	testenv.Check(t, json.Unmarshal([]byte(printed), &r))
	var counts []string
	for _, p := range r.Phases {
		if p.Succeeded > 0 && (p.PerSecond <= 0 || p.MedianMS <= 0 || p.P99MS < p.MedianMS) {
			t.Errorf("the figures make no sense: %+v", p)
		}
		counts = append(counts, fmt.Sprintf("%s %d/%d", p.Phase, p.Succeeded, p.Planned))
	}
	return r, strings.Join(counts, ", ")
}

func bench(g *rig.Gateway, url string, args ...string) rig.Result {
	return g.Run(g.Alice, rig.Gridgate, slices.Concat([]string{"bench", url, "--jobs=4", "--connections=2", "--queries=10", "--lone-jobs=1"}, args)...)
}

func wantAllPhases(t *testing.T, g *rig.Gateway, url string, protocol load.Protocol) {
	t.Helper()
	result := bench(g, url, "--json")
	r, done := readReport(t, result.Stdout)
	want := "latency 1/1, accept 4/4, completion 4/4, status 10/10, cleanup 5/5"
	if protocol == load.GRAM {
		want = strings.Replace(want, "5/5", "6/6", 1)
	}
	if result.Code != 0 || r.Protocol != protocol || done != want {
		t.Errorf("%+v", result)
	}
}

func TestBenchMeasuresAGatewayOverEachProtocol(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	wantAllPhases(t, g, g.URL, load.BES)
	wantAllPhases(t, g, g.URL+"/arex", load.ARC)
	g.Until("the jobs to be removed", func() bool { return len(g.Jobs()) == 0 }) // ARC only accepts the order
	wantAllPhases(t, g, g.Gatekeeper, load.GRAM)
	testenv.WantEqual(t, len(g.Records()), 16)
}

func TestBenchMeasuresTheRealPeers(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	t.Run("A-REX", func(t *testing.T) { wantAllPhases(t, g, arex.Start(t, g.CA, g.Host(), g.Alice.DN).URL, load.ARC) })
	t.Run("the gatekeeper", func(t *testing.T) { wantAllPhases(t, g, gram5.Start(t, g.CA, g.Host(), g.Alice.DN).Contact, load.GRAM) })
}

func TestBenchNamesWhatWentWrong(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	for _, c := range []struct {
		url, args, words string
		code             int
	}{
		{g.URL, "--queue=nowhere", "nowhere", 1},
		{g.URL + "/arex", "--queue=nowhere", "nowhere", 1},
		{g.Gatekeeper, "--queue=nowhere", "nowhere", 1},
		{g.URL, "--phases=completion -- /bin/false", "the job exited with 1", 1},
		{g.URL + "/arex", "--phases=completion -- /no/such/program", "FAILED", 1},
		{g.Gatekeeper, "--phases=latency -- /bin/false", "the job exited with 1", 1},
		{g.URL + "/elsewhere", "", "404", 1},
		{fmt.Sprint("https://localhost:", rig.FreePort(t)), "", "connection refused", 1},
		{g.URL, "--phases=fast", `"fast"`, 2},
		{g.URL, "--protocol=ftp", `"ftp"`, 2},
		{g.URL, "--jobs=0", "at least 1", 2},
		{g.URL, "/bin/true", "put --", 2},
	} {
		if result := bench(g, c.url, strings.Fields(c.args)...); result.Code != c.code || !strings.Contains(result.Stdout+result.Stderr, c.words) {
			t.Errorf("%s %s: want %d and %q, got %+v", c.url, c.args, c.code, c.words, result)
		}
	}
}

func TestBenchWaitsWhenItIsPutOff(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.RequestsPerSecond, c.Limits.RequestBurst = 2, 2 })
	for _, url := range []string{g.URL, g.URL + "/arex"} {
		result := bench(g, url, "--phases=accept", "--json")
		r, done := readReport(t, result.Stdout)
		if result.Code != 0 || done != "accept 4/4, cleanup 4/4" || len(r.Phases[0].Deferred)+len(r.Phases[1].Deferred) == 0 {
			t.Errorf("%+v", result)
		}
	}
	testenv.WantEqual(t, len(g.Records()), 8)
}

func TestAnInterruptedBenchReportsAndLeavesNoJobRunning(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Backends(rig.Fork(backend, 2)))
	for _, url := range []string{g.URL, g.URL + "/arex", g.Gatekeeper} {
		var printed bytes.Buffer
		cmd := g.Command(g.Alice, rig.Gridgate, "bench", url, "--jobs=3", "--phases=completion", "--json", "--", "/bin/sleep", "600")
		cmd.Stdout = &printed
		testenv.Check(t, cmd.Start())
		g.Until("the jobs", func() bool { return g.Site().Slots.Running == 2 && g.Site().Slots.Waiting == 1 })
		testenv.Check(t, cmd.Process.Signal(os.Interrupt))
		testenv.WantError(t, cmd.Wait(), "exit status 1")
		if r, done := readReport(t, printed.String()); !r.Interrupted || !strings.HasSuffix(done, "cleanup 3/3") {
			t.Errorf("%s: %s", url, &printed)
		}
		testenv.WantEqual(t, len(g.Select(federation.Filter{Unfinished: true})), 0)
	}
}
