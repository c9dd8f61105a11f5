package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"gridgate/federation"
	"gridgate/federation/job"
)

// Scheduler is one batch system's command lines, parsers and state table. It keeps nothing about jobs.
// An error means "no answer", unless a method says otherwise.
type Scheduler interface {
	Dialect() Dialect
	// Survey describes the nodes. Its error is shown to the admin.
	Survey(ctx context.Context, run Run) (Cluster, error)
	// Submit queues a script, which the site must never start a second time. A *job.Error is a refusal.
	// That is always safe, since the runner takes the token's claim before it believes one.
	Submit(ctx context.Context, run Run, submission *Submission) (id string, err error)
	// List describes the jobs of all accounts with one command, whose size does not depend on their number.
	List(ctx context.Context, run Run) ([]Entry, error)
	// Inquire asks about one job that is Stuck or that List left out, in the queue and then in the history.
	// If neither has it, its State is Absent.
	Inquire(ctx context.Context, run Run, id string) (Entry, error)
	// Control cancels, suspends or resumes a job. One that has gone is no error. A *job.Error is a refusal.
	Control(ctx context.Context, run Run, action job.Action, id string) error
}

// Dialect is what the runner and the script need to know of a batch system.
type Dialect struct {
	// JobID is shell text that expands to the id of the job in which it runs, as Submit returned it.
	JobID string
	// Inherits names the gateway's variables that the commands get when they run on its own host.
	Inherits []string
	// SuspendNotice names the signal that a job which NeedsNotice gets before it is suspended, if any. The job ignores it.
	SuspendNotice string
	// EndNotice names the one that it gets before it is killed, if that is not SIGTERM.
	EndNotice string
	// OperatorSuspends has the gateway's own account suspend and resume jobs, since their owner may not.
	OperatorSuspends bool
	// Overrules says that Inquire may know of a failure although the script ended undisturbed.
	Overrules bool
	// CountsProcesses says that the site bounds a job's own processes, so the script need not bound its account's.
	CountsProcesses bool
	// Spreader starts {processes} copies of a program over the job's nodes. Without one, all start on the first.
	Spreader []string
	// MPILauncher is the default for Options.MPILauncher.
	MPILauncher []string
}

// Run runs one of the batch system's commands, with a deadline. An exit code other than 0 is a *Complaint,
// which comes with the output.
type Run func(ctx context.Context, command Command) (stdout string, err error)

// Complaint is what a command said as it failed.
type Complaint struct {
	Command, Text string
	ExitCode      int
}

func (c *Complaint) Error() string {
	return c.Command + ": " + cmp.Or(c.Text, fmt.Sprint("exit code ", c.ExitCode))
}

// Says reports whether the text holds one of the phrases, in any case.
func (c *Complaint) Says(phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(strings.ToLower(c.Text), strings.ToLower(phrase)) {
			return true
		}
	}
	return false
}

// Says reports whether an error is a Complaint that holds one of the phrases.
func Says(err error, phrases ...string) bool {
	complaint, failed := errors.AsType[*Complaint](err)
	return failed && complaint.Says(phrases...)
}

// Submission is a job to queue. The script does all but ask for resources and Task.Batch's account, QOS and flags.
type Submission struct {
	*federation.Task
	// Name must be the job's name at the site. It holds letters, digits and hyphens, and starts with a letter.
	Name   string
	Script []byte
	// Log takes the script's own output. It is /dev/null where the worker does not see the host's files.
	Log string
	// Unshared says that the script carries the files. The job must then keep to one node, and needs a signal
	// some time before it is killed.
	Unshared bool
	// Limit replaces the wall time of a job inside a booking.
	Limit job.Seconds
}

// Needs is the Spec whose resources are to be asked for.
func (s *Submission) Needs() *job.Spec {
	spec := s.Spec
	spec.WallTime = cmp.Or(s.Limit, spec.WallTime)
	return &spec
}

// NeedsNotice says that the job has work to do between the site's first signal and its last.
func (s *Submission) NeedsNotice() bool { return s.Unshared || s.Checkpoints }

// State is where a job is in a batch system.
type State int

// The states.
const (
	Unknown   State = iota // the state table lacks it, so nothing changes
	Queued                 // also held
	Running                // also on its way out
	Suspended              //
	Stuck                  // it has failed, and stays in the queue until it is cancelled
	Ended                  // none of its processes is left
	Absent                 // the site has no record of it
)

// Entry is what a batch system says of one job.
type Entry struct {
	ID, Name string
	// User owns it. A Census may leave it out of List.
	User  string
	State State
	// Slots counts those that it holds or asks for.
	Slots int
	// Booked says that its slots are part of a reservation in Cluster.Begun.
	Booked bool
	// Failure says why the site cut short a job that is Stuck or Ended. It beats the script's exit record, so
	// it is nil for a script that merely exited with an error.
	Failure *job.Error
}

// Cluster is a batch system's size.
type Cluster struct {
	// ID is the same from wherever the cluster is reached, and no other cluster's.
	ID string
	// Nodes holds those that the backend's jobs can reach, each once.
	Nodes []Node
	// Site gives the limits and abilities. The runner adds the slots, the hosts and MPI.
	Site federation.Site
	// Begun lists the reservations whose slots the nodes count as Used, at a site that does so.
	Begun []Booking
}

// Node is one worker.
type Node struct {
	Name string
	// Queues lists all that the node is in, whether the backend uses them or not.
	Queues []string
	// Used counts the slots that anybody's jobs hold.
	Slots, Used int
	// Out says in a word or two why it takes no jobs, if it takes none.
	Out string
}

// Reserved is the Out of a node that is free again once a reservation ends.
const Reserved = "reserved"

// DivideUp shares an amount out, or turns it into a larger unit, so that the job never gets less than it asked for.
func DivideUp(amount, by int64) int64 {
	if amount%by == 0 {
		return amount / by
	}
	return amount/by + 1
}

// Advise puts advice before a command's own complaint. Any other error, such as a failed login, has its own.
func Advise(err error, advice string) error {
	if _, complained := errors.AsType[*Complaint](err); complained {
		return fmt.Errorf("%s: %w", advice, err)
	}
	return err
}
