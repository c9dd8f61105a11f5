package experiments_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/gridengine"
	"gridgate/internal/testbed/slurm"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
)

var (
	hiddenJobs   = flag.Int("hidden.jobs", 24, "the jobs in each run of TestAdaptersAgainstGateway")
	hiddenRounds = flag.Int("hidden.rounds", 1, "its rounds, which run side by side on sites of their own")
	hiddenLength = flag.Duration("hidden.length", time.Second, "how long each of its jobs sleeps")
)

// The last two sites are those that a second gateway hides.
var siteNames = []string{"fork", "gridengine", "slurm", "ssh"}

const unlikeSlots = 2 + 6 + 8 + 4

func startUnlikeSites(t *testing.T) []config.Backend {
	cell, cluster, host := gridengine.StartWith(t, 6), slurm.StartWith(t, 8), sshd.Start(t)
	sites := []config.Backend{
		{Type: config.Fork, Slots: new(2)},
		{Type: config.GridEngine, Cluster: config.Cluster{ToolsDir: cell.BinDir, ToolsEnv: cell.Env}},
		{Type: config.Slurm, Cluster: config.Cluster{ToolsEnv: cluster.Env}},
		{Type: config.SSH, Slots: new(4), Cluster: config.Cluster{SSH: &config.Login{
			Host: host.Address, User: host.User, Key: host.KeyFile, KnownHosts: host.KnownHosts,
		}}},
	}
	for i, name := range siteNames {
		sites[i].Name, sites[i].Env = name, map[string]string{"SITE": name}
	}
	return sites
}

// yield is what one site, or all, did in one run.
type yield struct {
	jobs    int
	perHour float64
	// waited sums the times from a job's submission to its program's start.
	waited time.Duration
}

// whole names all sites together.
const whole = "all"

// round has each site's yields when all are direct, and when two are hidden.
type round struct{ direct, hidden map[string]yield }

func TestAdaptersAgainstGateway(t *testing.T) {
	t.Parallel()
	rounds := make([]round, *hiddenRounds)
	var running sync.WaitGroup
	for i := range rounds {
		running.Go(func() { t.Run(fmt.Sprint("round ", i+1), func(t *testing.T) { rounds[i] = runRound(t) }) })
		if i+1 < len(rounds) {
			time.Sleep(*hiddenLength / time.Duration(len(rounds))) // so that the rounds' jobs do not end at the same moments
		}
	}
	if running.Wait(); rounds[0].hidden == nil {
		t.Skip("no round was completed")
	}
	reportRounds(t, rounds)
}

func runRound(t *testing.T) (r round) {
	sites := startUnlikeSites(t)
	direct := rig.Start(t, audited, rig.Backends(sites...))
	r.direct = runBag(t, direct)
	direct.Stop()

	lower := direct.Sibling(audited, rig.Believes(direct.Stranger), rig.Backends(sites[2:]...))
	r.hidden = runBag(t, direct.Sibling(audited, rig.Backends(sites[0], sites[1], config.Backend{
		Name: "gateway", Type: config.WSGRAM,
		Grid: config.Grid{URL: lower.URL, InfoURL: lower.URL, FactoryType: "GW", Credential: direct.Stranger.ProxyFile},
	})))
	if passed, ran := len(lower.Records()), r.hidden["slurm"].jobs+r.hidden["ssh"].jobs; passed != ran || ran == 0 {
		t.Errorf("%d jobs passed the second gateway, and %d ran behind it", passed, ran)
	}
	return r
}

// runBag goes by what the jobs themselves say, so that no gateway's lateness can hide its own cost.
func runBag(t *testing.T, top *rig.Gateway) map[string]yield {
	top.AwaitSlots(unlikeSlots, unlikeSlots)
	began, script := time.Now(), fmt.Sprintf("echo $SITE $(date +%%s%%N); sleep %f", hiddenLength.Seconds())
	submit(t, top, *hiddenJobs, func(int) *job.Spec {
		return &job.Spec{Executable: "/bin/sh", Arguments: []string{"-c", script}, Stdout: "out"}
	})
	jobs := awaitAll(t, top, *hiddenJobs, *hiddenLength+rig.Patience)
	yields := map[string]yield{whole: {perHour: float64(len(jobs)) / time.Since(began).Hours()}}
	slept := map[string][]span{}
	for _, j := range jobs {
		var site string
		var nanoseconds int64
		testenv.Must(fmt.Sscan(top.Read(j.ID, "out"), &site, &nanoseconds))
		if !slices.Contains(siteNames, site) {
			t.Errorf("job %s ran at %q", j.ID, site)
		}
		started := time.Unix(0, nanoseconds)
		slept[site] = append(slept[site], span{started, started.Add(*hiddenLength)})
		for _, name := range []string{site, whole} {
			y := yields[name]
			yields[name] = yield{y.jobs + 1, y.perHour, y.waited + started.Sub(j.Submitted)}
		}
	}
	// A site's rate is taken while there is work for it, and counts a job that is under way by the part that it has done.
	window := span{began, drained(top)}
	for _, name := range siteNames {
		y := yields[name]
		y.perHour = meanBusy(slept[name], window) / hiddenLength.Hours()
		yields[name] = y
	}
	return yields
}

const hiddenPlot = `set style data histograms; set style fill solid 0.8 noborder; set key top left; set grid ytics
set ylabel "jobs an hour"; set yrange [0:*]; set xtics scale 0
plot $data using 2:xtic(1) title "all direct", "" using 3 title "slurm and ssh behind a second gateway"
`

func reportRounds(t *testing.T, rounds []round) {
	var report, data strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "site\tshare\thidden\tjobs/h\thidden\twait\thidden\tloss\tin each round")
	for _, name := range append(siteNames, whole) {
		var direct, hidden yield
		var losses []string
		for _, r := range rounds {
			direct, hidden = direct.plus(r.direct[name]), hidden.plus(r.hidden[name])
			losses = append(losses, loss(r.direct[name], r.hidden[name]))
		}
		n := float64(len(rounds))
		share := func(y yield) float64 { return 100 * float64(y.jobs) / n / float64(*hiddenJobs) }
		fmt.Fprintf(table, "%s\t%.1f%%\t%.1f%%\t%.1f\t%.1f\t%.1f s\t%.1f s\t%s\t%s\n", name, share(direct), share(hidden),
			direct.perHour/n, hidden.perHour/n, direct.meanWait(), hidden.meanWait(), loss(direct, hidden), strings.Join(losses, " "))
		if name != whole {
			fmt.Fprintf(&data, "%s %.1f %.1f\n", name, direct.perHour/n, hidden.perHour/n)
		}
	}
	testenv.Check(t, table.Flush())
	t.Logf("each figure with all sites direct, and then with two hidden:\n%s", &report)
	plot(t, "experiments-hidden.svg", 340, data.String(), hiddenPlot)
}

func (y yield) plus(other yield) yield {
	return yield{y.jobs + other.jobs, y.perHour + other.perHour, y.waited + other.waited}
}

func (y yield) meanWait() float64 { return y.waited.Seconds() / float64(y.jobs) }

func loss(direct, hidden yield) string {
	return fmt.Sprintf("%.2f%%", 100*(1-hidden.perHour/direct.perHour))
}
