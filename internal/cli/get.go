package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"gridgate/bes/client"
	"gridgate/federation/job"
)

func getCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get URL ID...",
		Short:   "Fetch each job's files into a folder named by its id",
		Long:    "Each member of a sweep gets a folder in the sweep's, named by its number.",
		Example: "  gridgate get " + exampleJob + "\n  gridgate get " + exampleJob + " --file stdout",
		Args:    cobra.MinimumNArgs(2),
	}
	folder := cmd.Flags().StringP("dir", "d", ".", "make the jobs' folders in `DIR`")
	file := cmd.Flags().StringP("file", "f", "", "print only the file at this `PATH` of each job")
	onSite(cmd, func(ctx context.Context, c *siteCall) error { return c.get(ctx, *folder, *file) })
	cmd.MarkFlagsMutuallyExclusive("file", "dir")
	cmd.MarkFlagsMutuallyExclusive("file", "json")
	return cmd
}

// fetched is what get has saved of one job.
type fetched struct {
	ID     job.ID   `json:"id"`
	Folder string   `json:"dir"`
	Files  []string `json:"files"`
}

func (c *siteCall) get(ctx context.Context, folder, file string) error {
	results, err := c.Statuses(ctx, c.activities()...)
	if err == nil {
		results, err = c.withMembers(ctx, results)
	}
	if err != nil {
		return err
	}
	jobs, outcome := c.sift(results)
	all := []*fetched{}
	for _, j := range jobs {
		name, asked := string(j.ID), slices.Contains(c.args, string(j.ID))
		if !asked {
			name = memberFolder(j.ID)
		} else if !j.State.Final() {
			c.note("job %s is %s, so its files may be incomplete", j.ID, j.State)
		}
		if j.Sweep != nil || !asked && !hasBegun(j) {
			continue
		}
		if file != "" {
			err = c.download(ctx, client.Activity(j.ID), file, c.out)
		} else {
			saved := &fetched{ID: j.ID, Folder: filepath.Join(folder, name), Files: []string{}}
			all, err = append(all, saved), c.saveFolder(ctx, saved, ".")
		}
		if err != nil {
			fmt.Fprintf(c.progress, "gridgate: %s: %v\n", j.ID, err)
			outcome = exitStatus(exitFailed)
		}
	}
	if c.asJSON {
		if err := printJSON(c.out, all); err != nil {
			return err
		}
	}
	return outcome
}

// saveFolder copies a folder of the job, and goes on past the files that it cannot have.
func (c *siteCall) saveFolder(ctx context.Context, saved *fetched, folder string) error {
	activity := client.Activity(saved.ID)
	files, err := c.Files(ctx, activity, folder)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(saved.Folder, folder), 0o777); err != nil {
		return err
	}
	var failures []error
	for _, file := range files {
		name := path.Join(folder, file.Name)
		local := filepath.Join(saved.Folder, name)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case file.Special:
			c.note("%s was left out: it is not a plain file of the job", name)
		case file.Dir:
			failures = append(failures, c.saveFolder(ctx, saved, name))
		default:
			if err := c.save(ctx, activity, name, local); err != nil {
				failures = append(failures, err)
			} else if saved.Files = append(saved.Files, name); !c.asJSON {
				fmt.Fprintln(c.out, printable(local))
			}
		}
	}
	return errors.Join(failures...)
}

// save fetches one file. What was at local stays until all of it has come.
func (c *siteCall) save(ctx context.Context, activity client.Activity, name, local string) error {
	if err := os.MkdirAll(filepath.Dir(local), 0o777); err != nil {
		return err
	}
	draft, err := os.OpenFile(filepath.Join(filepath.Dir(local), ".gridgate-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(c.download(ctx, activity, name, draft), draft.Close()); err != nil {
		return fmt.Errorf("fetching %q: %w", name, err)
	}
	return os.Rename(draft.Name(), local)
}

// download shows its progress, unless the file itself goes to the terminal.
func (c *siteCall) download(ctx context.Context, activity client.Activity, name string, to io.Writer) error {
	meter := newTransferMeter(c.progress, name, func() int64 {
		files, _ := c.Files(ctx, activity, path.Dir(name)) // the meter does without a size
		if i := slices.IndexFunc(files, func(file client.File) bool { return file.Name == path.Base(name) }); i >= 0 {
			return files[i].Size
		}
		return -1
	})
	defer meter.end()
	if !isTerminal(to) {
		to = io.MultiWriter(to, meter)
	}
	_, err := c.Download(ctx, activity, name, 0, to)
	return err
}
