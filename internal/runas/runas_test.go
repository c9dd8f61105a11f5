package runas

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gridgate/internal/testenv"
)

func start(t testing.TB, options Options) *Runner {
	t.Helper()
	if options.SessionDir == "" {
		options.SessionDir = filepath.Join(testenv.Dir(t), "sessions")
	}
	runner, err := Start(options)
	testenv.Check(t, err)
	t.Cleanup(runner.Close)
	return runner
}

// newAccount is a mapped account under root, and otherwise the caller's own.
func newAccount(t testing.TB) *Account {
	t.Helper()
	account, err := start(t, Options{AllowSameAccount: true}).As(t.Context(), testenv.Account())
	testenv.Check(t, err)
	return account
}

func script(text string, args ...string) Command {
	return Command{Path: "/bin/sh", Args: append([]string{"sh", "-ec", text, "sh"}, args...), Env: []string{"PATH=/usr/bin:/bin"}}
}

// shell runs a script that must succeed, and returns what it printed.
func shell(t testing.TB, account *Account, text string, args ...string) string {
	t.Helper()
	output, err := account.Run(t.Context(), script(text, args...))
	if err != nil || output.ExitCode != 0 {
		t.Fatalf("%s: exit code %d, %v: %s", text, output.ExitCode, err, output.Stderr)
	}
	return strings.TrimSpace(string(output.Stdout))
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func needRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("only root can act as another account")
	}
}

// rerun runs tests of this package in a new process.
func rerun(t *testing.T, pattern string, as *syscall.Credential, env ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Self, "-test.v", "-test.run="+pattern)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", append(SelfEnv(), env...), &syscall.SysProcAttr{Credential: as}
	if printed, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(printed), "--- PASS") {
		t.Errorf("%v\n%s", err, printed)
	}
}

func TestEverythingAsAnOrdinaryUser(t *testing.T) {
	needRoot(t)
	nobody := testenv.Must(lookUpUser("nobody"))
	rerun(t, ".", &syscall.Credential{Uid: nobody.uid, Gid: nobody.gid})
}

func TestWithoutRootSharingTheAccountMustBeAllowed(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("TestEverythingAsAnOrdinaryUser runs this without root")
	}
	_, err := Start(Options{SessionDir: t.TempDir()})
	wantIs(t, err, ErrSameAccount)
	testenv.WantError(t, DropTo("daemon"), "only root can become daemon")

	account := testenv.Must(start(t, Options{AllowSameAccount: true}).As(t.Context(), "alice"))
	testenv.WantEqual(t, shell(t, account, "id -u"), strconv.Itoa(os.Geteuid()))
	testenv.WantEqual(t, filepath.Base(account.Sessions), "alice")
}

func TestAnAccountHasItsOwnRightsAndNoMore(t *testing.T) {
	needRoot(t)
	account := newAccount(t)
	testenv.WantEqual(t, shell(t, account, "id"), shell(t, account, "id nobody"))
	testenv.WantEqual(t, shell(t, account, `stat -c '%U %a' "$1"`, account.Sessions), "nobody 700")
	testenv.WantEqual(t, account.Home, "")

	hostKey := filepath.Join(testenv.Dir(t), "hostkey.pem")
	testenv.Check(t, os.WriteFile(hostKey, nil, 0o660))
	_, err := account.Open(t.Context(), Path{Name: hostKey}, os.O_RDONLY, 0)
	wantIs(t, err, os.ErrPermission)
}

func TestAccountsThatMayNotRunJobs(t *testing.T) {
	needRoot(t)
	runner := start(t, Options{ServiceUser: "nobody"})
	for name, why := range map[string]string{
		"root": "its uid is 0", "daemon": "its uid is 1", "nobody": "the gateway's own", "no-such-one": "no such account",
		"0": "no such account", "": "not a valid", "../nobody": "not a valid", "-x": "not a valid", "nobody\n": "not a valid",
	} {
		_, err := runner.As(t.Context(), name)
		wantIs(t, err, ErrBadAccount)
		testenv.WantError(t, err, why)
	}
	testenv.WantEqual(t, len(testenv.Must(os.ReadDir(runner.sessionDir))), 0)
}

