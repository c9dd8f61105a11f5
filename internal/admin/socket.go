// Package admin is how a site's admin reaches the gateway on its own host: the JSON API and a few verbs more over
// a Unix socket, for root and the gateway's own account.
package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// Listen replaces any socket at path. Only the holder of the store may call it.
func Listen(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := atSocket(path, func(addr *net.UnixAddr) (*net.UnixListener, error) { return net.ListenUnix("unix", addr) })
	if err != nil {
		return nil, fmt.Errorf("making the admin socket %s: %w", path, err)
	}
	listener.SetUnlinkOnClose(false) // its short name has lapsed
	if err := os.Chmod(path, 0o600); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

// atSocket gives use an address for a path that may be too long to be one.
func atSocket[T any](path string, use func(*net.UnixAddr) (*T, error)) (*T, error) {
	dir, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Name: runas.ShortPath(dir, filepath.Base(path)), Net: "unix"})
}

type peerKey struct{}

// NotePeer is an http.Server's ConnContext. It records the uid at the other end, as the kernel tells it.
func NotePeer(ctx context.Context, conn net.Conn) context.Context {
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return ctx
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return ctx
	}
	_ = raw.Control(func(fd uintptr) { // a peer that is not noted is refused
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			ctx = context.WithValue(ctx, peerKey{}, peer.Uid)
		}
	})
	return ctx
}

// Identify tells who sent a request through the socket.
func Identify(r *http.Request) (certs.Identity, error) {
	uid, known := r.Context().Value(peerKey{}).(uint32)
	if !known || (uid != 0 && int(uid) != os.Geteuid()) {
		return certs.Identity{}, job.Errorf(job.Denied, "only root and the gateway's own account may use the admin socket")
	}
	// No DN or user name holds a colon without a leading slash, so this owns no job.
	return certs.Identity{Name: fmt.Sprintf("uid:%d", uid), Admin: true}, nil
}
