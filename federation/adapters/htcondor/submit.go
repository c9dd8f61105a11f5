package htcondor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

const (
	// relay starts the script. HTCondor signals a job's first process only, and timeout passes that on to all.
	relay = `[ "${1-}" ] || ! command -v timeout >/dev/null || exec timeout 0 /bin/sh "$0" relayed` + "\n"
	// store writes a script as $2 in the folder $1, or else in a new one, and prints the folder.
	store = `umask 077; folder=${1:-$(mktemp -d)} && cd "$folder" && cat >"$2.$$" && [ "$(wc -c <"$2.$$")" -eq "$3" ] && mv -f "$2.$$" "$2" && pwd`

	// These are the seconds from SIGTERM to SIGKILL. A script that carries its files has them to return.
	grace, graceToReturn = 10, 300
)

var (
	jobID     = regexp.MustCompile(`^\d+\.\d+$`)
	replies   = batch.Replies{System: "HTCondor", ID: regexp.MustCompile(`(?m)^(\d+\.\d+) - `), Unanswered: unanswered}
	groupName = regexp.MustCompile(`^[\w.-]*$`)
)

func (scheduler) Submit(ctx context.Context, run batch.Run, s *batch.Submission) (string, error) {
	if refusal := misfit(s); refusal != nil {
		return "", refusal
	}
	folder, args := path.Dir(s.Log), []string{"-terse"}
	if s.Unshared {
		// The spool keeps the script, with its URLs, from other accounts.
		folder, args = "", append(args, "-spool")
	}
	script := slices.Concat([]byte(relay), s.Script)
	folder, err := run(ctx, batch.Command{
		Name: "/bin/sh", Args: []string{"-c", store, "sh", folder, s.Token + ".sh", fmt.Sprint(len(script))}, Stdin: script,
	})
	if complaint, failed := errors.AsType[*batch.Complaint](err); failed {
		return "", job.Errorf(job.Refused, "the job's script could not be written: %s", complaint.Text)
	}
	if err != nil {
		return "", err
	}
	if folder = strings.TrimSuffix(folder, "\n"); s.Unshared {
		defer func() { _, _ = run(ctx, batch.Command{Name: "/bin/rm", Args: []string{"-rf", "--", folder}}) }() // it is private, and small
	}
	if strings.ContainsAny(folder, "\r\n") {
		return "", job.Errorf(job.Refused, "HTCondor cannot use the folder %q, whose name holds a line break", folder)
	}
	return replies.Read(run(ctx, batch.Command{Name: "condor_submit", Args: slices.Concat(args, s.Batch.Flags, []string{"-"}), Stdin: describe(s, folder)}))
}

func misfit(s *batch.Submission) *job.Error {
	switch {
	case s.Spec.Exclusive:
		return job.Errorf(job.Unsupported, "HTCondor cannot keep a host to one job").In("exclusive")
	case !groupName.MatchString(s.Batch.ChargeAccount):
		return job.Errorf(job.Unsupported, "%q is no accounting group of HTCondor's, which holds only letters, digits, dots, hyphens and underscores",
			s.Batch.ChargeAccount).In("project")
	}
	return nil
}

// describe writes the submit description. HTCondor expands macros in it, so of the job's own it holds only
// numbers and a checked group name.
func describe(s *batch.Submission, folder string) []byte {
	var text bytes.Buffer
	set := func(key, format string, args ...any) { fmt.Fprintf(&text, key+" = "+format+"\n", args...) }
	set("universe", "vanilla")
	set("batch_name", "%s", s.Name)
	set("executable", "/bin/sh")
	set("transfer_executable", "false")
	set("arguments", "%s.sh", s.Token)
	set("initialdir", "%s", strings.ReplaceAll(folder, "$", "$(DOLLAR)"))
	set("environment", `"PATH=/usr/local/bin:/usr/bin:/bin %s=$(Cluster).$(Process)"`, idVariable)
	set("notification", "never")
	if s.Unshared {
		set("should_transfer_files", "yes")
		set("transfer_input_files", "%s.sh", s.Token)
		set("transfer_output_files", `""`)
		set("leave_in_queue", "false")
		set("job_max_vacate_time", "%d", graceToReturn)
	} else {
		set("should_transfer_files", "no")
		set("output", "%s", path.Base(s.Log))
		set("error", "%s", path.Base(s.Log))
		set("job_max_vacate_time", "%d", grace)
	}
	if s.Batch.ChargeAccount != "" {
		set("accounting_group", "%s", s.Batch.ChargeAccount)
	}
	request := func(resource string, amount int64) {
		if amount > 0 {
			set("request_"+resource, "%d", amount)
		}
	}
	request("cpus", int64(s.Spec.SlotCount()))
	request("gpus", int64(s.Spec.GPUs))
	request("memory", batch.DivideUp(s.Spec.MemoryBytes, 1<<20))
	request("disk", batch.DivideUp(s.Spec.DiskBytes, 1<<10))

	// HTCondor would start an evicted job again. Whether it runs again is for the gateway to say.
	set("requirements", "NumJobStarts == 0")
	remove := "JobStatus == 1 && NumJobStarts > 0"
	if limit := s.Spec.WallTime; limit > 0 {
		remove += fmt.Sprintf(" || (JobStatus == 2 && time() - JobCurrentStartExecutingDate - CumulativeSuspensionTime > %d) =?= true", limit)
	}
	set("periodic_remove", "%s", remove)
	text.WriteString("queue\n")
	return text.Bytes()
}
