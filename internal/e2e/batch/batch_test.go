// Package batch_test puts a real gateway process before a real Slurm.
package batch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/slurm"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func over(cluster *slurm.Cluster, edit func(*config.Backend)) func(*config.Config) {
	return func(c *config.Config) {
		// One of the rig's rules names this backend.
		c.Backends = []config.Backend{{Name: "west", Type: config.Slurm, Cluster: config.Cluster{ToolsEnv: cluster.Env}}}
		edit(&c.Backends[0])
	}
}

func TestAGatewayOverSlurm(t *testing.T) {
	t.Parallel()
	cluster := slurm.Start(t)

	t.Run("check names a wrong queue", func(t *testing.T) {
		g := rig.New(t, over(cluster, func(b *config.Backend) { b.Queue = "long" }))
		printed, err := g.Command(g.Admin, rig.Gridgate, "check", "-c", g.ConfigFile).CombinedOutput()
		if want := `no partition "long" with nodes: set queue to one of main, short`; err == nil || !strings.Contains(string(printed), want) {
			t.Errorf("check gave %v, want a failure with %q:\n%s", err, want, printed)
		}
	})

	t.Run("killed just after Slurm accepted", func(t *testing.T) {
		tools := testenv.OpenDir(t, testenv.Dir(t), "tools")
		for _, name := range []string{"squeue", "sinfo", "scontrol", "scancel"} {
			testenv.Check(t, os.Symlink(testenv.Program(t, name, "slurm-client"), filepath.Join(tools, name)))
		}
		accepted := testenv.NewGate(t, tools, "accepted")
		sbatch := fmt.Sprintf("#!/bin/sh\nsbatch --hold \"$@\" >> %s/ids\n%s\n", tools, accepted.Wait())
		testenv.Check(t, os.WriteFile(filepath.Join(tools, "sbatch"), []byte(sbatch), 0o755))
		g := rig.Start(t, over(cluster, func(b *config.Backend) { b.ToolsDir, b.Poll = tools, config.Duration(time.Second) }))
		id := g.Submit(fedtest.Shell("printf x >> runs"))
		accepted.Reached()
		g.Kill()
		g.Restart()
		g.Await(id, job.Queued)
		ids := strings.Fields(string(testenv.Must(os.ReadFile(filepath.Join(tools, "ids")))))
		testenv.WantEqual(t, len(ids), 1)
		cluster.Run("scontrol", "release", ids[0])
		g.Await(id, job.Finished)
		testenv.WantEqual(t, g.Read(id, "runs"), "x")
	})

	t.Run("shared_fs: false logs no pass", func(t *testing.T) {
		g := rig.Start(t, over(cluster, func(b *config.Backend) { b.SharedFS = new(false) }), func(c *config.Config) { c.Log.Level = "debug" })
		id := g.Submit(fedtest.Shell("echo carried"))
		g.Await(id, job.Finished)
		testenv.WantEqual(t, g.Read(id, "out"), "carried\n")
		if log := g.Log(); !strings.Contains(log, "a file was uploaded") || strings.Contains(log, "pass=") {
			t.Errorf("want uploads and no pass in the log:\n%s", log)
		}
	})
}
