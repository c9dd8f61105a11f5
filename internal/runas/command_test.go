package runas

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gridgate/internal/testenv"
)

func TestACommandGetsExactlyWhatItIsGiven(t *testing.T) {
	t.Setenv("GATEWAY_SECRET", "x")
	inherited := testenv.Must(syscall.Dup(syscall.Stderr))
	defer syscall.Close(inherited)
	account := newAccount(t)
	words := []string{"a b", "it's", `"q"`, "$HOME", "\n", "%s", "-n", "", "caf\xe9"}
	command := script(`printf '%s|' "$@"; cat >&2; exit 3`, words...)
	command.Stdin = []byte(strings.Repeat("in", 1<<19))
	output := testenv.Must(account.Run(t.Context(), command))
	testenv.WantEqual(t, string(output.Stdout), strings.Join(words, "|")+"|")
	testenv.WantEqual(t, []int{len(output.Stderr), output.ExitCode}, []int{1 << 20, 3})

	testenv.WantEqual(t, string(testenv.Must(account.Run(t.Context(), Command{Path: "/usr/bin/env"})).Stdout), "")
	testenv.WantEqual(t, shell(t, account, "ls /proc/$$/fd; :"), "0\n1\n2")
}

func TestCommandsThatEndBadly(t *testing.T) {
	account := newAccount(t)
	testenv.WantEqual(t, testenv.Must(account.Run(t.Context(), script("kill -9 $$"))).ExitCode, -1)
	_, err := account.Run(t.Context(), Command{Path: "/no/such/program"})
	wantIs(t, err, os.ErrNotExist)
	_, err = account.Run(t.Context(), script("head -c 70000000 /dev/zero"))
	testenv.WantError(t, err, "printed more than")
}

// newPipe makes a named pipe, on which a test and a command can wait for each other.
func newPipe(t *testing.T, account *Account) string {
	path := filepath.Join(account.Sessions, "pipe")
	shell(t, account, `mkfifo "$1"`, path)
	return path
}

func TestGivingUpKillsAllThatACommandStarted(t *testing.T) {
	account := newAccount(t)
	pipe := newPipe(t, account)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := account.Run(ctx, script(`(sleep 30; echo survived) >"$1" & wait`, pipe))
		ended <- err
	}()
	fromChild := testenv.Must(os.Open(pipe))
	defer fromChild.Close()
	cancel()
	wantIs(t, <-ended, context.Canceled)
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(fromChild))), "")
}

func TestADaemonThatHoldsTheOutputIsNotWaitedFor(t *testing.T) {
	account := newAccount(t)
	pipe := newPipe(t, account)
	output := testenv.Must(account.Run(t.Context(), script(`{ echo alive >"$1"; :; } & echo listed`, pipe)))
	testenv.WantEqual(t, string(output.Stdout), "listed\n")
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(pipe))), "alive\n")
}

func TestASpawnedCommandOutlivesTheRunner(t *testing.T) {
	runner := start(t, Options{AllowSameAccount: true})
	account := testenv.Must(runner.As(t.Context(), testenv.Account()))
	pipe := newPipe(t, account)
	ctx, cancel := context.WithCancel(t.Context())
	link := testenv.Must(account.Spawn(ctx, script(`read word; echo "$word" >&0; exec <&-; echo alive >"$1"`, pipe)))
	testenv.Must(link.Write([]byte("started\n")))
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(link))), "started\n")
	link.Close()
	cancel()
	runner.Close()
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(pipe))), "alive\n")
}
