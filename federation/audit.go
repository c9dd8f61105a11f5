package federation

import (
	"context"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/audit"
)

// auditJob tells the audit log what a request has done to a job. Refusals are left to the fronts, which know their last word.
func auditJob(ctx context.Context, action string, j *job.Job) {
	audit.From(ctx).Did(audit.Event{Action: action, Job: j.ID, Owner: j.Owner, JobAccount: j.Account})
}

// auditSite is auditJob for anything else.
func auditSite(ctx context.Context, action, target string) {
	audit.From(ctx).Did(audit.Event{Action: action, Target: target})
}

// auditReservation passes on the error of a request, which was not refused if that is nil.
func auditReservation(ctx context.Context, action string, r *reservation.Reservation, err error) error {
	if err == nil {
		audit.From(ctx).Did(audit.Event{Action: "reservation-" + action, Target: string(r.ID), Owner: r.Owner})
	}
	return err
}
