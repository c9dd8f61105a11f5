package federation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
)

// Why says, for each backend that the job's owner may use, why the job is or is not there, as things stand now.
func (f *Federation) Why(ctx context.Context, who certs.Identity, id job.ID) ([]job.Verdict, error) {
	if _, err := f.Job(ctx, who, id); err != nil {
		return nil, err
	}
	j, _, err := f.load(ctx, id)
	if err == nil && j.Spec.Sweep != nil {
		j, err = f.nextMember(ctx, j)
	}
	if err != nil {
		return nil, err
	}
	o, err := f.lookOut(ctx)
	if err != nil {
		return nil, err
	}
	a, err := o.appraise(j)
	if err != nil {
		return nil, err
	}
	planned, err := a.planned(ctx)
	verdicts, verdict := []job.Verdict{}, func(m *member) string { return a.verdict(m, planned) }
	if isBooked(j) {
		if b, _, err := f.loadBooking(ctx, j.Spec.Wishes.Reservation); err == nil {
			verdict = func(m *member) string { return a.insideVerdict(m, b) }
		}
	}
	for _, m := range o.config.named(j.Grant.Backends, nil) {
		verdicts = append(verdicts, job.Verdict{Backend: f.Shown(who, m.Name), Chosen: j.Backend() == m.Name, Reason: verdict(m)})
	}
	return verdicts, err
}

// planned lists the backends on which an economic policy counts.
func (a *appraiser) planned(ctx context.Context) (backends []string, err error) {
	eligible, _ := a.config.eligible(a.job) // each verdict says why there are none
	if !policy.IsEconomic(a.policy) || a.job.OpenClaim() != nil {
		return eligible, nil
	}
	d, err := a.demand(ctx)
	prospects := a.prospects(a.open(eligible), nil)
	for i, jobs := range policy.Named(a.policy).Plan(d, optionsOf(prospects, nil)) {
		if jobs > 0 {
			backends = append(backends, prospects[i].Name)
		}
	}
	return backends, err
}

func (a *appraiser) verdict(m *member, planned []string) string {
	j, v := a.job, a.vacancies[m.Name]
	switch misfit := a.config.misfit(m, j, a.criteria); {
	case j.Backend() == m.Name && j.Claim != nil && len(j.Attempts) == 1:
		return "was chosen by the job's ticket"
	case j.Backend() == m.Name:
		return "was chosen by the policy " + a.policy
	case !slices.Contains(a.config.named(nil, j.Spec.Queues), m):
		return "is not among the job's queues"
	case !j.Spec.RunsProgram():
		return "is not needed, since the job runs no program"
	case misfit != nil:
		return misfit.Message
	case v == nil:
		return a.closed(m)
	}
	size, _ := m.sized(&j.Spec) // it fits
	p := a.sketch(v, size)
	a.estimate(&p)
	a.judge(&p)
	offer := fmt.Sprintf("rank %g, cost %s, done in about %s", p.Rank, p.Cost, (p.start + p.Run).Round(time.Second))
	switch {
	case p.unmet != "":
		return fmt.Sprintf("%s (%s)", p.unmet, offer)
	case v.atLimit(j.Owner) != "":
		return v.atLimit(j.Owner)
	case p.blocked:
		return "has room, but needs it for a reservation before the job's time limit would end"
	case !p.Takes:
		return fmt.Sprintf("has %d of %d slots free, and the job needs %d", v.free(), v.site.Slots, p.slots)
	case j.State == job.Held:
		return "has room, but the job is held: " + j.Summary().Reason
	case j.State != job.Waiting:
		return fmt.Sprintf("has room, but the policy %s preferred another (%s)", a.policy, offer)
	case !slices.Contains(planned, m.Name):
		return fmt.Sprintf("has room, but the policy %s waits for another (%s)", a.policy, offer)
	}
	turn := "other jobs come first"
	if a.config.Brokering.DispatchRate > 0 {
		turn += fmt.Sprintf(", at %g a second (broker.dispatch_rate)", a.config.Brokering.DispatchRate)
	}
	return "has room, but " + cmp.Or(a.atCap(j), turn)
}

// closed says why a backend has no vacancy, without what only an admin may know.
func (a *appraiser) closed(m *member) string {
	switch latest := m.latest.Load(); {
	case latest.stale != nil:
		return "is down"
	case a.site[drainedCounter+m.Name] > 0:
		return "is drained by an admin"
	case m.guardReason(a.site) != "":
		return "is closed by its guard"
	case latest.site.Slots == 0:
		return "has no slots in use at present"
	}
	return "is set aside for failing jobs"
}
