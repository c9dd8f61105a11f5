package gram

import (
	"slices"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

// states gives each of a job's states its GRAM one, for a job that stages no files.
var states = map[job.State]protocol.State{
	job.Held:       protocol.Unsubmitted,
	job.Waiting:    protocol.Pending,
	job.StagingIn:  protocol.Pending,
	job.Queued:     protocol.Pending,
	job.Running:    protocol.Active,
	job.Suspended:  protocol.Suspended,
	job.StagingOut: protocol.Active,
	job.Finished:   protocol.Done,
	job.Failed:     protocol.Failed,
	job.Cancelled:  protocol.Failed,
}

// stateOf calls a job with inputs STAGE_IN even while it waits for a backend: at any other state, a batch
// globusrun would exit and take its file server with it.
func stateOf(spec *job.Spec, state job.State) protocol.State {
	switch {
	case (state == job.Waiting || state == job.StagingIn) && slices.ContainsFunc(spec.StageIn, isStaged):
		return protocol.StageIn
	case state == job.StagingOut && slices.ContainsFunc(spec.StageOut, isStaged):
		return protocol.StageOut
	}
	return states[state]
}

func isStaged(t job.Transfer) bool { return t.URL != "" && !t.Live }

// statesIn lists the states at which a job enters a GRAM state of the mask. It leaves out UNSUBMITTED, on
// which globusrun gives up.
func statesIn(spec *job.Spec, mask protocol.State) []job.State {
	var wanted []job.State
	previous := protocol.Unsubmitted
	for _, state := range job.States() {
		current := stateOf(spec, state)
		repeats := current == previous && !state.Final() || state == job.StagingOut && current == protocol.Active
		if previous = current; current&mask != 0 && !repeats {
			wanted = append(wanted, state)
		}
	}
	return wanted
}

// statusOf describes a job as it was in a state.
func statusOf(j *job.Job, state job.State) protocol.Status {
	if state == job.Held && !j.AwaitsCommit && len(j.AwaitsJobs) > 0 {
		state = job.Waiting // globusrun gives up on a job that is UNSUBMITTED
	}
	status := protocol.Status{State: stateOf(&j.Spec, state)}
	if state.Final() {
		status.ExitCode = j.ExitCode
	}
	if status.State == protocol.Failed && j.Failure != nil {
		status.Failure, status.Reason = protocol.CodeOf(j.Failure), j.Failure.Message
	}
	return status
}
