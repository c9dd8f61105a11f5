package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/load"
)

// benchPhases are in the order in which they run.
var benchPhases = []string{string(load.Latency), string(load.Accept), string(load.Completion), string(load.Status)}

type bench struct {
	protocol, queue, user            string
	jobs, connections, queries, lone int
	phases                           []string
	asJSON                           bool
}

type benchReport struct {
	URL         string        `json:"url"`
	Protocol    load.Protocol `json:"protocol"`
	Connections int           `json:"connections"`
	Interrupted bool          `json:"interrupted"`
	Phases      []load.Result `json:"phases"`
}

func benchCommand() *cobra.Command {
	b := &bench{}
	cmd := &cobra.Command{
		Use:   "bench URL [-- COMMAND...]",
		Short: "Measure how fast a BES, GRAM or ARC REST service is",
		Long: `Measure how fast a BES, GRAM or ARC REST service is. It runs real jobs, of /bin/true by default, so use it
only on a site that is yours to load. Afterwards, and on Ctrl-C, it cancels and removes them.

The phases:
  latency     lone jobs, one after another, each from its submission to its end
  accept      a burst of jobs, each until the site has acknowledged it
  completion  the same burst, until its jobs have ended
  status      queries about the burst's jobs, one job in each; over GRAM, about one that sleeps

An address with no scheme is a GRAM contact, a URL with /arex is ARC REST, and any other is BES.
Credentials are found as for the other commands. A request that the site puts off is sent again.`,
		Example: "  gridgate bench https://localhost:8443 --jobs 1000\n  gridgate bench https://localhost:8443/arex --phases accept,status\n" +
			"  gridgate bench localhost:2119/jobmanager-fork -- /bin/sleep 1",
		Args: cobra.MinimumNArgs(1),
		RunE: b.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&b.protocol, "protocol", "", "speak this `PROTOCOL`, whatever the URL's shape: bes, gram or arc")
	flags.StringSliceVar(&b.phases, "phases", benchPhases, "run these `PHASES`; completion and status bring accept with them")
	flags.IntVar(&b.jobs, "jobs", 100, "put `N` jobs in the burst")
	flags.IntVar(&b.connections, "connections", 8, "have `N` requests under way at once")
	flags.IntVar(&b.queries, "queries", 1000, "make `N` status queries")
	flags.IntVar(&b.lone, "lone-jobs", 5, "time `N` lone jobs")
	flags.StringVar(&b.queue, "queue", "", "send the jobs to this `QUEUE`")
	flags.StringVar(&b.user, "user", "", userHelp)
	flags.BoolVar(&b.asJSON, "json", false, "print JSON")
	return cmd
}

func (b *bench) check() error {
	if min(b.jobs, b.connections, b.queries, b.lone) < 1 {
		return usageError("--jobs, --connections, --queries and --lone-jobs must each be at least 1")
	}
	if len(b.phases) == 0 {
		return usageError("--phases names no phase")
	}
	for _, phase := range b.phases {
		if !slices.Contains(benchPhases, phase) {
			return usageError("the phase %q is none of latency, accept, completion and status", phase)
		}
	}
	return nil
}

func (b *bench) target(address string, command []string) (t load.Target, err error) {
	t = load.Target{URL: address, Protocol: cmp.Or(load.Protocol(b.protocol), load.ProtocolOf(address)), Job: job.Spec{Executable: "/bin/true"}}
	if len(command) > 0 {
		t.Job.Executable, t.Job.Arguments = command[0], command[1:]
	}
	if b.queue != "" {
		t.Job.Queues = []string{b.queue}
	}
	if t.Login, err = loginOf(b.user); err != nil {
		return t, err
	}
	if t.Protocol != load.GRAM {
		t.URL = withScheme(address)
		if t.Token, err = certs.UserToken(); err != nil {
			return t, err
		}
	}
	if t.Login != nil {
		t.Token = ""
	}
	if !strings.HasPrefix(t.URL, "http://") {
		t.Credential, t.Trust, err = userCredentials(b.user+t.Token == "")
	}
	return t, err
}

