package gram

import (
	"cmp"
	"slices"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

type cause struct {
	code job.Code
	// field is empty in the entry for any other field.
	field string
}

// codes gives each of the gateway's refusals and failures the number that Globus has for it.
var codes = map[cause]protocol.Code{
	{job.Invalid, ""}:            protocol.InvalidRequest,
	{job.Invalid, "executable"}:  protocol.BadExecutable,
	{job.Invalid, "arguments"}:   protocol.BadArguments,
	{job.Invalid, "environment"}: protocol.BadEnvironment,
	{job.Invalid, "directory"}:   protocol.BadDirectory,
	{job.Invalid, "stage_in"}:    protocol.BadFileStageIn,
	{job.Invalid, "stage_out"}:   protocol.BadFileStageOut,
	{job.Invalid, "clean_up"}:    protocol.BadFileCleanUp,
	{job.Invalid, "scratch"}:     protocol.BadScratchDir,

	{job.Unsupported, ""}:             protocol.UnsupportedValue,
	{job.Unsupported, "slots"}:        protocol.BadCount,
	{job.Unsupported, "hosts"}:        protocol.BadHostCount,
	{job.Unsupported, "memory_bytes"}: protocol.BadMaxMemory,
	{job.Unsupported, "launch"}:       protocol.UnsupportedJobType,
	{job.Unsupported, "account"}:      protocol.WrongAccount,
	{job.Unsupported, "stage_in"}:     protocol.BadFileStageIn,
	{job.Unsupported, "stage_out"}:    protocol.BadFileStageOut,

	{job.UnknownQueue, ""}: protocol.UnknownQueue,
	{job.Denied, ""}:       protocol.Denied,
	{job.NotFound, ""}:     protocol.UnknownJob,
	{job.WrongState, ""}:   protocol.WrongState,
	{job.OverLimit, ""}:    protocol.NotAccepting,
	{job.Closed, ""}:       protocol.NotAccepting,
	{job.Internal, ""}:     protocol.IOFailed,

	{job.NoExecutable, ""}:        protocol.NoExecutable,
	{job.NotExecutable, ""}:       protocol.NotExecutable,
	{job.BadDirectory, ""}:        protocol.NoDirectory,
	{job.BadDirectory, "scratch"}: protocol.ScratchFailed,
	{job.BadStream, ""}:           protocol.StdoutFailed,
	{job.BadStream, "stdin"}:      protocol.NoStdin,
	{job.BadStream, "stderr"}:     protocol.StderrFailed,
	{job.StartFailed, ""}:         protocol.StartFailed,

	{job.StageInFailed, ""}:           protocol.StageInFailed,
	{job.StageInFailed, "executable"}: protocol.StagingExecutable,
	{job.StageInFailed, "stdin"}:      protocol.StagingStdin,
	{job.StageOutFailed, ""}:          protocol.StageOutFailed,
	{job.StageOutFailed, "stdout"}:    protocol.StdoutFailed,
	{job.StageOutFailed, "stderr"}:    protocol.StderrFailed,

	{job.TimeLimit, ""}:       protocol.SystemCancelled,
	{job.MemoryLimit, ""}:     protocol.SystemCancelled,
	{job.SiteFailed, ""}:      protocol.SystemCancelled,
	{job.FailedAtSite, ""}:    protocol.StartFailed,
	{job.QueueTime, ""}:       protocol.SystemCancelled,
	{job.Refused, ""}:         protocol.StartFailed,
	{job.HoldExpired, ""}:     protocol.CommitTimedOut,
	{job.UserCancelled, ""}:   protocol.UserCancelled,
	{job.SystemCancelled, ""}: protocol.SystemCancelled,
	{job.Lost, ""}:            protocol.OutcomeUnknown,
}

func codeOf(err *job.Error) protocol.Code {
	return cmp.Or(codes[cause{err.Code, err.Field}], codes[cause{err.Code, ""}], protocol.StartFailed)
}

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
	status := protocol.Status{State: stateOf(&j.Spec, state)}
	if state.Final() {
		status.ExitCode = j.ExitCode
	}
	if status.State == protocol.Failed && j.Failure != nil {
		status.Failure, status.Reason = codeOf(j.Failure), j.Failure.Message
	}
	return status
}
