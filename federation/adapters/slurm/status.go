package slurm

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// meaning is one row of the state table. A code says that Slurm cut the job short.
type meaning struct {
	state batch.State
	code  job.Code
	why   string
}

var states = map[string]meaning{
	"PENDING": {state: batch.Queued}, "CONFIGURING": {state: batch.Queued}, "REQUEUED": {state: batch.Queued},
	"REQUEUE_HOLD": {state: batch.Queued}, "REQUEUE_FED": {state: batch.Queued}, "RESV_DEL_HOLD": {state: batch.Queued},
	"SPECIAL_EXIT": {state: batch.Queued},

	"RUNNING": {state: batch.Running}, "COMPLETING": {state: batch.Running}, "RESIZING": {state: batch.Running},
	"SIGNALING": {state: batch.Running}, "STAGE_OUT": {state: batch.Running},
	"SUSPENDED": {state: batch.Suspended}, "STOPPED": {state: batch.Suspended},

	"COMPLETED": {state: batch.Ended}, "FAILED": {state: batch.Ended},
	"TIMEOUT":       {batch.Ended, job.TimeLimit, "the job ran past its time limit, and Slurm ended it"},
	"DEADLINE":      {batch.Ended, job.TimeLimit, "the job could not end before its deadline in Slurm"},
	"OUT_OF_MEMORY": {batch.Ended, job.MemoryLimit, "the job used more memory than it had asked for, and Slurm ended it"},
	"CANCELLED":     {batch.Ended, job.SystemCancelled, "the job was cancelled in Slurm"},
	"NODE_FAIL":     {batch.Ended, job.SiteFailed, "a node of the job failed (NODE_FAIL)"},
	"BOOT_FAIL":     {batch.Ended, job.SiteFailed, "a node of the job did not boot (BOOT_FAIL)"},
	"PREEMPTED":     {batch.Ended, job.SiteFailed, "Slurm ended the job to make room for another (PREEMPTED)"},
}

// The name comes last, as other people's may hold anything.
const columns = "--Format=JobID:|,State:|,NumCPUs:|,Name:"

func (*scheduler) List(ctx context.Context, run batch.Run) ([]batch.Entry, error) {
	return squeue(ctx, run)
}

func (*scheduler) Inquire(ctx context.Context, run batch.Run, id string) (batch.Entry, error) {
	entries, err := squeue(ctx, run, "--jobs="+id)
	if complaint, failed := errors.AsType[*batch.Complaint](err); err != nil && (!failed || !complaint.Says("invalid job id")) {
		return batch.Entry{}, err
	}
	if len(entries) == 0 {
		// Most clusters that have forgotten a job have no history either, and then this fails.
		printed, _ := run(ctx, batch.Command{Name: "sacct", Args: []string{"-nPX", "--jobs=" + id, "--format=JobIDRaw,State,NCPUS,JobName"}})
		entries = parseJobs(printed)
	}
	if len(entries) == 0 {
		return batch.Entry{ID: id, State: batch.Absent}, nil
	}
	return entries[0], nil
}

func squeue(ctx context.Context, run batch.Run, args ...string) ([]batch.Entry, error) {
	printed, err := run(ctx, batch.Command{Name: "squeue", Args: append([]string{"--noheader", "--all", "--states=all", columns}, args...)})
	if err != nil {
		return nil, err
	}
	return parseJobs(printed), nil
}

// parseJobs passes over a line that it cannot read, so that one odd job hides no other.
func parseJobs(printed string) (entries []batch.Entry) {
	for line := range strings.Lines(printed) {
		fields := strings.SplitN(strings.TrimSpace(line), "|", 4)
		if len(fields) < 4 {
			continue
		}
		state, _, _ := strings.Cut(fields[1], " ") // sacct says "CANCELLED by 0"
		entry, meant := batch.Entry{ID: fields[0], Name: fields[3]}, states[state]
		entry.Slots, _ = strconv.Atoi(fields[2])
		if entry.State = meant.state; meant.code != "" {
			entry.Failure = &job.Error{Code: meant.code, Message: meant.why}
		}
		entries = append(entries, entry)
	}
	return entries
}
