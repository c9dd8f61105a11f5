// Package slurm runs jobs on a Slurm cluster. It needs no accounting database.
package slurm

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// Options is what all batch systems take.
type Options = batch.Options

// New makes a backend for a partition, or several with commas between. Empty means the cluster's default.
func New(partition string, options Options) federation.Backend {
	return batch.NewReserving(&scheduler{partition: partition, srun: path.Join(options.ToolsDir, "srun")}, options)
}

type scheduler struct{ partition, srun string }

func (s *scheduler) Dialect() batch.Dialect {
	return batch.Dialect{
		JobID: "$SLURM_JOB_ID", Inherits: []string{"SLURM_CONF", "SLURM_CONF_SERVER"},
		// By default srun ends the other tasks soon after the first, at some sites.
		Spreader:    []string{s.srun, "--quiet", "--wait=0", "--kill-on-bad-exit=0", "--ntasks={processes}"},
		MPILauncher: []string{s.srun, "--quiet", "--kill-on-bad-exit=1", "--ntasks={processes}"},
	}
}

var replies = batch.Replies{
	System: "Slurm",
	ID:     regexp.MustCompile(`(?m)^(\d+)(;\S+)?$`),
	Unanswered: []string{
		"unable to contact", "timed out", "temporarily", "transmitted or received", "communication", "connection", "standby mode",
		"try again",
	},
	Misfits: []string{
		"node configuration is not available", "more processors requested", "node count specification", "time limit is invalid",
		"memory specification", "memory required", "generic resource", "invalid account", "violates accounting", "cpu count",
	},
	Forbidden: []string{"invalid user id", "permission denied"},
	Rights:    "the gateway's account must be a Slurm operator, and the controller must know the owner's account",
}

func (s *scheduler) Submit(ctx context.Context, run batch.Run, submission *batch.Submission) (string, error) {
	return replies.Read(run(ctx, batch.Command{Name: "sbatch", Args: s.arguments(submission), Stdin: submission.Script}))
}

func (s *scheduler) arguments(submission *batch.Submission) []string {
	// sbatch's own environment is bare. Exporting none would start a login shell for each job, to learn the account's.
	args := []string{"--parsable", "--export=ALL", "--chdir=/", "--output=" + logPattern(submission.Log)}
	for _, option := range [][2]string{{"partition", s.partition}, {"account", submission.Batch.ChargeAccount}, {"qos", submission.Batch.QOS}} {
		if option[1] != "" {
			args = append(args, "--"+option[0]+"="+option[1])
		}
	}
	if submission.Booking != nil {
		args = append(args, "--reservation="+submission.Booking.Handle)
	}
	args = append(args, resources(submission.Needs(), submission.Unshared)...)
	// The last of an option counts, so flags can change all but these.
	return append(append(args, submission.Batch.Flags...), "--no-requeue", "--job-name="+submission.Name)
}

// logPattern keeps sbatch from expanding a path. A backslash anywhere turns its patterns off.
func logPattern(path string) string {
	if strings.Contains(path, `\`) {
		return strings.ReplaceAll(path, `\`, `\\`)
	}
	return strings.ReplaceAll(path, "%", "%%")
}

func resources(spec *job.Spec, oneNode bool) (args []string) {
	add := func(option string, value int64, unit string) {
		if value > 0 {
			args = append(args, fmt.Sprintf("--%s=%d%s", option, value, unit))
		}
	}
	slots, hosts, perHost := int64(spec.SlotCount()), int64(spec.Hosts), int64(spec.SlotsPerHost)
	if hosts == 0 && perHost > 0 {
		hosts = batch.DivideUp(slots, perHost)
	}
	if oneNode || (hosts == 0 && spec.ProcessCount() == 1) {
		hosts = 1
	}
	tasks := int64(spec.ProcessCount())
	if tasks < hosts || slots%tasks != 0 || (hosts > 1 && perHost%(slots/tasks) != 0) {
		tasks = slots
	}
	add("nodes", hosts, "")
	add("ntasks", tasks, "")
	add("cpus-per-task", slots/tasks, "")
	if hosts > 1 {
		add("ntasks-per-node", perHost/(slots/tasks), "")
	}
	add("time", batch.DivideUp(int64(spec.WallTime), 60), "")
	// Slurm's figures are for each node or CPU, and the job's are for all of it.
	if hosts == 1 {
		add("mem", batch.DivideUp(spec.MemoryBytes, mebibyte), "M")
	} else {
		add("mem-per-cpu", batch.DivideUp(batch.DivideUp(spec.MemoryBytes, slots), mebibyte), "M")
	}
	add("gpus", int64(spec.GPUs), "")
	if spec.Exclusive {
		args = append(args, "--exclusive")
	}
	return args
}

const mebibyte = 1 << 20

// Control suspends with signals, since scontrol's own way is not open to a job's owner.
func (*scheduler) Control(ctx context.Context, run batch.Run, action job.Action, id string) error {
	args := map[job.Action][]string{job.Suspend: {"--full", "--signal=STOP"}, job.Resume: {"--full", "--signal=CONT"}}[action]
	_, err := run(ctx, batch.Command{Name: "scancel", Args: append(args, id)})
	complaint, failed := errors.AsType[*batch.Complaint](err)
	switch {
	case !failed || complaint.Says(replies.Unanswered...):
		return err
	case complaint.Says("invalid job id", "already completing or completed"):
		return nil
	case action != job.Cancel:
		return job.Errorf(job.Unsupported, "Slurm would not %s the job: %s", action, complaint.Text)
	}
	return err
}
