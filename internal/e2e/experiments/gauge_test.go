package experiments_test

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"gridgate/internal/e2e/rig"
)

// reading is what a gateway holds at one time, and what it and the gateways below it have used until then.
type reading struct {
	at time.Time
	// memory is anonymous, and so leaves out the store's pages. disk has the store, the sessions and the audit log.
	memory, disk, store int64
	cpu, cpuBelow       time.Duration
}

func read(g *rig.Gateway, below []*rig.Gateway) reading {
	r := reading{at: time.Now(), memory: g.Memory("RssAnon"), cpu: g.CPU(), disk: diskOf(g.Dir), store: diskOf(g.Config.StoreFile())}
	for _, site := range below {
		r.cpuBelow += site.CPU()
	}
	return r
}

// gauge takes readings until stop is called.
func gauge(g *rig.Gateway, below []*rig.Gateway, every time.Duration) (stop func() []reading) {
	readings, stopped, result := []reading{read(g, below)}, make(chan struct{}), make(chan []reading)
	go func() {
		for ticks := time.Tick(every); ; {
			select {
			case <-ticks:
				readings = append(readings, read(g, below))
			case <-stopped:
				result <- append(readings, read(g, below))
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
