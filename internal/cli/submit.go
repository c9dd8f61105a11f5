package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"
	"github.com/spf13/cobra"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/internal/api"
	"gridgate/translators"
)

type submitOptions struct {
	wait   bool
	key    string
	wishes wishFlags
	array  *arrayFlags
	best   bool
}

func submitCommand() *cobra.Command {
	var options submitOptions
	cmd := &cobra.Command{
		Use:   "submit URL FILE...",
		Short: "Submit a job in any description language, and print its id",
		Long: `FILE may be - for standard input. An input with a relative URL is uploaded from FILE's folder, and so are the
executable and stdin if they are found there. With --wait, an output with a relative URL is fetched to that folder,
and the exit status is 0 only if every job finished with the exit code 0. A sweep shows a progress bar, and an
output that has the same name in several members goes to ID/N/ in that folder.

Jobs that are submitted at once and name a reservation start together, or not at all.`,
		Example: "  gridgate submit " + exampleSite + " job.jsdl --wait\n  gridgate submit " + exampleSite + " ocean.jsdl air.jsdl --reservation ID",
		Args:    cobra.MinimumNArgs(2),
	}
	cmd.Flags().BoolVar(&options.wait, "wait", false, "wait until the job has ended")
	cmd.Flags().StringVar(&options.key, "key", "", "make a repeat with the same `KEY` return the first job")
	options.wishes, options.array = addWishFlags(cmd), addArrayFlags(cmd)
	addBestOfferFlag(cmd, &options.best)
	return onSite(delegating(cmd), func(ctx context.Context, c *siteCall) error { return c.submit(ctx, options) })
}

func (c *siteCall) submit(ctx context.Context, options submitOptions) error {
	parcels, err := c.readParcels(options)
	if err != nil {
		return err
	}
	for i, p := range parcels {
		key := options.key
		if key != "" && i > 0 {
			key += "#" + strconv.Itoa(i)
		}
		if options.best {
			err = c.claimBest(ctx, p)
		}
		if err == nil {
			err = c.send(ctx, p, key)
		}
		if err != nil {
			c.abandonParts(ctx, parcels[:i], parcels[i:])
			return err
		}
		switch {
		case !c.asJSON:
			_, err = fmt.Fprintln(c.out, p.activity)
		case options.wait:
			c.note("submitted %s", p.activity)
		default:
			err = printJSON(c.out, named{job.ID(p.activity)})
		}
		if err != nil {
			return err
		}
	}
	if !options.wait {
		return nil
	}
	return c.awaitAll(ctx, parcels)
}

// abandonParts cancels the jobs that would wait in vain for those that were not sent.
func (c *siteCall) abandonParts(ctx context.Context, sent, unsent []*parcel) {
	for _, p := range sent {
		if p.multiJob != "" && slices.ContainsFunc(unsent, func(other *parcel) bool { return other.multiJob == p.multiJob }) {
			c.abandon(ctx, p.activity)
		}
	}
}

// readParcels checks every job of every file before the first is sent.
func (c *siteCall) readParcels(options submitOptions) ([]*parcel, error) {
	var specs []*job.Spec
	var folders []string
	// documents holds a job's own JSDL, for as long as that says all.
	var documents []*etree.Element
	for _, file := range c.args {
		description, err := readDescription(file, c.in, translators.RSLOptions{Unique: "_" + rand.Text()}, options.array)
		if description.Document != nil && job.HasCode(err, job.Unsupported) && !options.wishes.given() && len(c.args) == 1 {
			return []*parcel{{definition: description.Document}}, nil // the site may know more of JSDL than we do
		}
		if err != nil {
			return nil, err
		}
		api.WithoutGASS(description)
		for _, spec := range description.Specs {
			if err := options.wishes.apply(&spec); err != nil {
				return nil, err
			}
			folder, document := filepath.Dir(file), description.Document
			if addLocalInputs(&spec, folder) || options.wishes.given() {
				document = nil
			}
			specs, folders, documents = append(specs, &spec), append(folders, folder), append(documents, document)
		}
	}
	if err := options.tie(specs); err != nil {
		return nil, err
	}
	parcels := make([]*parcel, len(specs))
	for i, spec := range specs {
		p, err := newParcel(*spec, folders[i])
		if err != nil {
			return nil, err
		}
		if parcels[i], p.multiJob = p, spec.Wishes.Together.Name; documents[i] != nil && !p.redirected && p.multiJob == "" {
			p.definition, p.extensions = documents[i], nil
		}
	}
	return parcels, nil
}

func (o *submitOptions) tie(specs []*job.Spec) error {
	if len(specs) > 1 && len(*o.wishes["Together"]) > 0 {
		return usageError("--together gives one job its place, and there are %d", len(specs))
	}
	api.StartTogether(o.key, specs)
	return nil
}

func (c *siteCall) awaitAll(ctx context.Context, parcels []*parcel) (outcome error) {
	for _, p := range parcels {
		bar, interval := newProgressBar(c.progress), time.Minute
		if p.swept != nil || p.staged {
			interval = outputInterval
		}
		summary, err := c.follow(ctx, p.activity, interval, func(latest job.Summary) error {
			bar.show(latest, time.Now())
			return nil
		})
		if bar.end(); err != nil {
			return fmt.Errorf("the wait ended, and job %s goes on: %w", p.activity, err)
		}
		if !c.asJSON {
			c.note("%s", ending(summary))
		} else if err := printJSON(c.out, summary); err != nil {
			return err
		}
		if !succeeded(summary) {
			outcome = exitStatus(exitFailed)
		}
		if complete, err := c.fetchOutputs(ctx, p, summary); err != nil {
			return err
		} else if !complete {
			outcome = exitStatus(exitFailed)
		}
	}
	return outcome
}

// follow waits for a job's end. It calls meanwhile at every interval, and after the end.
func (c *siteCall) follow(ctx context.Context, activity client.Activity, interval time.Duration, meanwhile func(job.Summary) error) (job.Summary, error) {
	for {
		summary, err := persist(ctx, c, func() (job.Summary, error) {
			summary, err := c.Await(ctx, activity, interval)
			if err == nil {
				err = meanwhile(summary)
			}
			return summary, err
		})
		if err != nil || summary.State.Final() {
			return summary, err
		}
	}
}

func ending(summary job.Summary) string {
	text := fmt.Sprintf("job %s %s", summary.ID, summary.State)
	if summary.ExitCode != nil {
		text += " with the exit code " + exitText(summary.ExitCode)
	}
	if summary.Reason != "" {
		text += ": " + summary.Reason
	}
	return text
}
