package pbs

import (
	"context"
	"strconv"
	"strings"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// object is a job, a queue, a server or a node, as PBS's long listings show it. Their JSON form is not used:
// one odd character in anybody's environment can make it invalid.
type object struct {
	name       string
	attributes map[string]string
}

// describe runs a listing. An object's first line starts with heading, and its attributes are indented.
func describe(ctx context.Context, run batch.Run, heading, command string, args ...string) ([]object, error) {
	printed, err := run(ctx, batch.Command{Name: command, Args: args, Env: batch.InUTC})
	return parseObjects(printed, heading), err
}

func parseObjects(printed, heading string) (objects []object) {
	for line := range strings.Lines(printed) {
		name, value, isAttribute := strings.Cut(strings.TrimSpace(line), " = ")
		indented := strings.TrimLeft(line, " \t\n") != line
		switch {
		case !indented && strings.HasPrefix(line, heading):
			objects = append(objects, object{strings.TrimSpace(line[len(heading):]), map[string]string{}})
		case indented && isAttribute && len(objects) > 0:
			// A user's text with a line break comes after the attributes that it could pose as.
			if last := objects[len(objects)-1]; last.attributes[name] == "" {
				last.attributes[name] = value
			}
		}
	}
	return objects
}

func (o object) number(attribute string) int {
	n, _ := strconv.Atoi(o.attributes[attribute]) // zero where it is not set
	return n
}

const jobHeading = "Job Id:"

var states = map[string]batch.State{
	"Q": batch.Queued, "H": batch.Queued, "W": batch.Queued, "T": batch.Queued,
	"R": batch.Running, "E": batch.Running, "S": batch.Suspended, "U": batch.Suspended, "F": batch.Ended,
}

// deleted is the substate of a job that qdel ended.
const deleted = 91

// limits gives the negative values of Exit_status that blame the job. The others blame the site.
var limits = map[int]struct {
	code job.Code
	what string
}{
	-24: {job.SystemCancelled, "CPUs"}, -25: {job.SystemCancelled, "CPUs"}, -26: {job.MemoryLimit, "virtual memory"},
	-27: {job.MemoryLimit, "memory"}, -28: {job.TimeLimit, "CPU time"}, -29: {job.TimeLimit, "wall time"},
}

func (scheduler) List(ctx context.Context, run batch.Run) ([]batch.Entry, error) {
	jobs, err := describe(ctx, run, jobHeading, "qstat", "-f", "-w")
	entries := make([]batch.Entry, len(jobs))
	for i, j := range jobs {
		entries[i] = entryOf(j)
	}
	return entries, err
}

func (scheduler) Inquire(ctx context.Context, run batch.Run, id string) (batch.Entry, error) {
	jobs, err := describe(ctx, run, jobHeading, "qstat", "-x", "-f", "-w", id)
	// A server that keeps no history refuses -x, and OpenPBS's qstat then exits 0.
	if (err == nil && len(jobs) == 0) || batch.Says(err, "not configured to maintain job history") {
		jobs, err = describe(ctx, run, jobHeading, "qstat", "-f", "-w", id)
	}
	if err == nil && len(jobs) > 0 {
		return entryOf(jobs[0]), nil
	}
	if batch.Says(err, "unknown job id") {
		err = nil
	}
	return batch.Entry{ID: id, State: batch.Absent}, err
}

func entryOf(j object) batch.Entry {
	state, comment := j.attributes["job_state"], j.attributes["comment"]
	entry := batch.Entry{ID: j.name, Name: j.attributes["Job_Name"], State: states[state], Slots: j.number("Resource_List.ncpus")}
	entry.User, _, _ = strings.Cut(j.attributes["Job_Owner"], "@")
	entry.Booked = reservationQueue.MatchString(j.attributes["queue"])
	exit := j.number("Exit_status")
	limit, overLimit := limits[exit]
	switch {
	case state == "H" && strings.Contains(comment, "too many failed attempts"):
		entry.State, entry.Failure = batch.Stuck, job.Errorf(job.SiteFailed, "PBS could not start the job: %s", comment)
	case entry.State != batch.Ended:
	case overLimit:
		entry.Failure = job.Errorf(limit.code, "PBS ended the job, which used more %s than it may", limit.what)
	case j.number("substate") == deleted:
		entry.Failure = job.Errorf(job.SystemCancelled, "the job was deleted from PBS")
	case exit < 0:
		entry.Failure = job.Errorf(job.SiteFailed, "PBS could not run the job to its end (exit status %d): %s", exit, comment)
	}
	return entry
}
