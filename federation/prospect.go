package federation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
)

// prospect is what a job could have of one backend.
type prospect struct {
	*vacancy
	policy.Option
	size  sized
	slots int
	// start is from now.
	start time.Duration
	// blocked says that it has the room now, but that the job would be in the way of a booking.
	blocked bool
	// unmet names a requirement that the offer does not meet.
	unmet string
}

// appraiser works out one job's prospects.
type appraiser struct {
	*outlook
	*criteria
	job   *job.Job
	kinds kinds
	// bytes and fetching are from inputsOf.
	bytes    int64
	fetching time.Duration
}

func (o *outlook) appraise(j *job.Job) (*appraiser, error) {
	cr, err := o.config.criteriaOf(j)
	a := &appraiser{outlook: o, criteria: cr, job: j, kinds: kindsOf(j)}
	a.bytes, a.fetching = o.config.inputsOf(j)
	return a, err
}

// sketch is a prospect without its times and its cost, which is enough for some policies.
func (a *appraiser) sketch(v *vacancy, size sized) prospect {
	slots := v.need(size.Spec)
	p := prospect{vacancy: v, size: size, slots: slots, blocked: !a.job.HoldsClaim() && v.room >= slots && !v.fitsGap(a.at, size.Spec, slots)}
	p.Option = policy.Option{Order: v.order, Takes: v.takes(slots) && v.admits(a.job.Owner) && !p.blocked, Room: v.room}
	return p
}

func (a *appraiser) estimate(p *prospect) {
	record, share := a.memory.Backend(p.Name), max(p.site.share(), 1)
	p.Run = a.runTime(p.member, a.kinds, p.size)
	p.Cost, p.Transfer = costOf(p.Attributes.Price, p.slots, p.Run), a.fetching
	if p.site.Remote {
		p.Transfer += lasting(a.bytes, cmp.Or(record.Rate, float64(p.Attributes.Bandwidth)))
	}
	// The jobs that are ahead take the free slots first.
	ahead := a.backlog[p.Name] + float64(max(p.claimed-p.site.share(), 0))
	lanes := int64(max(share/p.slots, 1))
	p.Free = int64(max(float64(p.free())-ahead, 0)) / int64(p.slots)
	lanes, p.Free = min(lanes, max(p.mostJobs.most, 1)), min(p.Free, max(p.mostJobs.most-p.jobs, 0))
	if !p.admits(a.job.Owner) || p.blocked {
		p.Free = 0
	}
	p.Busy = lanes - p.Free
	typical := cmp.Or(record.Run, p.Run)
	if p.Wait = cmp.Or(record.Wait, typical); p.claimed > 0 {
		// Jobs that are overdue are taken to be nearly done.
		p.Wait = min(max(time.UnixMilli(p.due/int64(p.claimed)).Sub(a.at), 0), longestRun)
	}
	p.Wait += time.Duration(min(max(ahead-float64(p.free()), 0)/float64(share)*float64(typical), float64(longestRun)))
	if p.blocked {
		if gap, found := p.gaps.Earliest(a.at, cmp.Or(p.size.WallTime.Duration(), longestRun), int64(p.slots)); found {
			p.Wait = min(max(p.Wait, gap.Sub(a.at)), longestRun)
		}
	}
	if p.Free == 0 {
		p.start = p.Wait
	}
}

// judge ranks a prospect, and tests the requirements that ask about its offer.
func (a *appraiser) judge(p *prospect) {
	if p.member == mover {
		return
	}
	facts := a.config.facts(p.member, a.job, p.size.Spec)
	facts.Free, facts.Start, facts.Finish, facts.Cost = p.free(), p.start.Seconds(), (p.start + p.Run).Seconds(), units(p.Cost)
	p.unmet = a.unmet(facts, true)
	if numbers := facts.GridWay.Numbers; numbers != nil {
		numbers["QUEUE_FREENODECOUNT"] = int64(facts.Free)
	}
	p.Rank = a.rank(facts)
}

// prospects works out only as much as the job's criteria look at. The backends must fit the job.
func (a *appraiser) prospects(open []*vacancy, into []prospect) []prospect {
	judged := a.changes() || a.policy == policy.Rank
	timed := judged || (a.policy != policy.MostFree && a.policy != policy.RoundRobin)
	for _, v := range open {
		size, _ := v.sized(&a.job.Spec) // it fits
		into = append(into, a.sketch(v, size))
		if timed {
			a.estimate(&into[len(into)-1])
		}
		if judged {
			a.judge(&into[len(into)-1])
		}
	}
	return slices.DeleteFunc(into, func(p prospect) bool { return p.unmet != "" })
}

func optionsOf(prospects []prospect, into []policy.Option) []policy.Option {
	for i := range prospects {
		into = append(into, prospects[i].Option)
	}
	return into
}

// demand is the job, or for a sweep or a member all of that sweep's jobs that have not been placed.
func (a *appraiser) demand(ctx context.Context) (policy.Demand, error) {
	j, wishes := a.job, &a.job.Spec.Wishes
	d, spent := policy.Demand{Jobs: 1, Within: policy.Forever, Budget: policy.Unlimited}, j.Cost()
	if sweep, _, isMember := j.ID.InSweep(); isMember {
		tally, err := a.tally(ctx, sweep, j.Members)
		if err != nil {
			return d, err
		}
		d.Jobs, spent = max(tally.Waiting, 1), tally.Cost
	}
	if !wishes.Deadline.IsZero() {
		// A deadline holds to the second, or the moments between jobs would undo a plan that fills it.
		d.Within = (min(wishes.Deadline.Sub(a.at), policy.Forever/2) + time.Second - 1).Truncate(time.Second)
	}
	if wishes.Budget != nil {
		d.Budget = min(*wishes.Budget, policy.Unlimited) - spent
	}
	return d, nil
}

// checkFeasible refuses a deadline and a budget that cannot both be kept for a number of jobs like this one.
func (f *Federation) checkFeasible(ctx context.Context, j *job.Job, eligible []string, jobs int64) error {
	wishes := &j.Spec.Wishes
	if wishes.Budget == nil && wishes.Deadline.IsZero() || len(eligible) == 0 {
		return nil
	}
	if claim := j.Claim; claim != nil && wishes.Budget != nil && claim.Cost > *wishes.Budget {
		return job.Errorf(job.Unsupported, "the ticket's offer costs %s, which is over the budget", claim.Cost).In("wishes")
	} else if claim != nil {
		return nil
	}
	o, err := f.lookAhead(ctx)
	if err != nil {
		return err
	}
	a, err := o.appraise(j)
	if err != nil {
		return err
	}
	d, err := a.demand(ctx)
	options := optionsOf(a.prospects(o.open(eligible), nil), nil)
	if d.Jobs = jobs; err != nil || len(options) == 0 {
		return cmp.Or[error](err, job.Errorf(job.Unsupported, "no backend that suits the job takes any at present, so no deadline or budget can be promised").In("wishes"))
	}
	if remedy := policy.Infeasible(d, options); remedy != "" {
		return job.Errorf(job.Unsupported, "%s cannot be done within the deadline and the budget: %s", count(int(jobs), "job"), remedy).In("wishes")
	}
	return nil
}
