package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func addConsoleVerb(verb verbMaker, call *adminCall) {
	var cmd *cobra.Command
	var user string
	cmd = verb("console", "Print a link that signs one browser in to the web console", "console", cobra.NoArgs, func(ctx context.Context) error {
		if cmd.Flags().Changed("as") && user == "" {
			return usageError("--as needs a DN or a user name; leave it out for an admin's link")
		}
		link, err := call.ConsoleLink(ctx, user)
		if err != nil {
			return err
		}
		if call.asJSON {
			return printJSON(call.out, link)
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "This link signs one browser in, and lapses at %s:\n", link.Expires.Local().Format(time.TimeOnly))
		_, err = fmt.Fprintln(call.out, link.URL)
		return err
	})
	cmd.Flags().StringVar(&user, "as", "", "sign in as the user of this `DN` or name, with no admin's powers")
}
