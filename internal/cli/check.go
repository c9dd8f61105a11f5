package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridgate/internal/config"
	"gridgate/internal/server"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check -c FILE",
		Short: "Test a configuration, its credentials and its backends",
		Long: "Test a configuration, its credentials and its backends, and report every fault. It warns of certificates and CRLs that expire soon.\n" +
			"Run it as the account that starts the gateway. It is safe beside a running one, and without --probe it changes nothing.",
		Example: "  gridgate check -c site/gridgate.yaml --probe",
		Args:    cobra.NoArgs,
	}
	file, asJSON := configFlag(cmd), cmd.Flags().Bool("json", false, "print JSON")
	static := cmd.Flags().Bool("static", false, "test only the file itself, so that it can be done on another host")
	probe := cmd.Flags().Bool("probe", false, "also run a test job on each backend, as a mapped account")
	timeout := cmd.Flags().Duration("timeout", 2*time.Minute, "give up on a test job after this `TIME`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *static && *probe:
			return usageError("--static looks at nothing but the file, so it cannot go with --probe")
		case *timeout <= 0:
			return usageError("--timeout must be above zero")
		}
		var findings []server.Finding
		switch cfg, err := config.Load(*file); {
		case err != nil:
			for line := range strings.SplitSeq(err.Error(), "\n") {
				findings = append(findings, server.Finding{Level: server.Fault, Subject: "file", Message: line})
			}
		case *static:
			findings = []server.Finding{{Level: server.Sound, Subject: "file", Message: *file + " is well formed"}}
		default:
			if findings = server.Check(cmd.Context(), cfg); *probe {
				findings = append(findings, server.Probe(cmd.Context(), cfg, *timeout)...)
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
