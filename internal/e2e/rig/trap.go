package rig

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"gridgate/internal/crashpoint"
	"gridgate/internal/testenv"
)

// trapVariable names the file from which a gateway reads its trap, on SIGUSR1.
const trapVariable = "GRIDGATE_TEST_TRAP"

// What the test binary adds to a gateway's log.
const (
	armedLine   = "trap armed"
	reachedLine = "point reached"
	sprungLine  = "trap sprung"
	vitalsLine  = "vitals"
)

// Point is the Nth time, from 1, that a gateway reaches one of internal/crashpoint's points after it was armed.
type Point struct {
	Name string `json:"point"`
	Nth  int    `json:"nth"`
}

func (p Point) String() string { return fmt.Sprintf("%s #%d", p.Name, p.Nth) }

type trap struct {
	Point
	Signal syscall.Signal
}

// Arm has the running gateway send itself SIGKILL or SIGSTOP at a point. With the zero Point, it only notes those that
// it reaches. Each call replaces the last, and a restart disarms.
func (g *Gateway) Arm(at Point, with syscall.Signal) {
	g.t.Helper()
	g.must(os.WriteFile(g.trapFile(), testenv.Must(json.Marshal(trap{at, with})), 0o644))
	g.armedAt = g.ask(syscall.SIGUSR1, armedLine)
}

func (g *Gateway) trapFile() string { return g.ConfigFile + ".trap" }

// ask sends a signal, and returns where in the log the line starts that answers it.
func (g *Gateway) ask(signal syscall.Signal, answer string) (offset int) {
	g.t.Helper()
	logged := len(g.Log())
	g.must(g.process.cmd.Process.Signal(signal))
	g.Until(answer, func() bool { offset = strings.Index(g.Log()[logged:], `"msg":"`+answer); return offset >= 0 })
	return strings.LastIndexByte(g.Log()[:logged+offset], '\n') + 1
}

// Reached lists the points since Arm, in order.
func (g *Gateway) Reached() []Point { return Logged[Point](g.Log()[g.armedAt:], reachedLine) }

// Sprung waits until the gateway has reached the armed point, or until unless is closed, and says whether it has.
// After a SIGKILL it needs Restart, and after a SIGSTOP, Resume.
func (g *Gateway) Sprung(unless <-chan struct{}) bool {
	for giveUp := false; ; {
		text, grew := g.log.read()
		if sprung := Logged[trap](text[g.armedAt:], sprungLine); len(sprung) > 0 {
			if sprung[0].Signal == syscall.SIGSTOP {
				g.awaitStopped()
			} else {
				g.Kill()
			}
			return true
		}
		if giveUp {
			return false
		}
		select {
		case <-grew:
		case <-unless:
			g.disarm()
			giveUp = true
		}
	}
}

// disarm returns once the trap has gone, or has sprung after all.
func (g *Gateway) disarm() {
	logged := len(g.Log())
	g.must(os.WriteFile(g.trapFile(), []byte("{}"), 0o644))
	_ = g.process.cmd.Process.Signal(syscall.SIGUSR1) // it may have ended
	g.Until("the trap's end", func() bool {
		return strings.Contains(g.Log()[logged:], armedLine) || strings.Contains(g.Log()[g.armedAt:], sprungLine)
	})
}

// Logged decodes the lines of a log that have a message.
func Logged[T any](log, message string) (all []T) {
	for line := range strings.Lines(log) {
		var value T
		if strings.Contains(line, `"msg":"`+message+`"`) && json.Unmarshal([]byte(line), &value) == nil {
			all = append(all, value)
		}
	}
	return all
}

// Vitals is what a gateway holds, just after a garbage collection.
type Vitals struct {
	Goroutines int   `json:"goroutines"`
	HeapBytes  int64 `json:"heap_bytes"`
}

// Vitals asks the running gateway.
func (g *Gateway) Vitals() Vitals {
	g.t.Helper()
	at := g.ask(syscall.SIGUSR2, vitalsLine)
	return Logged[Vitals](g.Log()[at:], vitalsLine)[0]
}

// tripwire is the gateway's side of Arm.
type tripwire struct {
	log *slog.Logger

	mu   sync.Mutex
	trap trap
	seen map[string]int
}

// obeyTest answers the signals of Arm and Vitals.
func obeyTest(trapFile string) {
	signals, wire := make(chan os.Signal, 2), &tripwire{log: slog.New(slog.NewJSONHandler(os.Stderr, nil))}
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for got := range signals {
			if got == syscall.SIGUSR1 {
				wire.arm(trapFile)
				continue
			}
			var memory runtime.MemStats
			runtime.GC() // the second collection empties the pools
			debug.FreeOSMemory()
			runtime.ReadMemStats(&memory)
			wire.log.Info(vitalsLine, "goroutines", runtime.NumGoroutine(), "heap_bytes", memory.HeapAlloc)
		}
	}()
}

func (w *tripwire) arm(file string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trap, w.seen = trap{}, map[string]int{}
	if err := json.Unmarshal(testenv.Must(os.ReadFile(file)), &w.trap); err != nil {
		panic(err)
	}
	crashpoint.Watch(w.reach)
	w.log.Info(armedLine)
}

func (w *tripwire) reach(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen[name]++
	w.log.Info(reachedLine, "point", name, "nth", w.seen[name])
	if (Point{name, w.seen[name]}) != w.trap.Point {
		return
	}
	w.log.Info(sprungLine, "Signal", int(w.trap.Signal))
	// A signal for the whole process might let this thread run on for a while.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), w.trap.Signal)
}
