package api_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/files"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func TestAJobFromItsUploadToItsRemoval(t *testing.T) {
	alice := start(t)
	spec := fedtest.Shell("cat in/put; echo oops >&2; exit 3")
	spec.Name, spec.StageIn = "<script>alert(1)</script>", []job.Transfer{{Path: "in/put"}}
	id := alice.submit(spec)
	testenv.WantEqual(t, get[job.Summary](alice, at(id, "/wait?timeout_s=0")).Reason, "awaiting the upload of in/put")
	testenv.WantEqual(t, get[[]job.Verdict](alice, at(id, "/why"))[0].Reason, "has room, but the job is held: awaiting the upload of in/put")
	testenv.WantEqual(t, get[[]files.Entry](alice, at(id, "/files/")), []files.Entry{})
	alice.refused(http.StatusConflict, "cancel it before", "DELETE "+at(id, ""), nil)
	alice.want(http.StatusCreated, "PUT "+at(id, "/files/in/put"), "hello\n")
	testenv.WantEqual(t, get[job.Summary](alice, at(id, "/wait")).ExitCode, new(3))

	detail := get[protocol.Detail](alice, at(id, ""))
	testenv.WantEqual(t, []string{detail.Name, detail.Front, detail.Owner}, []string{spec.Name, "api", alice.Alice.DN})
	testenv.WantEqual(t, []job.State{detail.History[0].State, detail.History[len(detail.History)-1].State}, []job.State{job.Held, job.Finished})
	if own, all := detail.Attempts[0], get[protocol.Detail](alice.as(alice.Admin), at(id, "")).Attempts[0]; own.Token != "" || all.Token == "" || own.Backend != all.Backend {
		t.Errorf("the owner sees the attempt as %+v, and an admin as %+v", own, all)
	}
	testenv.WantEqual(t, alice.want(http.StatusOK, "GET "+at(id, "/output/stderr"), nil).body, "oops\n")
	testenv.WantEqual(t, alice.with("Range", "bytes=1-3").want(http.StatusPartialContent, "GET "+at(id, "/files/out"), nil).body, "ell")
	testenv.WantEqual(t, len(get[[]files.Entry](alice, at(id, "/files/"))), 3)
	alice.refused(http.StatusNotFound, "does not exist", "GET "+at(id, "/files/absent"), nil)
	alice.refused(http.StatusForbidden, "must stay in", "GET "+at(id, "/files/../x"), nil)

	alice.want(http.StatusCreated, "PUT /"+at(id, "/files/in/put"), "again\n")
	post[job.Summary](alice, at(id, "/rerun"), nil)
	get[job.Summary](alice, at(id, "/wait"))
	testenv.WantEqual(t, alice.want(http.StatusOK, "GET /"+at(id, "/files/out"), nil).body, "again\n")
	alice.want(http.StatusNoContent, "DELETE "+at(id, ""), nil)
	alice.refused(http.StatusNotFound, "there is no job", "GET "+at(id, ""), nil)
	alice.Verify()
}

func TestEveryLanguageIsTakenAndShownWithoutItsSecrets(t *testing.T) {
	alice := start(t)
	spec := job.Spec{Executable: "/bin/echo", Arguments: []string{"a<b"}, Stdout: "out"}
	spec.StageOut = []job.Transfer{{Path: "out", URL: "http://carol:sesame@localhost:1/out?token=sesame"}}
	for _, language := range translators.Languages() {
		text, _, err := translators.Write(language, []job.Spec{spec})
		testenv.Check(t, err)
		sender := alice
		if language == translators.JSON {
			sender = alice.with("Content-Type", "application/json")
		}
		id := sender.submitAll("?hold=true", string(text))[0]
		description, kept := get[protocol.Description](alice, at(id, "/description")), translators.JSON
		if language == translators.JSDL {
			kept = language
		}
		shown := description.Text + alice.want(http.StatusOK, "GET "+at(id, ""), nil).body
		if description.Language != string(kept) || !strings.Contains(description.Text, "localhost:1/out") || strings.Contains(shown, "sesame") {
			t.Errorf("a job in %s is shown as %s: %s", language, description.Language, shown)
		}
		testenv.WantEqual(t, get[protocol.Detail](alice, at(id, "")).Spec.Arguments, spec.Arguments)
	}
}

