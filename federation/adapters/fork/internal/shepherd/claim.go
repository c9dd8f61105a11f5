package shepherd

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// sendTimeout drops a listener that has stopped reading.
const sendTimeout = time.Second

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

// end tells the last report, and frees the link for another job. The socket still answers with that report.
func (c *claim) end(report Report) {
	close(c.over)
	c.publish(report)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listeners, c.link)
	_ = c.link.SetWriteDeadline(time.Time{}) // it may be closed
}

// leave hangs up, as the shepherd's own end would.
func (c *claim) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.socket.Close()
	for conn := range c.listeners {
		conn.Close()
	}
	c.listeners = nil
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

func line(report Report) []byte {
	report.PID = os.Getpid()
	text, err := json.Marshal(report)
	if err != nil {
		panic(err) // a Report is plain data
	}
	return append(text, '\n')
}
