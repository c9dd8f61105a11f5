package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreePort reserves a loopback port for the test. It lies below those that the kernel gives to outgoing
// connections, so it stays free while its server is restarted.
func FreePort(t testing.TB) int {
	t.Helper()
	const first, count = 10000, 22000
	for range 100 {
		port := first + rand.IntN(count)
		// This abstract socket is the reservation that other tests see.
		mark, err := net.Listen("unix", fmt.Sprint("@gridgate-test-port-", port))
		if err != nil {
			continue
		}
		t.Cleanup(func() { mark.Close() })
		if listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no loopback port is free")
	return 0
}
