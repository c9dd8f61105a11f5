package cli

import (
	"github.com/spf13/cobra"

	"gridgate/translators"
)

// arrayFlags makes an array of a description.
type arrayFlags struct {
	translators.Array
	cmd *cobra.Command
}

func addArrayFlags(cmd *cobra.Command) *arrayFlags {
	f := &arrayFlags{cmd: cmd}
	cmd.Flags().Int64Var(&f.Tasks, "array", 0, "make a sweep of this `NUMBER` of tasks, in which ${TASK_ID} counts from 0")
	cmd.Flags().Int64Var(&f.Start, "array-start", 0, "the `NUMBER` that ${PARAM} is in the first task")
	cmd.Flags().Int64Var(&f.Step, "array-step", 1, "the `NUMBER` that ${PARAM} grows by from task to task")
	return f
}

// read is translators.Read, or ReadArray if the flags ask for one.
func (f *arrayFlags) read(data []byte, options translators.RSLOptions) (translators.Description, error) {
	if f.Tasks == 0 {
		return translators.Read(data, options)
	}
	return translators.ReadArray(data, options, f.Array)
}

func (f *arrayFlags) check() error {
	given := f.cmd.Flags().Changed
	if (given("array") || given("array-start") || given("array-step")) && (f.Tasks < 1 || f.Step == 0) {
		return usageError("an array needs --array with at least 1 task, and an --array-step other than 0")
	}
	return nil
}
