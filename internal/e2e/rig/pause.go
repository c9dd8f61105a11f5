package rig

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

// Pause freezes the gateway with SIGSTOP, with its connections open.
func (g *Gateway) Pause() {
	g.t.Helper()
	g.must(g.process.cmd.Process.Signal(syscall.SIGSTOP))
	g.awaitStopped()
}

// Resume lets a paused gateway go on.
func (g *Gateway) Resume() {
	if g.process != nil {
		g.process.paused = false
		_ = g.process.cmd.Process.Signal(syscall.SIGCONT) // it may have ended
	}
}

// Running reports whether the gateway has been started, and neither ended nor paused by the test.
func (g *Gateway) Running() bool { return g.process != nil && !g.process.paused }

func (g *Gateway) awaitStopped() {
	g.t.Helper()
	g.process.paused = true
	for ticks := time.Tick(time.Millisecond); g.stat()[0] != "T"; {
		select {
		case <-ticks:
		case <-g.process.ended:
		}
	}
}

// stat is the fields of /proc/PID/stat, from the state on.
func (g *Gateway) stat() []string {
	g.t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", g.PID()))
	g.must(err)
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}
