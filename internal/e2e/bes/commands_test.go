package bes_test

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func write(t *testing.T, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

// gridgate runs a command against the gateway as Alice, and checks its exit status.
func gridgate(t *testing.T, g *rig.Gateway, status int, verb string, args ...string) rig.Result {
	t.Helper()
	result := g.Run(g.Alice, rig.Gridgate, append([]string{verb, g.URL}, args...)...)
	if result.Code != status {
		t.Fatalf("%s %q gave %+v, want the exit status %d", verb, args, result, status)
	}
	return result
}

func decode[T any](t *testing.T, result rig.Result) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(result.Stdout), &value); err != nil {
		t.Fatalf("%v: %+v", err, result)
	}
	return value
}

func TestRunPassesEveryByteAndTheExitCode(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	words := append([]string{"\xff\x01", "%41"}, awkward...)
	args, script := []string{"--queue", "east"}, `printf '%s\0' "$@"`
	for i, word := range words {
		args, script = append(args, "--env", fmt.Sprintf("V%d=%s", i, word)), script+fmt.Sprintf(` "${V%d?}"`, i)
	}
	args = append(append(args, "--", "sh", "-c", script+"; echo $SITE >&2; exit 7", "sh"), words...)
	if got := gridgate(t, g, 7, "run", args...); got.Stdout != strings.Repeat(strings.Join(words, "\x00")+"\x00", 2) || got.Stderr != "east\n" {
		t.Errorf("got %#v", got)
	}
}

func TestRunUploadsAndExplainsFailures(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.StagedBytes = 1000 })
	write(t, g.Dir, "bin/job.sh", "#!/bin/sh\ncat - \"$1\" empty\n")
	write(t, g.Dir, "a b#?%.txt", "two\n")
	write(t, g.Dir, "empty", "")
	stdin := write(t, t.TempDir(), "in", "one\n")
	got := gridgate(t, g, 0, "run", "--json", "--stdin", stdin, "-i", "a b#?%.txt", "-i", "empty", "--", "bin/job.sh", "a b#?%.txt")
	if ran := decode[struct{ State, Stdout string }](t, got); ran.State != "finished" || ran.Stdout != "one\ntwo\n" {
		t.Errorf("got %+v", got)
	}
	for reason, args := range map[string][]string{
		"/no/such":            {"--", "/no/such"},
		"wall":                {"--wall-time", "1s", "--", "sleep", "300"},
		"22 slots":            {"--slots", "23", "--", "true"},
		"missing.txt":         {"-i", "missing.txt", "--", "true"},
		"limits.staged_bytes": {"-i", write(t, g.Dir, "big", strings.Repeat("x", 1<<20)), "--", "true"},
	} {
		if got := gridgate(t, g, 1, "run", args...); !strings.Contains(got.Stderr, reason) {
			t.Errorf("%q: got %+v, want %q", args, got, reason)
		}
	}
	for _, j := range g.Jobs() {
		if !j.State.Final() {
			t.Errorf("a job was left behind: %+v", j)
		}
	}
}

