// Package experiments_test repeats two of GridWay's published experiments. Without flags, each runs in miniature.
package experiments_test

import (
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

var plotDir = flag.String("plots", "", "the folder in which gnuplot puts the SVG plots")

func TestMain(m *testing.M) { rig.Main(m) }

// audited turns on the one record that a gateway does not keep by default.
func audited(c *config.Config) { c.Audit.File = filepath.Join(filepath.Dir(c.DataDir), "audit.log") }

// submit has Alice submit jobs over BES, in order but for the few requests that are under way together.
func submit(t *testing.T, g *rig.Gateway, count int, specOf func(i int) *job.Spec) {
	t.Helper()
	site := g.BES(g.Alice)
	var submitting errgroup.Group
	submitting.SetLimit(16)
	for i := range count {
		submitting.Go(func() error {
			definition, _ := translators.ToJSDL(specOf(i)) // a gridgate reads all of it
			_, err := site.Create(t.Context(), definition, "")
			return err
		})
	}
	testenv.Check(t, submitting.Wait())
}

// awaitAll returns the jobs once all have finished well, of which one must end in each spell of patience.
func awaitAll(t *testing.T, g *rig.Gateway, count int, patience time.Duration) []job.Summary {
	t.Helper()
	read, ended, progressed := 0, 0, time.Now()
	// The log grows too often to be waited on.
	for ticks := time.Tick(100 * time.Millisecond); ended < count; <-ticks {
		news := g.Log()[read:]
		news = news[:strings.LastIndexByte(news, '\n')+1]
		read += len(news)
		for _, c := range changesIn(news) {
			if c.State.Final() {
				ended, progressed = ended+1, time.Now()
			}
		}
		if time.Since(progressed) > patience {
			t.Fatalf("%d of %d jobs have ended, and none for %s", ended, count, patience)
		}
	}
	jobs := g.Jobs()
	testenv.WantEqual(t, len(jobs), count)
	for _, j := range jobs {
		if j.State != job.Finished || *j.ExitCode != 0 {
			t.Errorf("a job ended as %+v", j)
		}
	}
	return jobs
}

// change is a job's new state, as its gateway logged it.
type change struct {
	Time  time.Time `json:"time"`
	Job   job.ID    `json:"job"`
	State job.State `json:"state"`
}

func changesIn(log string) []change {
	changes := slices.Concat(rig.Logged[change](log, "job accepted"), rig.Logged[change](log, "job changed state"))
	slices.SortStableFunc(changes, func(a, b change) int { return a.Time.Compare(b.Time) })
	return changes
}

// drained is when a gateway placed its last job.
func drained(g *rig.Gateway) (last time.Time) {
	placed := map[job.ID]bool{}
	for _, c := range changesIn(g.Log()) {
		if c.State != job.Waiting && !placed[c.Job] {
			last, placed[c.Job] = c.Time, true
		}
	}
	return last
}

// span is the time for which something held a slot.
type span struct{ from, to time.Time }

// meanBusy is how many of the spans were under way during a window, on average.
func meanBusy(spans []span, window span) float64 {
	length, busy := window.to.Sub(window.from), time.Duration(0)
	for _, s := range spans {
		busy += max(min(s.to.Sub(window.from), length)-max(s.from.Sub(window.from), 0), 0)
	}
	return float64(busy) / float64(length)
}

func TestMeanBusyCountsOnlyWhatLiesInTheWindow(t *testing.T) {
	at := func(from, to int64) span { return span{time.Unix(from, 0), time.Unix(to, 0)} }
	testenv.WantEqual(t, meanBusy([]span{at(0, 5), at(5, 12), at(14, 17), at(0, 30), at(20, 25)}, at(10, 20)), 1.5)
}

// plot runs a gnuplot script over a table named $data, if plots were asked for.
func plot(t *testing.T, file string, height int, table, script string) {
	t.Helper()
	if *plotDir == "" {
		return
	}
	const start = "set terminal svg size 760,%d background 'white' font 'sans-serif,13'\nset output %q\n$data << END\n%sEND\n%s"
	gnuplot := exec.Command(testenv.Program(t, "gnuplot", "gnuplot-nox"))
	gnuplot.Stdin = strings.NewReader(fmt.Sprintf(start, height, filepath.Join(*plotDir, file), table, script))
	if output, err := gnuplot.CombinedOutput(); err != nil {
		t.Errorf("gnuplot: %v: %s", err, output)
	}
	t.Logf("the data of %s:\n%s", file, table)
}
