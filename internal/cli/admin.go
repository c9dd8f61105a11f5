package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/admin"
	"gridgate/internal/config"
)

// adminCall is one run of an admin verb.
type adminCall struct {
	admin.Client
	args   []string
	filter federation.Filter
	asJSON bool
	out    io.Writer
}

func adminCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "admin -c FILE VERB",
		Short:   "Look after the gateway on this host, and its store",
		Example: "  gridgate admin -c site/gridgate.yaml backends",
	}
	needsVerb(cmd)
	file, call := configFlag(cmd), &adminCall{}
	cmd.PersistentFlags().BoolVar(&call.asJSON, "json", false, "print JSON")
	verb := func(use, short, example string, args cobra.PositionalArgs, run func(context.Context) error) *cobra.Command {
		sub := &cobra.Command{Use: use, Short: short, Example: "  gridgate admin -c site/gridgate.yaml " + example, Args: args}
		sub.RunE = func(sub *cobra.Command, args []string) error {
			socket, err := config.FindAdminSocket(*file)
			if err != nil {
				return err
			}
			call.Socket, call.args, call.out = socket, args, sub.OutOrStdout()
			return run(sub.Context())
		}
		cmd.AddCommand(sub)
		return sub
	}
	jobs := verb("jobs", "List everybody's jobs", "jobs --backend here --unfinished", cobra.NoArgs, call.jobs)
	jobs.Flags().BoolVar(&call.filter.Unfinished, "unfinished", false, "leave out jobs that have ended")
	cancel := verb("cancel [ID...]", "Cancel jobs by id, owner or backend", "cancel --owner /DC=org/DC=example/CN=bob", cobra.ArbitraryArgs, call.cancel)
	for _, filtered := range []*cobra.Command{jobs, cancel} {
		filtered.Flags().StringVar(&call.filter.Owner, "owner", "", "only the jobs of this `DN` or user name")
		filtered.Flags().StringVar(&call.filter.Backend, "backend", "", "only the jobs on the backend of this `NAME`")
	}
	verb("job ID", "Show one job with its history", "job 1l3kq8e2p0a-9ck2v7ha", cobra.ExactArgs(1), call.job)
	verb("backends", "Show each backend's health and slots", "backends --json", cobra.NoArgs, call.backends)
	verb("replicas", "Show the running replicas, and which backends each drives", "replicas", cobra.NoArgs, call.replicas)
	verb("drain NAME", "Keep new jobs off a backend, and let those that it has run on", "drain cluster", cobra.ExactArgs(1), call.drain(true))
	verb("resume NAME", "Bring back a backend that is drained or set aside", "resume cluster", cobra.ExactArgs(1), call.drain(false))
	verb("whois DN|FILE|TOKEN", "Explain how a name, a token, or the proxy or token in a file is mapped", "whois /tmp/x509up_u1000", cobra.ExactArgs(1), call.whois)
	verb("leases", "List the pool accounts that are taken", "leases", cobra.NoArgs, call.leases)
	verb("release ACCOUNT", "Free a pool account for another identity, once you have emptied its home", "release testvo007", cobra.ExactArgs(1), call.release)
	addStoreVerbs(verb, file, call)
	addConsoleVerb(verb, call)
	var report usageReport
	sums := verb("usage", "Sum or export what everybody's jobs have used", "usage --by vo,month", cobra.NoArgs, func(ctx context.Context) error {
		return report.print(ctx, call.Usage, call.out, call.asJSON)
	})
	sums.Long, report = sums.Short+".\n\n"+usageHelp, addUsageFlags(sums, "user")
	return cmd
}

func (c *adminCall) jobs(ctx context.Context) error {
	jobs, err := c.Jobs(ctx, c.filter)
	if err != nil {
		return err
	}
	return printJobs(c.out, jobs, c.asJSON)
}

func (c *adminCall) cancel(ctx context.Context) error {
	if (len(c.args) > 0) == (c.filter != federation.Filter{}) {
		return usageError("name the jobs either by id, or with --owner or --backend")
	}
	selection := admin.Selection{Filter: c.filter}
	for _, id := range c.args {
		selection.IDs = append(selection.IDs, job.ID(id))
	}
	result, err := c.Cancel(ctx, selection)
	if err != nil {
		return err
	}
	if err := printJobs(c.out, result.Jobs, c.asJSON); err != nil {
		return err
	}
	return result.Err()
}

func (c *adminCall) job(ctx context.Context) error {
	j, err := c.Job(ctx, job.ID(c.args[0]))
	if err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.out, j)
	}
	rows := [][]string{
		{"id", string(j.ID)}, {"name", j.Name}, {"state", string(j.State)}, {"reason", j.Reason}, {"exit code", exitText(j.ExitCode)},
		{"owner", j.Owner}, {"account", j.Account}, {"front", j.Front}, {"backend", j.Backend}, {"session", j.Session},
		{"executable", j.Spec.Executable}, {"arguments", fmt.Sprintf("%q", j.Spec.Arguments)}, {"slots", strconv.Itoa(j.Spec.SlotCount())},
	}
	for i, attempt := range j.Attempts {
		text := strings.TrimSpace(attempt.Backend + " " + attempt.Handle)
		if attempt.Failure != nil {
			text += ": " + attempt.Failure.Message
		}
		rows = append(rows, []string{fmt.Sprintf("attempt %d", i+1), text})
	}
	for _, event := range j.History {
		rows = append(rows, []string{event.Time.Local().Format(time.DateTime), string(event.State)})
	}
	return printTable(c.out, rows)
}

func (c *adminCall) backends(ctx context.Context) error {
	site, err := c.Site(ctx)
	if err != nil {
		return err
	}
	return c.printSite(site)
}

func (c *adminCall) replicas(ctx context.Context) error {
	replicas, err := c.Replicas(ctx)
	if err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.out, replicas)
	}
	rows := [][]string{{"NAME", "HOST", "STARTED", "LEADS", "DRIVES"}}
	for _, r := range replicas {
		rows = append(rows, []string{r.Name, r.Host, r.Started.Local().Format(time.DateTime), map[bool]string{true: "yes", false: "no"}[r.Leads], strings.Join(r.Drives, ",")})
	}
	return printTable(c.out, rows)
}

func (c *adminCall) drain(drained bool) func(context.Context) error {
	return func(ctx context.Context) error {
		site, err := c.Drain(ctx, admin.Drainage{Backend: c.args[0], Drained: drained})
		if err != nil {
			return err
		}
		return c.printSite(site)
	}
}

func kept(offers federation.OfferRecord) string {
	switch text := fmt.Sprintf("%d of %d", offers.Kept, offers.Claimed); offers.Claimed {
	case 0:
		return "-"
	case offers.Kept:
		return text
	default:
		return fmt.Sprintf("%s, else %.0fs late", text, offers.LateSeconds)
	}
}

func (c *adminCall) printSite(site federation.Snapshot) error {
	if c.asJSON {
		return printJSON(c.out, site.Backends)
	}
	rows := [][]string{{"NAME", "TYPE", "HEALTH", "SLOTS", "FREE", "OFFERS KEPT", "REASON"}}
	for _, b := range site.Backends {
		if b.Drained {
			b.Health += ",drained"
		}
		rows = append(rows, []string{b.Name, b.Type, string(b.Health), strconv.Itoa(b.Total), strconv.Itoa(b.Free), kept(b.Offers), b.Reason})
	}
	if err := printTable(c.out, rows); err != nil {
		return err
	}
	_, err := fmt.Fprintln(c.out, "\n"+slotsLine(site.Slots))
	return err
}
