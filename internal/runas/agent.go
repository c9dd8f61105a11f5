package runas

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// agentIdle is how long an agent is kept after its last call began.
const agentIdle = 2 * time.Minute

// maxSpare bounds the sockets that are kept for further calls.
const maxSpare = 16

// agentLink is the gateway's end of one account's agent, started when needed.
type agentLink struct {
	helper  *net.UnixConn
	account string

	mu   sync.Mutex
	link *net.UnixConn
	idle *time.Timer
	// spare has the sockets of calls over link that have ended.
	spare []*net.UnixConn
}

func (a *agentLink) call(ctx context.Context, req *request) (*reply, *os.File, error) {
	for fresh := false; ; fresh = true {
		link, err := a.connect(ctx)
		if err != nil {
			return nil, nil, err
		}
		rep, file, err := settle(a.callOver(ctx, link, req))
		if fresh || !errors.Is(err, errLinkDown) {
			return rep, file, err
		}
		a.drop(link) // a job may kill its account's agent
	}
}

func (a *agentLink) callOver(ctx context.Context, link *net.UnixConn, req *request) (rep *reply, file *os.File, err error) {
	var conn *net.UnixConn
	a.mu.Lock()
	if last := len(a.spare) - 1; last >= 0 {
		conn, a.spare = a.spare[last], a.spare[:last]
	}
	a.mu.Unlock()
	if conn == nil {
		if conn, err = openCall(link); err != nil {
			return nil, nil, err
		}
	}
	if rep, file, err = exchange(ctx, conn, req); err != nil {
		return nil, nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.link == link && len(a.spare) < maxSpare {
		a.spare = append(a.spare, conn)
	} else {
		conn.Close()
	}
	return rep, file, nil
}

func (a *agentLink) connect(ctx context.Context) (*net.UnixConn, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.link != nil {
		a.idle.Reset(agentIdle)
		return a.link, nil
	}
	conn, err := openCall(a.helper)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, file, err := settle(exchange(ctx, conn, &request{Account: a.account}))
	if err != nil {
		return nil, err
	}
	link, err := asConn(file)
	if err != nil {
		return nil, err
	}
	a.link, a.idle = link, time.AfterFunc(agentIdle, func() { a.drop(link) })
	return link, nil
}

// drop closes a link, unless another has replaced it. The agent finishes its calls and exits.
func (a *agentLink) drop(link *net.UnixConn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if link != nil && a.link == link {
		a.idle.Stop()
		a.link.Close()
		for _, conn := range a.spare {
			conn.Close()
		}
		a.link, a.spare = nil, nil
	}
}

func (a *agentLink) hangUp() {
	a.mu.Lock()
	link := a.link
	a.mu.Unlock()
	a.drop(link)
}

// settle turns a reply that carries a fault into an error.
func settle(rep *reply, file *os.File, err error) (*reply, *os.File, error) {
	if err == nil && rep.Fault != nil {
		file.Close()
		return nil, nil, rep.Fault
	}
	return rep, file, err
}
