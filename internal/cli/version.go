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

func thisBuild() build {
	var version, revision, modified string
	if info, ok := debug.ReadBuildInfo(); ok {
		version = strings.TrimPrefix(strings.TrimPrefix(info.Main.Version, "(devel)"), "v")
		for _, setting := range info.Settings {
			switch setting {
			case debug.BuildSetting{Key: "vcs.revision", Value: setting.Value}:
				revision = setting.Value
			case debug.BuildSetting{Key: "vcs.modified", Value: "true"}:
				modified = "-dirty"
			}
		}
	}
	return build{cmp.Or(release, version, "unreleased"), cmp.Or(commit, revision+modified, "unknown"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the release, and the commit that it was built from", Example: "  gridgate version --json", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		b := thisBuild()
		if *asJSON {
			return printJSON(cmd.OutOrStdout(), b)
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "gridgate %s, commit %s, %s %s\n", b.Version, b.Commit, b.Go, b.Platform)
		return err
	}
	return cmd
}
