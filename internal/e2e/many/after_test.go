package many_test

import (
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestAJobGetsTheOutputsOfThoseBeforeItHereAndAtAnotherSite(t *testing.T) {
	t.Parallel()
	lower := rig.New(t, rig.Backends(rig.Fork("far", 4)))
	lower.Restart(rig.Believes(lower.Stranger))
	s := &site{lower.Sibling(rig.Backends(rig.Fork("near", 4), lower.AsBackend("remote", lower.Stranger))), t}
	s.AwaitSlots(8, 8)
	stage := func(name, queue, script, output string) string {
		spec := shell(script)
		spec.Queues, spec.StageOut = []string{queue}, []job.Transfer{{Path: output}}
		return s.describe(name, spec)
	}
	gate := testenv.NewGate(t, s.Shared(), "gate")
	first := s.do("submit", stage("first.json", "near", gate.Wait()+"; echo seed >seed", "seed"))
	sweep := s.do("submit", stage("sweep.json", "remote", "echo $(cat seed) ${TASK_ID} $SITE >part", "part"), "--array", "2", "--after", first)
	testenv.WantEqual(t, s.Job(job.ID(sweep)).Reason, "awaiting the end of job "+first)
	gate.Open()
	s.do("submit", stage("last.json", "remote", "cat members/*/part seed >all", "all"), "--after", sweep, "--after", first, "--wait")
	s.holds("seed 0 far\nseed 1 far\nseed\n", "all")
	testenv.WantEqual(t, s.do("run", "--after", sweep+"-1", "--requirements", `name == "near"`, "--", "sh", "-c", "cat part; echo $SITE"), "seed 1 far\nnear")
	s.exits(1, "after:", "run", "--after", "no-such", "--", "true")
	s.exits(2, "--after needs", "run", "--after", "", "--", "true")
}

func aMemberAndTheJobThatItLetDownAreRerun(t *testing.T, s *site) {
	spec := shell("echo ${N} >part; [ -e tried ] || { : >tried; exit ${N}; }")
	spec.StageOut = []job.Transfer{{Path: "part", URL: "file://" + s.Shared() + "/part.${N}"}}
	gate := testenv.NewGate(t, s.Shared(), "gate")
	sweep := s.do("submit", s.describe("sweep.json", sweepOf(2, spec)), "--after", string(s.Submit(shell(gate.Wait()))))
	last := s.do("submit", s.describe("last.json", shell("cat members/*/part")), "--after", sweep)
	gate.Open()
	s.Await(job.ID(last), job.Failed)
	s.exits(1, "cannot be restarted", "rerun", sweep+"-0")
	s.do("rerun", sweep+"-1")
	s.do("rerun", last)
	s.Await(job.ID(last), job.Finished)
	testenv.WantEqual(t, s.Read(job.ID(last), "stdout"), "0\n1\n")
	s.holds("1\n", "shared", "part.1")
}

func TestASweepsLocalFilesMustBeLocalInEveryMember(t *testing.T) {
	s := start(t)
	spec := shell("exec sleep 600")
	spec.StageOut = []job.Transfer{{Path: "out", URL: "${U}"}, {Path: "stdout", URL: "file://" + s.Shared() + "/same"}}
	spec.Sweep = &job.Sweep{Loops: []job.Loop{{Series: []job.Series{{Words: []string{"${U}"}, Values: []string{"here", "file://" + s.Shared() + "/there"}}}}}}
	s.exits(1, "every member delivers stdout to the same URL", "submit", s.describe("job.json", spec))
	s.exits(1, "out is a local file in one of the members 0 and 1", "submit", "job.json")
	s.Await(s.Jobs()[0].ID, job.Cancelled)
}
