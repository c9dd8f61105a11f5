package runas

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// maxOutputBytes holds the queue listing of a very large cluster.
const maxOutputBytes = 64 << 20

// Command is a program to run as an account. No shell reads any of it.
type Command struct {
	// Path is absolute. Args starts with the program's own name.
	Path  string
	Args  []string
	Env   []string
	Stdin []byte
	// Detach returns as soon as the program closes its standard output, and leaves it running, also after
	// the gateway has gone.
	Detach bool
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
	if command.Detach {
		return runDetached(ctx, command)
	}
	cmd := prepare(ctx, command)
	var stdout, stderr boundedBuffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second // for a daemon that the command left holding its output
	err := cmd.Run()
	if ctx.Err() != nil {
		return Output{}, ctx.Err()
	}
	if stdout.overflowed || stderr.overflowed {
		return Output{}, fmt.Errorf("%s printed more than %d bytes", command.Path, maxOutputBytes)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited && !errors.Is(err, exec.ErrWaitDelay) {
		return Output{}, err
	}
	return Output{Stdout: stdout.data, Stderr: stderr.data, ExitCode: cmd.ProcessState.ExitCode()}, nil
}

func runDetached(ctx context.Context, command *Command) (Output, error) {
	cmd := prepare(context.WithoutCancel(ctx), command)
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return Output{}, err
	}
	if err := cmd.Start(); err != nil {
		return Output{}, err
	}
	defer context.AfterFunc(ctx, func() { stdout.Close() })()
	printed, err := io.ReadAll(io.LimitReader(stdout, maxOutputBytes))
	go reap(cmd)
	return Output{Stdout: printed}, err
}

func prepare(ctx context.Context, command *Command) *exec.Cmd {
	cmd := exec.CommandContext(ctx, command.Path)
	cmd.Args, cmd.Dir, cmd.Stdin = command.Args, "/", bytes.NewReader(command.Stdin)
	cmd.Env = append([]string{}, command.Env...) // nil would inherit this process's
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

type boundedBuffer struct {
	data       []byte
	overflowed bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxOutputBytes {
		b.overflowed = true
		return 0, io.ErrShortWrite
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
