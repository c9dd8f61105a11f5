package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridgate/federation/reservation"
)

const (
	// A timeline has at most this many cells, and a label at each labelEvery of them.
	timelineCells, labelEvery = 60, 15
	// listedSteps bounds the rows of one backend or link under the timeline.
	listedSteps = 10
)

// shades run from nothing free to all.
var shades = []rune("·▁▂▃▄▅▆▇█")

func availabilityCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "availability URL",
		Short:   "Draw what can be reserved of each backend and link, over time",
		Long:    "Without --end, it shows at least an hour, and up to the last booking.\n" + timeHelp,
		Example: "  gridgate availability " + exampleSite + " --end +12h",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().String("start", "", "show from this `TIME`, in place of now")
	cmd.Flags().String("end", "", "show up to this `TIME`")
	queue := cmd.Flags().StringP("queue", "q", "", "show only the backends in the queue of this `NAME`")
	return onSite(cmd, func(ctx context.Context, c *siteCall) error {
		var window reservation.Window
		now := time.Now()
		if err := cmp.Or(readFlag(cmd, "start", timeInto(&window.Start, now)), readFlag(cmd, "end", timeInto(&window.End, now))); err != nil {
			return err
		}
		timelines, err := c.Availability(ctx, *queue, window)
		switch {
		case err != nil:
			return err
		case c.asJSON:
			return printJSON(c.out, timelines)
		case len(timelines) == 0 || len(timelines[0].Steps) == 0:
			return errors.New("no backend that you may use takes reservations")
		}
		window.Start = timelines[0].Steps[0].At // by the site's clock
		return printTimelines(c.out, timelines, window)
	})
}

func printTimelines(w io.Writer, timelines []reservation.Timeline, window reservation.Window) error {
	cell, cells := scaleOf(timelines, window)
	chart, steps := [][]string{{"NAME", "TOTAL", axis(window.Start, cell, cells)}}, [][]string{{"NAME", "FROM", "FREE"}}
	for _, t := range timelines {
		name, amount := t.Backend, func(slots int64) string { return strconv.FormatInt(slots, 10) }
		if t.Link != "" {
			name, amount = t.Link+"("+strings.Join(t.Between, ":")+")", func(rate int64) string { return reservation.Bandwidth(rate).String() }
		}
		if t.Trouble != "" {
			chart = append(chart, []string{name, "", t.Trouble})
			continue
		}
		chart = append(chart, []string{name, amount(t.Capacity), bar(&t, window.Start, cell, cells)})
		for _, step := range t.Steps[:min(len(t.Steps), listedSteps)] {
			steps = append(steps, []string{name, timeText(step.At), amount(step.Free)})
		}
		if len(t.Steps) > listedSteps {
			steps = append(steps, []string{name, timeText(t.Steps[listedSteps].At), "and so on: see --start or --json"})
		}
	}
	err := printTable(w, chart)
	fmt.Fprintf(w, "Each cell shows the least that is free during %s: %c all, %c half, %c none.\n\n", cell, shades[len(shades)-1], shades[len(shades)/2], shades[0])
	return cmp.Or(err, printTable(w, steps))
}

// scaleOf is the time that one cell stands for, and their number. With no end, it is a round time that has the last step in view.
func scaleOf(timelines []reservation.Timeline, window reservation.Window) (cell time.Duration, cells int) {
	if !window.End.IsZero() {
		length := max(window.Length(), time.Second)
		cell = (length/timelineCells + time.Second - 1).Truncate(time.Second)
		return cell, int((length + cell - 1) / cell)
	}
	var needed time.Duration
	for _, t := range timelines {
		if len(t.Steps) > 0 {
			needed = max(needed, t.Steps[len(t.Steps)-1].At.Sub(window.Start)/(timelineCells-1))
		}
	}
	for _, minutes := range []time.Duration{1, 2, 4, 10, 20, 60, 120, 240, 480} {
		if minutes*time.Minute >= needed {
			return minutes * time.Minute, timelineCells
		}
	}
	return needed.Truncate(24*time.Hour) + 24*time.Hour, timelineCells
}

func axis(start time.Time, cell time.Duration, cells int) string {
	layout := "15:04"
	if cell*timelineCells > 24*time.Hour {
		layout = "Jan 2 15:04"
	} else if cell%time.Minute != 0 {
		layout = time.TimeOnly
	}
	var labels strings.Builder
	for i := 0; i < cells; i += labelEvery {
		fmt.Fprintf(&labels, "|%-*s", labelEvery-1, start.Add(time.Duration(i)*cell).Local().Format(layout))
	}
	return strings.TrimSpace(labels.String())
}

// bar never rounds a cell to all or to none, so the shortest booking and the last free slot both show.
func bar(t *reservation.Timeline, start time.Time, cell time.Duration, count int) string {
	cells, free, steps, top := make([]rune, count), t.Capacity, t.Steps, int64(len(shades)-1)
	for i := range cells {
		from := start.Add(time.Duration(i) * cell)
		for ; len(steps) > 0 && !steps[0].At.After(from); steps = steps[1:] {
			free = steps[0].Free
		}
		least := free
		for ; len(steps) > 0 && steps[0].At.Before(from.Add(cell)); steps = steps[1:] {
			free, least = steps[0].Free, min(least, steps[0].Free)
		}
		switch {
		case least <= 0:
			cells[i] = shades[0]
		case least >= t.Capacity:
			cells[i] = shades[top]
		default:
			cells[i] = shades[max(least*top/t.Capacity, 1)]
		}
	}
	return string(cells)
}
