package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"gridgate/federation/job"
)

const (
	barWidth = 20
	// lineInterval paces the lines of a bar that cannot be redrawn.
	lineInterval = 10 * time.Second
)

// progressBar shows how far a sweep or a benchmark has come.
type progressBar struct {
	to      io.Writer
	redraws bool
	shown   string
	shownAt time.Time
}

func newProgressBar(to io.Writer) *progressBar {
	bar := &progressBar{to: to}
	if file, isFile := to.(*os.File); isFile && os.Getenv("TERM") != "dumb" {
		info, err := file.Stat()
		bar.redraws = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	return bar
}

// show passes over a job that is no sweep.
func (b *progressBar) show(summary job.Summary, now time.Time) {
	if summary.Sweep != nil {
		b.draw(barOf(summary.Sweep), summary.State.Final(), now)
	}
}

// draw shows an urgent line even where the bar cannot be redrawn.
func (b *progressBar) draw(line string, urgent bool, now time.Time) {
	switch {
	case line == b.shown:
	case b.redraws:
		fmt.Fprintf(b.to, "\r%s\x1b[K", line)
		b.shown = line
	case urgent || now.Sub(b.shownAt) >= lineInterval:
		fmt.Fprintln(b.to, line)
		b.shown, b.shownAt = line, now
	}
}

// end leaves a terminal at the start of a line.
func (b *progressBar) end() {
	if b.redraws && b.shown != "" {
		fmt.Fprintln(b.to)
	}
}

func barOf(t *job.Tally) string {
	ended := t.Succeeded + t.Failed + t.Cancelled
	filled := int(min(max(barWidth*ended/max(t.Total, 1), 0), barWidth))
	line := fmt.Sprintf("[%s%s] %d/%d", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), ended, t.Total)
	for i, count := range []int64{t.Running, t.Failed, t.Cancelled} {
		if count > 0 {
			line += fmt.Sprintf(", %d %s", count, []string{"running", "failed", "cancelled"}[i])
		}
	}
	if t.Cost > 0 {
		line += ", cost " + t.Cost.String()
	}
	return line
}
