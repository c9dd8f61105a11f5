// Package cli is the gridgate command. Results go to standard output, and progress to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// The exit statuses, beside 0.
const (
	exitFailed = 1
	exitUsage  = 2
)

// Main runs the command line, and exits.
func Main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := Command()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	// What cobra finds wrong before it runs a command is wrong usage.
	started := false
	noteStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	for line := range strings.Lines(strings.TrimSpace(err.Error())) {
		fmt.Fprintln(stderr, "gridgate:", strings.TrimSuffix(line, "\n"))
	}
	if _, misused := errors.AsType[wrongUsage](err); misused || !started {
		fmt.Fprintf(stderr, "Usage: %s\nSee `%s --help`.\n", cmd.UseLine(), cmd.CommandPath())
		return exitUsage
	}
	return exitFailed
}

func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

// Command is the root of all commands.
func Command() *cobra.Command {
	root := &cobra.Command{
		Use:           "gridgate COMMAND",
		Short:         "Make a federation of computing sites look like one site",
		Example:       "  gridgate demo\n  gridgate init site && gridgate serve -c site/gridgate.yaml",
		SilenceErrors: true, SilenceUsage: true,
	}
	needsVerb(root)
	root.AddCommand(versionCommand())
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run a gateway:", []*cobra.Command{demoCommand(), initCommand(), checkCommand(), serveCommand(), adminCommand(), schemaCommand()}},
		{"Use a gateway:", clientCommands()},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// needsVerb makes a missing or unknown subcommand wrong usage, which cobra would answer with help and 0.
func needsVerb(parent *cobra.Command) {
	parent.Args, parent.SuggestionsMinimumDistance = cobra.ArbitraryArgs, 2
	parent.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			fmt.Fprint(cmd.ErrOrStderr(), cmd.UsageString())
			return exitStatus(exitUsage)
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usageError("there is no command %q; did you mean %s?", args[0], near[0])
		}
		return usageError("there is no command %q", args[0])
	}
}

// exitStatus ends a command that has already said all that there is to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

type wrongUsage struct{ error }

// usageError ends a command with exit status 2.
func usageError(format string, args ...any) error { return wrongUsage{fmt.Errorf(format, args...)} }
