package job

import (
	"fmt"
	"syscall"
	"time"
)

// Summary is a job as commands print it.
type Summary struct {
	ID       ID     `json:"id"`
	Name     string `json:"name,omitempty"`
	State    State  `json:"state"`
	Owner    string `json:"owner"`
	Backend  string `json:"backend"`
	ExitCode *int   `json:"exit_code"`
	Reason   string `json:"reason"`
	// Code classifies the Reason of a job that failed or was cancelled.
	Code      Code      `json:"code,omitempty"`
	Submitted time.Time `json:"submitted,omitzero"`
}

// Summary sums the job up.
func (j *Job) Summary() Summary {
	summary := Summary{
		ID: j.ID, Name: j.Spec.Name, State: j.State, Owner: j.Owner,
		Backend: j.Backend(), ExitCode: j.ExitCode, Submitted: j.Submitted(),
	}
	switch {
	case j.Failure != nil:
		summary.Reason, summary.Code = j.Failure.Message, j.Failure.Code
	case j.Signal != 0:
		summary.Reason = fmt.Sprintf("the program was ended by signal %d (%s)", j.Signal, syscall.Signal(j.Signal))
	case j.State == Held && j.AwaitsCommit:
		summary.Reason = "awaiting the client's commit"
	case j.State == Held && len(j.AwaitsUploads) > 0:
		summary.Reason = "awaiting the upload of " + j.AwaitsUploads[0]
	}
	return summary
}

// Slots is the federation seen as one site.
type Slots struct {
	// Total sums the usable backends.
	Total int `json:"total"`
	// Free is what is left once every accepted job has what it asked for.
	Free int `json:"free"`
	Used int `json:"used"`
	// Running and Waiting count this gateway's jobs. Waiting includes those queued at a backend.
	Running int `json:"running"`
	Waiting int `json:"waiting"`
}

// Leaf is a set of slots at the bottom of a federation. A gateway that reaches one by two paths counts it once.
type Leaf struct {
	ID    string `json:"id"`
	Total int    `json:"total"`
	Free  int    `json:"free"`
	// Via lists the ids of the gateways that have passed it up, the lowest first.
	Via []string `json:"via,omitempty"`
}
