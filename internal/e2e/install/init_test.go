package install_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/gridengine"
	"gridgate/internal/testbed/htcondor"
	"gridgate/internal/testbed/slurm"
	"gridgate/internal/testenv"
)

// only is a folder for PATH, so that no other batch system of this host is asked.
func only(t *testing.T, debianPackage string, programs ...string) string {
	dir := testenv.Dir(t)
	for _, name := range programs {
		testenv.Check(t, os.Symlink(testenv.Program(t, name, debianPackage), filepath.Join(dir, filepath.Base(name))))
	}
	return dir
}

// detected is a gateway that `init --detect` has configured, in a shell that leads to one cluster.
func detected(t *testing.T, found, path string, cluster map[string]string, flags ...string) *rig.Gateway {
	t.Helper()
	g, env := rig.New(t), []string{"PATH=" + path}
	for name, value := range cluster {
		env = append(env, name+"="+value)
	}
	write(t, filepath.Join(g.Dir, "grid-mapfile"), gridmapLine(g.Alice.DN, testenv.Account()))
	wantLine(t, withEnv(g, env, append([]string{"init", "--detect", "--grid-security", g.Dir, g.Dir + "/site"}, flags...)...), 0, found)
	adopt(t, g, g.Dir+"/site/gridgate.yaml")
	return g
}

func TestDetectOnARealGridEngineCell(t *testing.T) {
	t.Parallel()
	cell := gridengine.Start(t)
	g := detected(t, "Grid Engine, with 8 slots", only(t, "gridengine-client", "qsub", "qstat", "qdel", "qmod", "qhost", "qconf", "qacct", "qrstat"), cell.Env)
	wantLine(t, gridgate(g, "check", "-c", g.ConfigFile, "--probe"), 0, "gridengine ran a test job as nobody")
}

func TestDetectOnARealHTCondorPool(t *testing.T) {
	t.Parallel()
	pool := htcondor.Start(t)
	g := detected(t, "HTCondor, with 16 slots", only(t, "condor", testenv.Must(filepath.Glob(pool.BinDir+"/condor_*"))...), pool.Env)
	wantLine(t, gridgate(g, "check", "-c", g.ConfigFile, "--probe"), 0, "htcondor ran a test job as "+testenv.Account())
}

func TestInitOnARealSlurmCluster(t *testing.T) {
	t.Parallel()
	cluster := slurm.Start(t)
	detect := func(t *testing.T, flags ...string) *rig.Gateway {
		t.Parallel()
		return detected(t, "Slurm, with 8 slots", only(t, "slurm-client", "sbatch", "squeue", "sinfo", "scontrol", "scancel", "srun", "sacct"), cluster.Env, flags...)
	}
	// From here on, nothing but the file tells where the cluster is.
	works := func(t *testing.T, g *rig.Gateway) {
		wantLine(t, gridgate(g, "check", "-c", g.ConfigFile, "--probe"), 0, "slurm ran a test job as nobody")
		g.Restart()
		wantLine(t, g.Run(g.Alice, rig.Gridgate, "run", g.URL, "--", "/bin/sh", "-c", "echo $(id -un) in $SLURM_JOB_PARTITION"), 0, "nobody in main")
	}
	hidden := testenv.Dir(t)
	testenv.Check(t, cluster.Hide(hidden))

	t.Run("with a shared folder", func(t *testing.T) {
		g := detect(t, "--session-dir", testenv.Dir(t))
		testenv.WantEqual(t, g.Config.Backends[0].Unshared(), false)
		works(t, g)
	})
	t.Run("with none", func(t *testing.T) {
		g := detect(t)
		g.Config.SessionDir = filepath.Join(hidden, "own")
		testenv.Check(t, g.Config.Save(g.ConfigFile))
		works(t, g)
	})
	t.Run("with one that the workers lack", func(t *testing.T) {
		g := detect(t, "--session-dir", filepath.Join(hidden, "unshared"))
		g.Config.Backends[0].Poll = config.Duration(200 * time.Millisecond)
		testenv.Check(t, g.Config.Save(g.ConfigFile))
		wantLine(t, gridgate(g, "check", "-c", g.ConfigFile, "--probe", "--timeout", "5s"), 1, "fault", "slurm: a test job as nobody", "set shared_fs: false")
	})
	t.Run("from an arc.conf", func(t *testing.T) {
		t.Parallel()
		g := rig.New(t)
		testenv.Check(t, errors.Join(
			os.MkdirAll(g.Dir+"/control/rte/enabled/ENV", 0o755),
			os.Symlink("/usr/share/arc/rte/ENV/PROXY", g.Dir+"/control/rte/enabled/ENV/PROXY"),
			os.Symlink(write(t, g.Dir+"/tool.sh", "export TOOL=ready\n"), g.Dir+"/control/rte/enabled/TOOL-1"),
		))
		arcConf := write(t, g.Dir+"/arc.conf", strings.ReplaceAll(read("testdata/arc.conf"), "DIR", g.Dir))
		wantLine(t, gridgate(g, "init", "--from-arc", arcConf, g.Dir+"/site"), 0, "[arex/jura] is not carried over")
		adopt(t, g, g.Dir+"/site/gridgate.yaml")
		g.Restart(func(c *config.Config) {
			for i := range c.Backends {
				c.Backends[i].ToolsEnv = cluster.Env // which ARC takes from its own environment
			}
		})
		xrsl := write(t, g.Dir+"/job.xrsl", `&(executable="/bin/sh")(arguments="-c" "echo $TOOL in $SLURM_JOB_PARTITION")(stdout="out")(outputfiles=("out" ""))`+
			`(queue="short")(runtimeenvironment="ENV/PROXY")(runtimeenvironment="TOOL-1")`)
		if submitted := g.Run(g.Alice, rig.Gridgate, "submit", g.URL, xrsl, "--wait"); submitted.Code != 0 {
			t.Fatalf("%+v", submitted)
		}
		testenv.WantEqual(t, read(g.Dir+"/out"), "ready in short\n")
		wantLine(t, g.Run(g.Bob, rig.Gridgate, "submit", g.URL, xrsl), 1, "short")
		wantLine(t, g.Run(g.Stranger, rig.Gridgate, "submit", g.URL, xrsl), 1, "is not mapped")
	})
}

