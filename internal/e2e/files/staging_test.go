package files_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

func (s *site) serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	s.t.Cleanup(server.Close)
	return server.URL
}

func TestAJobIsFinalOnlyOnceItsOutputHasArrived(t *testing.T) {
	s, login := start(t), &job.Login{User: "ann", Password: "staging secret"}
	arrived, accept := make(chan string, 1), make(chan struct{}, 1)
	url := s.serve(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != login.Password {
			w.WriteHeader(http.StatusUnauthorized)
		} else if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, "#!/bin/sh\ntr a-z A-Z <in")
		} else {
			arrived <- string(testenv.Must(io.ReadAll(r.Body)))
			select {
			case <-accept:
			case <-r.Context().Done():
			}
		}
	})
	local := s.Shared() + "/file"
	testenv.Check(t, os.WriteFile(local, []byte("input"), 0o644))
	id := s.submit(job.Spec{
		Executable: "run", Stdout: "out", CleanUp: []string{"in"},
		StageIn:  []job.Transfer{{Path: "run", URL: url, Login: login, Executable: true}, {Path: "in", URL: "file://" + local}},
		StageOut: []job.Transfer{{Path: "out", URL: "file://" + local + ".log", Creation: job.Append}, {Path: "out", URL: url, Login: login}},
	})
	s.Await(id, job.StagingOut)
	testenv.WantEqual(t, <-arrived, "INPUT")
	s.Kill()
	s.Restart()
	testenv.WantEqual(t, <-arrived, "INPUT")
	testenv.WantEqual(t, s.Job(id).State, job.StagingOut)
	accept <- struct{}{}
	s.Await(id, job.Finished)
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(local+".log"))), "INPUT")
	s.get(id, "in").want(404, "does not exist")
	if strings.Contains(s.Log(), login.Password) {
		t.Error("the log holds the password")
	}
}

func TestAJobWhoseOutputCannotBeDeliveredFailsAndKeepsItsExitCodeAndFiles(t *testing.T) {
	s := start(t)
	var tries atomic.Int64
	url := s.serve(func(w http.ResponseWriter, _ *http.Request) {
		tries.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	spec := script("printf precious >out")
	spec.StageOut = []job.Transfer{{Path: "out", URL: url + "/out"}, {Path: "out", URL: "file://" + s.Shared() + "/copy"}}
	spec.CleanUp = []string{"out"}
	id := s.submit(spec)
	failed := s.Await(id, job.Failed)
	testenv.WantEqual(t, failed.Reason, "sending out to "+url+"/out: the server answered 503 Service Unavailable (tried 2 times)")
	testenv.WantEqual(t, failed.Code, job.StageOutFailed)
	testenv.WantEqual(t, failed.ExitCode, new(0))
	testenv.WantEqual(t, tries.Load(), 2)
	s.get(id, "out").want(200, "precious")
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(s.Shared()+"/copy"))), "precious")
}

func TestAJobWhoseInputIsMissingNeverRuns(t *testing.T) {
	s, spec := start(t), script("touch ran")
	spec.StageIn = []job.Transfer{{Path: "in", URL: s.serve(http.NotFound)}}
	id := s.submit(spec)
	testenv.WantEqual(t, s.Await(id, job.Failed).Code, job.StageInFailed)
	testenv.WantEqual(t, s.list(s.get(id, "")), []client.File{})
	testenv.WantEqual(t, s.Site().Slots.Used, 0)
}

func TestStagingThatLeadsWhereItMayNotIsRefused(t *testing.T) {
	s := start(t, func(c *config.Config) { c.Outbound.Allow = nil })
	url := s.serve(func(http.ResponseWriter, *http.Request) { t.Error("a refused address was reached") })
	for words, input := range map[string]job.Transfer{
		"outbound policy":     {Path: "in", URL: url},
		"staging.local_roots": {Path: "in", URL: "file://" + s.Dir + "/hostkey.pem"},
		"../in":               {Path: "../in", URL: "file://" + s.Shared() + "/file"},
	} {
		spec := script("true")
		spec.StageIn = []job.Transfer{input}
		_, err := s.create(spec)
		testenv.WantError(t, err, words)
	}
	testenv.WantEqual(t, len(s.Jobs()), 0)

	spec := script(`ln -s "` + s.Dir + `/hostcert.pem" out`)
	spec.StageOut = []job.Transfer{{Path: "out", URL: "file://" + s.Shared() + "/copy"}}
	if reason := s.Await(s.submit(spec), job.Failed).Reason; !strings.Contains(reason, "a link on it, leads out") {
		t.Errorf("the job failed with %q", reason)
	}
	testenv.WantEqual(t, len(testenv.Must(os.ReadDir(s.Shared()))), 0)
}