func TestRunPrintsLiveOutlastsARestartAndCancelsOnInterrupt(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	cmd := g.Command(g.Alice, rig.Gridgate, "run", g.URL, "--", "sh", "-c",
		"echo one; until [ -e "+g.Shared()+"/go ]; do sleep 0.05; done; echo two; sleep 300")
	lines := bufio.NewScanner(testenv.Must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil || !lines.Scan() || lines.Text() != "one" {
		t.Fatalf("got %q, %v", lines.Text(), err)
	}
	g.Restart()
	if write(t, g.Shared(), "go", ""); !lines.Scan() || lines.Text() != "two" {
		t.Fatalf("after the restart came %q", lines.Text())
	}
	if err := cmd.Process.Signal(os.Interrupt); err != nil || cmd.Wait() == nil {
		t.Errorf("the interrupt gave %v and %v", err, cmd.ProcessState)
	}
	g.Await(g.Jobs()[0].ID, job.Cancelled)
}

func TestSubmitCarriesLocalFilesInEveryLanguage(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	spec := job.Spec{
		Executable: "job.sh", Directory: "work", Stdout: "out", CleanUp: []string{"out"},
		StageIn: []job.Transfer{{Path: "d/in", URL: "file://./data.txt"}}, StageOut: []job.Transfer{{Path: "out", URL: "results/out"}},
	}
	for name, text := range map[string]string{
		"jsdl": jsdlOf(spec),
		"json": string(testenv.Must(json.Marshal(spec))),
		"rsl":  "&(executable=job.sh)(stdout=out)(file_stage_in=(data.txt d/in))(file_stage_out=(out results/out))",
	} {
		folder := filepath.Join(g.Dir, name)
		write(t, folder, "job.sh", "#!/bin/sh\ncat d/in\n")
		write(t, folder, "data.txt", name)
		summary := decode[job.Summary](t, gridgate(t, g, 0, "submit", write(t, folder, "job", text), "--wait", "--json"))
		if summary.State != job.Finished || summary.Owner != g.Alice.DN {
			t.Errorf("%s: got %+v", name, summary)
		}
		wantFile(t, filepath.Join(folder, "results/out"), name)
	}
	multi := write(t, g.Dir, "multi.rsl", "+(&(executable=/bin/true))(&(executable=/bin/false))")
	first := gridgate(t, g, 1, "submit", multi, "--wait", "--key", "k")
	if again := gridgate(t, g, 0, "submit", multi, "--key", "k"); len(strings.Fields(first.Stdout)) != 2 || again.Stdout != first.Stdout {
		t.Errorf("got %+v, then %+v", first, again)
	}
}

func TestFollowingJobs(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	submit := func(spec job.Spec) string {
		return string(decode[job.Summary](t, gridgate(t, g, 0, "submit", write(t, g.Dir, "job.jsdl", jsdlOf(spec)), "--json")).ID)
	}
	if got := gridgate(t, g, 0, "list", "--json"); got.Stdout != "[]\n" {
		t.Errorf("got %+v", got)
	}
	done, sleeping := submit(shell("mkdir d; echo a >d/f; echo b; mkfifo pipe; exit 2")), submit(sleeper())
	g.Await(job.ID(done), job.Finished)
	g.Await(job.ID(sleeping), job.Running)
	listed := decode[[]job.Summary](t, gridgate(t, g, 0, "list", "--json"))
	if len(listed) != 2 || string(listed[0].ID) != done || *listed[0].ExitCode != 2 || listed[1].State != job.Running {
		t.Errorf("list gave %+v", listed)
	}
	if site := decode[protocol.Site](t, gridgate(t, g, 0, "info", "--json")); site.Slots.Free != 31 || site.Backends[1].Total != 22 {
		t.Errorf("info gave %+v", site)
	}
	if got := gridgate(t, g, 1, "status", "nonsense", done); !strings.Contains(got.Stdout, "finished") || !strings.Contains(got.Stderr, "nonsense") {
		t.Errorf("status gave %+v", got)
	}
	if got := gridgate(t, g, 0, "get", done); !strings.Contains(got.Stderr, "pipe was left out") {
		t.Errorf("get gave %+v", got)
	}
	wantFile(t, filepath.Join(g.Dir, done, "d/f"), "a\n")
	wantFile(t, filepath.Join(g.Dir, done, "out"), "b\n")
	gridgate(t, g, 1, "get", done, "--file", "absent")
	gridgate(t, g, 1, "cancel", done)
	gridgate(t, g, 1, "clean", sleeping)
	if got := decode[[]job.Summary](t, gridgate(t, g, 0, "cancel", sleeping, "--json")); got[0].State != job.Cancelled {
		t.Errorf("cancel gave %+v", got)
	}
	if gridgate(t, g, 0, "clean", done, sleeping); len(g.Jobs()) > 0 {
		t.Errorf("clean left %+v", g.Jobs())
	}
}

func TestCommandsAndCredentials(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	withPassword := g.Command(nil, rig.Gridgate, "run", g.URL, "--user", rig.Username, "--", "echo", "hello")
	withPassword.Env = append(withPassword.Env, "GRIDGATE_PASSWORD="+rig.Password)
	if out, err := withPassword.CombinedOutput(); err != nil || string(out) != "hello\n" {
		t.Errorf("got %q, %v", out, err)
	}
	for _, c := range []struct {
		args   string
		status int
		says   string
	}{
		{"list " + g.URL, 1, "not mapped"},
		{"info " + g.URL, 0, "32 of 32 slots free"},
		{"info " + g.URL + "/elsewhere", 1, "BES is at /bes"},
		{fmt.Sprintf("info https://localhost:%d", rig.FreePort(t)), 1, "refused"},
		{"status " + g.URL, 2, "Usage"},
		{"submit job.jsdl " + g.URL, 2, "not a URL"},
		{"submit " + g.URL + " absent.jsdl", 1, "absent.jsdl"},
		{"run " + g.URL + " --env A -- true", 2, "NAME=VALUE"},
		{"translate --to cobol x", 2, "--to must be one of [jsdl rsl"},
		{"translate --to rsl " + write(t, g.Dir, "job.jsdl", jsdlOf(sleeper())), 0, "/bin/sleep"},
		{"translate --to json " + write(t, g.Dir, "bad.jsdl", "<a>\n</b>"), 1, "bad.jsdl: line 2"},
	} {
		if got := g.Run(g.Stranger, rig.Gridgate, strings.Fields(c.args)...); got.Code != c.status || !strings.Contains(got.Stdout+got.Stderr, c.says) {
			t.Errorf("%s: got %+v, want %d with %q", c.args, got, c.status, c.says)
		}
	}
}

func TestSubmitReadsAnHTTPSURLInRSLAsAWebServer(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "#!/bin/sh\n") }))
	host := testenv.Must(tls.LoadX509KeyPair(filepath.Join(g.Dir, "hostcert.pem"), filepath.Join(g.Dir, "hostkey.pem")))
	web.TLS = &tls.Config{Certificates: []tls.Certificate{host}}
	web.StartTLS()
	defer web.Close()
	gridgate(t, g, 0, "submit", write(t, g.Dir, "job.rsl", "&(executable="+web.URL+"/job.sh)"), "--wait")
}
