package sshconn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/crypto/ssh"
)

const (
	// maxOutputBytes bounds what is kept of each of a command's streams.
	maxOutputBytes = 256 << 20
	// admissionPatience is how long to wait for a session at a host that allows few.
	admissionPatience = 30 * time.Second
)

// Output is what a command printed, and how it ended. Death by a signal gives 128 plus its number.
type Output struct {
	Stdout, Stderr []byte
	ExitCode       int
}

// Run has the login's shell run a command line. An exit code other than 0 is no error. After an error the
// command may have run, or be running still.
func (c *Conn) Run(ctx context.Context, line string, stdin []byte) (Output, error) {
	select {
	case c.commands <- struct{}{}:
		defer func() { <-c.commands }()
	case <-ctx.Done():
		return Output{}, ctx.Err()
	}
	l, err := c.link(ctx)
	if err != nil {
		return Output{}, err
	}
	type result struct {
		Output
		err error
	}
	// On a silent link every step blocks, so none is taken by the caller itself.
	done := make(chan result, 1)
	go func() {
		output, err := l.run(ctx, line, stdin)
		done <- result{output, err}
	}()
	select {
	case <-ctx.Done():
		return Output{}, ctx.Err()
	case r := <-done:
		if r.err != nil {
			return Output{}, fmt.Errorf("running a command on %s: %w", c.options.Address, errors.Join(ctx.Err(), r.err))
		}
		return r.Output, nil
	}
}

func (l *link) run(ctx context.Context, line string, stdin []byte) (Output, error) {
	session, err := whenAdmitted(ctx, l.NewSession)
	if err != nil {
		return Output{}, err
	}
	defer session.Close()
	var stdout, stderr bounded
	session.Stdout, session.Stderr = &stdout, &stderr
	input, err := session.StdinPipe()
	if err == nil {
		err = session.Start(line)
	}
	if err != nil {
		return Output{}, err
	}
	// sshd counts a session until its command ends, so closing it is not enough.
	defer context.AfterFunc(ctx, func() {
		_ = session.Signal(ssh.SIGKILL) // fails only if the session is over
		session.Close()
	})()
	_, _ = input.Write(stdin) // a command need not read its input
	input.Close()
	err = session.Wait()
	output := Output{Stdout: stdout.kept.Bytes(), Stderr: stderr.kept.Bytes()}
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		output.ExitCode, err = exit.ExitStatus(), nil
	}
	if stdout.overflowed || stderr.overflowed {
		return Output{}, fmt.Errorf("it printed more than %d bytes", maxOutputBytes)
	}
	return output, err
}

// whenAdmitted opens a session, and waits its turn at a host whose MaxSessions is below the default.
func whenAdmitted[S any](ctx context.Context, open func() (S, error)) (S, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 10*time.Millisecond, 500*time.Millisecond
	return backoff.Retry(ctx, func() (S, error) {
		session, err := open()
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); err != nil && !refused {
			err = backoff.Permanent(err)
		}
		return session, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(admissionPatience))
}

type bounded struct {
	kept       bytes.Buffer
	overflowed bool
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.overflowed = b.overflowed || b.kept.Len()+len(data) > maxOutputBytes; b.overflowed {
		return len(data), nil
	}
	return b.kept.Write(data)
}
