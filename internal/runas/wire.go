package runas

import (
	"bytes"
	"cmp"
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
	"time"

	"golang.org/x/sys/unix"

	"gridgate/internal/codec"
)

// Each call travels on a socket pair of its own, whose far end is passed over a long-lived link. So calls
// need no ids, run side by side, and are cancelled by closing the socket. After its reply, a socket can carry another.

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

// send sends a message of at least one byte, and with it the file if there is one.
func send(conn *net.UnixConn, message []byte, file *os.File) error {
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(int(file.Fd()))
	}
	n, _, err := conn.WriteMsgUnix(message, rights, nil)
	if err == nil && n < len(message) {
		_, err = conn.Write(message[n:])
	}
	return err
}

// receive returns the start of a message, and its file if it has one.
func receive(conn *net.UnixConn, most int) ([]byte, *os.File, error) {
	start, control := make([]byte, most), make([]byte, unix.CmsgLen(4))
	n, controlLen, _, _, err := conn.ReadMsgUnix(start, control)
	if err != nil {
		return nil, nil, err
	}
	if n == 0 {
		return nil, nil, io.EOF
	}
	file, err := fileIn(control[:controlLen])
	return start[:n], file, err
}

func fileIn(control []byte) (*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "runas"), nil
}

// errLinkDown says that a call is safe to make again: it never reached the other side, or is repeatable.
var errLinkDown = errors.New("the link is down")

// openCall makes the socket for a call over link.
func openCall(link *net.UnixConn) (*net.UnixConn, error) {
	conn, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer far.Close()
	if err := send(link, []byte{0}, far); err != nil {
		conn.Close()
		return nil, fmt.Errorf("%w: %w", errLinkDown, err)
	}
	return conn, nil
}

// exchange makes one call, and closes conn unless that has had its reply.
func exchange(ctx context.Context, conn *net.UnixConn, req *request) (*reply, *os.File, error) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	rep, file, err := converse(conn, req)
	if stop() && err == nil {
		return rep, file, nil
	}
	conn.Close()
	file.Close()
	return nil, nil, cmp.Or(ctx.Err(), fmt.Errorf("the process that acts for the account gave no answer: %w", err))
}

func converse(conn *net.UnixConn, req *request) (*reply, *os.File, error) {
	_, err := conn.Write(codec.Encode(req))
	if err == nil && !req.repeatable() {
		_, err = conn.Read(make([]byte, 1))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errLinkDown, err)
	}
	const usualReplyBytes = 256
	start, file, err := receive(conn, usualReplyBytes)
	if err != nil && req.repeatable() {
		err = fmt.Errorf("%w: %w", errLinkDown, err)
	}
	if err != nil {
		return nil, nil, err
	}
	rep, err := codec.Read[reply](io.MultiReader(bytes.NewReader(start), io.LimitReader(conn, maxReplyBytes)))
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
		_, file, err := receive(link, 1)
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

// answer serves one socket's calls.
func answer(conn *net.UnixConn, handle handler) {
	defer conn.Close()
	for {
		req, err := codec.Read[request](conn)
		if err == nil && !req.repeatable() {
			_, err = conn.Write([]byte{0}) // a caller that misses this receipt knows that nothing was done
		}
		if err != nil {
			return
		}
		ctx, stop := context.Background(), func() {}
		if req.Op == opRun { // nothing else can be interrupted
			ctx, stop = untilHangUp(conn)
		}
		rep, file, err := handle(ctx, req)
		if stop(); err != nil {
			rep = &reply{Fault: faultOf(err)}
		}
		_ = send(conn, codec.Encode(rep), file) // a caller that has left needs no answer
		file.Close()
	}
}

// untilHangUp gives a context that ends when the caller gives up, and so closes the socket.
func untilHangUp(conn *net.UnixConn) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = conn.Read(make([]byte, 1)) // a caller sends nothing before its reply
	}()
	return ctx, func() {
		_ = conn.SetReadDeadline(time.Now()) // the socket is open
		<-ctx.Done()
		_ = conn.SetReadDeadline(time.Time{})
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
	if withSlack(laxSlack, func() { err = cmd.Start() }); err != nil {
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
