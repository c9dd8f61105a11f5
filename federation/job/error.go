package job

import (
	"errors"
	"fmt"
)

// Code classifies a refusal or a failure. Each front maps it to its protocol's own in one table.
type Code string

// Codes for a request that is refused.
const (
	Invalid      Code = "invalid"       // the description or request is wrong
	Unsupported  Code = "unsupported"   // it is sound, but no backend can meet it
	UnknownQueue Code = "unknown-queue" // it names no backend that the identity may use
	Denied       Code = "denied"        // the identity may not do this
	NotFound     Code = "not-found"     // there is no such job, or it is somebody else's
	WrongState   Code = "wrong-state"   // the job's state rules it out
	OverLimit    Code = "over-limit"    // it passes a configured limit
	Closed       Code = "closed"        // the site takes no new jobs
	Internal     Code = "internal"      // the gateway is at fault; the request may work later
)

// Codes for a job that failed or was cancelled.
const (
	NoExecutable    Code = "no-executable"    // the program does not exist
	NotExecutable   Code = "not-executable"   // it exists, but may not be run
	BadDirectory    Code = "bad-directory"    // the working or scratch directory cannot be used
	BadStream       Code = "bad-stream"       // stdin, stdout or stderr cannot be opened
	StartFailed     Code = "start-failed"     // the backend could not start it for another reason
	StageInFailed   Code = "stage-in-failed"  // an input could not be fetched
	StageOutFailed  Code = "stage-out-failed" // an output could not be delivered
	TimeLimit       Code = "time-limit"       // it ran past its wall or CPU time
	MemoryLimit     Code = "memory-limit"     // it used more memory than it had asked for, or may have
	ProcessLimit    Code = "process-limit"    // it had more processes than its backend allows
	DiskLimit       Code = "disk-limit"       // its session directory passed its quota
	Refused         Code = "refused"          // a site would not take it, for a fault that is the site's or its admin's
	SiteFailed      Code = "site-failed"      // a site lost or ended it through no fault of its own, and it is known to be dead
	FailedAtSite    Code = "failed-at-site"   // another grid reports a failure that may be the job's own
	QueueTime       Code = "queue-time"       // it was taken back from a site that kept it queued too long
	HoldExpired     Code = "hold-expired"     // its commit or upload never came
	EarlierFailed   Code = "earlier-failed"   // a job that it comes after did not succeed
	MembersFailed   Code = "members-failed"   // it is a sweep, and some of its members did not succeed
	UserCancelled   Code = "user-cancelled"   // its owner cancelled it
	SystemCancelled Code = "system-cancelled" // an admin or the site ended it
	Lost            Code = "lost"             // its outcome cannot be learnt
)

// Error is a refusal or a failure, in words that are safe to show to the job's owner.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Field is the JSON name of the Spec field at fault, if one is. A failed transfer of the executable
	// or of a standard stream names that, rather than stage_in or stage_out.
	Field string `json:"field,omitempty"`
}

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: Readable.Expand(fmt.Sprintf(format, args...))}
}

// In returns a copy of e that blames a field.
func (e *Error) In(field string) *Error {
	blamed := *e
	blamed.Field = field
	return &blamed
}

func (e *Error) Error() string { return e.Message }

// outage is an error that passes by itself, and has words for users. It is no Error, since it settles nothing.
type outage interface {
	error
	Outage() string
}

// AsError finds the *Error in err, which must not be nil. Any other error may hold what users should not
// see, so it becomes a plain Internal one: log the original.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if outage, ok := errors.AsType[outage](err); ok {
		return Errorf(Internal, "%s", outage.Outage())
	}
	return Errorf(Internal, "the gateway could not complete the request; its log has the cause")
}

// HasCode reports whether err is an *Error with this code.
func HasCode(err error, code Code) bool {
	known, ok := errors.AsType[*Error](err)
	return ok && known.Code == code
}
