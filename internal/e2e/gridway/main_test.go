// Package gridway_test replays what GridWay 5.14 and jglobus exchange with a site, with no GridWay.
package gridway_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

// homeVariable holds the home that the jobs' account has for these tests alone.
const homeVariable = "GRIDGATE_TEST_HOME"

func TestMain(m *testing.M) {
	if os.Args[0] != rig.Gridgate {
		if home := os.Getenv(homeVariable); home != "" {
			if err := errors.Join(syscall.Mount(filepath.Join(home, "..", "passwd"), "/etc/passwd", "", syscall.MS_BIND, ""),
				exec.Command("ip", "link", "set", "lo", "up").Run()); err != nil {
				panic(err)
			}
		} else if _, err := exec.LookPath("ip"); err == nil && os.Geteuid() == 0 {
			os.Exit(runWithHome())
		}
	}
	rig.Main(m)
}

// runWithHome runs the tests again in namespaces where /etc/passwd can say something else, and where nobody
// can reach the peers that listen on every interface.
func runWithHome() int {
	dir := testenv.Must(os.MkdirTemp("", "gg"))
	defer os.RemoveAll(dir)
	home := filepath.Join(dir, "home")
	entry := regexp.MustCompile(`(?m)^(` + testenv.Account() + `(?::[^:]*){4}:)[^:]*`)
	passwd := entry.ReplaceAll(testenv.Must(os.ReadFile("/etc/passwd")), []byte("${1}"+home))
	if err := errors.Join(os.Chmod(dir, 0o755), os.Mkdir(home, 0), os.Chmod(home, 0o777), os.WriteFile(filepath.Join(dir, "passwd"), passwd, 0o644)); err != nil {
		panic(err)
	}
	tests := exec.Command(testenv.Must(os.Executable()), os.Args[1:]...)
	tests.Stdout, tests.Stderr, tests.Env = os.Stdout, os.Stderr, append(os.Environ(), homeVariable+"="+home)
	tests.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if err := tests.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// needNamespaces returns the account's home.
func needNamespaces(t *testing.T) string {
	t.Helper()
	if os.Getenv(homeVariable) == "" {
		t.Skip("the test's namespaces need root and iproute2")
	}
	return os.Getenv(homeVariable)
}

// run returns what one of Alice's programs printed, and wants it to succeed.
func run(t *testing.T, g *rig.Gateway, program string, args ...string) string {
	t.Helper()
	result := g.Run(g.Alice, program, args...)
	if result.Code != 0 {
		t.Fatalf("%s %q: %+v", program, args, result)
	}
	return strings.TrimSpace(result.Stdout)
}

// post sends a SOAP body as Alice.
func post(t *testing.T, g *rig.Gateway, path, headers, body string) string {
	t.Helper()
	envelope := `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Header>` + headers + `</s:Header><s:Body>` + body + `</s:Body></s:Envelope>`
	request := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+path, strings.NewReader(envelope)))
	request.Header.Set("Content-Type", "text/xml; charset=utf-8")
	reply, err := g.Client(g.Alice).Do(request)
	testenv.Check(t, err)
	defer reply.Body.Close()
	return string(testenv.Must(io.ReadAll(reply.Body)))
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in %s", part, text)
		}
	}
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		testenv.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	testenv.Check(t, err)
	return string(text)
}

// startGASS runs the file server that GridWay's dummy transfer driver starts, and returns its URL.
func startGASS(t *testing.T, g *rig.Gateway, args ...string) string {
	t.Helper()
	needNamespaces(t)
	daemon := g.Command(g.Alice, testenv.Program(t, "globus-gass-server", "globus-gass-server-ez-progs"), args...)
	printed := testenv.Must(daemon.StdoutPipe())
	testenv.Check(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() }) // the test's end kills it
	return strings.TrimSpace(testenv.Must(bufio.NewReader(printed).ReadString('\n')))
}
