package fork

import (
	"bufio"
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"gridgate/federation/adapters/fork/internal/shepherd"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// idleLife is how long a shepherd waits for another job. Starting one costs several times as much as a short job.
const idleLife = 10 * time.Second

// line is a connection on which a shepherd reports.
type line struct {
	*net.UnixConn
	reports *bufio.Reader
	// account is set on the link that the shepherd was started with, which also takes its next plan.
	account string
	idle    *time.Timer
	// state is that of the last report.
	state job.State
}

func newLine(conn *net.UnixConn, account string) *line {
	const usualReportBytes = 256
	return &line{UnixConn: conn, reports: bufio.NewReaderSize(conn, usualReportBytes), account: account}
}

// next waits for a line of text. The end of ctx closes the connection.
func (l *line) next(ctx context.Context) (text []byte, err error) {
	stop := context.AfterFunc(ctx, func() { l.Close() })
	for more := true; more && err == nil; {
		var part []byte
		part, more, err = l.reports.ReadLine()
		if text = append(text, part...); len(text) > maxReportBytes {
			err = bufio.ErrTooLong
		}
	}
	if !stop() {
		return nil, ctx.Err()
	}
	return text, err
}

// crew is the shepherds to which this process has a link. Hanging up on one only keeps it from getting another job.
type crew struct {
	mu sync.Mutex
	// idle is by account, the latest last. busy is by token.
	idle map[string][]*line
	busy map[string]*line
}

// hire returns an idle shepherd of the account, or starts one.
func (c *crew) hire(ctx context.Context, account *runas.Account) (*line, error) {
	if l := c.takeIdle(account.Name); l != nil {
		return l, nil
	}
	conn, err := account.Spawn(ctx, runas.Command{Path: runas.Self, Args: []string{shepherd.Name}, Env: append(runas.SelfEnv(), "GOMAXPROCS=1")})
	if err != nil {
		return nil, err
	}
	return newLine(conn, account.Name), nil
}

func (c *crew) takeIdle(account string) *line {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle := c.idle[account]
	if len(idle) == 0 {
		return nil
	}
	l := idle[len(idle)-1]
	c.idle[account] = slices.Delete(idle, len(idle)-1, len(idle))
	l.idle.Stop()
	return l
}

// rest takes a line whose job has ended.
func (c *crew) rest(l *line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.account == "" {
		l.Close()
		return
	}
	if c.idle == nil {
		c.idle = map[string][]*line{}
	}
	c.idle[l.account], l.idle = append(c.idle[l.account], l), time.AfterFunc(idleLife, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if i := slices.Index(c.idle[l.account], l); i >= 0 {
			c.idle[l.account] = slices.Delete(c.idle[l.account], i, i+1)
			l.Close()
		}
	})
}

// keep holds a line until its task is next awaited.
func (c *crew) keep(token string, l *line) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy == nil {
		c.busy = map[string]*line{}
	}
	if old := c.busy[token]; old != nil {
		old.Close()
	}
	c.busy[token] = l
}

// take is nil if no line is kept for the token.
func (c *crew) take(token string) *line {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.busy[token]
	delete(c.busy, token)
	return l
}

func (c *crew) dismiss() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, idle := range c.idle {
		for _, l := range idle {
			l.idle.Stop()
			l.Close()
		}
	}
	for _, l := range c.busy {
		l.Close()
	}
	c.idle, c.busy = nil, nil
}
