// Package cage runs a peer's daemons in namespaces of their own, where the host's name is localhost.
package cage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/unix"

	"gridgate/internal/testenv"
)

// Cage is one thread that has left the test's namespaces. What it starts or opens is inside them.
type Cage struct {
	t     testing.TB
	env   []string
	calls chan func()

	mu sync.Mutex
	// endings is called backwards at the test's end, after all that the test itself has put off.
	endings []func()
}

// New makes a Cage with its own host name and mounts. Its programs get env. The test skips without root.
func New(t testing.TB, env []string) *Cage {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("this peer's daemons need root")
	}
	c := &Cage{t: t, env: append([]string{"PATH=/usr/sbin:/usr/bin:/bin"}, env...), calls: make(chan func())}
	go func() {
		runtime.LockOSThread() // for good, since the namespaces are the thread's
		for call := range c.calls {
			call()
		}
		select {} // the thread's end would send Pdeathsig to whatever other tests had started on it before
	}()
	t.Cleanup(func() {
		for _, end := range slices.Backward(c.endings) {
			end()
		}
		close(c.calls)
	})
	testenv.Check(t, c.do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWUTS | unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("making namespaces: %w", err)
		}
		unix.Umask(0o022)
		return errors.Join(unix.Sethostname([]byte("localhost")), unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	}))
	return c
}

func (c *Cage) atEnd(end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endings = append(c.endings, end)
}

func (c *Cage) do(call func() error) error {
	done := make(chan error)
	c.calls <- func() { done <- call() }
	return <-done
}

// Hide covers a folder with an empty one that only root can enter, for the Cage's programs.
func (c *Cage) Hide(dir string) error {
	return c.do(func() error { return unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=700") })
}

// Isolate gives the Cage a network with nothing but loopback. The test's own loopback leads to one port in it.
func (c *Cage) Isolate(port int) {
	testenv.Check(c.t, c.do(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		socket := testenv.Must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))
		defer unix.Close(socket)
		loopback := testenv.Must(unix.NewIfreq("lo"))
		loopback.SetUint16(unix.IFF_UP)
		return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback)
	}))
	testenv.Check(c.t, c.forward(port, outside, c.do))
}

// Admit lets the programs of an isolated Cage reach one port on the test's loopback.
func (c *Cage) Admit(port int) error { return c.forward(port, c.do, outside) }

func outside(call func() error) error { return call() }

func (c *Cage) forward(port int, from, to func(func() error) error) error {
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port}
	var listener *net.TCPListener
	if err := from(func() (err error) { listener, err = net.ListenTCP("tcp4", address); return err }); err != nil {
		return err
	}
	done := make(chan struct{})
	c.atEnd(func() { listener.Close(); <-done })
	go func() {
		defer close(done)
		for near, err := listener.AcceptTCP(); err == nil; near, err = listener.AcceptTCP() {
			// A client that is hung up on may wait much longer than a daemon takes to start listening.
			far, err := retry(5*time.Second, func() (far *net.TCPConn, err error) {
				err = to(func() (err error) { far, err = net.DialTCP("tcp4", nil, address); return err })
				return far, err
			})
			if err != nil {
				near.Close()
				continue
			}
			go pour(near, far)
			go pour(far, near)
		}
	}()
	return nil
}

func pour(to, from net.Conn) {
	_, _ = io.Copy(to, from) // either end's failure shows at the other as a close
	to.Close()
}

// Daemon starts a program that stays in the foreground, with its output added to a file. It runs until stop
// is called, or the test ends.
func (c *Cage) Daemon(log, program string, args ...string) (stop func(syscall.Signal)) {
	c.t.Helper()
	output := testenv.Must(os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644))
	defer output.Close()
	command := exec.Command(program, args...)
	command.Env, command.Dir, command.Stdout, command.Stderr = c.env, "/", output, output
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	testenv.Check(c.t, c.do(command.Start))
	stop = func(signal syscall.Signal) {
		if command.Process.Signal(signal) == nil {
			_ = command.Wait() // its exit code says only how it was stopped
		}
	}
	c.atEnd(func() { stop(syscall.SIGKILL) })
	return stop
}

// Run runs a command outside the Cage, with its environment, and returns all that it printed.
func (c *Cage) Run(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env, command.Dir = c.env, "/"
	output, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return string(output), err
}

// Until repeats a command until what it prints is right, and otherwise fails the test.
func (c *Cage) Until(right func(printed string) bool, program string, args ...string) {
	c.t.Helper()
	_, err := retry(testenv.Patience/2, func() (string, error) {
		printed, err := c.Run(program, args...)
		if err == nil && !right(printed) {
			err = fmt.Errorf("%s %q still prints %q", program, args, printed)
		}
		return printed, err
	})
	testenv.Check(c.t, err)
}

func retry[T any](limit time.Duration, try func() (T, error)) (T, error) {
	return backoff.Retry(context.Background(), try, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(limit))
}