func TestAKeyMakesASubmissionSafeToRepeat(t *testing.T) {
	alice := start(t)
	keyed, pair := alice.with(protocol.KeyHeader, "k"), []job.Spec{nothing, nothing}
	replies := make([]reply, 6)
	var sending sync.WaitGroup
	for i := range replies {
		sending.Go(func() { replies[i] = keyed.send("POST /jobs", pair) })
	}
	sending.Wait()
	alice.Restart()
	first := keyed.submitAll("", pair)
	for _, r := range replies {
		testenv.WantEqual(t, idsOf(decode[protocol.Outcome](alice, r).Jobs), first)
	}
	testenv.WantEqual(t, len(alice.Jobs()), 2)

	// A key is its owner's own, and stands for no part of another request.
	keyed.as(alice.Bob).submit(nothing)
	alice.with(protocol.KeyHeader, "k#1").submit(nothing)
	testenv.WantEqual(t, len(alice.Jobs()), 4)
}

func TestARequestAboutManyJobsSaysHowEachFared(t *testing.T) {
	alice := start(t)
	astray := job.Spec{Executable: "/bin/true", Queues: []string{"nowhere"}}
	alice.refused(http.StatusUnprocessableEntity, "nowhere", "POST /jobs", []job.Spec{astray, astray})
	outcome := decode[protocol.Outcome](alice, alice.want(http.StatusMultiStatus, "POST /jobs?hold=true", []job.Spec{sleeper, astray, sleeper}))
	ids := idsOf(outcome.Jobs)
	if len(ids) != 2 || !slices.IsSorted(ids) || len(outcome.Refusals) != 1 || outcome.Refusals[0].Index != 1 || outcome.Refusals[0].Code != job.UnknownQueue {
		t.Fatalf("the outcome is %+v", outcome)
	}

	order := protocol.Control{Action: protocol.Cancel, IDs: []job.ID{ids[0], ids[0], "absent"}}
	outcome = decode[protocol.Outcome](alice, alice.want(http.StatusMultiStatus, "POST /control", order))
	testenv.WantEqual(t, idsOf(outcome.Jobs), ids[:1])
	testenv.WantEqual(t, outcome.Refusals, []protocol.Refusal{{Index: 2, ID: "absent", Error: *job.Errorf(job.NotFound, `there is no job "absent"`)}})

	bobs := alice.as(alice.Bob).submitAll("?hold=true", sleeper)
	picked := func(c caller, order protocol.Control) []job.ID {
		return idsOf(post[protocol.Outcome](c, "/control", order).Jobs)
	}
	testenv.WantEqual(t, picked(alice, protocol.Control{Action: protocol.Clean, All: true}), ids[:1])
	testenv.WantEqual(t, picked(alice, protocol.Control{Action: protocol.Cancel, Owner: alice.Bob.DN}), nil)
	testenv.WantEqual(t, picked(alice, protocol.Control{Action: protocol.Cancel, All: true}), ids[1:])
	testenv.WantEqual(t, picked(alice.as(alice.Admin), protocol.Control{Action: protocol.Cancel, Owner: alice.Bob.DN}), bobs)
}

func TestAJobIsHeldReleasedSuspendedResumedAndCancelled(t *testing.T) {
	alice := start(t)
	id := alice.submitAll("?hold=true", sleeper)[0]
	alice.refused(http.StatusConflict, "is held, so it cannot be suspended", "POST "+at(id, "/suspend"), nil)
	cursor := get[protocol.Changes](alice, "/changes").Cursor
	testenv.WantEqual(t, get[protocol.Changes](alice, "/changes?timeout_s=0&cursor="+cursor).IDs, []job.ID{})
	post[job.Summary](alice, at(id, "/release"), nil)
	testenv.WantEqual(t, get[protocol.Changes](alice, "/changes?cursor="+cursor).IDs, []job.ID{id})
	for state := job.Waiting; state != job.Running && !state.Final(); {
		state = get[job.Summary](alice, at(id, "/wait?while="+string(state))).State
	}
	testenv.WantEqual(t, post[job.Summary](alice, at(id, "/suspend"), nil).State, job.Suspended)
	testenv.WantEqual(t, post[job.Summary](alice, at(id, "/resume"), nil).State, job.Running)
	testenv.WantEqual(t, post[protocol.Waited](alice, "/wait", protocol.Wait{IDs: []job.ID{id}, TimeoutSeconds: new(0.01)}).Done, false)
	post[job.Summary](alice, at(id, "/cancel"), nil)
	testenv.WantEqual(t, post[protocol.Waited](alice, "/wait", protocol.Wait{IDs: []job.ID{id}}).Jobs[0].State, job.Cancelled)
}

