package protocol

import (
	"cmp"
	"fmt"
)

// Code is one of Globus's error numbers. globusrun exits with it.
type Code int

// The codes that gridgate sends or acts on. See meanings.
const (
	OK                   Code = 0
	UnknownAttribute     Code = 1
	RSLTooLarge          Code = 2
	IOFailed             Code = 3
	NoDirectory          Code = 4
	NoExecutable         Code = 5
	NotAuthenticated     Code = 7
	UserCancelled        Code = 8
	SystemCancelled      Code = 9
	TransferFailed       Code = 10
	NoStdin              Code = 11
	MaxTimeNotInteger    Code = 13
	CountNotInteger      Code = 14
	InvalidRequest       Code = 15
	StartFailed          Code = 17
	BadJobType           Code = 19
	WrongState           Code = 23
	UnsupportedJobType   Code = 26
	Unimplemented        Code = 27
	NoProxy              Code = 29
	CancelFailed         Code = 31
	UnsupportedValue     Code = 36
	UnknownQueue         Code = 37
	UndefinedVariable    Code = 39
	DryRunPassed         Code = 41
	EmptyRSL             Code = 42
	StagingExecutable    Code = 43
	StagingStdin         Code = 44
	GatekeeperFailed     Code = 47
	BadRSL               Code = 48
	VersionMismatch      Code = 49
	BadArguments         Code = 50
	BadCount             Code = 51
	BadDirectory         Code = 52
	BadDryRun            Code = 53
	BadEnvironment       Code = 54
	BadExecutable        Code = 55
	BadHostCount         Code = 56
	BadMaxTime           Code = 58
	BadProject           Code = 61
	BadQueue             Code = 62
	BadStderr            Code = 63
	BadStdin             Code = 64
	BadStdout            Code = 65
	NotExecutable        Code = 72
	StdoutFailed         Code = 73
	StderrFailed         Code = 74
	BadCallback          Code = 77
	UnknownCallback      Code = 78
	BadJobContact        Code = 80
	ExecutableMissing    Code = 81
	BadMinMemory         Code = 84
	BadMaxMemory         Code = 85
	BadHTTP              Code = 89
	MissingField         Code = 91
	UnknownQuery         Code = 92
	UnknownService       Code = 93
	NotAccepting         Code = 94
	BadGatekeeperContact Code = 96
	BadMaxWallTime       Code = 101
	BadMaxCPUTime        Code = 103
	SignalFailed         Code = 107
	UnknownSignal        Code = 108
	AwaitingCommit       Code = 110
	CommitTimedOut       Code = 111
	BadRestart           Code = 113
	BadTwoPhase          Code = 114
	BadStdoutPosition    Code = 116
	BadStderrPosition    Code = 118
	NothingToRestart     Code = 121
	OutcomeUnknown       Code = 126
	BadRemoteIOURL       Code = 127
	RemoteIOFailed       Code = 128
	SizeMismatch         Code = 129
	ManagerStopped       Code = 130
	ProxyExpired         Code = 131
	NoSuchCommit         Code = 133
	StageInFailed        Code = 135
	ScratchFailed        Code = 136
	NotForSubmit         Code = 138
	NotForRedirect       Code = 139
	NotForRestart        Code = 140
	BadFileStageIn       Code = 141
	BadFileStageInShared Code = 142
	BadFileStageOut      Code = 143
	BadFileCleanUp       Code = 145
	BadScratchDir        Code = 146
	StageOutFailed       Code = 155
	UnknownJob           Code = 156
	DelegationFailed     Code = 157
	StillStreaming       Code = 161
	Denied               Code = 162
	BadUsername          Code = 166
	WrongAccount         Code = 167
)