func (b *bench) run(cmd *cobra.Command, args []string) error {
	if len(args) > 1 && cmd.ArgsLenAtDash() != 1 {
		return usageError("put -- between the URL and the job's command")
	}
	if err := b.check(); err != nil {
		return err
	}
	target, err := b.target(args[0], args[1:])
	if err != nil {
		return err
	}
	generator, err := load.New(target, b.connections)
	if err != nil {
		return usageError("%v", err)
	}
	ctx, bar := cmd.Context(), newProgressBar(cmd.ErrOrStderr())
	var current load.Phase
	generator.Progress = func(phase load.Phase, done, planned int) {
		bar.draw(fmt.Sprintf("%-10s %s", phase, barOf(&job.Tally{Succeeded: int64(done), Total: int64(planned)})), phase != current, time.Now())
		current = phase
	}
	report := benchReport{URL: target.URL, Protocol: target.Protocol, Connections: b.connections, Phases: b.measure(ctx, generator)}
	if report.Interrupted = ctx.Err() != nil; report.Interrupted {
		bar.end()
		fmt.Fprintln(cmd.ErrOrStderr(), "gridgate: removing the jobs; interrupt again to leave them")
	}
	if cleanup := generator.Clean(context.WithoutCancel(ctx)); cleanup.Planned > 0 {
		report.Phases = append(report.Phases, cleanup)
	}
	bar.end()
	if b.asJSON {
		err = printJSON(cmd.OutOrStdout(), report)
	} else {
		err = report.print(cmd.OutOrStdout())
	}
	if err == nil && (report.Interrupted || slices.ContainsFunc(report.Phases, func(r load.Result) bool { return !r.Whole() })) {
		return exitStatus(exitFailed)
	}
	return err
}

// measure stops after a phase in which nothing succeeded.
func (b *bench) measure(ctx context.Context, generator *load.Generator) (results []load.Result) {
	run := map[load.Phase]func() load.Result{
		load.Latency:    func() load.Result { return generator.Lone(ctx, b.lone) },
		load.Accept:     func() load.Result { return generator.Accept(ctx, b.jobs) },
		load.Completion: func() load.Result { return generator.Complete(ctx) },
		load.Status:     func() load.Result { return generator.Query(ctx, b.queries) },
	}
	needsBurst := slices.ContainsFunc(b.phases, func(name string) bool { return load.Phase(name) != load.Latency })
	for _, name := range benchPhases {
		if !slices.Contains(b.phases, name) && (load.Phase(name) != load.Accept || !needsBurst) {
			continue
		}
		result := run[load.Phase(name)]()
		if results = append(results, result); result.Succeeded == 0 || ctx.Err() != nil {
			break
		}
	}
	return results
}

func (r benchReport) print(w io.Writer) error {
	figure := func(value float64) string { return strconv.FormatFloat(value, 'f', 2, 64) }
	rows, causes := [][]string{{"PHASE", "DONE", "SECONDS", "PER SECOND", "MEDIAN MS", "99% MS"}}, [][]string{{"PHASE", "TIMES", "OUTCOME", "CAUSE"}}
	for _, p := range r.Phases {
		rows = append(rows, []string{
			string(p.Phase), fmt.Sprintf("%d/%d", p.Succeeded, p.Planned), figure(p.Seconds), figure(p.PerSecond), figure(p.MedianMS), figure(p.P99MS),
		})
		for i, counts := range []map[string]int{p.Errors, p.Deferred} {
			for _, cause := range slices.Sorted(maps.Keys(counts)) {
				causes = append(causes, []string{string(p.Phase), strconv.Itoa(counts[cause]), []string{"failed", "deferred"}[i], cause})
			}
		}
	}
	if err := printTable(w, rows); err != nil || len(causes) == 1 {
		return err
	}
	fmt.Fprintln(w)
	return printTable(w, causes)
}
