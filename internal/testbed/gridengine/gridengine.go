// Package gridengine runs a real Grid Engine cell of one host for a test. The queues all.q and short.q, whose
// limit is 10 minutes, share its slots, and it has the parallel environment smp. The daemons would listen on
// every address, so they and the jobs have a network of their own.
package gridengine

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gridgate/internal/testbed/internal/cage"
	"gridgate/internal/testenv"
)

// Debian's folders.
const (
	binDir   = "/usr/lib/gridengine"
	shareDir = "/usr/share/gridengine"
)

// Cell is a running cell.
type Cell struct {
	// BinDir holds its commands, which need Env.
	BinDir string
	Env    map[string]string

	t    testing.TB
	dir  string
	cage *cage.Cage
}

// Start runs a cell of 8 slots until the test ends. It skips without root.
func Start(t testing.TB) *Cell { return StartWith(t, 8) }

// StartWith is Start for another number of slots.
func StartWith(t testing.TB, slots int) *Cell {
	t.Helper()
	master, worker := testenv.Program(t, binDir+"/sge_qmaster", "gridengine-master"), testenv.Program(t, binDir+"/sge_execd", "gridengine-exec")
	testenv.Program(t, binDir+"/qsub", "gridengine-client")
	c, port := &Cell{BinDir: binDir, t: t, dir: testenv.Dir(t)}, testenv.FreePort(t)
	c.Env = map[string]string{"SGE_ROOT": c.dir, "SGE_CELL": "default", "SGE_QMASTER_PORT": fmt.Sprint(port), "SGE_EXECD_PORT": fmt.Sprint(port + 1)}
	env := []string{"SGE_ND=1"} // stay in the foreground
	for name, value := range c.Env {
		env = append(env, name+"="+value)
	}
	c.cage = cage.New(t, env)
	c.cage.Isolate(port)
	c.makeSpool()
	c.cage.Daemon(c.path("master.log"), master)
	c.cage.Until(func(string) bool { return true }, binDir+"/qconf", "-sh")
	c.configure(slots)
	stop := c.cage.Daemon(c.path("worker.log"), worker)
	c.cage.Until(func(printed string) bool { return strings.Count(printed, "'state_string'><") == 2 }, binDir+"/qhost", "-q", "-xml")
	t.Cleanup(func() {
		// A job outlives the daemon that started it.
		_, _ = c.cage.Run(binDir+"/qdel", "-u", "*") // it fails where there is none
		c.cage.Until(func(printed string) bool { return printed == "" }, binDir+"/qstat", "-u", "*")
		stop(syscall.SIGKILL)
	})
	return c
}

// Run runs one of the cell's commands as its manager. It panics on a failure.
func (c *Cell) Run(program string, args ...string) string {
	return testenv.Must(c.cage.Run(filepath.Join(binDir, program), args...))
}

// Hide takes a folder out of the jobs' sight.
func (c *Cell) Hide(dir string) error { return c.cage.Hide(dir) }

// Admit lets jobs reach a port on the test's loopback.
func (c *Cell) Admit(port int) error { return c.cage.Admit(port) }

func (c *Cell) path(name string) string { return filepath.Join(c.dir, name) }

// write makes a file of "key value" lines: a text with some of its keys changed or added.
func (c *Cell) write(name, text string, lines ...string) string {
	text = strings.ReplaceAll(text, "\\\n", "")
	for _, line := range lines {
		key, _, _ := strings.Cut(line, " ")
		text = regexp.MustCompile(`(?m)^`+key+`\s.*\n`).ReplaceAllString(text, "") + line + "\n"
	}
	testenv.Check(c.t, os.WriteFile(c.path(name), []byte(text), 0o644))
	return c.path(name)
}

func (c *Cell) makeSpool() {
	for _, folder := range []string{"default/common", "master", "worker"} {
		testenv.Check(c.t, os.MkdirAll(c.path(folder), 0o755))
	}
	testenv.Check(c.t, os.Symlink(shareDir+"/util", c.path("util")))
	testenv.Check(c.t, os.Symlink("/var/lib/gridengine/lib", c.path("lib")))
	spool := c.path("default/common") + ";" + c.path("master")
	c.write("default/common/act_qmaster", "localhost\n")
	c.write("default/common/host_aliases", "localhost "+testenv.Must(os.Hostname())+"\n")
	c.write("default/common/bootstrap", string(testenv.Must(os.ReadFile(shareDir+"/default-bootstrap"))),
		"admin_user none", "ignore_fqdn true", "qmaster_spool_dir "+c.path("master"),
		"spooling_method classic", "spooling_lib libspoolc", "spooling_params "+spool)
	c.Run("spoolinit", "classic", "libspoolc", spool, "init")
	c.Run("spooldefaults", "configuration", c.write("global", string(testenv.Must(os.ReadFile(shareDir+"/default-configuration"))),
		"execd_spool_dir "+c.path("worker"), "min_uid 0", "min_gid 0", "gid_range "+c.reserveGroups(), "mailer /bin/true", "administrator_mail none",
		"load_report_time 0:0:2", "reporting_params accounting=true reporting=false accounting_flush_time=00:00:00"))
	c.Run("spooldefaults", "complexes", shareDir+"/util/resources/centry")
	c.Run("spooldefaults", "usersets", shareDir+"/util/resources/usersets")
	c.Run("spooldefaults", "managers", "root")
}

// reserveGroups finds group ids that no other cell has. A cell marks a job's processes with one, and when the job
// ends it kills all that have it.
func (c *Cell) reserveGroups() string {
	const first, size, ranges = 40_000, 100, 200
	for _, i := range rand.Perm(ranges) {
		groups := fmt.Sprintf("%d-%d", first+i*size, first+(i+1)*size-1)
		if mark, err := net.Listen("unix", "@gridgate-test-groups-"+groups); err == nil {
			c.t.Cleanup(func() { mark.Close() })
			return groups
		}
	}
	c.t.Fatal("no range of group ids is free")
	return ""
}

func (c *Cell) configure(slots int) {
	unset := func(keys string) string { return strings.ReplaceAll(keys+" ", " ", " NONE\n") }
	c.Run("qconf", "-as", "localhost")
	c.Run("qconf", "-Msconf", c.write("scheduler", c.Run("qconf", "-ssconf"),
		"schedule_interval 0:0:1", "flush_submit_sec 1", "flush_finish_sec 1", "job_load_adjustments NONE"))
	c.Run("qconf", "-Ae", c.write("host", unset("load_scaling usage_scaling user_lists xuser_lists projects xprojects report_variables"),
		"hostname localhost", fmt.Sprint("complex_values slots=", slots)))
	c.Run("qconf", "-Ap", c.write("smp", unset("user_lists xuser_lists start_proc_args stop_proc_args qsort_args"),
		"pe_name smp", "slots 999", "allocation_rule $pe_slots", "urgency_slots min",
		"control_slaves FALSE", "job_is_first_task TRUE", "accounting_summary FALSE"))
	for name, limit := range map[string]string{"all.q": "INFINITY", "short.q": "0:10:0"} {
		c.Run("qconf", "-Aq", c.write(name, c.Run("qconf", "-sq"),
			"qname "+name, "hostlist localhost", fmt.Sprint("slots ", slots), "h_rt "+limit, "pe_list smp", "load_thresholds NONE", "notify 0:0:10"))
	}
}
