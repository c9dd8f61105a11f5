package many_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestAnArrayCarriesEachTasksFilesAndItsFailedTasksAreRerun(t *testing.T) {
	s := start(t)
	mended := filepath.Join(s.Shared(), "mended")
	s.write("task.sh", "#!/bin/sh\ncat - common; echo $1 >result; [ $1 != 15 ] || [ -e "+mended+" ]")
	s.write("common", " for all")
	s.write("array.jt", "EXECUTABLE = task.sh\nARGUMENTS = ${PARAM}\nSTDIN_FILE = in.${TASK_ID}\nINPUT_FILES = common\nOUTPUT_FILES = result")
	array := []string{"array.jt", "--array", "3", "--array-start", "10", "--array-step", "5", "--wait"}
	s.write("in.0", "zero")
	s.write("in.1", "one")
	s.exits(1, "in.2: no such file", "submit", array...)
	s.exits(1, "of which 10000 may differ", "submit", "array.jt", "--array", "10001")
	s.write("in.2", "two")
	id := s.exits(1, "[####################] 3/3, 1 failed", "submit", array...)
	for task, input := range []string{"zero", "one", "two"} {
		s.holds(fmt.Sprintln(10+5*task), id, strconv.Itoa(task), "result")
		stdouts := testenv.Must(filepath.Glob(fmt.Sprintf("%s/stdout.*-%d", s.Dir, task)))
		testenv.WantEqual(t, len(stdouts), 1)
		s.holds(input+" for all", filepath.Base(stdouts[0]))
	}

	all := decode[[]job.Summary](t, s.do("status", id, "--members", "--json"))
	testenv.WantEqual(t, all[0].Code, job.MembersFailed)
	testenv.WantEqual(t, *all[0].Sweep, job.Tally{Total: 3, Succeeded: 2, Failed: 1})
	testenv.WantEqual(t, *all[2].ExitCode, 1)
	testenv.WantEqual(t, len(decode[[]job.Summary](t, s.do("list", "--json"))), 2) // and the one that lacked an input

	testenv.Check(t, os.WriteFile(mended, nil, 0o644))
	s.do("rerun", id)
	s.Await(job.ID(id), job.Finished)
	s.exits(1, "no failed members", "rerun", id)
	testenv.WantEqual(t, s.do("get", id, "--file", "result"), "10\n15\n20")
	s.do("get", id, id+"-1", "--dir", "got")
	s.holds("20\n", "got", id, "2", "result")
	s.holds("15\n", "got", id+"-1", "result")

	s.exits(1, "kept as long as its sweep", "clean", id+"-1")
	s.do("clean", id)
	s.exits(1, id+"-1", "status", id+"-1")
}

func TestASweepOrOneMemberIsCancelledAndExplained(t *testing.T) {
	s := start(t, rig.Backends(rig.Fork("one", 1)))
	s.describe("job.json", shell("exec sleep 60${TASK_ID}"))
	s.exits(1, "limits.jobs_per_request", "submit", "job.json", "--array", "1000000000000")
	s.exits(2, "at least 1 task", "submit", "job.json", "--array-start", "3")
	id := s.do("submit", "job.json", "--array", "5000")
	s.Await(job.ID(id).Member(0), job.Running)

	why := decode[[]struct{ Why []job.Verdict }](t, s.do("status", "--why", "--json", id+"-0", id+"-4999"))
	testenv.WantEqual(t, why[0].Why, []job.Verdict{{Backend: "one", Chosen: true, Reason: "was chosen by the policy most-free"}})
	testenv.WantEqual(t, why[1].Why, []job.Verdict{{Backend: "one", Reason: "has 0 of 1 slots free, and the job needs 1"}})
	if table := s.do("status", "--why", id); !strings.Contains(table, "has 0 of 1 slots free") {
		t.Errorf("the table is:\n%s", table)
	}

	for _, member := range decode[[]job.Summary](t, s.do("cancel", "--json", id+"-0", id+"-4998")) {
		testenv.WantEqual(t, member.State, job.Cancelled)
	}
	s.Await(job.ID(id).Member(1), job.Running)
	s.do("cancel", id)
	testenv.WantEqual(t, *s.Await(job.ID(id), job.Cancelled).Sweep, job.Tally{Total: 5000, Cancelled: 5000})
}

func TestEveryMemberRunsOnceAcrossAKill(t *testing.T) {
	s := start(t, rig.Backends(rig.Fork("few", 4)))
	gate, runs := testenv.NewGate(t, s.Shared(), "gate"), filepath.Join(s.Shared(), "runs")
	waiting := s.Command(s.Alice, rig.Gridgate, "submit", s.URL, "--wait",
		s.describe("job.json", sweepOf(12, shell("echo ${N} >>"+runs+"; [ ${N} != 5 ] || "+gate.Wait()))))
	testenv.Check(t, waiting.Start())
	gate.Reached()
	s.Kill()
	gate.Open()
	s.Restart()
	testenv.Check(t, waiting.Wait())
	var got, want []int
	for i, line := range strings.Fields(string(testenv.Must(os.ReadFile(runs)))) {
		got, want = append(got, testenv.Must(strconv.Atoi(line))), append(want, i)
	}
	slices.Sort(got)
	testenv.WantEqual(t, got, want)
	testenv.WantEqual(t, len(got), 12)
}

func unicoresSweepsRun(t *testing.T, s *site) {
	words := string(testenv.Must(os.ReadFile(testenv.Shared(t, "data/jsdl/unicore-sweep-example1.jsdl"))))
	inputs := string(testenv.Must(os.ReadFile(testenv.Shared(t, "data/jsdl/unicore-sweep-stage-ins.jsdl"))))
	const end = "</jsdl-posix:POSIXApplication>"
	id := s.do("submit", "--wait", s.write("words.jsdl", strings.Replace(words, end, "<jsdl-posix:Output>out</jsdl-posix:Output>"+end, 1)))
	testenv.WantEqual(t, s.do("get", id, "--file", "out"), strings.TrimSpace(fmt.Sprintf(strings.Repeat("The quick brown %s jumps over the lazy dog\n", 3), "cat", "dog", "bird")))

	// Its URLs have a scheme that only UNICORE's own tests serve.
	s.exits(1, "test", "submit", s.write("inputs.jsdl", inputs))
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, _, _ := r.BasicAuth()
		fmt.Fprint(w, user, r.URL.Path)
	}))
	defer store.Close()
	inputs = strings.ReplaceAll(inputs, "test://", store.URL+"/")
	id = s.do("submit", "--wait", s.write("inputs.jsdl", inputs))
	testenv.WantEqual(t, s.do("get", id, "--file", "input.txt")+s.do("get", id, "--file", "input2.txt"), "/foo1/foo2/foo3/foo3")
}

func aMembersURLKeepsItsLoginAndItsNumber(t *testing.T, s *site) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		fmt.Fprint(w, password, r.URL.Path)
	}))
	defer store.Close()
	spec := sweepOf(2, job.Spec{StageIn: []job.Transfer{{Path: "in", URL: strings.Replace(store.URL, "//", "//me:p%40ss@", 1) + "/${N}"}}})
	testenv.WantEqual(t, s.do("get", s.do("submit", "--wait", s.describe("job.json", spec)), "--file", "in"), "p@ss/0p@ss/1")
}
