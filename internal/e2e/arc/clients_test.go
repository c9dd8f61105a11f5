package arc_test

import (
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

const sampleScript = `#!/bin/sh
echo "$GREETING $1|$2 on $SITE"; echo oops >&2
test -f empty -a "$HOME" = "$PWD" -a -n "$GRID_GLOBAL_JOBID" || exit 9
tr a-z A-Z <in.txt >result.txt
mkdir -p outdir/deep; echo nested >'outdir/deep/a b&c'
`

const sampleJob = `&(executable="run.sh")(arguments="one" "two words")(jobname="sample")(queue="west")
(inputfiles=("in.txt" "")("empty" ""))(outputfiles=("result.txt" "")("outdir/" ""))(stdout="out.txt")(stderr="err.txt")
(gmlog="log")(environment=("GREETING" "hi"))(walltime="5")(memory="100")(disk="10")(count="2")(lifetime="60")`

// useClients takes jobs through their lives with every client.
func useClients(t *testing.T, g *rig.Gateway, newUser func(*testing.T) *rig.ARC) {
	t.Run("a job with files", func(t *testing.T) {
		t.Parallel()
		a := newUser(t)
		a.Write("run.sh", sampleScript)
		a.Write("in.txt", "some input\n")
		a.Write("empty", "")
		url, id := a.Submit(sampleJob)
		g.Await(id, job.Finished)
		wantIn(t, a.Run("arcstat", "-l", url), "Name: sample", "State: Finished", "Exit Code: 0", "Queue: west")
		wantIn(t, a.Run("arccat", url), "hi one|two words on west")
		wantIn(t, a.Run("arccat", "-e", url), "oops")
		wantIn(t, a.Run("arccat", "-l", url), "running", "finished")
		a.Run("arcget", url)
		testenv.WantEqual(t, a.Read(string(id), "result.txt")+a.Read(string(id), "outdir/deep/a b&c"), "SOME INPUT\nnested\n")
		awaitGone(g, id)
	})
	t.Run("renew, kill and clean", func(t *testing.T) {
		t.Parallel()
		a, gate := newUser(t), testenv.NewGate(t, g.Shared(), "kill")
		url, id := a.Submit(`&(executable="/bin/sh")(arguments="-c" "` + strings.ReplaceAll(gate.Wait(), `"`, `""`) + `")`)
		gate.Reached()
		g.Await(id, job.Running)
		wantIn(t, a.Run("arcstat", url), "State: Running")
		wantIn(t, a.Run("arcrenew", url), "renewed: 1")
		wantIn(t, a.Run("arckill", "-k", url), "successfully killed: 1")
		g.Await(id, job.Cancelled)
		wantIn(t, a.Run("arcstat", url), "State: Killed")
		a.Run("arcclean", url)
		awaitGone(g, id)
	})
	t.Run("resume and sync", func(t *testing.T) {
		t.Parallel()
		a := newUser(t)
		url, id := a.Submit(`&(executable="/bin/sh")(arguments="-c" "test -f tried || { touch tried; exit 3; }; echo again")(stdout="out")(rerun=1)`)
		g.Await(id, job.Finished)
		wantIn(t, a.Run("arcstat", "-l", url), "State: Failed", "Exit Code: 3", "exited with the code 3")
		wantIn(t, a.Run("arcresume", url), "resumed: 1")
		g.Await(id, job.Finished)
		elsewhere := newUser(t)
		elsewhere.Run("arcsync", "-f", "-c", g.URL+"/arex")
		wantIn(t, elsewhere.Run("arcstat", url), "State: Finished")
		wantIn(t, elsewhere.Run("arccat", url), "again")
	})
}

func awaitGone(g *rig.Gateway, id job.ID) {
	g.Until("the job to be removed", func() bool {
		for _, j := range g.Jobs() {
			if j.ID == id {
				return false
			}
		}
		return true
	})
}

func publishWest(c *config.Config) { c.Backends[1].Publish = true }

func TestClientsWithProxy(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, publishWest)
	wantIn(t, g.NewARC(t, g.Alice).Run("arcinfo", "-l", "-c", g.URL+"/arex"), "org.nordugrid.arcrest", "Name: default", "Free slots: 32", "Name: west", "Total slots: 32")
	useClients(t, g, func(t *testing.T) *rig.ARC { return g.NewARC(t, g.Alice) })
}

func TestRuntimeEnvironments(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) {
		dir := filepath.Dir(c.DataDir)
		c.Backends[0].Runtimes = map[string]string{
			"APPS/TOOL-1.9":  write(t, dir, "old.sh", "export TOOL=old\n"),
			"APPS/TOOL-1.10": write(t, dir, "new.sh", "if [ \"$1\" = 1 ]; then export TOOL=\"new $2\"; fi\n"),
		}
	})
	a := g.NewARC(t, g.Alice)
	for wish, want := range map[string]string{`="APPS/TOOL-1.9"`: "old", `>="APPS/TOOL-1.10" "it's"`: "new it's"} {
		url, id := a.Submit(`&(executable="/bin/sh")(arguments="-c" "echo $TOOL on $SITE")(stdout="out")(runtimeenvironment` + wish + `)`)
		g.Await(id, job.Finished)
		wantIn(t, a.Run("arccat", url), want+" on east")
	}
	refused := newREST(t, g, g.Alice, "1.0").post("new", `&(executable="/bin/true")(runtimeenvironment="APPS/NONE-1")`)[0]
	wantIn(t, refused.Code+" "+refused.Reason, "500 ", "runtime environment", "APPS/NONE-1")
}
