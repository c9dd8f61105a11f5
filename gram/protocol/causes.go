package protocol

import (
	"cmp"

	"gridgate/federation/job"
)

type cause struct {
	code job.Code
	// field is empty in the entry for any other field.
	field string
}

// codes gives each of the gateway's refusals and failures the number that Globus has for it.
var codes = map[cause]Code{
	{job.Invalid, ""}:            InvalidRequest,
	{job.Invalid, "executable"}:  BadExecutable,
	{job.Invalid, "arguments"}:   BadArguments,
	{job.Invalid, "environment"}: BadEnvironment,
	{job.Invalid, "directory"}:   BadDirectory,
	{job.Invalid, "stage_in"}:    BadFileStageIn,
	{job.Invalid, "stage_out"}:   BadFileStageOut,
	{job.Invalid, "clean_up"}:    BadFileCleanUp,
	{job.Invalid, "scratch"}:     BadScratchDir,
	{job.Invalid, "wishes"}:      UnsupportedValue,

	{job.Unsupported, ""}:             UnsupportedValue,
	{job.Unsupported, "slots"}:        BadCount,
	{job.Unsupported, "hosts"}:        BadHostCount,
	{job.Unsupported, "memory_bytes"}: BadMaxMemory,
	{job.Unsupported, "launch"}:       UnsupportedJobType,
	{job.Unsupported, "account"}:      WrongAccount,
	{job.Unsupported, "stage_in"}:     BadFileStageIn,
	{job.Unsupported, "stage_out"}:    BadFileStageOut,

	{job.UnknownQueue, ""}: UnknownQueue,
	{job.Denied, ""}:       Denied,
	{job.NotFound, ""}:     UnknownJob,
	{job.WrongState, ""}:   WrongState,
	{job.OverLimit, ""}:    NotAccepting,
	{job.Closed, ""}:       NotAccepting,
	{job.Internal, ""}:     IOFailed,

	{job.NoExecutable, ""}:        NoExecutable,
	{job.NotExecutable, ""}:       NotExecutable,
	{job.BadDirectory, ""}:        NoDirectory,
	{job.BadDirectory, "scratch"}: ScratchFailed,
	{job.BadStream, ""}:           StdoutFailed,
	{job.BadStream, "stdin"}:      NoStdin,
	{job.BadStream, "stderr"}:     StderrFailed,
	{job.StartFailed, ""}:         StartFailed,

	{job.StageInFailed, ""}:           StageInFailed,
	{job.StageInFailed, "executable"}: StagingExecutable,
	{job.StageInFailed, "stdin"}:      StagingStdin,
	{job.StageOutFailed, ""}:          StageOutFailed,
	{job.StageOutFailed, "stdout"}:    StdoutFailed,
	{job.StageOutFailed, "stderr"}:    StderrFailed,

	{job.TimeLimit, ""}:       SystemCancelled,
	{job.MemoryLimit, ""}:     SystemCancelled,
	{job.ProcessLimit, ""}:    SystemCancelled,
	{job.DiskLimit, ""}:       SystemCancelled,
	{job.SiteFailed, ""}:      SystemCancelled,
	{job.FailedAtSite, ""}:    StartFailed,
	{job.QueueTime, ""}:       SystemCancelled,
	{job.Refused, ""}:         StartFailed,
	{job.HoldExpired, ""}:     CommitTimedOut,
	{job.EarlierFailed, ""}:   SystemCancelled,
	{job.MembersFailed, ""}:   StartFailed,
	{job.UserCancelled, ""}:   UserCancelled,
	{job.SystemCancelled, ""}: SystemCancelled,
	{job.Lost, ""}:            OutcomeUnknown,
}

// CodeOf is the code for a refusal or a failure.
func CodeOf(err *job.Error) Code {
	return cmp.Or(codes[cause{err.Code, err.Field}], codes[cause{err.Code, ""}], StartFailed)
}
