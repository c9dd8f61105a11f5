package sites_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/htcondor"
	"gridgate/internal/testenv"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	testenv.Check(t, err)
	return string(text)
}

func TestGlobusJobRunReachesAREX(t *testing.T) {
	testenv.Program(t, "globus-job-run", "globus-gram-client-tools")
	t.Parallel()
	g := rig.New(t)
	g.Restart(rig.Backends(arexBackend(t, g)))
	testenv.Check(t, os.WriteFile(g.Shared()+"/words", []byte("pear\nfig\n"), 0o644))
	files := strings.ReplaceAll(`(file_stage_out=(sorted $(GLOBUSRUN_GASS_URL)#"DIR/sorted"))`, "DIR", g.Shared())
	result := g.Run(g.Alice, "globus-job-run", g.Gatekeeper, "-x", files, "-stdin", "-s", g.Shared()+"/words", "/bin/sh", "-c", "sort >sorted; printenv GRID_GLOBAL_JOBINTERFACE")
	testenv.WantEqual(t, result, rig.Result{Stdout: "org.nordugrid.arcrest\n"})
	testenv.WantEqual(t, read(t, g.Shared(), "sorted"), "fig\npear\n")
}

func TestArcsubReachesGRAM5(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	arc := g.NewARC(t, g.Alice)
	g.Restart(rig.Backends(globusBackend(t, g)))
	arc.Write("words", "pear\nfig\n")
	url, id := arc.Submit(`&(executable="/bin/sh")(arguments="-c" "sort words >sorted; printenv GLOBUS_GRAM_JOB_CONTACT")(stdout="said")
(inputfiles=("words" ""))(outputfiles=("sorted" ""))`)
	g.Await(id, job.Finished)
	arc.Run("arcget", url)
	testenv.WantEqual(t, arc.Read(string(id), "sorted"), "fig\npear\n")
	if said := arc.Read(string(id), "said"); !strings.HasPrefix(said, "https://localhost:") {
		t.Errorf("the job's contact at Globus is %q", said)
	}
}

const gridJob = `universe = grid
grid_resource = arc %s/arex/rest/1.0
x509userproxy = proxy
executable = job.sh
arguments = $(how)
transfer_input_files = words
transfer_output_files = sorted
output = $(how).out
error = $(how).err
log = $(how).log
queue how in (fail, wait)
`

func TestHTCondorRunsOnSlurm(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Backends(slurmBackend(t)))
	pool, dir := htcondor.Start(t, htcondor.GridSettings(t, g.CA.TrustDir)...), testenv.OpenDir(t, g.Dir, "submit")
	gate := testenv.NewGate(t, g.Shared(), "gate")
	for name, text := range map[string]string{
		"job.sub": fmt.Sprintf(gridJob, g.URL), "words": "pear\nfig\n", "proxy": read(t, g.Alice.ProxyFile),
		"job.sh": "#!/bin/sh\n[ $1 = wait ] && { " + gate.Wait() + "; }\nsort words >sorted; echo $SLURM_JOB_PARTITION; echo sorry >&2; exit 3\n",
	} {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	testenv.Check(t, exec.Command("chown", "-R", testenv.Account(), dir).Run())
	condor := func(name string, arguments ...string) {
		t.Helper()
		if output, err := pool.Command(t.Context(), dir, name, arguments...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s\n%s", name, err, output, read(t, dir, "fail.log"))
		}
	}
	patience := fmt.Sprint(testenv.Patience.Seconds() / 6)
	condor("condor_submit", "job.sub")
	condor("condor_wait", "-wait", patience, "fail.log")
	testenv.WantEqual(t, []string{read(t, dir, "sorted"), read(t, dir, "fail.out"), read(t, dir, "fail.err")}, []string{"fig\npear\n", "main\n", "sorry\n"})
	if log := read(t, dir, "fail.log"); !strings.Contains(log, "Normal termination (return value 3)") {
		t.Errorf("HTCondor's log lacks the exit code:\n%s", log)
	}

	gate.Reached()
	condor("condor_rm", "1.1")
	condor("condor_wait", "-wait", patience, "wait.log")
	if !gate.Deserted(testenv.Patience) {
		t.Error("the removed job lives on")
	}
}
