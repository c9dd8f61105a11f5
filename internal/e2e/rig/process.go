package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"gridgate/federation"
	"gridgate/internal/admin"
	"gridgate/internal/config"
	"gridgate/internal/runas"
)

type process struct {
	cmd     *exec.Cmd
	ended   chan struct{}
	started time.Time
	paused  bool
}

// journal is the gateway's log over all its starts. Every change is logged, so its growth is the event
// that tests wait on.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
	grew chan struct{}
	// copy is a cluster's journal, which gets whole lines, and copied is how much it has got.
	copy   *journal
	copied int
}

func newJournal() *journal { return &journal{grew: make(chan struct{})} }

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	close(j.grew)
	j.grew = make(chan struct{})
	j.text.Write(p)
	if j.copy != nil {
		news := j.text.String()[j.copied:]
		lines, _ := j.copy.Write([]byte(news[:strings.LastIndexByte(news, '\n')+1]))
		j.copied += lines
	}
	return len(p), nil
}

func (j *journal) read() (text string, grew <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String(), j.grew
}

// Log is all that the gateway has logged, as JSON lines.
func (g *Gateway) Log() string {
	text, _ := g.log.read()
	return text
}

// Until waits for a condition that the gateway's next change may bring about.
func (g *Gateway) Until(what string, met func() bool) {
	g.t.Helper()
	var ended <-chan struct{}
	var ticks <-chan time.Time
	if g.process != nil {
		ended = g.process.ended
	}
	if g.Config.Store.Shared() || g.replicas != nil {
		ticks = time.Tick(50 * time.Millisecond) // another replica's change, or a lease's end, adds nothing to this log
	}
	for timeout := time.After(Patience); ; {
		_, grew := g.log.read()
		if met() {
			return
		}
		select {
		case <-grew:
		case <-ticks:
		case <-ended:
			if met() {
				return
			}
			g.t.Fatalf("the gateway ended while the test waited for %s", what)
		case <-timeout:
			g.t.Fatalf("waited in vain for %s", what)
		}
	}
}

// Restart starts the gateway, after killing it if it runs.
func (g *Gateway) Restart(edits ...func(*config.Config)) {
	g.t.Helper()
	g.Kill()
	g.save(edits...)
	cmd := &exec.Cmd{Path: runas.Self, Args: []string{Gridgate, "serve", "-c", g.ConfigFile}, Env: environment(), Stderr: g.log}
	cmd.Env = append(cmd.Env, trapVariable+"="+g.trapFile())
	cmd.WaitDelay = time.Second // for helpers that still hold its standard error
	logged := len(g.Log())
	g.launch(cmd)
	g.Until("its start", func() bool { return strings.Contains(g.Log()[logged:], readyLine) })
}

const readyLine = "gateway ready"

func (g *Gateway) launch(cmd *exec.Cmd) {
	g.t.Helper()
	started := &process{cmd: cmd, ended: make(chan struct{}), started: time.Now()}
	if err := cmd.Start(); err != nil {
		g.t.Fatal(err)
	}
	go func() {
		defer close(started.ended)
		_ = cmd.Wait() // Stop reads the state
	}()
	g.process = started
}

// PID is the running gateway's process id.
func (g *Gateway) PID() int { return g.process.cmd.Process.Pid }

// Memory is a field of the gateway's /proc/PID/status, such as VmRSS, in bytes.
func (g *Gateway) Memory(field string) int64 {
	g.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.PID()))
	g.must(err)
	_, value, _ := strings.Cut(string(status), field+":")
	var kilobytes int64
	_, err = fmt.Sscan(value, &kilobytes)
	g.must(err)
	return kilobytes << 10
}

// Kill is kill -9.
func (g *Gateway) Kill() { g.end(syscall.SIGKILL) }

// Stop sends SIGTERM, and fails the test unless the gateway exits 0.
func (g *Gateway) Stop() {
	g.t.Helper()
	if ended := g.end(syscall.SIGTERM); ended != nil && !ended.cmd.ProcessState.Success() {
		g.t.Errorf("on SIGTERM the gateway ended with %v", ended.cmd.ProcessState)
	}
}

func (g *Gateway) end(signal syscall.Signal) *process {
	p := g.process
	if p == nil {
		return nil
	}
	_ = p.cmd.Process.Signal(signal) // it may have ended
	g.Resume()
	g.process = nil
	select {
	case <-p.ended:
	case <-time.After(Patience):
		_ = p.cmd.Process.Signal(syscall.SIGQUIT) // logs its goroutines
		<-p.ended
	}
	return p
}

// Reload edits the configuration, sends SIGHUP, and reports whether the gateway took it.
func (g *Gateway) Reload(edits ...func(*config.Config)) (taken bool) {
	g.t.Helper()
	g.save(edits...)
	logged := len(g.Log())
	if err := g.process.cmd.Process.Signal(syscall.SIGHUP); err != nil {
		g.t.Fatal(err)
	}
	g.Until("the reload", func() bool {
		news := g.Log()[logged:]
		taken = strings.Contains(news, "configuration reloaded")
		return taken || strings.Contains(news, "reload failed")
	})
	return taken
}

func (g *Gateway) tearDown() {
	defer func() {
		g.Stop()
		log := g.Log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			g.t.Error("the gateway had a data race or a panic")
		}
		if g.t.Failed() && g.replicas == nil {
			g.t.Logf("the end of the gateway's log:\n%s", log[max(len(log)-16<<10, 0):])
		}
	}()
	if g.Resume(); g.process != nil {
		g.endJobs()
	}
}

// endJobs comes before a test's end, since jobs outlive a gateway. The test's own context has ended by now.
func (g *Gateway) endJobs() {
	unfinished := federation.Filter{Unfinished: true}
	if _, err := g.admin().Cancel(context.Background(), admin.Selection{Filter: unfinished}); err != nil {
		g.t.Fatalf("cancelling what the test left: %v", err)
	}
	g.Until("the end of what the test left running", func() bool { return g.Site().Slots.Running+g.Site().Slots.Waiting == 0 })
}
