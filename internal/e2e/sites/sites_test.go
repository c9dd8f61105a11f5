// Package sites_test puts gateways before several unlike real sites at once.
package sites_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/bes/client"
	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/arex"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testbed/gridengine"
	"gridgate/internal/testbed/htcondor"
	"gridgate/internal/testbed/slurm"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func TestMain(m *testing.M) {
	gram5.Isolate()
	rig.Main(m)
}

func slurmBackend(t *testing.T) config.Backend {
	return config.Backend{Name: "slurm", Type: config.Slurm, Poll: config.Duration(time.Second), Cluster: config.Cluster{ToolsEnv: slurm.Start(t).Env}}
}

func gramBackend(t *testing.T, name, contact string, as *pki.User) config.Backend {
	return config.Backend{Name: name, Type: config.GRAM, Slots: new(2), Poll: config.Duration(time.Second), Grid: config.Grid{
		URL: contact, Credential: as.ProxyFile, GASSListen: fmt.Sprint("127.0.0.1:", rig.FreePort(t)),
	}}
}

func globusBackend(t *testing.T, g *rig.Gateway) config.Backend {
	return gramBackend(t, "globus", gram5.Start(t, g.CA, g.Host(), g.Stranger.DN).Contact, g.Stranger)
}

func arexBackend(t *testing.T, g *rig.Gateway) config.Backend {
	return config.Backend{Name: "arex", Type: config.ARC, Poll: config.Duration(250 * time.Millisecond), Grid: config.Grid{
		URL: arex.Start(t, g.CA, g.Host(), g.Stranger.DN).URL, Credential: g.Stranger.ProxyFile,
	}}
}

const (
	sameJSDL = `<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><JobDescription>
  <Application><POSIXApplication xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix">
    <Executable>/bin/sh</Executable><Argument>-c</Argument><Argument>sort words > sorted; exit 3</Argument>
  </POSIXApplication></Application>
  <DataStaging><FileName>words</FileName><CreationFlag>overwrite</CreationFlag><Source><URI>file://DIR/words</URI></Source></DataStaging>
  <DataStaging><FileName>sorted</FileName><CreationFlag>overwrite</CreationFlag><Target><URI>file://DIR/from-jsdl</URI></Target></DataStaging>
</JobDescription></JobDefinition>`
	sameRSL = `&(executable=/bin/sh)(arguments=-c "sort words > sorted")(scratch_dir=.)(directory=$(SCRATCH_DIRECTORY))
(file_stage_in=($(GLOBUSRUN_GASS_URL)#"DIR/words" words))(file_stage_out=(sorted $(GLOBUSRUN_GASS_URL)#"DIR/from-rsl"))`
)

func TestOneDescriptionGivesOneResultOnEveryKindOfSite(t *testing.T) {
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	t.Parallel()
	lower := rig.New(t)
	lower.Restart(rig.Believes(lower.Stranger))
	cell, pool, host := gridengine.Start(t), htcondor.Start(t), sshd.Start(t)
	backends := []config.Backend{
		rig.Fork("fork", 2), slurmBackend(t), globusBackend(t, lower), lower.AsBackend("bes", lower.Stranger),
		gramBackend(t, "gram", lower.Gatekeeper, lower.Stranger), arexBackend(t, lower),
		{Name: "gridengine", Type: config.GridEngine, Cluster: config.Cluster{ToolsDir: cell.BinDir, ToolsEnv: cell.Env}},
		{Name: "htcondor", Type: config.HTCondor, Cluster: config.Cluster{ToolsDir: pool.BinDir, ToolsEnv: pool.Env}},
		{Name: "ssh", Type: config.SSH, Cluster: config.Cluster{SSH: &config.Login{
			Host: host.Address, User: host.User, Key: host.KeyFile, KnownHosts: host.KnownHosts,
		}}},
	}
	g := lower.Sibling(rig.Backends(backends...))
	testenv.Check(t, os.WriteFile(filepath.Join(g.Shared(), "words"), []byte("pear\nfig\n"), 0o644))
	for name, text := range map[string]string{"job.jsdl": sameJSDL, "job.rsl": sameRSL} {
		testenv.Check(t, os.WriteFile(filepath.Join(g.Dir, name), []byte(strings.ReplaceAll(text, "DIR/", g.Shared()+"/")), 0o644))
	}
	// The descriptions stay as they are, and Alice's rule picks the site.
	for _, backend := range backends {
		g.Reload(func(c *config.Config) { c.Identity.Rules[0].Backends = []string{backend.Name} })
		id := job.ID(strings.TrimSpace(g.Run(g.Alice, rig.Gridgate, "submit", g.URL, "job.jsdl").Stdout))
		overGRAM := g.Run(g.Alice, "globusrun", "-w", "-r", g.Gatekeeper, "-f", "job.rsl")
		if end := g.Await(id, job.Finished); *end.ExitCode != 3 || end.Backend != backend.Name || overGRAM.Code != 0 {
			t.Errorf("on %s, the JSDL job ended as %+v, and globusrun as %+v", backend.Name, end.Summary, overGRAM)
		}
		for _, name := range []string{"from-jsdl", "from-rsl"} {
			file := filepath.Join(g.Shared(), name)
			if got, err := os.ReadFile(file); string(got) != "fig\npear\n" || os.Remove(file) != nil {
				t.Errorf("on %s, %s holds %q (%v)", backend.Name, name, got, err)
			}
		}
	}
}

func TestTwoHundredJobsThroughTwoGatewaysOntoSlurmAndGlobus(t *testing.T) {
	t.Parallel()
	lower := rig.New(t)
	lower.Restart(rig.Believes(lower.Stranger), rig.Backends(slurmBackend(t), globusBackend(t, lower)))
	upper := lower.Sibling(rig.Backends(lower.AsBackend("lower", lower.Stranger)))
	wantInfo := func(free int) {
		t.Helper()
		upper.AwaitSlots(free, 10)
		var site protocol.Site
		testenv.Check(t, json.Unmarshal([]byte(upper.Run(nil, rig.Gridgate, "info", upper.URL, "--json").Stdout), &site))
		testenv.WantEqual(t, [2]int{site.Slots.Free, site.Slots.Total}, [2]int{free, 10})
	}
	wantInfo(10)
	gate := testenv.NewGate(t, lower.Shared(), "gate")
	wide := fedtest.Shell(gate.Wait())
	wide.Slots = 3
	lower.Await(lower.Submit(wide), job.Running)
	wantInfo(7)
	gate.Open()

	site, runs := upper.BES(upper.Alice), filepath.Join(lower.Shared(), "runs")
	var ids []client.Activity
	for i := range 200 {
		definition, _ := translators.ToJSDL(new(fedtest.Shell(fmt.Sprintf("echo %d | tee -a %s", i, runs))))
		ids = append(ids, testenv.Must(site.Create(t.Context(), definition, "")))
	}
	wantInfo(0)
	for i, id := range ids {
		upper.Await(job.ID(id), job.Finished)
		var printed strings.Builder
		testenv.Must(site.Download(t.Context(), id, "out", 0, &printed))
		testenv.WantEqual(t, printed.String(), fmt.Sprintln(i))
	}
	testenv.WantEqual(t, strings.Count(string(testenv.Must(os.ReadFile(runs))), "\n"), 200)
	for _, name := range []string{"slurm", "globus"} {
		if !strings.Contains(lower.Log(), `"state":"finished","backend":"`+name) {
			t.Errorf("no job finished on %s", name)
		}
	}
	wantInfo(10)
}
