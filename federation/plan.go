package federation

import (
	"context"
	"slices"

	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
)

// payerOf is whose budget a job spends: its sweep's, or its own.
func payerOf(j *job.Job) job.ID {
	if sweep, _, isMember := j.ID.InSweep(); isMember {
		return sweep
	}
	return j.ID
}

// affords is for a job that has been planned for.
func (r *round) affords(j *job.Job) func(prospect) bool {
	return func(p prospect) bool { return j.Spec.Wishes.Budget == nil || p.Cost <= r.left[payerOf(j)] }
}

// plan is made once a round for a sweep under an economic policy, and again for a member that it can no longer pay
// for: members may differ in cost, and may wait in several queues.
func (r *round) plan(ctx context.Context, q *queue, a *appraiser) (policy.Plan, error) {
	if !policy.IsEconomic(a.policy) {
		return policy.Named(a.policy).Plan(policy.Demand{Jobs: 1, Last: r.last}, r.options), nil
	}
	affords := r.affords(a.job)
	if q.plan == nil || !q.isSweep() || slices.ContainsFunc(r.prospects, func(p prospect) bool { return q.plan[p.Name] > 0 && !affords(p) }) {
		d, err := a.demand(ctx)
		if err != nil {
			return nil, err
		}
		if left, known := r.left[payerOf(a.job)]; known {
			d.Budget = left
		}
		q.plan, r.left[payerOf(a.job)] = map[string]int64{}, d.Budget
		for i, jobs := range policy.Named(a.policy).Plan(d, r.options) {
			if affords(r.prospects[i]) {
				q.plan[r.prospects[i].Name] = jobs
			}
		}
	}
	plan := make(policy.Plan, len(r.prospects))
	for i := range plan {
		plan[i] = q.plan[r.prospects[i].Name]
	}
	return plan, nil
}
