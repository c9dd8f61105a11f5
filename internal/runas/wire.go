package runas

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"gridgate/internal/codec"
)

// Each call travels on a socket pair of its own, whose far end is passed over a long-lived link. So calls
// need no ids, run side by side, and are cancelled by closing the socket.

// Self is the path at which any account can start this very binary, even after an upgrade replaced it.
const Self = "/proc/self/exe"

// maxReplyBytes bounds what an agent, which a job's owner could subvert, can make the gateway hold.
const maxReplyBytes = 2*maxOutputBytes + 1<<20

func socketPair() (near *net.UnixConn, far *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	far = os.NewFile(uintptr(fds[1]), "runas")
	if near, err = asConn(os.NewFile(uintptr(fds[0]), "runas")); err != nil {
		far.Close()
		return nil, nil, err
	}
	return near, far, nil
}

// asConn takes over file.
func asConn(file *os.File) (*net.UnixConn, error) {
	if file == nil {
		return nil, errors.New("no socket came with the message")
	}
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	if unixConn, ok := conn.(*net.UnixConn); ok {
		return unixConn, nil
	}
	conn.Close()
	return nil, errors.New("the descriptor is not a Unix socket")
}

// sendFile sends one byte, and with it the file if there is one.
func sendFile(conn *net.UnixConn, file *os.File) error {
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(int(file.Fd()))
	}
	_, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil)
	return err
}

func receiveFile(conn *net.UnixConn) (*os.File, error) {
	control := make([]byte, unix.CmsgLen(4))
	n, controlLen, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	if n == 0 {
		return nil, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "runas"), nil
}

// errLinkDown says that a call never reached the other side, so it is safe to make again.
var errLinkDown = errors.New("the link is down")

// exchange makes one call over link.
func exchange(ctx context.Context, link *net.UnixConn, req *request) (*reply, *os.File, error) {
	conn, far, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer conn.Close()
	err = sendFile(link, far)
	far.Close()
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errLinkDown, err)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	rep, file, err := converse(conn, req)
	switch {
	case err == nil:
		return rep, file, nil
	case ctx.Err() != nil:
		return nil, nil, ctx.Err()
	}
	return nil, nil, fmt.Errorf("the process that acts for the account gave no answer: %w", err)
}

func converse(conn *net.UnixConn, req *request) (*reply, *os.File, error) {
	_, err := conn.Write(codec.Encode(req))
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errLinkDown, err)
	}
	file, err := receiveFile(conn)
	if err != nil {
		return nil, nil, err
	}
	rep, err := codec.Read[reply](io.LimitReader(conn, maxReplyBytes))
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return rep, file, nil
}

type handler func(context.Context, *request) (*reply, *os.File, error)

// serve answers the calls on the link that spawn passed, until the gateway hangs up.
func serve(handle handler) error {
	link, err := asConn(os.NewFile(3, "link"))
	if err != nil {
		return err
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	for {
		file, err := receiveFile(link)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if conn, err := asConn(file); err == nil {
			calls.Go(func() { answer(conn, handle) })
		}
	}
}

func answer(conn *net.UnixConn, handle handler) {
	defer conn.Close()
	req, err := codec.Read[request](conn)
	if err == nil {
		_, err = conn.Write([]byte{0}) // a caller that misses this receipt knows that nothing was done
	}
	if err != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // returns when the caller gives up
		cancel()
	}()
	rep, file, err := handle(ctx, req)
	if err != nil {
		rep = &reply{Fault: faultOf(err)}
	}
	defer file.Close()
	if sendFile(conn, file) == nil {
		_, _ = conn.Write(codec.Encode(rep)) // a caller that has left needs no answer
	}
}

// spawn starts this binary under the name args[0], and returns the link to it.
func spawn(as *syscall.Credential, args ...string) (*net.UnixConn, *exec.Cmd, error) {
	link, far, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer far.Close()
	cmd := &exec.Cmd{
		Path: Self, Args: args, Dir: "/", Env: SelfEnv(), ExtraFiles: []*os.File{far},
		// In a session of its own, it is out of reach of the terminal's signals.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Credential: as},
	}
	if as == nil {
		cmd.Stderr = os.Stderr // an agent must not be able to write to the gateway's log
	}
	if err := cmd.Start(); err != nil {
		link.Close()
		return nil, nil, err
	}
	return link, cmd, nil
}

// withholdInheritedFiles keeps from jobs the descriptors that whoever started the gateway left open.
func withholdInheritedFiles() {
	entries, _ := os.ReadDir("/proc/self/fd") // without /proc, Self fails and says so
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
}

// SelfEnv is the environment for a helper process started through Self.
func SelfEnv() []string {
	// A build with the race detector would otherwise sleep a second at every exit.
	return []string{"PATH=/usr/local/bin:/usr/bin:/bin", "GORACE=atexit_sleep_ms=0"}
}
