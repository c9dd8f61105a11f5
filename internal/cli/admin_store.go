package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"gridgate/federation"
	"gridgate/internal/config"
	"gridgate/internal/secret"
	"gridgate/internal/server"
	"gridgate/internal/store/backup"
)

// verbMaker adds a verb to the admin command.
type verbMaker = func(use, short, example string, args cobra.PositionalArgs, run func(context.Context) error) *cobra.Command

func addStoreVerbs(verb verbMaker, file *string, call *adminCall) {
	configured := func(run func(context.Context, *config.Config) error) func(context.Context) error {
		return func(ctx context.Context) error {
			cfg, err := config.Load(*file)
			if err != nil {
				return err
			}
			return run(ctx, cfg)
		}
	}
	verb("backup FILE", "Save the store as of one moment, whether or not the gateway runs",
		"backup /srv/backups/gridgate.backup", cobra.ExactArgs(1), configured(call.backup))
	verb("restore FILE", "Make the store, of either type, from a backup; there must be none yet",
		"restore /srv/backups/gridgate.backup", cobra.ExactArgs(1), configured(call.restore))
	verb("verify [FILE]", "Check that the store, or a backup, is whole and agrees with itself", "verify", cobra.MaximumNArgs(1), configured(call.verify))
}

func describe(c backup.Contents) string {
	return fmt.Sprintf("%d records, %d index entries and %d counters", c.Records, c.Entries, c.Counters)
}

func (c *adminCall) backup(ctx context.Context, cfg *config.Config) error {
	var contents backup.Contents
	if err := backup.Save(c.args[0], contents.Counting(server.Snapshot(ctx, cfg))); err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.out, contents)
	}
	_, err := fmt.Fprintf(c.out, "Saved %s in %s.\nKeep %s too: without it, the credentials in the backup cannot be read.\n",
		describe(contents), c.args[0], cfg.SecretFile)
	return err
}

func (c *adminCall) restore(ctx context.Context, cfg *config.Config) error {
	if info, err := os.Stat(c.args[0]); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file, and a backup is read twice: once to check it", c.args[0])
	}
	var contents backup.Contents
	for _, err := range contents.Counting(backup.Load(c.args[0])) {
		if err != nil {
			return err
		}
	}
	if err := server.Restore(ctx, cfg, backup.Load(c.args[0])); err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.out, contents)
	}
	text := fmt.Sprintf("Restored %s.\n", describe(contents))
	if _, err := os.Stat(cfg.SecretFile); errors.Is(err, fs.ErrNotExist) {
		text += fmt.Sprintf("Put the site's secret_file back at %s before you start the gateway.\n", cfg.SecretFile)
	}
	_, err := fmt.Fprint(c.out, text)
	return err
}

// verification is what verify prints.
type verification struct {
	backup.Contents
	Faults []string `json:"faults"`
}

func (c *adminCall) verify(ctx context.Context, cfg *config.Config) error {
	box, err := secret.Load(cfg.SecretFile)
	if err != nil {
		return err
	}
	snapshot := server.Snapshot(ctx, cfg)
	if len(c.args) > 0 {
		snapshot = backup.Load(c.args[0])
	}
	var found verification
	faults, err := federation.Verify(found.Counting(snapshot), box.Open)
	if err != nil {
		return err
	}
	if found.Faults = append([]string{}, faults...); c.asJSON {
		err = printJSON(c.out, found)
	} else {
		for _, fault := range faults {
			fmt.Fprintln(c.out, fault)
		}
		_, err = fmt.Fprintf(c.out, "Checked %s; faults: %d.\n", describe(found.Contents), len(faults))
	}
	if err == nil && len(faults) > 0 {
		return errors.New("the store does not agree with itself: restore a backup that does")
	}
	return err
}
