package driver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// maxIDs is the size of the table that a driver is told to keep. Its ids index it.
	maxIDs = 100_000
	// restartPause keeps a driver that dies at once from being started in a tight loop.
	restartPause = time.Second
	longestLine  = 1 << 20
)

// refusal is a FAILURE reply. Any other error means that there was no answer.
type refusal struct{ operation, reason string }

func (r *refusal) Error() string { return "the driver's " + r.operation + " failed: " + r.reason }

func refused(err error) bool {
	_, is := errors.AsType[*refusal](err)
	return is
}

type reply struct {
	succeeded bool
	info      string
}

// program is one driver, which is started when it is needed and again after it has died.
type program struct {
	role         string
	command, env []string
	// initial follows INIT, and final follows FINALIZE.
	initial, final string
	patience       time.Duration
	log            *slog.Logger
	// told takes each CALLBACK. It may be nil.
	told func(p *process, id string, r reply)

	mu      sync.Mutex
	current *process
	started time.Time
	closed  bool
}

// process is one run of a program. Ids mean nothing beyond it.
type process struct {
	*program
	stdin io.Writer
	kill  context.CancelFunc
	dead  chan struct{}
	heard atomic.Int64

	table   sync.Mutex
	waiting map[string]chan reply
	owners  map[string]*attempt
	lastID  int
}

func (p *program) running(ctx context.Context) (*process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the backend is closed")
	}
	if p.current != nil && p.current.alive() {
		return p.current, nil
	}
	select {
	case <-time.After(restartPause - time.Since(p.started)):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.started = time.Now()
	next, err := p.start()
	if err != nil {
		return nil, fmt.Errorf("drivers.%s cannot be started: %w", p.role, err)
	}
	if _, err := next.ask(ctx, "INIT", "-", p.initial); err != nil {
		next.kill()
		return nil, fmt.Errorf("drivers.%s does not start, and the log has what it printed: %s", p.role, err.Error())
	}
	p.current = next
	return next, nil
}

// stop ends the present run. The next call starts another.
func (p *program) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		p.current.kill()
		<-p.current.dead
	}
}

func (p *program) start() (*process, error) {
	life, kill := context.WithCancel(context.Background())
	run := &process{program: p, kill: kill, dead: make(chan struct{}), waiting: map[string]chan reply{}, owners: map[string]*attempt{}}
	command := exec.CommandContext(life, p.command[0], p.command[1:]...)
	lines, stdout := io.Pipe()
	command.Env, command.Stdout, command.Stderr, command.WaitDelay = p.env, stdout, complaints{p}, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var err error
	if run.stdin, err = command.StdinPipe(); err == nil {
		err = command.Start()
	}
	if err != nil {
		kill()
		return nil, err
	}
	go func() { stdout.CloseWithError(command.Wait()) }()
	go func() {
		defer close(run.dead)
		defer lines.Close()
		defer kill()
		scanner := bufio.NewScanner(lines)
		for scanner.Buffer(nil, longestLine); scanner.Scan(); {
			run.take(scanner.Text())
		}
		if life.Err() == nil && scanner.Err() != nil {
			p.log.Warn("a driver has died", "driver", p.role, "error", scanner.Err())
		}
	}()
	return run, nil
}

type complaints struct{ *program }

func (c complaints) Write(text []byte) (int, error) {
	c.log.Warn("a driver complains", "driver", c.role, "text", strings.TrimSpace(string(text)))
	return len(text), nil
}

func (p *program) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed = true; p.current != nil {
		overdue := time.AfterFunc(time.Second, p.current.kill)
		defer overdue.Stop()
		_, _ = fmt.Fprintln(p.current.stdin, "FINALIZE", p.final) // it may be dead already
		<-p.current.dead
	}
}

func (p *process) alive() bool {
	select {
	case <-p.dead:
		return false
	default:
		return true
	}
}

// take reads OPERATION ID [TRANSFER] SUCCESS|FAILURE INFO.
func (p *process) take(line string) {
	p.heard.Add(1)
	words := strings.Fields(line)
	for i := 2; i < min(len(words), 4); i++ {
		if words[i] != "SUCCESS" && words[i] != "FAILURE" {
			continue
		}
		r, key := reply{words[i] == "SUCCESS", strings.Join(words[i+1:], " ")}, words[0]+" "+words[1]
		if words[0] == "INIT" {
			key = "INIT -" // some echo the table's size
		}
		p.table.Lock()
		waiter := p.waiting[key]
		delete(p.waiting, key)
		p.table.Unlock()
		if waiter != nil {
			waiter <- r
		} else if words[0] == "CALLBACK" && p.told != nil {
			p.told(p, words[1], r)
		}
		return
	}
	p.log.Warn("a driver printed a line that is no reply", "driver", p.role, "text", fmt.Sprintf("%.200s", line))
}

// ask sends an operation with its fields, and awaits the reply that bears id. A driver that says nothing at
// all in that time is ended.
func (p *process) ask(ctx context.Context, operation, id, fields string) (string, error) {
	key, waiter, heard := operation+" "+id, make(chan reply, 1), p.heard.Load()
	p.table.Lock()
	p.waiting[key] = waiter
	p.table.Unlock()
	// The write is apart, since a driver that hangs stops reading too.
	go fmt.Fprintln(p.stdin, operation, fields)
	var r reply
	select {
	case r = <-waiter:
	case <-p.dead:
		if len(waiter) == 0 {
			return "", fmt.Errorf("the %s driver ended before it answered %s", p.role, operation)
		}
		r = <-waiter
	case <-time.After(p.patience):
		if p.heard.Load() == heard {
			p.kill()
		}
		return "", fmt.Errorf("the %s driver did not answer %s in %s (command_timeout)", p.role, operation, p.patience)
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if !r.succeeded {
		return "", &refusal{operation, r.info}
	}
	return r.info, nil
}

// lease gives the id that has been free the longest, so that a late reply meets no new owner.
func (p *process) lease(owner *attempt) (string, error) {
	p.table.Lock()
	defer p.table.Unlock()
	for range maxIDs {
		id := strconv.Itoa(p.lastID)
		p.lastID = (p.lastID + 1) % maxIDs
		if _, taken := p.owners[id]; !taken {
			p.owners[id] = owner
			return id, nil
		}
	}
	return "", fmt.Errorf("the %s driver has %d jobs already", p.role, maxIDs)
}

func (p *process) free(id string) {
	p.table.Lock()
	defer p.table.Unlock()
	delete(p.owners, id)
}

func (p *process) owner(id string) *attempt {
	p.table.Lock()
	defer p.table.Unlock()
	return p.owners[id]
}
