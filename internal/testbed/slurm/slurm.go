// Package slurm runs a real Slurm cluster on loopback for a test. Its nodes n1 and n2 make the default
// partition main, and n2 also makes short, whose limit is 10 minutes. It has no accounting database.
package slurm

import (
	"crypto/rand"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gridgate/internal/testbed/internal/cage"
	"gridgate/internal/testenv"
)

//go:embed slurm.conf
var template string

// Cluster is a running cluster.
type Cluster struct {
	// Env is what its commands need.
	Env map[string]string

	t              testing.TB
	dir            string
	cage           *cage.Cage
	stopController func(syscall.Signal)
}

// Start runs a cluster of 8 slots until the test ends. It skips without root.
func Start(t testing.TB) *Cluster { return StartWith(t, 8) }

// StartWith is Start for an even number of slots. Each setting is a line of slurm.conf.
func StartWith(t testing.TB, slots int, settings ...string) *Cluster {
	t.Helper()
	munged, slurmd := testenv.Program(t, "munged", "munge"), testenv.Program(t, "slurmd", "slurmd")
	testenv.Program(t, "sbatch", "slurm-client")
	c := &Cluster{t: t, dir: testenv.Dir(t)}
	c.Env = map[string]string{"SLURM_CONF": c.path("slurm.conf")}
	c.cage = cage.New(t, []string{"SLURM_CONF=" + c.path("slurm.conf")})

	text := strings.NewReplacer("{{dir}}", c.dir, "{{cpus}}", fmt.Sprint(slots/2)).Replace(template)
	for strings.Contains(text, "{{port}}") {
		text = strings.Replace(text, "{{port}}", fmt.Sprint(testenv.FreePort(t)), 1)
	}
	testenv.Check(t, os.WriteFile(c.path("slurm.conf"), []byte(text+strings.Join(settings, "\n")+"\n"), 0o644))
	testenv.Check(t, os.WriteFile(c.path("gres.conf"), []byte("NodeName=n1 Name=gpu File=/dev/zero,/dev/full\n"), 0o644))
	testenv.Check(t, os.WriteFile(c.path("key"), []byte(rand.Text()+rand.Text()), 0o600))

	// Without --force, munged refuses a folder under /tmp.
	c.cage.Daemon(c.path("munge.log"), munged, "--foreground", "--force", "--origin=127.0.0.1", "--socket="+c.path("munge"),
		"--key-file="+c.path("key"), "--pid-file="+c.path("munge.pid"), "--seed-file="+c.path("seed"))
	c.cage.Until(func(string) bool { return true }, "munge", "--no-input", "--socket="+c.path("munge"))
	c.StartController()
	for _, node := range []string{"n1", "n2"} {
		c.cage.Daemon(c.path(node+".log"), slurmd, "-D", "-N", node)
	}
	c.cage.Until(func(printed string) bool { return printed == "idle\nidle\n" }, "sinfo", "-hN", "-p", "main", "-o", "%T")
	t.Cleanup(c.endJobs)
	return c
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

// endJobs leaves no process behind, since a job outlives its node's daemon.
func (c *Cluster) endJobs() {
	if c.stopController == nil {
		c.StartController()
	}
	for _, partition := range []string{"main", "short"} {
		c.Run("scancel", "--quiet", "--partition="+partition)
	}
	c.cage.Until(func(printed string) bool { return printed == "" }, "squeue", "-h")
}

// StopController begins an outage, through which jobs run on.
func (c *Cluster) StopController() {
	c.stopController(syscall.SIGTERM)
	c.stopController = nil
}

// StartController ends it.
func (c *Cluster) StartController() {
	c.stopController = c.cage.Daemon(c.path("controller.log"), testenv.Program(c.t, "slurmctld", "slurmctld"), "-D")
	c.cage.Until(func(printed string) bool { return strings.Contains(printed, "UP") }, "scontrol", "ping")
}

// Run runs one of Slurm's commands as its admin. It panics on a failure.
func (c *Cluster) Run(program string, args ...string) string {
	c.t.Helper()
	return testenv.Must(c.cage.Run(program, args...))
}

// Hide takes a folder out of the nodes' sight.
func (c *Cluster) Hide(dir string) error { return c.cage.Hide(dir) }
