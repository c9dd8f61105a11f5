package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// The Makefile sets these with the linker's -X. Without it, what Go recorded of the checkout serves.
var release, commit string

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// buildOf takes nil for a binary that has no record.
func buildOf(info *debug.BuildInfo) build {
	info = cmp.Or(info, &debug.BuildInfo{})
	version := strings.TrimPrefix(strings.TrimPrefix(info.Main.Version, "(devel)"), "v")
	var revision, modified string
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			revision = setting.Value
		} else if setting.Key == "vcs.modified" && setting.Value == "true" {
			modified = "-dirty"
		}
	}
	return build{cmp.Or(release, version, "unreleased"), cmp.Or(commit, revision+modified, "unknown"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the release, and the commit that it was built from", Example: "  gridgate version --json", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		info, _ := debug.ReadBuildInfo()
		b := buildOf(info)
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), b)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "gridgate %s, commit %s, %s %s\n", b.Version, b.Commit, b.Go, b.Platform)
		return err
	}
	return cmd
}
