package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"gridgate/bes/client"
	"gridgate/federation/job"
)

func rerunCommand() *cobra.Command {
	return onSite(&cobra.Command{
		Use: "rerun URL ID...", Short: "Run failed jobs again, or the failed members of a sweep",
		Long:    "A job keeps its id and its files. One that exited with a code other than 0 counts as failed.",
		Example: "  gridgate rerun " + exampleJob, Args: cobra.MinimumNArgs(2),
	}, func(ctx context.Context, c *siteCall) error {
		results, err := c.Restart(ctx, c.activities()...)
		if err != nil {
			return err
		}
		return c.printDone("restarted", results)
	})
}

// explained is a job with each backend's reason.
type explained struct {
	job.Summary
	Why []job.Verdict `json:"why"`
}

func (c *siteCall) printWhy(ctx context.Context, results []client.Result) error {
	jobs, outcome := c.sift(results)
	all, rows := []explained{}, [][]string{{"ID", "BACKEND", "CHOSEN", "REASON"}}
	for _, j := range jobs {
		verdicts, err := c.Why(ctx, client.Activity(j.ID))
		if err != nil {
			return fmt.Errorf("%s: %w", j.ID, err)
		}
		all = append(all, explained{j, verdicts})
		for _, v := range verdicts {
			rows = append(rows, []string{string(j.ID), v.Backend, map[bool]string{true: "yes", false: "no"}[v.Chosen], v.Reason})
		}
	}
	if c.asJSON {
		return errors.Join(printJSON(c.out, all), outcome)
	}
	if len(jobs) == 0 {
		return outcome
	}
	err := printJobs(c.out, jobs, false)
	fmt.Fprintln(c.out)
	return errors.Join(err, printTable(c.out, rows), outcome)
}
