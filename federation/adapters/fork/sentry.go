package fork

import (
	"context"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"gridgate/federation"
	"gridgate/federation/adapters/fork/internal/shepherd"
	"gridgate/federation/job"
)

// Watch implements federation.Sentry. Whatever goes wrong here is left to Await.
func (b *Backend) Watch(ctx context.Context, task *federation.Task, known job.State, wake func()) bool {
	l := b.crew.take(task.Token)
	if l == nil {
		conn, err := task.Account.Dial(ctx, shepherd.Socket(task.Control, task.Token))
		if err != nil {
			return false
		}
		l = newLine(conn, "")
		text, _ := l.next(ctx) // no text is no state
		report, _ := parseReport(text)
		l.state = report.State
	}
	// Kept before anybody is woken, since Await takes it from there.
	b.crew.keep(task.Token, l)
	return l.state == known && l.reports.Buffered() == 0 && b.sentry.watch(l, wake)
}

// sentry waits for many lines with one goroutine.
type sentry struct {
	mu sync.Mutex
	// poller is an epoll instance, made when it is first needed.
	poller *os.File
	fd     int
	// wakes is by descriptor.
	wakes  map[int32]func()
	closed bool
}

// watch has wake called once the line can be read. It is false if that is so already.
func (s *sentry) watch(l *line, wake func()) (watching bool) {
	raw, err := l.SyscallConn()
	if err != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || (s.poller == nil && s.startLocked() != nil) {
		return false
	}
	_ = raw.Control(func(fd uintptr) { // a closed line is not watched
		if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); ready > 0 || err != nil {
			return
		}
		event := &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(fd)}
		if unix.EpollCtl(s.fd, unix.EPOLL_CTL_MOD, int(fd), event) == nil || unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, int(fd), event) == nil {
			s.wakes[int32(fd)], watching = wake, true
		}
	})
	return watching
}

// startLocked needs s.mu.
func (s *sentry) startLocked() error {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return err
	}
	poller := os.NewFile(uintptr(fd), "sentry")
	raw, err := poller.SyscallConn()
	if err != nil {
		return err
	}
	s.poller, s.fd, s.wakes = poller, fd, map[int32]func(){}
	events := make([]unix.EpollEvent, 64)
	go raw.Read(func(fd uintptr) bool { //nolint:errcheck // it ends when the poller is closed
		for {
			n, err := unix.EpollWait(int(fd), events, 0)
			if n <= 0 && err != unix.EINTR {
				return false
			}
			for _, event := range events[:max(n, 0)] {
				s.wake(event.Fd)
			}
		}
	})
	return nil
}

func (s *sentry) wake(fd int32) {
	s.mu.Lock()
	wake := s.wakes[fd]
	delete(s.wakes, fd)
	s.mu.Unlock()
	if wake != nil {
		wake()
	}
}

// stop wakes all that are watched. After the last stop, nothing is watched again.
func (s *sentry) stop(last bool) {
	s.mu.Lock()
	poller, wakes := s.poller, s.wakes
	s.poller, s.wakes, s.closed = nil, nil, s.closed || last
	s.mu.Unlock()
	if poller != nil {
		poller.Close()
	}
	for _, wake := range wakes {
		wake()
	}
}
