package batch

import (
	"errors"
	"fmt"
	"regexp"

	"gridgate/federation/job"
)

// Replies is what one batch system's submit command may say.
type Replies struct {
	System string
	// ID finds the job's id, as its first group.
	ID *regexp.Regexp
	// After an Unanswered phrase the job may be queued, or will be taken later. Misfits blame what the job
	// asks for. Any other complaint blames the site.
	Unanswered, Misfits []string
	// After a Forbidden phrase in the refusal of a reservation, Rights tells an admin what to grant.
	Forbidden []string
	Rights    string
}

// Read turns what a Run of the submit command gave into what Scheduler.Submit returns.
func (r *Replies) Read(printed string, err error) (string, error) {
	complaint, failed := errors.AsType[*Complaint](err)
	switch id := r.ID.FindStringSubmatch(printed); {
	case err == nil && id != nil:
		return id[1], nil
	case err == nil:
		return "", fmt.Errorf("%s printed no job id, but %.200q", r.System, printed)
	case !failed || complaint.Says(r.Unanswered...):
		return "", err
	case complaint.Says(r.Misfits...):
		return "", job.Errorf(job.Unsupported, "%s cannot run this job: %s", r.System, complaint.Text)
	}
	return "", job.Errorf(job.Refused, "%s refused the job: %s", r.System, complaint.Text)
}
