package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/spf13/cobra"

	"gridgate/bes/client"
	"gridgate/federation/job"
)

const (
	exampleSite = "https://localhost:8443"
	exampleJob  = exampleSite + " 1l3kq8e2p0a-9ck2v7ha"
	// outageLimit is how long a waiting command bears with a site that does not answer.
	outageLimit = 5 * time.Minute
)

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list URL", Short: "List your jobs, oldest first", Example: "  gridgate list " + exampleSite + " --json", Args: cobra.ExactArgs(1),
	}
	members := cmd.Flags().Bool("members", false, "list each sweep's members too")
	return onSite(cmd, func(ctx context.Context, c *siteCall) error { return c.list(ctx, *members) })
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status URL ID...", Short: "Show the state of jobs", Example: "  gridgate status " + exampleJob, Args: cobra.MinimumNArgs(2),
	}
	members := cmd.Flags().Bool("members", false, "show each sweep's members too")
	why := cmd.Flags().Bool("why", false, "say of each backend why it was or was not chosen")
	return onSite(cmd, func(ctx context.Context, c *siteCall) error { return c.status(ctx, *members, *why) })
}

func cancelCommand() *cobra.Command {
	return onSite(&cobra.Command{
		Use: "cancel URL ID...", Short: "Cancel jobs, and keep their files", Example: "  gridgate cancel " + exampleJob, Args: cobra.MinimumNArgs(2),
	}, cancelAtSite)
}

func cleanCommand() *cobra.Command {
	return onSite(&cobra.Command{
		Use: "clean URL ID...", Short: "Remove jobs that have ended, with their files", Example: "  gridgate clean " + exampleJob,
		Args: cobra.MinimumNArgs(2),
	}, cleanAtSite)
}

func infoCommand() *cobra.Command {
	return onSite(&cobra.Command{
		Use: "info URL", Short: "Show a site's slots and backends", Example: "  gridgate info " + exampleSite, Args: cobra.ExactArgs(1),
	}, infoAtSite)
}

func (c *siteCall) list(ctx context.Context, members bool) error {
	activities, err := c.List(ctx)
	if err != nil {
		return err
	}
	results, err := c.Statuses(ctx, activities...)
	if err == nil && members {
		results, err = c.withMembers(ctx, results)
	}
	if err != nil {
		return err
	}
	// A job may have expired since it was listed.
	return c.printResults(slices.DeleteFunc(results, func(r client.Result) bool { return job.HasCode(r.Err, job.NotFound) }))
}

func (c *siteCall) status(ctx context.Context, members, why bool) error {
	results, err := c.Statuses(ctx, c.activities()...)
	if err == nil && members {
		results, err = c.withMembers(ctx, results)
	}
	if err != nil {
		return err
	}
	if why {
		return c.printWhy(ctx, results)
	}
	return c.printResults(results)
}

func cancelAtSite(ctx context.Context, c *siteCall) error {
	cancels, err := c.Terminate(ctx, c.activities()...)
	if err != nil {
		return err
	}
	results, err := c.Statuses(ctx, c.activities()...)
	if err != nil {
		return err
	}
	for i, cancel := range cancels {
		if cancel.Err != nil {
			results[i] = cancel
		}
	}
	return c.printResults(results)
}

// named is how a command that knows no more than a job's id prints it in JSON.
type named struct {
	ID job.ID `json:"id"`
}

func cleanAtSite(ctx context.Context, c *siteCall) error {
	results, err := c.Clean(ctx, c.activities()...)
	if err != nil {
		return err
	}
	return c.printDone("removed", results)
}

// printDone lists the jobs to which something was done.
func (c *siteCall) printDone(verb string, results []client.Result) error {
	jobs, outcome := c.sift(results)
	done := []named{}
	for _, j := range jobs {
		if done = append(done, named{j.ID}); !c.asJSON {
			fmt.Fprintln(c.out, verb, j.ID)
		}
	}
	if c.asJSON {
		return errors.Join(printJSON(c.out, done), outcome)
	}
	return outcome
}

// sift reports the results that are errors. If there are any, the command is to fail once it has printed the rest.
func (c *siteCall) sift(results []client.Result) (jobs []job.Summary, outcome error) {
	for _, result := range results {
		if result.Err != nil {
			c.note("%s: %v", result.ID, result.Err)
			outcome = exitStatus(exitFailed)
		} else {
			jobs = append(jobs, result.Summary)
		}
	}
	return jobs, outcome
}

func (c *siteCall) printResults(results []client.Result) error {
	jobs, outcome := c.sift(results)
	if len(jobs) == 0 && outcome != nil && !c.asJSON {
		return outcome
	}
	if err := printJobs(c.out, jobs, c.asJSON); err != nil {
		return err
	}
	return outcome
}

func infoAtSite(ctx context.Context, c *siteCall) error {
	site, err := c.Site(ctx)
	if err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.out, site)
	}
	size := fmt.Sprintf("%d CPUs; %d jobs", site.CPUs, site.Jobs)
	if site.Slots != nil {
		size = slotsLine(*site.Slots)
	}
	if !site.Accepting {
		size += "; closed to new jobs"
	}
	fmt.Fprintf(c.out, "%s: %s\n", printable(site.Name), size)
	rows := [][]string{{"BACKEND", "TYPE", "HEALTH", "FREE", "TOTAL"}}
	for _, b := range site.Backends {
		free := ""
		if site.Slots != nil {
			free = strconv.Itoa(b.Free)
		}
		rows = append(rows, []string{b.Name, b.Type, b.Health, free, strconv.Itoa(b.Total)})
	}
	return printTable(c.out, rows)
}

// persist repeats a question that gets no answer, since a job outlives a restart of its site.
func persist[T any](ctx context.Context, c *siteCall, ask func() (T, error)) (T, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 3*time.Second
	var told bool
	return backoff.Retry(ctx, func() (T, error) {
		answer, err := ask()
		if refusal, ok := errors.AsType[*job.Error](err); ok && refusal.Code != job.Internal {
			return answer, backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(outageLimit), backoff.WithNotify(func(err error, _ time.Duration) {
		if !told {
			c.note("%v; trying again", err)
		}
		told = true
	}))
}