func TestTheGatewayGivesUpRootAndStillActsAsAnAccount(t *testing.T) {
	needRoot(t)
	const variable = "GRIDGATE_TEST_DROP_IN"
	dir := os.Getenv(variable)
	if dir == "" {
		rerun(t, t.Name(), nil, variable+"="+testenv.Dir(t))
		return
	}
	runner := start(t, Options{SessionDir: filepath.Join(dir, "sessions"), ServiceUser: "daemon"})
	testenv.WantError(t, DropTo("no-such-one"), "no account")
	testenv.Check(t, DropTo("daemon", dir, filepath.Join(dir, "missing")))
	wantIs(t, syscall.Setuid(0), syscall.EPERM)
	testenv.WantEqual(t, fmt.Sprint(os.Getuid(), os.Getegid(), testenv.Must(os.Getgroups())), "1 1 [1]")
	testenv.Check(t, os.WriteFile(filepath.Join(dir, "store"), nil, 0o600))

	account := testenv.Must(runner.As(t.Context(), "nobody"))
	file := Path{Root: account.Sessions, Name: "input"}
	testenv.Check(t, account.WriteFile(t.Context(), file, []byte("from the gateway")))
	testenv.WantEqual(t, shell(t, account, `id -un; cat "$1"`, file.String()), "nobody\nfrom the gateway")
	_, err := os.ReadFile(file.String())
	wantIs(t, err, os.ErrPermission)
}

func TestARelativeSessionDirWorksUnderAStrictUmask(t *testing.T) {
	t.Chdir(testenv.Dir(t))
	defer syscall.Umask(syscall.Umask(0o077))
	account, err := start(t, Options{SessionDir: "data/sessions", AllowSameAccount: true}).As(t.Context(), testenv.Account())
	testenv.Check(t, err)
	testenv.Check(t, account.MkdirAll(t.Context(), Path{Root: account.Sessions, Name: "job"}))
}

func TestASessionDirThatTheAccountCannotUse(t *testing.T) {
	needRoot(t)
	for want, spoil := range map[string]func(sessions, folder string) error{
		"needs o+x":       func(sessions, _ string) error { return os.Chmod(filepath.Dir(sessions), 0o700) },
		"not a directory": func(sessions, folder string) error { return os.Symlink(filepath.Dir(sessions), folder) },
		"belongs to uid 1": func(_, folder string) error {
			return errors.Join(os.Mkdir(folder, 0o777), os.Chown(folder, 1, 1))
		},
	} {
		runner := start(t, Options{})
		sessions := runner.sessionDir
		testenv.Check(t, spoil(sessions, filepath.Join(sessions, "nobody")))
		_, err := runner.As(t.Context(), "nobody")
		testenv.WantError(t, err, want)
	}
}

func TestAnAgentThatWasKilledIsReplaced(t *testing.T) {
	needRoot(t)
	account := newAccount(t)
	first := shell(t, account, "echo $PPID")
	testenv.Check(t, syscall.Kill(testenv.Must(strconv.Atoi(first)), syscall.SIGKILL))
	if second := shell(t, account, "echo $PPID"); second == first {
		t.Errorf("the agent %s still answers", first)
	}
}

func TestTheEndOfTheHelperIsReported(t *testing.T) {
	needRoot(t)
	runner := start(t, Options{})
	account := testenv.Must(runner.As(t.Context(), "nobody"))
	helper := shell(t, account, `sed -n 's/^PPid:\s*//p' /proc/$PPID/status`)
	testenv.Check(t, unix.Kill(testenv.Must(strconv.Atoi(helper)), unix.SIGKILL))
	<-runner.Broken()
}

func BenchmarkStat(b *testing.B) {
	account := newAccount(b)
	for b.Loop() {
		testenv.Must(account.Stat(b.Context(), Path{Root: account.Sessions}))
	}
}
