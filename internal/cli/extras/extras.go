// Package extras derives from the commands what the packages carry beside the binary: manual pages, shell completions
// and the schema.
package extras

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"gridgate/internal/cli"
)

// Write fills a folder.
func Write(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "man"), 0o755); err != nil {
		return err
	}
	for name, args := range map[string][]string{
		"gridgate.bash": {"completion", "bash"}, "gridgate.zsh": {"completion", "zsh"}, "gridgate.fish": {"completion", "fish"},
		"gridgate.schema.json": {"schema"},
	} {
		var printed bytes.Buffer
		root := cli.Command()
		root.SetArgs(args)
		root.SetOut(&printed)
		if err := errors.Join(root.Execute(), os.WriteFile(filepath.Join(dir, name), printed.Bytes(), 0o644)); err != nil {
			return err
		}
	}
	root := cli.Command()
	root.Long = root.Short + ".\n\nThe manual is in /usr/share/doc/gridgate/docs. Start with install.md."
	return writePages(filepath.Join(dir, "man"), root)
}

func writePages(dir string, cmd *cobra.Command) error {
	cmd.DisableAutoGenTag = true
	var page bytes.Buffer
	zipped := gzip.NewWriter(&page)
	err := errors.Join(
		doc.GenMan(cmd, &doc.GenManHeader{Source: "gridgate", Manual: "gridgate manual"}, zipped), zipped.Close(),
		os.WriteFile(filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1.gz"), page.Bytes(), 0o644),
	)
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			err = errors.Join(err, writePages(dir, sub))
		}
	}
	return err
}
