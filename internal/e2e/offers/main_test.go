// Package offers_test asks real gateway processes for offers, and claims them.
package offers_test

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func writeJob(t *testing.T, g *rig.Gateway, name, text string) string {
	t.Helper()
	testenv.Check(t, os.WriteFile(filepath.Join(g.Dir, name), []byte(text), 0o644))
	return name
}

// command runs a verb against the gateway, and reads the JSON that it prints.
func command[T any](t *testing.T, g *rig.Gateway, user *pki.User, verb string, args ...string) (printed T) {
	t.Helper()
	result := g.Run(user, rig.Gridgate, append([]string{verb, g.URL, "--json"}, args...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &printed); err != nil || result.Code != 0 {
		t.Fatalf("%s %q gave %+v: %v", verb, args, result, err)
	}
	return printed
}

func backendsOf(offers []job.Offer) string {
	var names []string
	for _, offer := range offers {
		names = append(names, offer.Backend)
	}
	return strings.Join(names, " ")
}

// relay is another address of a gateway, until the test makes it fail.
type relay struct {
	url string
	// silent drops all that is sent, and keeps the connections.
	silent atomic.Bool
	// stop closes the port and its connections.
	stop func()
}

func startRelay(t *testing.T, to *rig.Gateway) *relay {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	r, target := &relay{url: "https://localhost:" + port}, to.Config.Listen.HTTPS[0]
	var open []net.Conn
	var accepting, copying sync.WaitGroup
	accepting.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			open = append(open, near, far)
			copying.Go(func() { r.carry(near, far) })
			copying.Go(func() { r.carry(far, near) })
		}
	})
	r.stop = sync.OnceFunc(func() {
		listener.Close()
		accepting.Wait()
		for _, conn := range open {
			conn.Close()
		}
		copying.Wait()
	})
	t.Cleanup(r.stop)
	return r
}

func (r *relay) carry(from io.Reader, to io.WriteCloser) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err == nil && !r.silent.Load() {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
