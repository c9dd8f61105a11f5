package protocol

import (
	"strconv"
	"strings"
)

// JobRequest asks a gatekeeper for a job.
type JobRequest struct {
	RSL string
	// Callback is told of the states in Mask. It may be empty.
	Callback string
	Mask     State
}

// Encode makes the message's body.
func (r JobRequest) Encode() []byte {
	callback := r.Callback
	if callback == "" {
		callback = quote("")
	}
	return newBody().number("job-state-mask", int(r.Mask)).bare("callback-url", callback).bare("rsl", quote(r.RSL)).end()
}

// ParseJobRequest reads a JobRequest. Like every parser here, it fails with an *Error.
func ParseJobRequest(body []byte) (JobRequest, error) {
	f := parseFields(body)
	f.checkVersion()
	r := JobRequest{RSL: f.text("rsl"), Callback: f.values["callback-url"]}
	if r.Callback != "" {
		r.Mask = State(f.number("job-state-mask"))
	}
	return r, f.err
}

// JobReply answers a JobRequest. It has a Contact if Code is OK or AwaitingCommit.
type JobReply struct {
	Code    Code
	Contact string
	Message string
}

// Encode makes the message's body.
func (r JobReply) Encode() []byte {
	b := newBody().number("status", int(r.Code))
	if r.Contact != "" {
		b.bare("job-manager-url", r.Contact)
	}
	return b.optional("gt3-failure-message", r.Message).end()
}

// ParseJobReply reads a JobReply.
func ParseJobReply(body []byte) (JobReply, error) {
	f := parseFields(body)
	f.checkVersion()
	r := JobReply{Code: Code(f.number("status")), Message: f.values["gt3-failure-message"]}
	if r.Code == OK || r.Code == AwaitingCommit {
		if r.Contact = f.text("job-manager-url"); r.Contact == "" {
			f.fail(MissingField, "the message's job-manager-url is empty")
		}
	}
	return r, f.err
}

// IsVersionRequest tells the request for a server's version from a JobRequest, which has the same target.
func IsVersionRequest(body []byte) bool {
	return strings.HasPrefix(string(body[:min(len(body), 32)]), "command: version")
}

// VersionReply makes the body that answers a version request.
func VersionReply(server, toolkit string) []byte {
	return newBody().number("status", int(OK)).optional("version", server).optional("toolkit-version", toolkit).end()
}

// Verb is the first word of a Query.
type Verb string

// The verbs, with the arguments of those that take some.
const (
	QueryStatus     Verb = "status"
	QueryCancel     Verb = "cancel"
	QueryRegister   Verb = "register"   // a mask and a callback
	QueryUnregister Verb = "unregister" // a callback
	QueryRenew      Verb = "renew"
	QuerySignal     Verb = "signal" // a Signal and its argument
)

// Query is a request to a job contact.
type Query struct {
	Verb      Verb
	Arguments string
}

// Encode makes the message's body.
func (q Query) Encode() []byte {
	b := newBody()
	b.WriteString(quote(strings.TrimSpace(string(q.Verb)+" "+q.Arguments)) + "\r\n")
	return b.end()
}

// ParseQuery reads a Query.
func ParseQuery(body []byte) (Query, error) {
	f := parseFields(body)
	f.checkVersion()
	if !f.has(unnamed) {
		f.fail(MissingField, "the message has no query")
	}
	verb, arguments, _ := strings.Cut(strings.TrimSpace(f.values[unnamed]), " ")
	return Query{Verb: Verb(verb), Arguments: strings.TrimSpace(arguments)}, f.err
}

// Status is what query replies and callbacks say of a job.
type Status struct {
	State State
	// Failure and Reason say why a job is Failed.
	Failure Code
	Reason  string
	// ExitCode is nil if the program has not ended, or the server does not tell.
	ExitCode *int
}

func (s Status) addDetails(b *body) *body {
	if s.ExitCode != nil {
		b.optional("exit-code", strconv.Itoa(*s.ExitCode)) // jglobus cuts off the quotes without looking
	}
	return b.optional("gt3-failure-message", s.Reason)
}

// QueryReply answers a Query.
type QueryReply struct {
	// Status means nothing if there is a Refusal: real servers then call a healthy job Failed.
	Status
	Refusal *Error
}

// Encode makes the message's body. It has no version field, with which globusrun would report a job that the
// server does not know as DONE.
func (r QueryReply) Encode() []byte {
	code := OK
	if r.Refusal != nil {
		code, r.Reason = r.Refusal.Code, r.Refusal.Message
	}
	b := newBody().number("status", int(r.State)).number("failure-code", int(code)).number("job-failure-code", int(r.Failure))
	return r.addDetails(b).end()
}

// ParseQueryReply reads a QueryReply.
func ParseQueryReply(body []byte) (QueryReply, error) {
	f := parseFields(body)
	f.checkVersion()
	message := f.values["gt3-failure-message"]
	if code := Code(f.number("failure-code")); code != OK {
		return QueryReply{Refusal: &Error{Code: code, Message: message}}, f.err
	}
	status := Status{State: State(f.number("status")), Failure: Code(f.number("job-failure-code")), Reason: message}
	if f.has("exit-code") {
		status.ExitCode = new(f.number("exit-code"))
	}
	return QueryReply{Status: status}, f.err
}

// Callback tells a client of a job's new state.
type Callback struct {
	Status
	Contact string
	// Transfer is the stage-in that failed, if any. Globus clients build their message from it.
	Transfer FailedTransfer
}

// FailedTransfer names a file that could not be staged.
type FailedTransfer struct{ Type, Source, Destination string }

// Encode makes the message's body.
func (c Callback) Encode() []byte {
	b := newBody().bare("job-manager-url", c.Contact).number("status", int(c.State)).number("failure-code", int(c.Failure))
	return c.addDetails(b).optional("gt3-failure-type", c.Transfer.Type).
		optional("gt3-failure-source", c.Transfer.Source).optional("gt3-failure-destination", c.Transfer.Destination).end()
}
