package speed_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/dustin/go-humanize"

	"gridgate/internal/testenv"
)

const leastRounds = 3

// A goal bounds a row's ratio, or its own figure if it is measured against nothing.
type goal struct {
	bound  float64
	atMost bool
}

func atLeast(bound float64) goal { return goal{bound, false} }
func atMost(bound float64) goal  { return goal{bound, true} }

type target struct {
	id, work, unit, against string
	goal                    goal
}

// targets are in the table's order. One without a goal is shown for comparison.
var targets = []target{
	{"gram-accept", "GRAM: accepted", "/s", "Globus's gatekeeper", atLeast(4.5)},
	{"gram-round-trip", "GRAM: round trip", " ms", "Globus's gatekeeper", atMost(0.2)},
	{"arc-accept", "ARC REST: accepted", "/s", "A-REX", atLeast(5)},
	{"arc-completion", "ARC REST: completed", "/s", "A-REX", atLeast(75)},
	{"arc-latency", "ARC REST: a lone job", " ms", "A-REX", atMost(0.01)},
	{"arc-status", "ARC REST: status queries", "/s", "A-REX", atLeast(1)},
	{"slurm-builtin", "Slurm, sched/builtin: completed", "/s", "`sbatch`", atLeast(0.9)},
	{"slurm-backfill", "Slurm, sched/backfill: completed", "/s", "`sbatch`", atLeast(0.9)},
	{"fork", "BES: completed on fork", "/s", "`sh -c /bin/true`", atLeast(0.4)},
	{"serial", "BES: accepted on 1 connection", "/s", "synced commits", atLeast(0.5)},
	{"bare-bes-accept", "BES: accepted on 64 connections", "/s", "a bare handler", atLeast(0.35)},
	{"bare-bes-status", "BES: status queries on 64 connections", "/s", "a bare handler", atLeast(0.6)},
	{"bare-arc-accept", "ARC REST: accepted on 64 connections", "/s", "a bare handler", atLeast(0.35)},
	{"bare-arc-status", "ARC REST: status queries on 64 connections", "/s", "a bare handler", atLeast(0.6)},
	{"held-accept", "full store: accepted", "/s", "a hundredth of the jobs", atLeast(0.8)},
	{"held-status", "full store: status queries", "/s", "a hundredth of the jobs", atLeast(0.8)},
	{"held-slots", "full store: slot queries", "/s", "a hundredth of the jobs", atLeast(0.8)},
	{"held-placement", "full store: placed", "/s", "a hundredth of the jobs", atLeast(0.8)},
	{"held-start", "full store: start to ready", " ms", "a tenth of the jobs", atMost(12)},
	{"scrape", "full store: `/metrics`", " ms", "a thousandth of the jobs", atMost(2)},
	{"overload-accept", "overload: accepted on 1,000 connections", "/s", "64 connections", atLeast(0.5)},
	{"overload-memory", "overload: peak memory", " MB", "", atMost(512)},
	{"memory-waiting", "memory for each waiting job", " bytes", "", atMost(1000)},
	{"memory-running", "memory for each running job", " bytes", "", atMost(8000)},
	{"memory-shepherd", "memory of each running job's shepherd", " bytes", "", goal{}},
	{"disk", "disk for each finished job", " bytes", "", atMost(8000)},
	{"idle-memory", "idle: resident memory", " MB", "", atMost(40)},
	{"idle-cpu", "idle: share of a core", "%", "", atMost(1)},
}

// A row is a target's figures, one for each round.
type row struct {
	Size    string    `json:"size"`
	Machine string    `json:"machine"`
	Ours    []float64 `json:"ours"`
	Theirs  []float64 `json:"theirs,omitempty"`
}

// newRow is reported when the benchmark ends, unless it fails. Its size is a count and what is counted.
func newRow(b *testing.B, id string, count int, of string) *row {
	t := targets[slices.IndexFunc(targets, func(t target) bool { return t.id == id })]
	r := &row{Size: humanize.Comma(int64(count)) + " " + of, Machine: machine(b)}
	b.Cleanup(func() {
		if b.Failed() || len(r.Ours) == 0 {
			return
		}
		if fmt.Println(t.line(r)); *publish {
			r.publish(b, id)
		}
	})
	return r
}

func (r *row) add(ours float64, theirs ...float64) {
	r.Ours, r.Theirs = append(r.Ours, ours), append(r.Theirs, theirs...)
}

// judged is what a goal bounds, for each round.
func (r *row) judged() []float64 {
	values := slices.Clone(r.Ours)
	for i, theirs := range r.Theirs {
		values[i] /= theirs
	}
	return values
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func (g goal) metBy(value float64) bool {
	return g.atMost && value <= g.bound || !g.atMost && value >= g.bound
}

// figure has three significant digits.
func figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	if math.Abs(rounded) >= 1000 {
		return humanize.Comma(int64(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func spread(values []float64, unit string) string {
	if len(values) == 1 {
		return figure(values[0]) + unit
	}
	return fmt.Sprintf("%s%s (%s to %s)", figure(median(values)), unit, figure(slices.Min(values)), figure(slices.Max(values)))
}

func (t target) line(r *row) string {
	theirs, ratio, aim, unit := "", "", "", t.unit
	if t.against != "" {
		theirs, ratio, unit = t.against+": "+spread(r.Theirs, t.unit), spread(r.judged(), ""), ""
	}
	if t.goal != (goal{}) {
		sign, verdict := "≥", "met"
		if t.goal.atMost {
			sign = "≤"
		}
		if !t.goal.metBy(median(r.judged())) {
			verdict = "**not met**"
		}
		aim = fmt.Sprintf("%s %s%s, %s", sign, figure(t.goal.bound), unit, verdict)
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s |", t.work, r.Size, spread(r.Ours, t.unit), theirs, ratio, aim)
}

func TestARowIsJudgedByTheMedianOfItsRoundsRatios(t *testing.T) {
	r := &row{Size: "9 jobs", Ours: []float64{10, 12345, 30}, Theirs: []float64{5, 12345, 3}}
	const figures = "| work | 9 jobs | 30/s (10 to 12,300) | peer: 5/s (3 to 12,300) | 2 (1 to 10) | "
	for goal, want := range map[goal]string{
		atLeast(2): "≥ 2, met |", atLeast(3): "≥ 3, **not met** |", atMost(2): "≤ 2, met |", atMost(1.5): "≤ 1.5, **not met** |",
	} {
		testenv.WantEqual(t, target{"id", "work", "/s", "peer", goal}.line(r), figures+want)
	}
}
