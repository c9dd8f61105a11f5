package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gridgate/internal/testenv"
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

// CPU is the time that the gateway's own process has used, without its children's.
func (g *Gateway) CPU() time.Duration {
	const user, system, tick = 11, 12, 10 * time.Millisecond
	fields := g.stat()
	return time.Duration(testenv.Must(strconv.Atoi(fields[user]))+testenv.Must(strconv.Atoi(fields[system]))) * tick
}

// OpenFiles counts the gateway's file descriptors.
func (g *Gateway) OpenFiles() int {
	g.t.Helper()
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", g.PID()))
	g.must(err)
	return len(open)
}

// stat is the fields of /proc/PID/stat, from the state on.
func (g *Gateway) stat() []string {
	g.t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", g.PID()))
	g.must(err)
	return strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
}
