package speed_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gridgate/internal/testenv"
)

const (
	// rowsFile holds every row as it was last published, so that a run of some leaves the others.
	rowsFile             = "testdata/rows.json"
	pageFile, plotFile   = "../../../docs/performance.md", "../../../docs/performance.svg"
	tableStart, tableEnd = "<!-- make bench writes from here -->\n", "<!-- to here -->\n"
)

func machine(t testing.TB) string {
	var system unix.Utsname
	var memory unix.Sysinfo_t
	testenv.Check(t, cmp.Or(unix.Uname(&system), unix.Sysinfo(&memory)))
	processor := runtime.GOARCH
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(testenv.Must(os.ReadFile("/proc/cpuinfo"))); m != nil {
		processor = string(m[1])
	}
	fileSystem, _ := exec.Command("findmnt", "-no", "FSTYPE", "-T", os.TempDir()).Output()
	return fmt.Sprintf("%d cores (%s), %.0f GB, %s, Linux %s, %s", runtime.NumCPU(), processor, float64(memory.Totalram)*float64(memory.Unit)/(1<<30),
		cmp.Or(strings.TrimSpace(string(fileSystem)), "an unknown file system"), regexp.MustCompile(`^\d+\.\d+`).Find(system.Release[:]), runtime.Version())
}

func published(t testing.TB) (rows map[string]*row) {
	testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile(rowsFile)), &rows))
	return rows
}

func (r *row) publish(b *testing.B, id string) {
	if len(r.Ours) < leastRounds {
		b.Errorf("%s is not published, since it has fewer than %d rounds", id, leastRounds)
		return
	}
	rows := published(b)
	rows[id] = r
	testenv.Check(b, os.WriteFile(rowsFile, append(testenv.Must(json.MarshalIndent(rows, "", " ")), '\n'), 0o644))
	testenv.Check(b, os.WriteFile(pageFile, []byte(page(b, rows)), 0o644))
	plot(b, rows)
}

// page is the page as it stands, with its table made from the rows.
func page(t testing.TB, rows map[string]*row) string {
	before, rest, _ := strings.Cut(string(testenv.Must(os.ReadFile(pageFile))), tableStart)
	_, after, found := strings.Cut(rest, tableEnd)
	if !found {
		t.Fatalf("%s has lost the marks around its table", pageFile)
	}
	var machines []string
	var table strings.Builder
	for _, target := range targets {
		r := rows[target.id]
		if r == nil {
			fmt.Fprintf(&table, "| %s | | not measured | | | |\n", target.work)
			continue
		}
		if fmt.Fprintln(&table, target.line(r)); !slices.Contains(machines, r.Machine) {
			machines = append(machines, r.Machine)
		}
	}
	if len(machines) > 0 {
		fmt.Fprintf(&table, "\nMeasured on %s.\n\n![Each row as a multiple of its target](%s)\n", strings.Join(machines, "; and on "), filepath.Base(plotFile))
	}
	return before + tableStart + "| Work | Size | gridgate | Against | Ratio | Target |\n|---|---|---|---|---|---|\n" + table.String() + tableEnd + after
}

const plotScript = `set terminal svg size 820,%d background "white" font "sans-serif,13"
set output %q
$rows << END
%sEND
set xlabel "times better than the target: median and range"; set logscale x 2; set xrange [1./%[4]d/1.2:%[4]d*1.2]
set xtics ("≤ 1/%[4]d" 1./%[4]d, "1/4" .25, "1/2" .5, "1" 1, "2" 2, "4" 4, "≥ %[4]d" %[4]d); set ytics scale 0
set yrange [%[5]d-0.3:-0.7]; set grid; unset key; set lmargin 42
set arrow from 1, graph 0 to 1, graph 1 nohead linewidth 2
colour(margin) = margin >= 1 ? 0x0072b2 : 0xd55e00
plot $rows using 3:0:($4-$3):(0):(colour($2)):ytic(1) with vectors nohead linewidth 2 linecolor rgb variable, \
     $rows using 2:($0-0.3):(0):(0.6):(colour($2)) with vectors nohead linewidth 6 linecolor rgb variable
`

func plot(b *testing.B, rows map[string]*row) {
	const widest = 8
	var lines []string
	for _, t := range targets {
		if rows[t.id] == nil || t.goal == (goal{}) {
			continue
		}
		margin := func(value float64) float64 {
			if value = max(value, 0) / t.goal.bound; t.goal.atMost {
				value = 1 / value
			}
			return min(max(value, 1.0/widest), widest)
		}
		values := rows[t.id].judged()
		lines = append(lines, fmt.Sprintf("%q %g %g %g\n", t.work, margin(median(values)), margin(slices.Min(values)), margin(slices.Max(values))))
	}
	if len(lines) == 0 {
		return
	}
	gnuplot := exec.Command(testenv.Program(b, "gnuplot", "gnuplot-nox"))
	gnuplot.Stdin = strings.NewReader(fmt.Sprintf(plotScript, 90+22*len(lines), plotFile, strings.Join(lines, ""), widest, len(lines)))
	if output, err := gnuplot.CombinedOutput(); err != nil {
		b.Fatalf("gnuplot: %v: %s", err, output)
	}
}

func TestThePageShowsWhatWasMeasured(t *testing.T) {
	want := page(t, published(t))
	if *publish {
		testenv.Check(t, os.WriteFile(pageFile, []byte(want), 0o644))
	}
	testenv.WantEqual(t, string(testenv.Must(os.ReadFile(pageFile))), want)
}
