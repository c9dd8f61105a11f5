package api_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"gridgate/drmaa"
	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func TestTheManualsCurlCommands(t *testing.T) {
	testenv.Program(t, "curl", "curl")
	testenv.Program(t, "jq", "jq")
	alice := start(t)
	script := regexp.MustCompile("(?s)```sh\n(.*?)```").FindStringSubmatch(testenv.ProjectFile(t, "docs/api.md"))[1]
	// With its own certificate, and then through the judge as Bob, whose key is another.
	for _, address := range []string{alice.URL, alice.as(alice.Bob).relay()} {
		result := alice.Run(alice.Alice, "/bin/sh", "-ec", strings.ReplaceAll(script, "https://localhost:8443", address))
		testenv.WantEqual(t, result, rig.Result{Stdout: "true\nfinished\n2 words.txt\ncount\n"})
	}
}

func TestDRMAAsOperations(t *testing.T) {
	alice := start(t)
	ctx, session := t.Context(), testenv.Must(drmaa.Open(alice.URL, alice.client))
	defer session.Close()
	state := func(id job.ID) job.State { return testenv.Must(session.Status(ctx, id)).State }

	bulk := drmaa.Template{Spec: fedtest.Shell("echo $1; exit $1", drmaa.Index), Hold: true, Key: "bulk"}
	ids := testenv.Must(session.RunBulk(ctx, bulk, 2, 9, 3))
	testenv.WantEqual(t, testenv.Must(session.RunBulk(ctx, bulk, 2, 9, 3)), ids)
	released := make(chan error)
	go func() { released <- session.Control(ctx, drmaa.Release, ids[1]) }()
	testenv.WantEqual(t, testenv.Must(session.Wait(ctx, ids...)).ExitCode, new(5))
	testenv.Check(t, <-released)

	short, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
	defer cancel()
	if _, err := session.Synchronize(short, ids...); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("waiting for held jobs gave %v", err)
	}
	testenv.Check(t, session.Control(ctx, drmaa.Release, ids...))
	var codes []int
	for _, j := range testenv.Must(session.Synchronize(ctx, ids...)) {
		codes = append(codes, *j.ExitCode)
	}
	testenv.WantEqual(t, codes, []int{2, 5, 8})
	var printed strings.Builder
	testenv.Check(t, session.Output(ctx, ids[2], &printed))
	testenv.WantEqual(t, printed.String(), "8\n")

	id := alice.Await(testenv.Must(session.Run(ctx, drmaa.Template{Spec: sleeper})), job.Running).ID
	testenv.Check(t, session.Control(ctx, drmaa.Suspend, id))
	testenv.WantEqual(t, state(id), job.Suspended)
	testenv.Check(t, session.Control(ctx, drmaa.Resume, id))
	testenv.WantEqual(t, state(id), job.Running)
	if err := session.Control(ctx, drmaa.Terminate, ids[0], id); !job.HasCode(err, job.WrongState) {
		t.Errorf("terminating a job that has ended gave %v", err)
	}
	testenv.WantEqual(t, testenv.Must(session.Wait(ctx, id)).State, job.Cancelled)
	testenv.Check(t, session.Control(ctx, drmaa.Dispose, append(ids, id)...))
	if _, err := session.Wait(ctx, id); !job.HasCode(err, job.NotFound) {
		t.Errorf("waiting for a job that is gone gave %v", err)
	}

	for words, spec := range map[string]job.Spec{
		"not UTF-8":     {Executable: "/bin/echo", Arguments: []string{"\xff"}},
		"logins":        {Executable: "/bin/true", StageIn: []job.Transfer{{Path: "in", URL: "ftp://localhost:1/in", Login: &job.Login{User: "carol"}}}},
		"no executable": {},
	} {
		_, err := session.Run(ctx, drmaa.Template{Spec: spec})
		testenv.WantError(t, err, words)
	}
	_, err := session.RunBulk(ctx, bulk, 1, 3, 0)
	testenv.WantError(t, err, "a step of at least 1")
	_, err = drmaa.Open("http://localhost", alice.client)
	testenv.WantError(t, err, "such as https://")
	testenv.WantEqual(t, alice.Jobs(), []job.Summary{})
}

func TestAHeldJobCanBeGivenAProxy(t *testing.T) {
	alice := start(t)
	id := alice.submitAll("?hold=true", fedtest.Shell(`test -s "$X509_USER_PROXY"`))[0]
	testenv.WantEqual(t, alice.Run(alice.Alice, rig.Gridgate, "renew", alice.URL, string(id)).Code, 0)
	post[job.Summary](alice, at(id, "/release"), nil)
	testenv.WantEqual(t, alice.Await(id).ExitCode, new(0))
}

func TestLogsFollowsAJobToItsEndAcrossARestart(t *testing.T) {
	alice := start(t)
	gate := testenv.NewGate(t, alice.Shared(), "gate")
	id := string(alice.submitAll("?hold=true", fedtest.Shell("echo one; "+gate.Wait()+"; echo two; echo oops >&2; exit 3"))[0])
	testenv.WantEqual(t, alice.Run(alice.Alice, rig.Gridgate, "logs", alice.URL, id), rig.Result{})

	var stderr strings.Builder
	follower := alice.Command(alice.Alice, rig.Gridgate, "logs", alice.URL, id, "-f")
	follower.Stderr = &stderr
	stdout := bufio.NewReader(testenv.Must(follower.StdoutPipe()))
	testenv.Check(t, follower.Start())
	post[job.Summary](alice, at(job.ID(id), "/release"), nil)
	testenv.WantEqual(t, testenv.Must(stdout.ReadString('\n')), "one\n")
	alice.Restart()
	gate.Open()
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(stdout))), "two\n")
	testenv.Check(t, follower.Wait())
	if !strings.Contains(stderr.String(), "oops\n") || !strings.HasSuffix(stderr.String(), "finished with the exit code 3\n") {
		t.Errorf("its standard error is %q", stderr.String())
	}

	relay := alice.relay()
	logs := func(spec job.Spec) rig.Result {
		return alice.Run(alice.Alice, rig.Gridgate, "logs", relay, string(alice.submit(spec)), "-f")
	}
	both := fedtest.Shell("echo one; echo two >&2")
	both.Stderr = "./out"
	testenv.WantEqual(t, logs(both), rig.Result{Stdout: "one\ntwo\n"})
	both.Stdout = ""
	testenv.WantEqual(t, logs(both), rig.Result{Stderr: "two\n"})
	for words, result := range map[string]rig.Result{
		"discards its stdout": logs(nothing),
		"there is no job":     alice.Run(alice.Bob, rig.Gridgate, "logs", alice.URL, id, "-f"),
	} {
		if result.Code != 1 || !strings.Contains(result.Stderr, words) {
			t.Errorf("got %+v, want %q", result, words)
		}
	}
}
