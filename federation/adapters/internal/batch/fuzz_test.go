package batch

import (
	"strings"
	"testing"

	"gridgate/federation"
	"gridgate/federation/job"
)

// FuzzOutcome covers the exit record, which the job itself could have written.
func FuzzOutcome(f *testing.F) {
	for _, text := range []string{"calm exit 3\nend\n", "used 1.5 2 4096\ndisturbed signal 152\nend\n", "calm prologue no scratch\nend\n", "calm exit 0\n"} {
		f.Add(text)
	}
	task := &federation.Task{Workspace: &federation.Workspace{Spec: job.Spec{CPUTime: 1}}}
	f.Fuzz(func(t *testing.T, text string) {
		o := parseOutcome(text, task)
		if whole := strings.HasSuffix(text, "\nend\n"); (o != nil) != whole {
			t.Fatalf("the outcome is %+v, and whole is %t", o, whole)
		}
		if o != nil && o.status.ExitCode == nil && o.status.Failure == nil {
			t.Fatal("a job ended with neither an exit code nor a failure")
		}
	})
}
