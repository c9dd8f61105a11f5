// Package gridengine runs jobs on a Grid Engine cell.
package gridengine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// Options is what all batch systems take.
type Options = batch.Options

// Cell gives the names that each Grid Engine site chooses for itself.
type Cell struct {
	// Queue may list several, with commas between. Empty means any.
	Queue string
	// ParallelEnvironment gives a job several slots on one host. The default is smp, if the cell has it.
	ParallelEnvironment string
	// MPIEnvironment is the one for MPI jobs, and may span hosts. It defaults to ParallelEnvironment.
	MPIEnvironment string
	// MemoryResource defaults to h_vmem. Without GPUResource, no job can have a GPU. Both count for each slot.
	MemoryResource, GPUResource string
}

// New makes a backend.
func New(cell Cell, options Options) federation.Backend {
	if cell.MemoryResource == "" {
		cell.MemoryResource = "h_vmem"
	}
	return batch.NewReserving(&scheduler{Cell: cell}, options)
}

type scheduler struct {
	Cell
	learnt atomic.Pointer[settings]
}

func (*scheduler) Dialect() batch.Dialect {
	return batch.Dialect{
		JobID: "$JOB_ID", Inherits: []string{"SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT"}, SuspendNotice: "USR1", EndNotice: "USR2",
	}
}

var replies = batch.Replies{
	System: "Grid Engine",
	ID:     regexp.MustCompile(`(?m)^(\d+)$`),
	Unanswered: []string{
		"commlib", "unable to contact", "unable to send", "failed receiving", "timeout", "are allowed per", "jobs are allowed",
	},
	Misfits:   []string{"no suitable queues", `unknown resource "exclusive"`},
	Forbidden: []string{"must be manager"}, Rights: "add the gateway's account to that list with qconf -au ACCOUNT arusers",
}

func (s *scheduler) Submit(ctx context.Context, run batch.Run, submission *batch.Submission) (string, error) {
	known, err := s.settings(ctx, run)
	if err != nil {
		return "", err
	}
	args, err := s.arguments(submission, known)
	if err != nil {
		return "", err
	}
	return replies.Read(run(ctx, batch.Command{Name: "qsub", Args: args, Stdin: submission.Script}))
}

func (s *scheduler) arguments(submission *batch.Submission, known *settings) ([]string, error) {
	spec, slots := submission.Needs(), int64(submission.Spec.SlotCount())
	if spec.Hosts > 1 || (spec.SlotsPerHost > 0 && spec.SlotsPerHost < spec.SlotCount()) {
		return nil, job.Errorf(job.Unsupported, "Grid Engine's parallel environment decides how a job is spread over hosts").In("hosts")
	}
	// With no -C, a line of the job's own text could pass for a directive. -w e refuses what could never run.
	args := []string{"-terse", "-C", "", "-S", "/bin/sh", "-b", "n", "-w", "e", "-wd", "/", "-j", "y", "-o", ":" + submission.Log}
	option := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	resource := func(name string, amount int64) {
		if amount > 0 {
			option("-l", fmt.Sprintf("%s=%d", name, amount))
		}
	}
	option("-q", s.Queue)
	if submission.Booking != nil {
		option("-ar", submission.Booking.Handle)
	}
	option("-A", accountText(submission.Batch.ChargeAccount))
	option("-P", submission.Batch.QOS)
	if environment := known.environmentFor(spec, submission.Unshared); slots > 1 && environment == "" {
		return nil, job.Errorf(job.Unsupported, "the backend has no parallel_environment, so a job can have only one slot").In("slots")
	} else if slots > 1 {
		args = append(args, "-pe", environment, fmt.Sprint(slots))
	}
	resource("h_rt", int64(spec.WallTime))
	resource(s.MemoryResource, batch.DivideUp(spec.MemoryBytes, slots))
	resource(s.GPUResource, batch.DivideUp(int64(spec.GPUs), slots))
	if spec.Exclusive {
		option("-l", "exclusive=true")
	}
	if submission.NeedsNotice() {
		args = append(args, "-notify")
	}
	return append(append(args, submission.Batch.Flags...), "-r", "n", "-N", submission.Name), nil
}

// accountText replaces what would break the site's accounting file.
func accountText(account string) string {
	return strings.NewReplacer(":", "_", "\n", "_").Replace(account)
}

func (*scheduler) Control(ctx context.Context, run batch.Run, action job.Action, id string) error {
	command := map[job.Action]batch.Command{
		job.Cancel:  {Name: "qdel", Args: []string{id}},
		job.Suspend: {Name: "qmod", Args: []string{"-sj", id}},
		job.Resume:  {Name: "qmod", Args: []string{"-usj", id}},
	}[action]
	_, err := run(ctx, command)
	complaint, failed := errors.AsType[*batch.Complaint](err)
	switch {
	case !failed || complaint.Says(replies.Unanswered...):
		return err
	case complaint.Says("does not exist", "invalid queue or job", "already"):
		return nil
	case action != job.Cancel:
		return job.Errorf(job.Unsupported, "Grid Engine would not %s the job: %s", action, complaint.Text)
	}
	return err
}