var meanings = map[Code]string{
	OK:                   "no error",
	UnknownAttribute:     "the RSL has an attribute that the site does not know",
	RSLTooLarge:          "the RSL is too large",
	IOFailed:             "the site could not read or write its own files",
	NoDirectory:          "the working directory cannot be used",
	NoExecutable:         "there is no such executable",
	NotAuthenticated:     "the site does not accept the credential",
	UserCancelled:        "cancelled by its owner",
	SystemCancelled:      "ended by the site",
	TransferFailed:       "the server could not read the request",
	NoStdin:              "there is no such stdin file",
	MaxTimeNotInteger:    "max_time is not a whole number",
	CountNotInteger:      "count is not a whole number",
	InvalidRequest:       "the site cannot run the job as described",
	StartFailed:          "the job could not be started",
	BadJobType:           "job_type is not valid",
	WrongState:           "the job's state rules it out",
	UnsupportedJobType:   "the site does not run this job_type",
	Unimplemented:        "the site does not do that",
	NoProxy:              "no proxy was delegated",
	CancelFailed:         "the job could not be cancelled",
	UnsupportedValue:     "the site cannot meet a requirement",
	UnknownQueue:         "there is no such queue",
	UndefinedVariable:    "the RSL uses a variable that is not defined",
	DryRunPassed:         "the dry run passed",
	EmptyRSL:             "the RSL is empty",
	StagingExecutable:    "the executable could not be fetched",
	StagingStdin:         "stdin could not be fetched",
	GatekeeperFailed:     "the gatekeeper could not serve the request",
	BadRSL:               "the RSL cannot be parsed",
	VersionMismatch:      "the peer speaks another version of the protocol",
	BadArguments:         "arguments is not valid",
	BadCount:             "count is not valid",
	BadDirectory:         "directory is not valid",
	BadDryRun:            "dry_run is not valid",
	BadEnvironment:       "environment is not valid",
	BadExecutable:        "executable is not valid",
	BadHostCount:         "host_count is not valid",
	BadMaxTime:           "max_time is not valid",
	BadProject:           "project is not valid",
	BadQueue:             "queue is not valid",
	BadStderr:            "stderr is not valid",
	BadStdin:             "stdin is not valid",
	BadStdout:            "stdout is not valid",
	NotExecutable:        "the executable may not be run",
	StdoutFailed:         "stdout cannot be written",
	StderrFailed:         "stderr cannot be written",
	BadCallback:          "the callback cannot be registered",
	UnknownCallback:      "the job has no such callback",
	BadJobContact:        "the job contact cannot be parsed",
	ExecutableMissing:    "the RSL names no executable",
	BadMinMemory:         "min_memory is not valid",
	BadMaxMemory:         "max_memory is not valid",
	BadHTTP:              "a message cannot be parsed",
	MissingField:         "a message lacks a field",
	UnknownQuery:         "the server does not know the query",
	UnknownService:       "the gatekeeper has no such service",
	NotAccepting:         "the site takes no new requests",
	BadGatekeeperContact: "the gatekeeper contact cannot be parsed",
	BadMaxWallTime:       "max_wall_time is not valid",
	BadMaxCPUTime:        "max_cpu_time is not valid",
	SignalFailed:         "the job could not be signalled",
	UnknownSignal:        "the server does not know the signal",
	AwaitingCommit:       "the job awaits its commit",
	CommitTimedOut:       "the commit did not come in time",
	BadRestart:           "restart is not valid",
	BadTwoPhase:          "two_phase is not valid",
	BadStdoutPosition:    "stdout_position is not valid",
	BadStderrPosition:    "stderr_position is not valid",
	NothingToRestart:     "there is no such job to restart",
	OutcomeUnknown:       "the job's outcome cannot be learnt",
	BadRemoteIOURL:       "remote_io_url is not valid",
	RemoteIOFailed:       "remote_io_url could not be saved",
	SizeMismatch:         "the output has another size",
	ManagerStopped:       "the job runs on, but is no longer reported",
	ProxyExpired:         "the job runs on, but its proxy has expired",
	NoSuchCommit:         "the job awaits no such commit",
	StageInFailed:        "an input could not be fetched",
	ScratchFailed:        "the scratch directory could not be made",
	NotForSubmit:         "an attribute is not for a new job",
	NotForRedirect:       "an attribute is not for a change of output",
	NotForRestart:        "an attribute is not for a restart",
	BadFileStageIn:       "file_stage_in is not valid",
	BadFileStageInShared: "file_stage_in_shared is not valid",
	BadFileStageOut:      "file_stage_out is not valid",
	BadFileCleanUp:       "file_clean_up is not valid",
	BadScratchDir:        "scratch_dir is not valid",
	StageOutFailed:       "an output could not be delivered",
	UnknownJob:           "there is no such job",
	DelegationFailed:     "the proxy could not be delegated",
	StillStreaming:       "output is still being sent",
	Denied:               "the site does not allow it",
	BadUsername:          "username is not valid",
	WrongAccount:         "the job would not run under that username",
}

// String says what the code means.
func (c Code) String() string { return cmp.Or(meanings[c], "the site reports a failure") }

// Error is a refusal or a failure in GRAM's terms.
type Error struct {
	Code Code
	// Message is safe to show to the caller. It is empty where the peer gave only the code.
	Message string
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (GRAM error %d)", cmp.Or(e.Message, e.Code.String()), int(e.Code))
}
