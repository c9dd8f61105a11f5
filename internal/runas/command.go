package runas

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// strayGrace is how long a command's streams may stay open after its exit.
const strayGrace = time.Second

// Command is a program to run as an account. No shell reads any of it.
type Command struct {
	// Path is absolute. Args starts with the program's own name.
	Path  string
	Args  []string
	Env   []string
	Stdin []byte
}

// Output is what a command printed, and how it ended. Death by a signal gives the exit code -1.
type Output struct {
	Stdout, Stderr []byte
	ExitCode       int
}

// Run runs a command in the root directory. The end of ctx kills it, with all that it started.
// An exit code other than 0 is no error.
func (a *Account) Run(ctx context.Context, command Command) (Output, error) {
	rep, _, err := a.call(ctx, &request{Op: opRun, Command: &command})
	if err != nil {
		return Output{}, err
	}
	return rep.Output, nil
}

// RunOwn is Account.Run for the gateway's own account.
func RunOwn(ctx context.Context, command Command) (Output, error) { return run(ctx, &command) }

func run(ctx context.Context, command *Command) (Output, error) {
	stdout, err := startCapture()
	if err != nil {
		return Output{}, err
	}
	defer stdout.writer.Close()
	stderr, err := startCapture()
	if err != nil {
		return Output{}, err
	}
	cmd := prepare(ctx, command)
	cmd.Stdout, cmd.Stderr = stdout.writer, stderr.writer
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = strayGrace // for standard input
	if WithUsualTimers(func() { err = cmd.Start() }); err == nil {
		err = cmd.Wait()
	}
	deadline := time.Now().Add(strayGrace)
	printed, printedErr := stdout.finish(deadline)
	said, saidErr := stderr.finish(deadline)
	if ctx.Err() != nil {
		return Output{}, ctx.Err()
	}
	if err := cmp.Or(printedErr, saidErr); err != nil {
		return Output{}, fmt.Errorf("%s %w", command.Path, err)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
		return Output{}, err
	}
	return Output{Stdout: printed, Stderr: said, ExitCode: cmd.ProcessState.ExitCode()}, nil
}

// Spawn starts a command with a socket as its standard input, and returns the other end. The command runs on when
// the gateway has gone. Its timers are lax: see WithUsualTimers.
func (a *Account) Spawn(ctx context.Context, command Command) (*net.UnixConn, error) {
	_, file, err := a.call(ctx, &request{Op: opSpawn, Command: &command})
	if err != nil {
		return nil, err
	}
	return asConn(file)
}

func spawnLinked(command *Command) (*os.File, error) {
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer near.Close()
	defer far.Close()
	cmd := prepare(context.Background(), command)
	cmd.Stdin = far
	if withSlack(laxSlack, func() { err = cmd.Start() }); err != nil {
		return nil, err
	}
	go reap(cmd)
	return near.File()
}

func prepare(ctx context.Context, command *Command) *exec.Cmd {
	cmd := exec.CommandContext(ctx, command.Path)
	cmd.Args, cmd.Dir, cmd.Stdin = command.Args, "/", bytes.NewReader(command.Stdin)
	cmd.Env = append([]string{}, command.Env...) // nil would inherit this process's
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}
