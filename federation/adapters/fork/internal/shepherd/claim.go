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
	// link is the listener that sent the plan.
	link net.Conn
	// over is closed once the job is.
	over chan struct{}

	mu        sync.Mutex
	latest    []byte
	listeners map[net.Conn]bool
}

// takeClaim fails with fs.ErrExist if the attempt has been claimed before. The socket listens before it
// gets the claim's name, so a claim that does not answer always means a shepherd that has gone. The folder
// is never made here: a shepherd that comes after the job was cleaned away must find no place to run.
func takeClaim(plan *Plan, link net.Conn) (*claim, error) {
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
	return &claim{plan: plan, socket: socket, actions: make(chan job.Action), link: link, over: make(chan struct{}), listeners: map[net.Conn]bool{link: true}}, nil
}

// leave hangs up on all but the link, as the shepherd's own end would.
func (c *claim) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.over)
	c.socket.Close()
	for conn := range c.listeners {
		if conn != c.link {
			conn.Close()
		}
	}
	c.listeners = nil
	_ = c.link.SetWriteDeadline(time.Time{}) // it may be closed
}

// answer serves the gateway's connections.
func (c *claim) answer() {
	for {
		conn, err := c.socket.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(sendTimeout) // out of descriptors
			continue
		}
		c.mu.Lock()
		if c.sendLocked(conn); c.listeners == nil {
			conn.Close()
		} else {
			c.listeners[conn] = true
		}
		c.mu.Unlock()
		go c.takeActions(conn)
	}
}

func (c *claim) takeActions(conn net.Conn) {
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		select {
		case c.actions <- job.Action(lines.Text()):
		case <-c.over:
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listeners, conn)
	conn.Close()
}

// publish tells all who listen.
func (c *claim) publish(report Report) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = line(report)
	for conn := range c.listeners {
		c.sendLocked(conn)
	}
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
		written := err == nil || errors.Is(err, fs.ErrNotExist)
		if !written {
			c.link.Close() // so that it is given no other job
		}
		if c.publish(report); written {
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
