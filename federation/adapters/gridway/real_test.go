package gridway

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

// apart marks, in the environment, a test binary that has mounts and a host name of its own.
const apart = "GRIDGATE_TEST_MOUNTS"

func TestMain(m *testing.M) {
	if os.Getenv("GW_LOCATION") != "" && os.Getenv(apart) == "" && os.Geteuid() == 0 {
		panic(syscall.Exec("/usr/bin/unshare", append([]string{"unshare", "--mount", "--uts"}, os.Args...), append(os.Environ(), apart+"=1")))
	}
	gram5.Isolate()
	m.Run()
}

const settings = `
SCHEDULING_INTERVAL = 1
POLL_INTERVAL = 5
IM_MAD = static:gw_im_mad_static:-l etc/host.list:dummy:gram5
EM_MAD = gram5:gw_em_mad_gram5::rsl_nsh
TM_MAD = dummy:gw_tm_mad_dummy:-g
`

// startGridWay runs a copy of the installation at GW_LOCATION over a Globus gatekeeper, and a second host that
// no job may use. Only one can run at a time, since gwd's port is fixed.
func startGridWay(t *testing.T) Options {
	t.Helper()
	installed := os.Getenv("GW_LOCATION")
	if installed == "" || os.Getenv(apart) == "" {
		t.Skip("as root, set GW_LOCATION to a GridWay with its gram5, dummy and static drivers")
	}
	dir := testenv.Dir(t)
	ca := testenv.Must(pki.ForTests(dir))
	host, user := testenv.Must(ca.Host("localhost")), testenv.Must(ca.User("gridway"))
	address, manager, _ := strings.Cut(gram5.Start(t, ca, host, user.DN).Contact, "/")
	_, account := gridftp.Globus(t, testenv.Dir(t), ca, host, nil)
	location := filepath.Join(dir, "gridway")
	testenv.Must(exec.Command("cp", "-a", installed, location).Output())
	testenv.Check(t, os.RemoveAll(location+"/var"))
	// The path of var is compiled in, so the copy takes the installation's place, for this process alone.
	testenv.Check(t, syscall.Mount(location, installed, "", syscall.MS_BIND, ""))
	t.Cleanup(func() { testenv.Check(t, syscall.Unmount(installed, syscall.MNT_DETACH)) })
	testenv.Check(t, syscall.Sethostname([]byte("localhost")))
	location = installed
	testenv.Check(t, os.MkdirAll(location+"/var/acct", 0o755))
	replaced := regexp.MustCompile(`(?m)^(SCHEDULING_INTERVAL|POLL_INTERVAL|.M_MAD).*`)
	for name, text := range map[string]string{
		"gwd.conf":  replaced.ReplaceAllString(string(testenv.Must(os.ReadFile(location+"/etc/gwd.conf"))), "") + settings,
		"gwrc":      "PRIORITY=0\n",
		"proxy":     string(testenv.Must(os.ReadFile(user.ProxyFile))),
		"host.list": address + " etc/a.attr\nlocalhost:1 etc/b.attr\n",
		"a.attr": fmt.Sprintf(`HOSTNAME=%q ARCH="x86_64" CPU_MHZ=2000 NODECOUNT=22 LRMS_NAME=%q LRMS_TYPE="pbs" `+
			`QUEUE_NAME[0]="-" QUEUE_NODECOUNT[0]=22 QUEUE_FREENODECOUNT[0]=16`+"\n", address, manager),
		"b.attr": `HOSTNAME="localhost:1" ARCH="sparc" CPU_MHZ=3000 NODECOUNT=10 LRMS_NAME="jobmanager" LRMS_TYPE="pbs" ` +
			`QUEUE_NAME[0]="-" QUEUE_NODECOUNT[0]=10 QUEUE_FREENODECOUNT[0]=10` + "\n",
	} {
		file := filepath.Join(location, "etc", name)
		testenv.Check(t, os.WriteFile(file, []byte(text), 0o600))
	}
	testenv.Must(exec.Command("chown", "-R", testenv.Account(), location).Output())

	// The shell is the first process of a PID namespace, so gwd's drivers end with it.
	daemon := exec.Command("/bin/sh", "-c", `gwd -f & wait`)
	daemon.Dir, daemon.Env = location, []string{
		"GW_LOCATION=" + location, "GLOBUS_LOCATION=/usr", "GLOBUS_HOSTNAME=localhost", "PATH=" + location + "/bin:/usr/bin:/bin",
		"X509_USER_PROXY=" + location + "/etc/proxy", "X509_CERT_DIR=" + ca.TrustDir, "HOME=" + location, "USER=" + testenv.Account(),
	}
	daemon.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Credential: account, Pdeathsig: syscall.SIGKILL}
	testenv.Check(t, daemon.Start())
	t.Cleanup(func() {
		_, _ = daemon.Process.Kill(), daemon.Wait()
		for _, log := range []string{"gwd.log", "0-99/0/job.log"} {
			if text, _ := os.ReadFile(location + "/var/" + log); t.Failed() {
				t.Logf("%s ends:\n%s", log, text[max(0, len(text)-3000):])
			}
		}
	})
	options := Options{Location: location, Requirements: `ARCH = "x86_64"`, MaxBytes: 1 << 20, Poll: 300 * time.Millisecond}
	options.Env = []string{"X509_USER_PROXY=" + location + "/etc/proxy"}
	probe := New(options)
	defer probe.Close()
	_, err := backoff.Retry(t.Context(), func() (site federation.Site, err error) {
		if site, err = probe.Probe(t.Context()); err == nil && site.Slots < 32 {
			err = fmt.Errorf("gwhost shows %d slots", site.Slots)
		}
		return site, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(options.Poll)), backoff.WithMaxElapsedTime(testenv.Patience/4))
	testenv.Check(t, err)
	return options
}

func TestSuiteAtARealGridWay(t *testing.T) {
	options := startGridWay(t)
	adaptertest.Run(t, adaptertest.Harness{
		Open: func(*testing.T) federation.Backend { return New(options) },
		Lacks: map[string]string{
			"Cancel": "gwkill takes the output with the job", "Copies": "GridWay's wrapper starts one process",
		},
	})
}
