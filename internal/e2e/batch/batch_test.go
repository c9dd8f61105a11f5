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

// BenchmarkSlurmThroughput times the same short jobs on 8 slots, fed by sbatch and then through a gateway.
// With backfill, Slurm starts jobs on the ticks of two schedulers that drift apart, which scatters both rates.
func BenchmarkSlurmThroughput(b *testing.B) {
	for _, scheduler := range []string{"backfill", "builtin"} {
		b.Run(scheduler, func(b *testing.B) { throughput(b, slurm.StartWith(b, 8, "SchedulerType=sched/"+scheduler)) })
	}
}

// throughput takes each time from the first submit until the last job is known to have ended.
func throughput(b *testing.B, cluster *slurm.Cluster) {
	const jobs = 200
	g := rig.Start(b, over(cluster, func(*config.Backend) {}))
	var direct, through time.Duration
	for b.Loop() {
		began := time.Now()
		for range jobs {
			cluster.Run("sbatch", "--output=/dev/null", "--wrap=/bin/true")
		}
		for cluster.Run("squeue", "-h") != "" {
			<-time.After(200 * time.Millisecond)
		}
		direct += time.Since(began)

		began = time.Now()
		var ids []job.ID
		for range jobs {
			ids = append(ids, g.Submit(job.Spec{Executable: "/bin/true"}))
		}
		for _, id := range ids {
			g.Await(id, job.Finished)
		}
		through += time.Since(began)
	}
	b.ReportMetric(float64(jobs*b.N)/direct.Seconds(), "direct-jobs/s")
	b.ReportMetric(float64(jobs*b.N)/through.Seconds(), "gateway-jobs/s")
	b.ReportMetric(direct.Seconds()/through.Seconds(), "ratio")
}
