package coallocate_test

import (
	"flag"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

var plotFile = flag.String("plot", "", "where BenchmarkManagersAndDistance puts its SVG, by gnuplot")

// These are the delays in GridARS's published measurement.
const (
	roundTrip   = 186 * time.Millisecond
	prepareTime = 2 * time.Second
	commitTime  = time.Second
)

// distant is a slow manager at the end of a line that delays every byte.
type distant struct {
	backend config.Backend
	oneWay  atomic.Int64
}

func newDistant(b *testing.B, top *rig.Gateway, name string) *distant {
	p, line := newTap(b, top), testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	b.Cleanup(func() { line.Close() })
	p.set(func(s step, answered bool) bool {
		if !answered {
			time.Sleep(map[step]time.Duration{prepare: prepareTime, commit: commitTime}[s])
		}
		return true
	})
	d := &distant{backend: p.backendAt(name, line.Addr().String())}
	go func() {
		for near, err := line.Accept(); err == nil; near, err = line.Accept() {
			far := testenv.Must(net.Dial("tcp", p.address))
			go d.carry(near, far, 0)
			go d.carry(far, near, 2*time.Duration(d.oneWay.Load())) // TCP's own handshake
		}
	}()
	return d
}

func (d *distant) carry(to, from net.Conn, first time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 256)
	go func() {
		defer to.Close()
		for p := range packets {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data) // a failure shows at the other end as a close
		}
	}()
	defer close(packets)
	time.Sleep(first)
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		packets <- packet{slices.Clone(buffer[:n]), time.Now().Add(time.Duration(d.oneWay.Load()))}
	}
}

// startManagers returns a function that times a booking of the first n managers, of which some are far.
func startManagers(b *testing.B, count int) func(n, far int) time.Duration {
	top := rig.New(b)
	var managers []*distant
	var backends []config.Backend
	var names []string
	for i := range count {
		names = append(names, fmt.Sprint("m", i))
		managers = append(managers, newDistant(b, top, names[i]))
		backends = append(backends, managers[i].backend)
	}
	top.Restart(rig.Backends(backends...), serving(top))
	top.AwaitSlots(4*count, 4*count)
	site := top.BES(top.Alice)
	return func(n, far int) time.Duration {
		for i, m := range managers {
			if m.oneWay.Store(0); i < far {
				m.oneWay.Store(int64(roundTrip / 2))
			}
		}
		began := time.Now()
		r := mustCommit(b, site, reserving(tomorrow(names[:n]...)))
		took := time.Since(began)
		mustCommit(b, site, releasing(r.ID))
		return took
	}
}

// BenchmarkCoAllocation times a whole booking, from the client's order until every manager has committed.
func BenchmarkCoAllocation(b *testing.B) {
	book := startManagers(b, 64)
	var few, many time.Duration
	for b.Loop() {
		few, many = few+book(8, 64), many+book(64, 64)
	}
	b.ReportMetric(few.Seconds()/float64(b.N), "s/8-managers")
	b.ReportMetric(float64(few)/float64(b.N)/float64(3*roundTrip+prepareTime+commitTime), "8-managers/floor")
	b.ReportMetric(float64(many)/float64(few), "64/8-managers")
}

const plotScript = `set terminal svg size 640,360 background "white" font "sans-serif,13"
set output %q
set xlabel "managers"; set ylabel "seconds to book"; set yrange [0:5]; set xrange [0.8:8.2]; set grid; set key bottom right
$times << END
%sEND
set style data linespoints; set key title "a round trip of 186 ms on"
plot $times using 1:4 title "all paths", "" using 1:3 title "one path", "" using 1:2 title "no path"
`

// BenchmarkManagersAndDistance books 1 to 8 managers, with the round trip on no path, on one and on all.
func BenchmarkManagersAndDistance(b *testing.B) {
	book := startManagers(b, 8)
	var table strings.Builder
	for b.Loop() {
		table.Reset()
		for n := 1; n <= 8; n++ {
			fmt.Fprintf(&table, "%d %.3f %.3f %.3f\n", n, book(n, 0).Seconds(), book(n, 1).Seconds(), book(n, n).Seconds())
		}
	}
	if b.Log("managers, and seconds with none, one and all far:\n", &table); *plotFile == "" {
		return
	}
	gnuplot := exec.Command(testenv.Program(b, "gnuplot", "gnuplot-nox"))
	gnuplot.Stdin = strings.NewReader(fmt.Sprintf(plotScript, *plotFile, &table))
	if output, err := gnuplot.CombinedOutput(); err != nil {
		b.Fatalf("gnuplot: %v: %s", err, output)
	}
}
