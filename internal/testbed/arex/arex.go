// Package arex runs NorduGrid's compute element, A-REX, with its fork backend on loopback for a test.
package arex

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"text/template"
	"time"

	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// What the site offers. The runtime environment sets GREETING to "hello" and the job's first option.
const (
	Slots   = 16
	Queue   = "main"
	Runtime = "APPS/GREET-1.2"
)

const (
	scanner = "/usr/share/arc/scan-fork-job"
	parser  = "/usr/lib/arc/arcconfig-parser"
)

//go:embed arc.conf arched.xml
var templates embed.FS

// Site is a running A-REX. Its information document is written once, before any job.
type Site struct {
	// URL is https://localhost:PORT/arex.
	URL string
}

type settings struct {
	Dir, URL, TrustDir, Account, Queue string
	Host                               *pki.Entity
	Subjects, Plugins                  []string
	Port, Slots                        int
}

// Start runs a site until the test ends, and then ends its jobs. It trusts the CA, and maps the DNs to
// testenv.Account. It skips without root.
func Start(t testing.TB, ca *pki.CA, host *pki.Entity, dns ...string) *Site {
	t.Helper()
	if _, err := os.Stat(scanner); err != nil {
		testenv.Missing(t, "A-REX", "nordugrid-arc-arex")
	}
	arched := testenv.Program(t, "arched", "nordugrid-arc-arex")
	if os.Geteuid() != 0 {
		t.Skip("A-REX needs root")
	}
	account := testenv.Must(user.Lookup(testenv.Account()))
	s := settings{
		Dir: testenv.Dir(t), TrustDir: ca.TrustDir, Host: host, Subjects: dns, Port: testenv.FreePort(t), Queue: Queue, Slots: Slots,
		Account: account.Username + ":" + testenv.Must(user.LookupGroupId(account.Gid)).Name,
		Plugins: strings.Fields("mcctcp mcctls mcchttp arex identitymap arcshc arcshclegacy"),
	}
	s.URL = fmt.Sprintf("https://localhost:%d/arex", s.Port)
	s.configure(t)
	s.install(t)

	// All that it starts ends with the PID namespace. Its scripts look for jobs with ps, which needs that one's /proc.
	daemon := exec.Command("/bin/sh", "-c", `mount -t proc proc /proc && { "$@" & wait; }`, "sh", arched, "-f", "-c", s.Dir+"/arched.xml")
	daemon.Dir, daemon.Env = s.Dir, []string{
		"PATH=/usr/bin:/bin", "HOME=" + s.Dir, "TMPDIR=" + s.Dir + "/tmp", "ARC_LOCATION=" + s.Dir + "/usr", "ARC_CONFIG=" + s.Dir + "/arc.conf",
		"X509_CERT_DIR=" + ca.TrustDir, "X509_USER_CERT=" + host.CertFile, "X509_USER_KEY=" + host.KeyFile,
	}
	daemon.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Setsid: true, Pdeathsig: syscall.SIGKILL}
	testenv.Check(t, daemon.Start())
	t.Cleanup(func() {
		_, _ = daemon.Process.Kill(), daemon.Wait()
		if text, _ := os.ReadFile(s.Dir + "/logs/arex"); t.Failed() {
			t.Logf("A-REX's log ends:\n%s", text[max(0, len(text)-3000):])
		}
	})
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if document, _ := os.ReadFile(s.Dir + "/control/info.xml"); strings.Contains(string(document), "</InfoRoot>") {
			return &Site{URL: s.URL}
		}
		if time.Since(start) > testenv.Patience {
			t.Fatal("A-REX has not described itself")
		}
	}
}

func (s *settings) configure(t testing.TB) {
	for _, name := range []string{"control/rte/enabled/" + filepath.Dir(Runtime), "sessions", "logs", "usr/share/arc", "usr/lib/arc"} {
		testenv.Check(t, os.MkdirAll(filepath.Join(s.Dir, name), 0o755))
	}
	testenv.OpenDir(t, s.Dir, "tmp")
	for _, file := range testenv.Must(template.ParseFS(templates, "*")).Templates() {
		var text strings.Builder
		testenv.Check(t, file.Execute(&text, s))
		testenv.Check(t, os.WriteFile(filepath.Join(s.Dir, file.Name()), []byte(text.String()), 0o644))
	}
	testenv.Check(t, os.WriteFile(s.Dir+"/greet", []byte(`export GREETING="hello $2"`+"\n"), 0o644))
	testenv.Check(t, os.Symlink(s.Dir+"/greet", s.Dir+"/control/rte/enabled/"+Runtime))
	parse := exec.Command(parser, "--save", "--config", s.Dir+"/arc.conf", "--runconfig", s.Dir+"/parsed.conf")
	if output, err := parse.CombinedOutput(); err != nil {
		t.Fatalf("reading arc.conf: %v: %s", err, output)
	}
}

// install mirrors the installation, with two programs made quicker.
func (s *settings) install(t testing.TB) {
	// The scanner of ended jobs would rest for 10 s between rounds.
	quick := strings.NewReplacer("\nfor control_dir in", "\nwhile sleep 0.5; do\nfor control_dir in", "\nsleep 10\n", "\ndone\n")
	testenv.Check(t, os.WriteFile(s.Dir+scanner, []byte(quick.Replace(string(testenv.Must(os.ReadFile(scanner))))), 0o755))
	// The parser is in Python, and is asked the same few questions for each job.
	remembering := fmt.Sprintf(`#!/bin/sh
answer=%s/tmp/answer$(echo "$*" | cksum | tr -d ' ')
[ -f "$answer" ] || { %s "$@" >"$answer.$$" && chmod a+r "$answer.$$" && mv "$answer.$$" "$answer"; } || exit
exec cat "$answer"
`, s.Dir, parser)
	testenv.Check(t, os.WriteFile(s.Dir+parser, []byte(remembering), 0o755))
	for _, pattern := range []string{"/usr/*bin", "/usr/lib/*", "/usr/lib/arc/*", "/usr/share/arc/*"} {
		for _, name := range testenv.Must(filepath.Glob(pattern)) {
			if err := os.Symlink(name, s.Dir+name); !errors.Is(err, fs.ErrExist) {
				testenv.Check(t, err)
			}
		}
	}
}
