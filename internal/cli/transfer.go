package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	// quietTransfer is how long a transfer takes before it shows.
	quietTransfer = time.Second
	redrawEvery   = 200 * time.Millisecond
	// longestShownName keeps the line within a terminal's, where it could not be redrawn.
	longestShownName = 20
)

// transferMeter is written what a transfer moves, and shows how far that has come. Package http may write to it even
// after the transfer's end.
type transferMeter struct {
	bar  *progressBar
	name string
	// size is asked only of a transfer that shows. It is negative if it cannot be learnt.
	size func() int64
	now  func() time.Time

	mu           sync.Mutex
	begun, drawn time.Time
	moved        int64
	ended        bool
}

func newTransferMeter(to io.Writer, name string, size func() int64) *transferMeter {
	if letters := []rune(name); len(letters) > longestShownName {
		name = "…" + string(letters[len(letters)-longestShownName+1:])
	}
	return &transferMeter{bar: newProgressBar(to), name: printable(name), size: sync.OnceValue(size), now: time.Now, begun: time.Now()}
}

func (m *transferMeter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.moved += int64(len(p))
	if now := m.now(); !m.ended && now.Sub(m.begun) >= quietTransfer && now.Sub(m.drawn) >= redrawEvery {
		m.drawLocked(now, false)
	}
	return len(p), nil
}

// end shows where a transfer that has shown has got to.
func (m *transferMeter) end() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended = true; !m.drawn.IsZero() {
		m.drawLocked(m.now(), true)
		m.bar.end()
	}
}

// drawLocked needs m.mu.
func (m *transferMeter) drawLocked(now time.Time, urgent bool) {
	amount := humanize.IBytes(uint64(m.moved))
	if size := m.size(); size >= m.moved { // the file of a running job may grow
		amount = fmt.Sprintf("%s %s of %s", gauge(m.moved, size), amount, humanize.IBytes(uint64(size)))
	}
	rate := humanize.IBytes(uint64(float64(m.moved) / now.Sub(m.begun).Seconds()))
	m.bar.draw(fmt.Sprintf("%s %s, %s/s", m.name, amount, rate), urgent, now)
	m.drawn = now
}
