// Package bells tells an adapter at once that a site has written a file on the gateway's own host.
package bells

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"gridgate/federation"
	"gridgate/internal/runas"
)

// Listener only saves time: what another host writes to a shared file system rings no bell, and must be
// found by a poll. The zero Listener is ready.
//
// The gateway may not watch a job's folder, which is private. So it watches an empty file that it puts in
// the record's place, and that the record's rename removes.
type Listener struct {
	mu     sync.Mutex
	events *os.File
	fd     int
	closed bool
	// waiting holds each watch's listeners.
	waiting map[int]map[chan struct{}]bool
}

// Await reports whether a record, at a path from the task's Control, was written before ctx ended.
func (b *Listener) Await(ctx context.Context, task *federation.Task, record string) bool {
	path := runas.Path{Root: task.Control, Name: record}
	file, err := task.Account.Open(ctx, path, os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return false
	}
	if info, err := file.Stat(); err == nil && info.Mode()&0o004 == 0 {
		_ = task.Account.Chmod(ctx, path, 0o644) // after a strict umask; the watch fails without it
	}
	rung := make(chan struct{}, 1)
	if watch, err := b.add(file, rung); err == nil {
		defer b.remove(watch, rung)
	}
	file.Close()
	for {
		if now, err := task.Account.Stat(ctx, path); err != nil || now.Size > 0 {
			return err == nil
		}
		select {
		case <-rung:
		case <-ctx.Done():
			return false
		}
	}
}

func (b *Listener) add(file *os.File, rung chan struct{}) (watch int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0, os.ErrClosed
	}
	if b.events == nil {
		if b.fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
			return 0, err
		}
		b.events, b.waiting = os.NewFile(uintptr(b.fd), "inotify"), map[int]map[chan struct{}]bool{}
		go b.listen(b.events)
	}
	if watch, err = unix.InotifyAddWatch(b.fd, fmt.Sprint("/proc/self/fd/", file.Fd()), unix.IN_ATTRIB|unix.IN_DELETE_SELF); err != nil {
		return 0, err
	}
	if b.waiting[watch] == nil {
		b.waiting[watch] = map[chan struct{}]bool{}
	}
	b.waiting[watch][rung] = true
	return watch, nil
}

func (b *Listener) remove(watch int, rung chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.waiting[watch], rung); len(b.waiting[watch]) == 0 && !b.closed {
		delete(b.waiting, watch)
		_, _ = unix.InotifyRmWatch(b.fd, uint32(watch)) // it has gone with its file, unless the wait was given up
	}
}

func (b *Listener) listen(events *os.File) {
	buffer := make([]byte, 256*unix.SizeofInotifyEvent)
	for {
		n, err := events.Read(buffer)
		if err != nil {
			return
		}
		b.mu.Lock()
		// Events on a file carry no name, so all have one size.
		for at := 0; at < n; at += unix.SizeofInotifyEvent {
			for rung := range b.waiting[int(int32(binary.NativeEndian.Uint32(buffer[at:])))] {
				select {
				case rung <- struct{}{}:
				default:
				}
			}
		}
		b.mu.Unlock()
	}
}

// Close ends the listening.
func (b *Listener) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	open := b.events != nil && !b.closed
	if b.closed = true; !open {
		return nil
	}
	return b.events.Close()
}
