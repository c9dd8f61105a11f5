package protocol

import "fmt"

// State is a job's state, or several of them as a mask.
type State int

// The states.
const (
	Pending State = 1 << iota
	Active
	Failed
	Done
	Suspended
	Unsubmitted
	StageIn
	StageOut

	AllStates State = 0xFFFFF
)

var stateNames = map[State]string{
	Pending: "PENDING", Active: "ACTIVE", Failed: "FAILED", Done: "DONE",
	Suspended: "SUSPENDED", Unsubmitted: "UNSUBMITTED", StageIn: "STAGE_IN", StageOut: "STAGE_OUT",
}

// String is the name that Globus tools print.
func (s State) String() string {
	if name, ok := stateNames[s]; ok {
		return name
	}
	return fmt.Sprintf("state %d", int(s))
}

// Final reports whether the job has ended.
func (s State) Final() bool { return s == Done || s == Failed }

// Signal is an order to a job.
type Signal int

// The signals, with the arguments that mean something.
const (
	SignalCancel Signal = iota + 1
	SignalSuspend
	SignalResume
	SignalPriority
	SignalCommit
	SignalExtendCommit // seconds
	SignalRedirect     // RSL with stdout, stderr or remote_io_url
	SignalCheckSizes   // the sizes of stdout and stderr, or -1
	SignalStopManager
	SignalCommitEnd
)
