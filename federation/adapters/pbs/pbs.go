// Package pbs runs jobs on an OpenPBS or PBS Professional cluster.
package pbs

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// Options is what all batch systems take.
type Options = batch.Options

// New makes a backend for a queue. Empty means the server's default.
func New(queue string, options Options) federation.Backend {
	return batch.NewReserving(scheduler{queue}, options)
}

type scheduler struct{ queue string }

var replies = batch.Replies{
	System: "PBS", ID: regexp.MustCompile(`(?m)^(\d+(\.[\w.-]+)?)$`),
	Unanswered: []string{"cannot connect", "couldn't connect", "communication failure", "end of file", "protocol error", "timed out", "try again"},
	Misfits:    []string{"violates queue and/or server resource limits", "exceeds", "illegal attribute or resource value", "invalid account"},
	Forbidden:  []string{"unauthorized", "not authorized", "bad effective uid"},
	Rights:     "the server's resv_enable and acl_resv settings must admit the gateway's account, and so must acl_roots if that is root",
}

func (scheduler) Dialect() batch.Dialect {
	return batch.Dialect{
		JobID: "$PBS_JOBID", Inherits: []string{"PBS_CONF_FILE", "PBS_DEFAULT"}, MPILauncher: []string{"mpiexec", "-n", "{processes}"},
		OperatorSuspends: true,
	}
}

func (s scheduler) Submit(ctx context.Context, run batch.Run, submission *batch.Submission) (string, error) {
	// PBS would copy a log back after the job, often by scp, so the script writes its own.
	script := slices.Concat([]byte("#!/bin/sh\nexec >>"+batch.Quote(submission.Log)+" 2>&1\n"), submission.Script)
	return replies.Read(run(ctx, batch.Command{Name: "qsub", Args: s.arguments(submission), Stdin: script}))
}

func (s scheduler) arguments(submission *batch.Submission) []string {
	// -f leaves no qsub in the background, and an empty -C has it read no directive from the script.
	args := []string{"-f", "-C", "", "-S", "/bin/sh", "-m", "n", "-j", "oe", "-o", os.DevNull}
	if submission.Booking != nil {
		queue, _, _ := strings.Cut(submission.Booking.Handle, ".")
		args = append(args, "-q", queue)
	} else if s.queue != "" {
		args = append(args, "-q", s.queue)
	}
	if account := submission.Batch.ChargeAccount; account != "" {
		args = append(args, "-A", account)
	}
	for _, resource := range resources(submission.Needs(), submission.Unshared) {
		args = append(args, "-l", resource)
	}
	return slices.Concat(args, submission.Batch.Flags, []string{"-r", "n", "-N", submission.Name})
}

// resources asks for equal chunks. Their figures are for each, and the job's are for all of it.
func resources(spec *job.Spec, oneNode bool) []string {
	slots, ranks := int64(spec.SlotCount()), int64(spec.ProcessCount())
	chunks, place := int64(1), "free"
	switch {
	case oneNode:
	case spec.Hosts > 0:
		chunks, place = int64(spec.Hosts), "scatter"
	case spec.SlotsPerHost > 0:
		chunks, place = batch.DivideUp(slots, int64(spec.SlotsPerHost)), "scatter"
	case spec.Launch == job.LaunchMPI && slots%ranks == 0 && int64(spec.GPUs)%ranks == 0:
		chunks = ranks
	}
	var selection strings.Builder
	fmt.Fprintf(&selection, "select=%d", chunks)
	share := func(resource string, amount int64, unit string) {
		if amount > 0 {
			fmt.Fprintf(&selection, ":%s=%d%s", resource, batch.DivideUp(amount, chunks), unit)
		}
	}
	share("ncpus", slots, "")
	if spec.Launch == job.LaunchMPI {
		share("mpiprocs", ranks, "")
	}
	share("mem", batch.DivideUp(spec.MemoryBytes, 1<<20), "mb")
	share("ngpus", int64(spec.GPUs), "")
	list := []string{selection.String()}
	if spec.Exclusive {
		place += ":excl"
	}
	if place != "free" {
		list = append(list, "place="+place)
	}
	if spec.WallTime > 0 {
		list = append(list, fmt.Sprintf("walltime=%d", spec.WallTime))
	}
	return list
}

func (scheduler) Control(ctx context.Context, run batch.Run, action job.Action, id string) error {
	if action != job.Cancel {
		return pause(ctx, run, action, id)
	}
	// PBS signals a job's processes one by one, so a shell could go on to its next command when its child
	// dies. They are held still meanwhile. A job that is not running takes no signal, and needs none.
	signal := func(name string) error {
		_, err := run(ctx, batch.Command{Name: "qsig", Args: []string{"-s", name, id}})
		return err
	}
	if signal("SIGSTOP") == nil {
		defer func() { _ = signal("SIGCONT") }() // without it, SIGKILL follows after kill_delay
	}
	_, err := run(ctx, batch.Command{Name: "qdel", Args: []string{id}})
	// A job in the wrong state for it is on its way out.
	if batch.Says(err, "unknown job id", "job has finished", "invalid for state") {
		return nil
	}
	return err
}

// pause suspends or resumes a job. A suspended one gives its CPUs back, and goes on once the scheduler finds them free.
func pause(ctx context.Context, run batch.Run, action job.Action, id string) error {
	signal := map[job.Action]string{job.Suspend: "suspend", job.Resume: "resume"}[action]
	_, err := run(ctx, batch.Command{Name: "qsig", Args: []string{"-s", signal, id}})
	switch {
	case batch.Says(err, "unknown job id", "job has finished", "invalid for state"): // the next listing tells its state
		return nil
	case batch.Says(err, replies.Forbidden...):
		return job.Errorf(job.Unsupported, "PBS lets only its operators %s a job", action)
	}
	return err
}
