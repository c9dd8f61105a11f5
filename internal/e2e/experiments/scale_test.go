package experiments_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

var (
	scaleJobs  = flag.Int("scale.jobs", 24, "the jobs of TestScale")
	scaleSlots = flag.Int("scale.slots", 2, "the slots of each of its four sites")
	scaleUnit  = flag.Duration("scale.unit", 200*time.Microsecond, "its time unit, which was a second in the paper")
)

const scaleSites = 4

func sleepOf(i int) time.Duration { return time.Duration(1800+20*i%3600) * *scaleUnit }

func TestScale(t *testing.T) {
	t.Parallel()
	top, sites := startGRAMSites(t)
	files, slots := startDepot(t), scaleSites**scaleSlots
	longest := 5400 * *scaleUnit
	began := time.Now()
	stop := sync.OnceValue(gauge(top, sites, max(longest/10, 500*time.Millisecond)))
	defer stop()
	submit(t, top, *scaleJobs, func(i int) *job.Spec {
		return &job.Spec{
			Executable: "/bin/sh", Stdout: "out",
			Arguments: []string{"-c", fmt.Sprintf("sleep %f; head -c %d in | cat in -", sleepOf(i).Seconds(), outputBytes-inputBytes)},
			StageIn:   []job.Transfer{{Path: "in", URL: files.urlOf(i)}}, StageOut: []job.Transfer{{Path: "out", URL: files.urlOf(i)}},
		}
	})
	t.Logf("%d jobs were accepted in %s", *scaleJobs, time.Since(began).Round(time.Millisecond))
	awaitAll(t, top, *scaleJobs, longest+rig.Patience)
	readings := stop()
	files.check(t, *scaleJobs)

	var ran []span
	for _, site := range sites {
		ran = append(ran, spansOf(site.Records())...)
	}
	testenv.WantEqual(t, len(ran), *scaleJobs) // none ran twice
	slices.SortFunc(ran, func(a, b span) int { return a.from.Compare(b.from) })
	filled, drainedAt := ran[min(slots, len(ran))-1].from, drained(top)
	t.Logf("the slots were filled after %s, the queue drained after %s, and the last job ended after %s",
		filled.Sub(began), drainedAt.Sub(began), readings[len(readings)-1].at.Sub(began))
	t.Logf("slots busy until the queue drained: %.2f%% once filled, and %.2f%% from the first submission",
		100*meanBusy(ran, span{filled, drainedAt})/float64(slots), 100*meanBusy(ran, span{began, drainedAt})/float64(slots))
	reportCosts(t, readings, ran)
	plotScale(t, changesIn(top.Log()), readings, ran)
}

func startGRAMSites(t *testing.T) (top *rig.Gateway, sites []*rig.Gateway) {
	top = rig.New(t)
	var backends []config.Backend
	for i := range scaleSites {
		site := top.Sibling(audited, rig.Believes(top.Stranger), rig.Backends(rig.Fork("fork", *scaleSlots)))
		sites = append(sites, site)
		backends = append(backends, config.Backend{
			Name: fmt.Sprint("site", i), Type: config.GRAM, Slots: scaleSlots, Poll: config.Duration(5 * time.Minute),
			Grid: config.Grid{URL: site.Gatekeeper, Credential: top.Stranger.ProxyFile, GASSListen: fmt.Sprint("127.0.0.1:", rig.FreePort(t))},
		})
	}
	top.Restart(audited, rig.Backends(backends...))
	top.AwaitSlots(scaleSites**scaleSlots, scaleSites**scaleSlots)
	return top, sites
}

func spansOf(records []usage.Record) (spans []span) {
	for _, r := range records {
		if !r.Started.IsZero() {
			spans = append(spans, span{r.Started, r.Started.Add(time.Duration(r.WallSeconds * float64(time.Second)))})
		}
	}
	return spans
}

func reportCosts(t *testing.T, readings []reading, ran []span) {
	first, last, jobs := readings[0], readings[len(readings)-1], time.Duration(len(ran))
	var wrapping time.Duration
	for i, s := range ran {
		wrapping += s.to.Sub(s.from) - sleepOf(i)
	}
	var peak int64
	for _, r := range readings {
		peak = max(peak, r.memory)
	}
	t.Logf("a job held its slot for %s beyond its sleep", wrapping/jobs)
	t.Logf("CPU for a job: %s in the top gateway, %s in its site's", (last.cpu-first.cpu)/jobs, (last.cpuBelow-first.cpuBelow)/jobs)
	t.Logf("the top gateway: %d MB of memory at most; for a job, %d bytes of disk, of which %d in the store",
		peak/1e6, (last.disk-first.disk)/int64(jobs), (last.store-first.store)/int64(jobs))
}

const scalePlot = `set multiplot layout 5,1
set lmargin 10; set rmargin 24; set key at graph 1.01,1 left top Left reverse samplen 2; set grid; set style data lines; set yrange [0:*]
stats $data using 1 nooutput; set xrange [0:STATS_max]
set ylabel "jobs"; set ytics 2500
plot $data using 1:2 lw 2 title "waiting", "" using 1:($3+$4) lw 2 title "at a site", "" using 1:5 lw 2 title "finished"
set ylabel "slots and jobs"; set ytics 200; set offsets 0, 0, graph 0.1, 0
plot $data using 1:6 lw 2 title "busy slots", "" using 1:3 lw 2 title "staging, queued"
set ylabel "memory, MB"; set ytics 50
plot $data using 1:7 lw 2 title "top gateway"
set ylabel "CPU, cores"; set ytics 0.5
plot $data using 1:8 lw 2 title "top gateway", "" using 1:9 lw 2 title "the four below"
set ylabel "disk, MB"; set ytics 200; set xlabel "minutes"
plot $data using 1:10 lw 2 title "top gateway", "" using 1:11 lw 2 title "its store"
`

func plotScale(t *testing.T, changes []change, readings []reading, ran []span) {
	var table strings.Builder
	states, count := map[job.ID]job.State{}, map[job.State]int{}
	for i, r := range readings[1:] {
		for ; len(changes) > 0 && !changes[0].Time.After(r.at); changes = changes[1:] {
			count[states[changes[0].Job]]--
			count[changes[0].State]++
			states[changes[0].Job] = changes[0].State
		}
		before := readings[i]
		interval := r.at.Sub(before.at).Seconds()
		fmt.Fprintf(&table, "%.2f %d %d %d %d %.1f %d %.2f %.2f %d %d\n", r.at.Sub(readings[0].at).Minutes(),
			count[job.Waiting], count[job.StagingIn]+count[job.Queued]+count[job.StagingOut], count[job.Running], count[job.Finished],
			meanBusy(ran, span{before.at, r.at}), r.memory/1e6, (r.cpu-before.cpu).Seconds()/interval,
			(r.cpuBelow-before.cpuBelow).Seconds()/interval, r.disk/1e6, r.store/1e6)
	}
	plot(t, "experiments-scale.svg", 900, table.String(), scalePlot)
}
