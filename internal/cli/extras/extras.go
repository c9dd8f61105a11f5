// Package extras derives from the commands what the packages carry beside the binary: manual pages, shell completions
// and the schema.
package extras

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
	return writePages(filepath.Join(dir, "man"), cli.Command())
}

func writePages(dir string, cmd *cobra.Command) error {
	var page bytes.Buffer
	zipped := gzip.NewWriter(&page)
	_, err := zipped.Write(md2man.Render([]byte(pageOf(cmd))))
	err = errors.Join(err, zipped.Close(), os.WriteFile(filepath.Join(dir, pageName(cmd)+".1.gz"), page.Bytes(), 0o644))
	for _, sub := range cmd.Commands() {
		err = errors.Join(err, writePages(dir, sub))
	}
	return err
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// date is the commit's under `make dist`.
func date() string {
	seconds, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64)
	if err != nil {
		seconds = time.Now().Unix()
	}
	return time.Unix(seconds, 0).UTC().Format(time.DateOnly)
}

var plain = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`).Replace

// pageOf is in Markdown. Cobra's own pages run each flag into its meaning, and do not name its value.
func pageOf(cmd *cobra.Command) string {
	page := fmt.Sprintf("%% %s 1 %s gridgate \"gridgate manual\"\n# NAME\n%s - %s\n\n# SYNOPSIS\n**%s**\n\n# DESCRIPTION\n%s\n\n",
		strings.ToUpper(pageName(cmd)), date(), pageName(cmd), plain(cmd.Short), plain(cmd.UseLine()), plain(cmp.Or(cmd.Long, cmd.Short+".")))
	if cmd.HasSubCommands() {
		page += "# COMMANDS\n"
	}
	for _, sub := range cmd.Commands() {
		page += fmt.Sprintf("**%s**(1)\n: %s\n\n", pageName(sub), plain(sub.Short))
	}
	page += "# OPTIONS\n"
	cmd.InitDefaultHelpFlag()
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, meaning := pflag.UnquoteUsage(flag)
		if flag.Shorthand != "" {
			page += "**-" + flag.Shorthand + "**, "
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			meaning += " (default " + flag.DefValue + ")"
		}
		page += fmt.Sprintf("**--%s** %s\n: %s\n\n", flag.Name, plain(value), plain(meaning))
	})
	return page + "# EXAMPLES\n```\n" + cmd.Example + "\n```\n\n# SEE ALSO\n**gridgate**(1), and the manual in /usr/share/doc/gridgate/docs, which starts with install.md.\n"
}
