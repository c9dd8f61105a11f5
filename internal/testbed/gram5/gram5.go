// Package gram5 runs Globus's gatekeeper, with its fork job manager, for a test.
//
// Those programs listen on every address, so the whole test binary moves to a network namespace that has
// only loopback. That needs root, and a call of Isolate.
package gram5

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gridgate/internal/pki"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

// isolated marks, in the environment, the processes that are in the namespace.
const isolated = "GRIDGATE_TEST_NETNS"

// Isolate runs the test binary again in a network namespace of its own, and exits as that run does. It
// returns inside the namespace, or where none can be made. TestMain must call it first.
func Isolate() {
	if os.Getenv(isolated) != "" || os.Geteuid() != 0 || !strings.HasSuffix(os.Args[0], ".test") {
		return
	}
	// With only 127.0.0.1, getaddrinfo takes the host to have no IPv4, and Slurm resolves nothing.
	const setUp = `(PATH=$PATH:/usr/sbin; ip link set lo up && ip addr add 127.0.0.2/8 dev lo) && exec "$@"`
	inner := exec.Command("/bin/sh", append([]string{"-c", setUp, "sh"}, os.Args...)...)
	inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	inner.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	err := inner.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); ran || err == nil {
		os.Exit(inner.ProcessState.ExitCode())
	}
}

// Site is a running gatekeeper.
type Site struct {
	// Contact is localhost:PORT/jobmanager-fork. Home is its account's home.
	Contact, Home string
	// TrustDir is its own copy of the trust directory.
	TrustDir string

	dir string
}

// Start runs a site until the test ends, and then ends its jobs. It trusts the CA, and maps the DNs to
// testenv.Account.
func Start(t testing.TB, ca *pki.CA, host *pki.Entity, dns ...string) *Site {
	t.Helper()
	gatekeeper := testenv.Program(t, "globus-gatekeeper", "globus-gatekeeper")
	manager := testenv.Program(t, "globus-job-manager", "globus-gram-job-manager and globus-gram-job-manager-fork-setup-poll")
	testenv.Program(t, "globus-url-copy", "globus-gass-copy-progs")
	if os.Getenv(isolated) == "" {
		t.Skip("a GRAM5 site needs root and a network namespace: see gram5.Isolate")
	}
	dir := testenv.Dir(t)
	env, account := gridftp.Globus(t, dir, ca, host, dns)
	port := fmt.Sprint(testenv.FreePort(t))
	s := &Site{Contact: "localhost:" + port + "/jobmanager-fork", Home: testenv.OpenDir(t, dir, "home"), TrustDir: filepath.Join(dir, "certificates"), dir: dir}
	services, logs := testenv.OpenDir(t, dir, "services"), testenv.OpenDir(t, dir, "logs")
	service := fmt.Sprintf("stderr_log - %s globus-job-manager -type fork -globus-toolkit-version 6.2 -x509-cert-dir %s -state-file-dir %s"+
		" -log-pattern %s/manager -extra-envvars X509_CERT_DIR,GLOBUS_HOSTNAME,GLOBUS_USAGE_OPTOUT\n", manager, s.TrustDir, testenv.OpenDir(t, dir, "state"), logs)
	testenv.Check(t, os.WriteFile(filepath.Join(services, "jobmanager-fork"), []byte(service), 0o644))

	// The shell is the first process of a PID namespace: it reaps orphans, and all end with it.
	daemon := exec.Command("/bin/sh", "-c", `"$@" & wait`, "sh", gatekeeper, "-f", "-p", port, "-l", logs+"/gatekeeper", "-grid_services", services)
	daemon.Env, daemon.Dir = env, s.Home
	daemon.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Credential: account, Setsid: true, Pdeathsig: syscall.SIGKILL}
	testenv.Check(t, daemon.Start())
	t.Cleanup(func() {
		_, _ = daemon.Process.Kill(), daemon.Wait()
		if text, _ := os.ReadFile(logs + "/manager"); t.Failed() {
			t.Logf("the job manager's log ends:\n%s", text[max(0, len(text)-3000):])
		}
	})
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err == nil {
			conn.Close()
			return s
		}
		if time.Since(start) > testenv.Patience {
			t.Fatalf("the gatekeeper does not listen: %v", err)
		}
	}
}

// Jobs counts the jobs that the site keeps a state file for, as it does until their end is committed.
func (s *Site) Jobs() (count int) {
	_ = filepath.WalkDir(filepath.Join(s.dir, "state"), func(_ string, entry fs.DirEntry, err error) error {
		// A folder may go meanwhile.
		if err == nil && !entry.IsDir() && strings.HasPrefix(entry.Name(), "job.") {
			count++
		}
		return nil
	})
	return count
}

// KillJobManagers ends this site's job managers as a crash would, and counts them. Their jobs run on.
func (s *Site) KillJobManagers() (killed int) {
	for _, file := range testenv.Must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		line, _ := os.ReadFile(file) // a process may end meanwhile
		var pid int
		_, _ = fmt.Sscanf(file, "/proc/%d/", &pid)
		ours := strings.Contains(string(line), "\x00-state-file-dir\x00"+s.dir+"/state\x00")
		if ours && pid > 0 && syscall.Kill(pid, syscall.SIGKILL) == nil {
			killed++
		}
	}
	return killed
}
