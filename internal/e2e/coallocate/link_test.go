package coallocate_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

const (
	// The sink takes one connection, and prints how many bytes came.
	sink = `import socket
listener = socket.create_server(("192.0.2.2", 9))
print(flush=True)
print(len(listener.accept()[0].makefile("rb").read()))`
	source = `import socket, sys; socket.create_connection(("192.0.2.2", 9)).sendall(bytes(int(sys.argv[1])))`
)

// wire is two network namespaces, each with an interface named wire that leads to the other.
type wire struct {
	t                *testing.T
	ip, python       string
	sender, receiver string
}

func newWire(t *testing.T) *wire {
	if os.Geteuid() != 0 {
		t.Skip("network namespaces need root")
	}
	w := &wire{t, testenv.Program(t, "ip", "iproute2"), testenv.Python(t, "socket", "python3"), fmt.Sprint("gridgate-a", os.Getpid()), fmt.Sprint("gridgate-b", os.Getpid())}
	for _, name := range []string{w.sender, w.receiver} {
		w.run("netns", "add", name)
		t.Cleanup(func() { w.run("netns", "delete", name) })
	}
	w.run("-n", w.sender, "link", "add", "name", "wire", "type", "veth", "peer", "name", "wire", "netns", w.receiver)
	for name, address := range map[string]string{w.sender: "192.0.2.1/24", w.receiver: "192.0.2.2/24"} {
		w.run("-n", name, "address", "add", address, "dev", "wire")
		w.run("-n", name, "link", "set", "wire", "up")
	}
	return w
}

func (w *wire) run(args ...string) string {
	w.t.Helper()
	output, err := exec.Command(w.ip, args...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("ip %q: %v: %s", args, err, output)
	}
	return string(output)
}

func (w *wire) transfer(bytes int) time.Duration {
	receiving := exec.CommandContext(w.t.Context(), w.ip, "netns", "exec", w.receiver, w.python, "-c", sink)
	said := bufio.NewScanner(testenv.Must(receiving.StdoutPipe()))
	testenv.Check(w.t, receiving.Start())
	said.Scan()
	began := time.Now()
	w.run("netns", "exec", w.sender, w.python, "-c", source, fmt.Sprint(bytes))
	said.Scan()
	testenv.WantEqual(w.t, said.Text(), fmt.Sprint(bytes))
	testenv.Check(w.t, receiving.Wait())
	return time.Since(began)
}

func TestTheShapingExampleHoldsATransferToWhatIsBooked(t *testing.T) {
	t.Parallel()
	w := newWire(t)
	shape := config.Words{w.ip, "netns", "exec", w.sender, filepath.Join(testenv.Root(t), "docs/examples/shape-link.sh"), "wire"}
	g := rig.Start(t, func(c *config.Config) {
		c.Links = []config.Link{{Name: "wire", Between: []string{"east", "west"}, Capacity: 1e9, Start: shape, End: shape}}
		c.Reservations.Lead = config.Duration(time.Second)
	})
	wantQueue := func(words string) {
		t.Helper()
		if shown := w.run("netns", "exec", w.sender, "tc", "qdisc", "show", "dev", "wire"); !strings.Contains(shown, words) {
			t.Errorf("want %q in: %s", words, shown)
		}
	}
	site := g.BES(g.Admin)
	book := func(bandwidth reservation.Bandwidth) *reservation.Reservation {
		return mustCommit(t, site, reserving(reservation.Request{Duration: 600, Paths: []reservation.Path{{From: "east", To: "west", Bandwidth: bandwidth}}}))
	}
	small, large := book(4e6), book(12e6)
	awaitBookings(t, g, 2, reservation.Activated)
	wantQueue("rate 16Mbit")

	mustCommit(t, site, releasing(large.ID))
	wantQueue("rate 4Mbit")
	// A busy machine can only make it slower.
	limited := w.transfer(1e6)
	if limited < 1900*time.Millisecond {
		t.Errorf("8 Mbit passed a link of 4 Mbit/s in %s", limited)
	}

	mustCommit(t, site, releasing(small.ID))
	wantQueue("noqueue")
	t.Logf("1 MB took %s with the booking, and %s after it", limited, w.transfer(1e6))
}
