package pbs_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/pbs"
	"gridgate/federation/adapters/ssh"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
)

// realOptions skips the test, in CI too, unless a PBS is on PATH: no distribution packages one. It must run
// its jobs on this host, and take those of testenv.Account.
func realOptions(t *testing.T) pbs.Options {
	// Grid Engine has a qsub too, and Slurm's wrappers a pbsnodes.
	tool, err := exec.LookPath("pbs_rstat")
	if err != nil {
		t.Skip("no PBS is on PATH")
	}
	// Each command holds one of some 500 privileged ports for a minute, so the suites poll slowly and in turn.
	return pbs.Options{ToolsDir: filepath.Dir(tool), Poll: 3 * time.Second}
}

func TestSuiteOnRealPBS(t *testing.T) {
	options, server := realOptions(t), sshd.Start(t)
	for name, change := range map[string]func(*pbs.Options){
		"Suite":     func(*pbs.Options) {},
		"Unshared":  func(o *pbs.Options) { o.Unshared = true },
		"LoginNode": through(server),
	} {
		t.Run(name, func(t *testing.T) {
			adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend {
				changed := options
				change(&changed)
				return pbs.New("", changed)
			}})
		})
	}
}

// The PBS must be idle, have 8 CPUs, and list root in acl_roots. The commands come faster than its privileged ports
// come free, so run both in a network namespace whose net.ipv4.tcp_max_tw_buckets is 0.
func TestReservationsOnRealPBS(t *testing.T) {
	options, server := realOptions(t), sshd.Start(t)
	deaf := batchtest.Wrap(t, options.ToolsDir, []string{"qstat", "pbsnodes", "pbs_rstat"},
		map[string]string{"pbs_rsub": batchtest.Deaf, "pbs_ralter": batchtest.Deaf, "pbs_rdel": batchtest.Deaf})
	list := func() string {
		printed := testenv.Must(exec.Command("pbs_rstat", "-f").CombinedOutput())
		return strings.Join(regexp.MustCompile(`Reserve_Name.*`).FindAllString(string(printed), -1), "\n")
	}
	for name, change := range map[string]func(*pbs.Options){"Direct": func(*pbs.Options) {}, "LoginNode": through(server)} {
		open := func(tools string) func(*testing.T) federation.Backend {
			return func(*testing.T) federation.Backend {
				changed := pbs.Options{ToolsDir: tools, Poll: options.Poll}
				change(&changed)
				return pbs.New("", changed)
			}
		}
		t.Run(name, func(t *testing.T) {
			adaptertest.RunReserver(t, adaptertest.ReserverHarness{Open: open(options.ToolsDir), OpenDeaf: open(deaf), List: list})
		})
	}
}

func through(server *sshd.Server) func(*pbs.Options) {
	return func(o *pbs.Options) {
		o.Host = ssh.NewHost(ssh.Login{Options: server.Login(), Dir: server.Dir + "/jobs"})
	}
}