func TestAnArrayIsASweep(t *testing.T) {
	alice := start(t)
	sweep := alice.submitAll("?hold=true&array=3&array_start=10&array_step=5", fedtest.Shell("echo $1", "${TASK_ID}:${PARAM}"))[0]
	alice.refused(http.StatusConflict, "release "+string(sweep), "POST "+at(sweep.Member(0), "/release"), nil)
	alice.refused(http.StatusUnprocessableEntity, string(sweep.Member(0)), "GET "+at(sweep, "/output/stdout"), nil)
	post[job.Summary](alice, at(sweep, "/release"), nil)
	testenv.WantEqual(t, get[job.Summary](alice, at(sweep, "/wait")).Sweep.Succeeded, 3)
	testenv.WantEqual(t, alice.want(http.StatusOK, "GET "+at(sweep.Member(2), "/output/stdout"), nil).body, "2:20\n")
	testenv.WantEqual(t, idsOf(get[protocol.Page](alice, "/jobs?members=false").Jobs), []job.ID{sweep})
	testenv.WantEqual(t, idsOf(get[protocol.Page](alice, "/jobs?sweep="+string(sweep)).Jobs), []job.ID{sweep.Member(2), sweep.Member(1), sweep.Member(0)})
}

func TestOutputComesInPieces(t *testing.T) {
	alice := start(t)
	gate := testenv.NewGate(t, alice.Shared(), "gate")
	id := alice.submitAll("?hold=true", fedtest.Shell("printf 01234; "+gate.Wait()+"; printf 56789"))[0]
	piece := func(query string) string {
		t.Helper()
		r := alice.want(http.StatusOK, "GET "+at(id, "/output/stdout?"+query), nil)
		return fmt.Sprintf("%s@%s %s", r.body, r.header.Get(protocol.OffsetHeader), r.header.Get(protocol.EndedHeader))
	}
	testenv.WantEqual(t, piece(""), "@0 false")
	post[job.Summary](alice, at(id, "/release"), nil)
	testenv.WantEqual(t, piece("timeout_s=50"), "01234@0 false")
	testenv.WantEqual(t, piece("offset=5&timeout_s=0.1"), "@5 false")
	gate.Open()
	alice.Await(id)
	for query, want := range map[string]string{
		"offset=5": "56789@5 true", "offset=-3": "789@7 true", "offset=-99": "0123456789@0 true", "offset=2&limit=3": "234@2 false",
		"offset=10&timeout_s=50": "@10 true", "offset=11&limit=2": "01@0 false",
	} {
		testenv.WantEqual(t, piece(query), want)
	}

	for words, spec := range map[string]job.Spec{
		"discards its stdout":           nothing,
		"outside its session directory": {Executable: "/bin/true", Stdout: alice.Shared() + "/out"},
	} {
		alice.refused(http.StatusUnprocessableEntity, words, "GET "+at(alice.submit(spec), "/output/stdout"), nil)
	}
	linked := alice.Await(alice.submit(fedtest.Shell("rm out; ln -s $1 out", alice.ConfigFile))).ID
	alice.refused(http.StatusForbidden, "leaves the job's session directory", "GET "+at(linked, "/output/stdout"), nil)
}

func TestAJobShowsHowFarItsStagingHasCome(t *testing.T) {
	alice := start(t)
	proceed := make(chan struct{})
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			testenv.Must(io.Copy(io.Discard, r.Body))
			<-proceed
			return
		}
		testenv.Must(w.Write(make([]byte, 1<<20)))
		if r.URL.Path == "/slow" && http.NewResponseController(w).Flush() == nil {
			<-proceed
		}
	}))
	defer source.Close()
	finish := sync.OnceFunc(func() { close(proceed) })
	defer finish()
	id := alice.submit(job.Spec{
		Executable: "/bin/true", StageIn: []job.Transfer{{Path: "a", URL: source.URL + "/quick"}, {Path: "b", URL: source.URL + "/slow"}},
		StageOut: []job.Transfer{{Path: "a", URL: source.URL + "/back"}},
	})
	alice.eventually(fmt.Sprint(&job.Staging{Files: 2, FilesDone: 1, Bytes: 2 << 20}), func() string { return fmt.Sprint(get[protocol.Detail](alice, at(id, "")).Staging) })
	if shown := alice.Run(alice.Alice, rig.Gridgate, "status", alice.URL, string(id)).Stdout; !strings.Contains(shown, "1 of 2 files done, 2.0 MiB moved") {
		t.Errorf("status shows %s", shown)
	}
	proceed <- struct{}{}
	output := job.Staging{Files: 1, Bytes: 1 << 20}
	alice.eventually(fmt.Sprint(&output), func() string { return fmt.Sprint(get[protocol.Detail](alice, at(id, "")).Staging) })
	finish()
	testenv.WantEqual(t, alice.Await(id, job.Finished).Staging, nil)
}
