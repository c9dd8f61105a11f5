package shepherd

import (
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/federation/job"
)

// A job's cgroup is the gateway's, so that the job can neither change nor leave it. The way in is its cgroup.procs,
// which the gateway opens and sends over the claim's socket. The shepherd stays outside.
const (
	// entryPatience lets a gateway that died at this moment come back.
	entryPatience = time.Minute
	entryFD       = limiterFD + 1
	// errNoEntry is the limiter's word for a cgroup that would not take it. No exec fails so.
	errNoEntry = syscall.ENOTRECOVERABLE
)

// awaitEntry sends no report, upon which the gateway connects.
func (c *claim) awaitEntry() (*os.File, *job.Error) {
	sendNoReport(c.link)
	deadline := time.Now().Add(entryPatience)
	_ = c.socket.SetDeadline(deadline)      // the socket is open
	defer c.socket.SetDeadline(time.Time{}) //nolint:errcheck // the same
	for {
		conn, err := c.socket.AcceptUnix()
		if err != nil {
			return nil, job.Errorf(job.Refused, "the gateway did not hand over the job's cgroup")
		}
		if entry := receiveFile(conn, deadline); entry != nil {
			return entry, nil
		}
	}
}

func receiveFile(conn *net.UnixConn, deadline time.Time) *os.File {
	defer conn.Close()
	_ = conn.SetDeadline(deadline) // the read reports a closed connection
	control := make([]byte, unix.CmsgLen(4))
	_, length, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil
	}
	if messages, err := unix.ParseSocketControlMessage(control[:length]); err == nil && len(messages) > 0 {
		if fds, err := unix.ParseUnixRights(&messages[0]); err == nil && len(fds) > 0 {
			return os.NewFile(uintptr(fds[0]), "cgroup.procs")
		}
	}
	return nil
}

// enterCgroup moves the limiter.
func enterCgroup() error {
	syscall.CloseOnExec(entryFD)
	if _, err := syscall.Write(entryFD, []byte("0")); err != nil {
		return errNoEntry
	}
	return nil
}

func useOfCgroup(dir string) use {
	return use{
		cpu:    time.Duration(valueIn(dir+"/cpu.stat", "usage_usec")) * time.Microsecond,
		memory: valueIn(dir+"/memory.events", "oom_kill") > 0, processes: valueIn(dir+"/pids.events", "max") > 0,
	}
}
