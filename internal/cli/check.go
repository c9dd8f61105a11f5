package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gridgate/internal/config"
	"gridgate/internal/server"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check -c FILE",
		Short: "Test a configuration, its credentials and its backends",
		Long: "Test a configuration, its credentials and its backends, and report every fault.\n" +
			"Run it as the account that starts the gateway. It changes nothing, and is safe beside a running one.",
		Example: "  gridgate check -c site/gridgate.yaml",
		Args:    cobra.NoArgs,
	}
	file, asJSON := configFlag(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var findings []server.Finding
		if cfg, err := config.Load(*file); err == nil {
			findings = server.Check(cmd.Context(), cfg)
		} else {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				findings = append(findings, server.Finding{Level: server.Fault, Subject: "file", Message: line})
			}
		}
		if err := printFindings(cmd, findings, *asJSON); err != nil {
			return err
		}
		if faults := slices.DeleteFunc(findings, func(f server.Finding) bool { return f.Level != server.Fault }); len(faults) > 0 {
			return fmt.Errorf("%s did not pass; faults: %d", *file, len(faults))
		}
		return nil
	}
	return cmd
}

func printFindings(cmd *cobra.Command, findings []server.Finding, asJSON bool) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), findings)
	}
	var rows [][]string
	for _, f := range findings {
		rows = append(rows, []string{string(f.Level), f.Subject, f.Message})
	}
	return printTable(cmd.OutOrStdout(), rows)
}
