package runas

import (
	"os"
	"os/exec"

	"golang.org/x/sys/unix"
)

// reap collects a spawned command. Wait alone would hold a thread for as long as each job runs, so the
// wait happens in the poller first, on kernels that have process descriptors.
func reap(cmd *exec.Cmd) {
	if fd, err := unix.PidfdOpen(cmd.Process.Pid, unix.PIDFD_NONBLOCK); err == nil {
		process := os.NewFile(uintptr(fd), "process")
		if raw, err := process.SyscallConn(); err == nil {
			_ = raw.Read(hasExited) // on an error, Wait does the waiting
		}
		process.Close()
	}
	_ = cmd.Wait() // a spawned command reports for itself
}

func hasExited(fd uintptr) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0 || err != nil
}
