package gsi

import (
	"net"
	"syscall"
)

// acknowledgeNow sends the TCP acknowledgement that the kernel is holding back. The C client writes the end
// of its preamble and then its request, which Nagle's algorithm keeps until the first is acknowledged: 40 ms.
func acknowledgeNow(conn net.Conn) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	// A failure costs only that delay.
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	}
}
