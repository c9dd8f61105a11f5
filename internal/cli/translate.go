package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gridgate/translators"
)

// maxDescriptionBytes is a gateway's default limit.
const maxDescriptionBytes = 16 << 20

func translateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "translate --to LANGUAGE FILE",
		Short: "Convert a job description, offline",
		Long: `Convert a job description, offline. The language of FILE is told by its content, and - is standard input.
Warnings on standard error name what the target language cannot say.`,
		Example: "  gridgate translate --to rsl job.jsdl",
		Args:    cobra.ExactArgs(1),
	}
	to := cmd.Flags().String("to", "", fmt.Sprintf("the `LANGUAGE` to write: one of %s", translators.Languages()))
	asJSON := cmd.Flags().Bool("json", false, "the same as --to json")
	array := addArrayFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		language := translators.Language(strings.ToLower(*to))
		if *asJSON && language == "" {
			language = translators.JSON
		}
		switch {
		case !slices.Contains(translators.Languages(), language):
			return usageError("--to must be one of %s, and is %q", translators.Languages(), *to)
		case *asJSON && language != translators.JSON:
			return usageError("--json contradicts --to %s", *to)
		}
		description, err := readDescription(args[0], cmd.InOrStdin(), translators.RSLOptions{}, array)
		if err != nil {
			return err
		}
		text, warnings, err := translators.Write(language, description.Specs)
		if err != nil {
			return err
		}
		for _, warning := range warnings {
			fmt.Fprintln(cmd.ErrOrStderr(), "gridgate: warning:", printable(warning))
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	}
	return cmd
}

func readDescription(name string, stdin io.Reader, options translators.RSLOptions, array *arrayFlags) (translators.Description, error) {
	if err := array.check(); err != nil {
		return translators.Description{}, err
	}
	source := stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return translators.Description{}, err
		}
		defer file.Close()
		source = file
	}
	data, err := io.ReadAll(io.LimitReader(source, maxDescriptionBytes+1))
	if err != nil {
		return translators.Description{}, err
	}
	if len(data) > maxDescriptionBytes {
		return translators.Description{}, fmt.Errorf("%s is larger than the limit of %d bytes for a description", name, maxDescriptionBytes)
	}
	options.Extended = strings.EqualFold(filepath.Ext(name), ".xrsl")
	description, err := array.read(data, options)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return description, err
}
