package experiments_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

// reading is what a gateway holds at one time, and what it and the machine have used until then.
type reading struct {
	at time.Time
	// memory is anonymous, and so leaves out the store's pages. disk has the store, the sessions and the audit log.
	memory, disk, store int64
	cpu, machineCPU     time.Duration
}

func read(g *rig.Gateway) reading {
	return reading{
		at: time.Now(), memory: g.Memory("RssAnon"), cpu: g.CPU(), machineCPU: machineCPU(),
		disk: diskOf(g.Dir), store: diskOf(g.Config.StoreFile()),
	}
}

// gauge takes readings until stop is called.
func gauge(g *rig.Gateway, every time.Duration) (stop func() []reading) {
	readings, stopped, result := []reading{read(g)}, make(chan struct{}), make(chan []reading)
	go func() {
		for ticks := time.Tick(every); ; {
			select {
			case <-ticks:
				readings = append(readings, read(g))
			case <-stopped:
				result <- append(readings, read(g))
				return
			}
		}
	}()
	return func() []reading {
		close(stopped)
		return <-result
	}
}

// diskOf counts allocated blocks, as du does.
func diskOf(root string) (bytes int64) {
	_ = filepath.Walk(root, func(_ string, info fs.FileInfo, gone error) error {
		if gone == nil {
			bytes += 512 * info.Sys().(*syscall.Stat_t).Blocks
		}
		return nil
	})
	return bytes
}

func machineCPU() time.Duration {
	const tick = 10 * time.Millisecond
	var user, nice, system, idle, waiting, interrupts, softInterrupts time.Duration
	testenv.Must(fmt.Sscan(string(testenv.Must(os.ReadFile("/proc/stat"))), new(string), &user, &nice, &system, &idle, &waiting, &interrupts, &softInterrupts))
	return (user + nice + system + interrupts + softInterrupts) * tick
}
