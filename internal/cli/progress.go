package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/federation/job"
)

const (
	barWidth = 20
	// lineInterval paces the lines of a bar that cannot be redrawn.
	lineInterval = 10 * time.Second
)

// progressBar shows how far a sweep, a transfer or a benchmark has come.
type progressBar struct {
	to      io.Writer
	redraws bool
	shown   string
	shownAt time.Time
}

func newProgressBar(to io.Writer) *progressBar {
	return &progressBar{to: to, redraws: isTerminal(to) && os.Getenv("TERM") != "dumb"}
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	_, err := unix.IoctlGetTermios(int(file.Fd()), unix.TCGETS)
	return err == nil
}

// show draws a sweep, or a job whose files have been long on their way.
func (b *progressBar) show(summary job.Summary, now time.Time) {
	switch {
	case summary.Sweep != nil:
		b.draw(barOf(summary.Sweep), summary.State.Final(), now)
	case (summary.State == job.StagingIn || summary.State == job.StagingOut) && summary.Reason != "":
		b.draw(fmt.Sprintf("%s: %s", summary.State, printable(summary.Reason)), false, now)
	default:
		b.end()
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
	b.shown = ""
}

func gauge(done, total int64) string {
	filled := int(min(max(barWidth*done/max(total, 1), 0), barWidth))
	return "[" + strings.Repeat("#", filled) + strings.Repeat("-", barWidth-filled) + "]"
}

func barOf(t *job.Tally) string {
	ended := t.Succeeded + t.Failed + t.Cancelled
	line := fmt.Sprintf("%s %d/%d", gauge(ended, t.Total), ended, t.Total)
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
