package shepherd

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/runas"
)

const (
	// sendTimeout drops a listener that has stopped reading.
	sendTimeout = time.Second
	// diskRetry is the pause before a last report that could not be written is tried again.
	diskRetry = 5 * time.Second
)

// claim is the sole right to run one attempt, and the socket on which its holder answers.
type claim struct {
	plan    *Plan
	socket  *net.UnixListener
	actions chan job.Action

	mu        sync.Mutex
	latest    []byte
	listeners map[net.Conn]bool
}

// takeClaim fails with fs.ErrExist if the attempt has been claimed before. The socket listens before it
// gets the claim's name, so a claim that does not answer always means a shepherd that has gone. The folder
// is never made here: a shepherd that comes after the job was cleaned away must find no place to run.
func takeClaim(plan *Plan) (*claim, error) {
	dir, err := os.Open(plan.Control)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	draft := runas.ShortPath(dir, rand.Text())
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: draft})
	if err != nil {
		return nil, err
	}
	socket.SetUnlinkOnClose(false)
	err = os.Link(draft, Socket(plan.Control, plan.Token))
	_ = os.Remove(draft) // it goes with the folder otherwise
	if err == nil {
		// A claim that a power cut undid would let the job run again.
		err = dir.Sync()
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	return &claim{plan: plan, socket: socket, actions: make(chan job.Action), listeners: map[net.Conn]bool{}}, nil
}

// answer serves the gateway's connections.
func (c *claim) answer() {
	for {
		conn, err := c.socket.Accept()
		if err != nil {
			time.Sleep(sendTimeout) // out of descriptors
			continue
		}
		c.mu.Lock()
		c.listeners[conn] = true
		c.sendLocked(conn)
		c.mu.Unlock()
		go c.takeActions(conn)
	}
}

func (c *claim) takeActions(conn net.Conn) {
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		c.actions <- job.Action(lines.Text())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listeners, conn)
	conn.Close()
}

// publish tells all who listen, and returns the line that they were sent.
func (c *claim) publish(report Report) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = line(report)
	for conn := range c.listeners {
		c.sendLocked(conn)
	}
	return c.latest
}

// sendLocked needs c.mu.
func (c *claim) sendLocked(conn net.Conn) {
	_ = conn.SetWriteDeadline(time.Now().Add(sendTimeout)) // the write reports a closed connection
	if _, err := conn.Write(c.latest); err != nil {
		conn.Close()
	}
}

// conclude writes the last report, and then tells it. On a full disk the shepherd stays, and answers for
// the job until it can write.
func (c *claim) conclude(report Report) {
	path := ExitFile(c.plan.Control, c.plan.Token)
	for {
		err := os.WriteFile(path+".new", line(report), 0o600)
		if err == nil {
			err = os.Rename(path+".new", path)
		}
		announce(c.publish(report))
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return
		}
		select {
		case <-c.actions:
		case <-time.After(diskRetry):
		}
	}
}

func line(report Report) []byte {
	text, err := json.Marshal(report)
	if err != nil {
		panic(err) // a Report is plain data
	}
	return append(text, '\n')
}
