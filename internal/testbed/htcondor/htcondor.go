// Package htcondor runs a real HTCondor pool of one machine on loopback for a test.
package htcondor

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gridgate/internal/testenv"
)

// The size of the pool's one partitionable slot.
const (
	Slots       = 16
	MemoryBytes = 16 << 30
)

// unpacked is where .ci/htcondor puts HTCondor on a system that has no package of it.
const unpacked = "/opt/gridgate-htcondor/usr/sbin/condor_master"

//go:embed pool.conf
var poolSettings string

// Pool is a running pool.
type Pool struct {
	// BinDir holds its commands, which need Env.
	BinDir string
	Env    map[string]string

	config string
}

// Start runs a pool until the test ends. Each setting is a line of HTCondor's configuration.
func Start(t testing.TB, settings ...string) *Pool {
	t.Helper()
	program := unpacked
	if _, err := os.Stat(program); err != nil {
		program = testenv.Program(t, "condor_master", "condor, or run .ci/htcondor")
	}
	release, dir := filepath.Dir(filepath.Dir(program)), testenv.Dir(t)
	p := &Pool{BinDir: filepath.Join(release, "bin"), config: filepath.Join(dir, "condor_config")}
	p.Env = map[string]string{"CONDOR_CONFIG": p.config}
	local := fmt.Sprintf("RELEASE_DIR = %s\nLOCAL_DIR = %s\nPOOL_PORT = %d\nNUM_CPUS = %d\nMEMORY = %d\nCONDOR_IDS = %s\n",
		release, dir, testenv.FreePort(t), Slots, MemoryBytes>>20, makeFolders(t, dir))
	testenv.Check(t, os.WriteFile(p.config, []byte(local+poolSettings+strings.Join(settings, "\n")+"\n"), 0o644))

	// It stops by itself after 20 minutes, should the test crash.
	master := exec.Command(program, "-f", "-r", "20")
	master.Env = []string{"PATH=/usr/bin:/bin", "CONDOR_CONFIG=" + p.config}
	testenv.Check(t, master.Start())
	t.Cleanup(func() {
		// This is its fast shutdown, in which it ends its daemons and their jobs.
		testenv.WantError(t, master.Process.Signal(syscall.SIGQUIT), "")
		defer time.AfterFunc(testenv.Patience, func() { _ = master.Process.Kill() }).Stop()
		_ = master.Wait() // its exit code says only how it was stopped
	})
	if err := p.awaitReady(t.Context()); err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log", "MasterLog"))
		t.Fatalf("HTCondor did not come up: %v\n%s", err, log)
	}
	return p
}

// Run runs one of the pool's commands as the test's own account, which administers it.
func (p *Pool) Run(name string, arguments ...string) (string, error) {
	command := exec.Command(filepath.Join(p.BinDir, name), arguments...)
	command.Env = []string{"CONDOR_CONFIG=" + p.config}
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", name, err, output)
	}
	return string(output), nil
}

// Command prepares one of the pool's commands for testenv.Account, in a folder.
func (p *Pool) Command(ctx context.Context, dir, name string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(p.BinDir, name), arguments...)
	command.Dir, command.Env = dir, []string{"CONDOR_CONFIG=" + p.config}
	if os.Geteuid() == 0 {
		account, as := testenv.Must(user.Lookup(testenv.Account())), &syscall.Credential{}
		testenv.Must(fmt.Sscan(account.Uid+" "+account.Gid, &as.Uid, &as.Gid))
		command.SysProcAttr = &syscall.SysProcAttr{Credential: as}
	}
	return command
}

// GridSettings let the grid universe run, and trust the CAs in a folder.
func GridSettings(t testing.TB, trustDir string) []string {
	// The grid manager runs as the job's owner.
	dir := testenv.OpenDir(t, testenv.Dir(t), "grid")
	t.Cleanup(func() {
		if text, _ := os.ReadFile(dir + "/manager"); t.Failed() {
			t.Logf("the grid manager's log ends:\n%s", text[max(0, len(text)-4000):])
		}
	})
	return []string{
		"GRID_DIR = " + dir, "TMP_DIR = $(GRID_DIR)",
		"GRIDMANAGER_LOG = $(GRID_DIR)/manager", "GRIDMANAGER_LOCK = $(GRID_DIR)/manager.lock",
		"ARC_GAHP_LOG = $(GRID_DIR)/gahp", "ARC_GAHP_LOCK = $(GRID_DIR)/gahp.lock",
		"GRIDMANAGER_JOB_PROBE_INTERVAL = 1", "GRIDMANAGER_CONTACT_SCHEDD_DELAY = 1",
		`SCHEDD_ENVIRONMENT = "X509_CERT_DIR=` + trustDir + `"`,
	}
}

func (p *Pool) awaitReady(ctx context.Context) error {
	_, err := backoff.Retry(ctx, func() (string, error) {
		if slots, err := p.Run("condor_status", "-af", "Name"); slots == "" {
			return "", errors.Join(errors.New("it has no slot"), err)
		}
		return p.Run("condor_q")
	}, backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)), backoff.WithMaxElapsedTime(testenv.Patience))
	return err
}

// makeFolders returns the uid.gid that owns them. Daemons started by root need an account other than the jobs'.
func makeFolders(t testing.TB, dir string) string {
	uid, gid := os.Geteuid(), os.Getegid()
	if uid == 0 {
		daemon := testenv.Must(user.Lookup("daemon"))
		testenv.Must(fmt.Sscan(daemon.Uid+" "+daemon.Gid, &uid, &gid))
	}
	for _, name := range []string{"log", "spool", "execute", "run"} {
		folder := filepath.Join(dir, name)
		testenv.Check(t, errors.Join(os.Mkdir(folder, 0o755), os.Chmod(folder, 0o755), os.Chown(folder, uid, gid)))
	}
	return fmt.Sprintf("%d.%d", uid, gid)
}
