package chaos_test

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"testing"

	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

// link carries all that one replica says to Redis and its Sentinels, and back.
type link struct {
	sentinels []string
	// ports maps each server's port to the link's own for it, as a Sentinel writes them.
	ports map[string]string
	// flow is held while the link is cut.
	flow sync.RWMutex

	mu    sync.Mutex
	conns map[net.Conn]bool
}

func newLink(t *testing.T, set *redis.Set) *link {
	l := &link{ports: map[string]string{}, conns: map[net.Conn]bool{}}
	for _, server := range set.Servers {
		l.ports[portInReply(server.Address)] = portInReply(l.relay(t, server.Address, nil))
	}
	for _, sentinel := range set.SentinelAddresses {
		l.sentinels = append(l.sentinels, l.relay(t, sentinel, l.ports))
	}
	t.Cleanup(l.reset)
	return l
}

func portInReply(address string) string {
	_, port, _ := net.SplitHostPort(address) // the test made it
	return fmt.Sprintf("$%d\r\n%s\r\n", len(port), port)
}

func (l *link) relay(t *testing.T, to string, renamed map[string]string) (address string) {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", to); err != nil {
				near.Close()
			} else {
				go l.carry(near, far, nil)
				go l.carry(far, near, renamed)
			}
		}
	}()
	return listener.Addr().String()
}

func (l *link) carry(from, to net.Conn, renamed map[string]string) {
	l.mu.Lock()
	l.conns[from] = true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.conns, from)
		to.Close()
	}()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		piece := buffer[:n]
		for old, ours := range renamed { // a Sentinel's short reply comes in one piece
			piece = bytes.ReplaceAll(piece, []byte(old), []byte(ours))
		}
		l.flow.RLock()
		_, unsent := to.Write(piece)
		if l.flow.RUnlock(); err != nil || unsent != nil {
			return
		}
	}
}

// cut holds every byte back, in silence. They arrive late once the link is mended, unless reset comes first.
func (l *link) cut() (mend func()) {
	l.flow.Lock()
	return l.flow.Unlock
}

func (l *link) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for conn := range l.conns {
		conn.Close()
	}
}