func TestDetectOnAHostWithNothing(t *testing.T) {
	t.Parallel()
	g, empty := rig.New(t), testenv.Dir(t)
	broken := write(t, filepath.Join(empty, "sbatch"), "")
	testenv.Check(t, os.Chmod(broken, 0o755))
	args := []string{"init", "--detect", "--grid-security", empty, g.Dir + "/site"}
	printed := withEnv(g, []string{"PATH=" + empty}, args...)
	wantLine(t, printed, 0, "has a test CA and listens only on loopback")
	wantLine(t, printed, 0, "Slurm's commands are installed, but give no slots")
	testenv.WantEqual(t, testenv.Must(config.Load(g.Dir+"/site/gridgate.yaml")).Listen.HTTPS, []string{"127.0.0.1:8443"})
	adopt(t, g, g.Dir+"/site/gridgate.yaml")
	wantLine(t, gridgate(g, "check", "-c", g.ConfigFile, "--probe"), 0, "here ran a test job as "+testenv.Account())
	wantLine(t, withEnv(g, []string{"PATH=" + empty}, args...), 1, "init replaces nothing")
}

func TestDetectFindsPoolsAndVOMSServers(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	write(t, g.Dir+"/grid-mapfile", gridmapLine(g.Alice.DN, ".lab")+gridmapLine(g.Bob.DN, ".lab"))
	for _, name := range []string{"gridmapdir/lab01", "gridmapdir/lab02", "gridmapdir/labadmin01", "gridmapdir/%2fcn%3dalice", "vomsdir/lab/voms.example.org.lsc"} {
		write(t, filepath.Join(g.Dir, name), "")
	}
	wantLine(t, withEnv(g, []string{"PATH="}, "init", "--detect", "--grid-security", g.Dir, g.Dir+"/site"), 0, "the pool lab starts with no leases")
	written := testenv.Must(config.Load(g.Dir + "/site/gridgate.yaml"))
	testenv.WantEqual(t, written.Identity.Pools, map[string][]string{"lab": {"lab01", "lab02"}})
	testenv.WantEqual(t, []string{written.TLS.VOMSDir, written.Hostname, written.Listen.HTTPS[0]}, []string{g.Dir + "/vomsdir", "localhost", "0.0.0.0:8443"})
}

func TestWrongUsageOfInitAndCheck(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	for args, words := range map[string]string{
		"init": "name a folder", "init --detect --from-arc arc.conf x": "choose one", "init --session-dir /shared x": "go with --detect",
		"check --static --probe": "cannot go with", "check --timeout 0s": "above zero",
	} {
		wantLine(t, gridgate(g, strings.Fields(args)...), 2, words)
	}
}
