package cli

import (
	"github.com/spf13/cobra"

	"gridgate/internal/config"
)

// schemaFile is the name under which init writes the schema, beside the configuration.
const schemaFile = "gridgate.schema.json"

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the configuration's JSON Schema, with which an editor completes keys",
		Example: "  gridgate schema >" + schemaFile,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return printJSON(cmd.OutOrStdout(), config.NewSchema()) },
	}
}
