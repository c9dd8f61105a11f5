package job

import (
	"fmt"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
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
	VO       string `json:"vo,omitempty"`
	// Signal is the one that ended the program, if any did.
	Signal int `json:"signal,omitempty"`
	// Code classifies the Reason of a job that failed or was cancelled.
	Code      Code      `json:"code,omitempty"`
	Submitted time.Time `json:"submitted,omitzero"`
	Cost      Money     `json:"cost,omitempty"`
	// Used is what its latest attempt has used, once that has ended.
	Used Consumption `json:"used,omitzero"`
	// Sweep is set for one.
	Sweep *Tally `json:"sweep,omitempty"`
	// Moves lists the backends that the job has left for another, in order.
	Moves []Move `json:"moves,omitempty"`
	// Staging is set while its transfers take long.
	Staging *Staging `json:"staging,omitempty"`
}

// Staging is how far the transfers of a job that is staging in or out have come. A folder counts as one file.
type Staging struct {
	Files     int   `json:"files"`
	FilesDone int   `json:"files_done"`
	Bytes     int64 `json:"bytes"`
}

// Move is an attempt that was given up.
type Move struct {
	Backend string `json:"backend"`
	Reason  string `json:"reason"`
}

// Summary sums the job up.
func (j *Job) Summary() Summary {
	summary := Summary{
		ID: j.ID, Name: j.Spec.Name, State: j.State, Owner: j.Owner, VO: j.VO,
		Backend: j.Backend(), ExitCode: j.ExitCode, Signal: j.Signal, Submitted: j.Submitted(), Staging: j.Staging,
	}
	if summary.Cost, summary.Sweep = j.Cost(), j.Tally; j.Tally != nil {
		summary.Cost = j.Tally.Cost
	}
	for _, attempt := range j.Attempts {
		summary.Used = attempt.Used
		if attempt.Failure != nil {
			summary.Moves = append(summary.Moves, Move{attempt.Backend, attempt.Failure.Message})
		}
	}
	switch {
	case j.Failure != nil:
		summary.Reason, summary.Code = j.Failure.Message, j.Failure.Code
	case j.Signal != 0:
		summary.Reason = fmt.Sprintf("the program was ended by signal %d (%s)", j.Signal, syscall.Signal(j.Signal))
	case j.Staging != nil:
		summary.Reason = fmt.Sprintf("%d of %d files done, %s moved", j.Staging.FilesDone, j.Staging.Files, humanize.IBytes(uint64(j.Staging.Bytes)))
	case j.State == Suspended && j.Attempt().Guarded:
		summary.Reason = "suspended while the owner of its backend needs it"
	case len(summary.Moves) > 0 && !j.State.Final():
		last := summary.Moves[len(summary.Moves)-1]
		summary.Reason = fmt.Sprintf("moved from %s: %s", last.Backend, last.Reason)
	case j.Paused:
		summary.Reason = fmt.Sprintf("paused before %s until its owner releases it", j.PauseAt)
	case j.State == Held && j.AwaitsCommit:
		summary.Reason = "awaiting the client's commit"
	case j.State == Held && len(j.AwaitsUploads) > 0:
		summary.Reason = "awaiting the upload of " + j.AwaitsUploads[0]
	case j.State == Held && len(j.AwaitsJobs) > 0:
		summary.Reason = "awaiting the end of job " + string(j.AwaitsJobs[0])
	case j.Tally != nil:
		t := j.Tally
		summary.Reason = fmt.Sprintf("%d of %d members have succeeded; %d running, %d failed", t.Succeeded, t.Total, t.Running, t.Failed)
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
