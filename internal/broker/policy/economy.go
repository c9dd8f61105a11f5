package policy

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"gridgate/federation/job"
)

// capacity is how many jobs the option ends within a time.
func (o *Option) capacity(within time.Duration) int64 {
	return times(o.Free, int64(max(within, 0)/o.Run)) + times(o.Busy, int64(max(within-o.Wait, 0)/o.Run))
}

// Finish is when the option would have ended n jobs: at the end of a round of its free lanes, or of its busy ones.
func (o *Option) Finish(n int64) time.Duration {
	if n <= 0 {
		return 0
	}
	rounds := func(jobs, lanes int64) int64 { return max((jobs+lanes-1)/lanes, 1) }
	lasting := func(rounds int64) time.Duration { return time.Duration(times(rounds, int64(o.Run))) }
	lanes, ahead := o.Free+o.Busy, int64(o.Wait/o.Run)
	finish := o.Wait + lasting(rounds(n-times(o.Free, ahead), lanes))
	if o.Free > 0 {
		behind := int64((o.Wait + o.Run - 1) / o.Run)
		finish = min(finish, lasting(min(rounds(n, o.Free), rounds(n+times(o.Busy, behind), lanes))))
	}
	return finish
}

// economy plans for all the jobs. If no plan keeps both the deadline and the budget, the deadline gives way.
type economy func(d Demand, options []Option) Plan

func (first economy) Plan(d Demand, options []Option) Plan {
	for _, planner := range []economy{first, cheapestThenSoonest} {
		if plan := planner(d, options); d.keptBy(plan, options) {
			return plan
		}
	}
	if len(options) == 0 {
		return nil
	}
	if cheapest := options[byCost(options)[0]].Cost; cheapest > 0 {
		d.Jobs = min(d.Jobs, int64(max(d.Budget, 0)/cheapest))
	}
	d.Within = d.shortest(options)
	return cheapestThenSoonest(d, options)
}

func (d Demand) keptBy(plan Plan, options []Option) bool {
	cost, finish := plan.Outcome(options)
	return plan.Jobs() == d.Jobs && cost <= d.Budget && finish <= d.Within
}

// shortest is the least time in which the budget gets the jobs done, or Forever.
func (d Demand) shortest(options []Option) time.Duration {
	order := byCost(options)
	return time.Duration(sort.Search(int(Forever), func(within int) bool {
		d.Within = time.Duration(within)
		return d.keptBy(fill(d, options, order), options)
	}))
}

func fill(d Demand, options []Option, order []int) Plan {
	plan := make(Plan, len(options))
	for _, i := range order {
		plan[i] = min(d.Jobs, options[i].capacity(d.Within))
		d.Jobs -= plan[i]
	}
	return plan
}

// cheapestFirst fills each site as far as the deadline allows.
func cheapestFirst(d Demand, options []Option) Plan { return fill(d, options, byCost(options)) }

// cheapestThenSoonest costs the same, but fills sites of one price side by side.
func cheapestThenSoonest(d Demand, options []Option) Plan {
	order := byCost(options)
	plan := fill(d, options, order)
	for len(order) > 0 {
		equals := len(order)
		if dearer := slices.IndexFunc(order, func(i int) bool { return options[i].Cost > options[order[0]].Cost }); dearer >= 0 {
			equals = dearer
		}
		level(plan, options, order[:equals])
		order = order[equals:]
	}
	return plan
}

// level shares out again the jobs that some options have, so that the last ends soonest.
func level(plan Plan, options []Option, among []int) {
	var jobs int64
	var latest time.Duration
	for _, i := range among {
		jobs, latest = jobs+plan[i], max(latest, options[i].Finish(plan[i]))
	}
	soonest := time.Duration(sort.Search(int(latest), func(within int) bool {
		var ended int64
		for _, i := range among {
			ended += min(options[i].capacity(time.Duration(within)), jobs)
		}
		return ended >= jobs
	}))
	for _, i := range among {
		plan[i] = options[i].capacity(soonest - 1)
		jobs -= plan[i]
	}
	for _, i := range among {
		tied := min(jobs, options[i].capacity(soonest)-plan[i])
		plan[i], jobs = plan[i]+tied, jobs-tied
	}
}

// soonestAffordable gives each job the earliest finish among the sites whose price is within what is left for each job.
func soonestAffordable(d Demand, options []Option) Plan {
	plan := make(Plan, len(options))
	for d.Jobs > 0 && len(options) > 0 {
		// Very many jobs go in batches that shrink, which keeps planning quick.
		batch, best, soonest := max(d.Jobs/int64(8*len(options)), 1), -1, Forever
		for i := range options {
			if options[i].Cost > d.Budget/job.Money(d.Jobs) {
				continue
			}
			if finish := options[i].Finish(plan[i] + batch); finish < soonest {
				best, soonest = i, finish
			}
		}
		if best < 0 {
			break
		}
		plan[best] += batch
		d.Jobs, d.Budget = d.Jobs-batch, d.Budget-job.Money(batch)*options[best].Cost
	}
	return plan
}

// Infeasible is empty if some plan keeps both the deadline and the budget. Otherwise it says what would do.
func Infeasible(d Demand, options []Option) string {
	cheapest := cheapestFirst(d, options)
	if d.keptBy(cheapest, options) {
		return ""
	}
	rounded := func(t time.Duration) time.Duration { return (t + time.Second - 1).Truncate(time.Second) }
	var remedies []string
	if cost, _ := cheapest.Outcome(options); cheapest.Jobs() == d.Jobs {
		remedies = append(remedies, fmt.Sprintf("a budget of %s", cost))
	}
	if within := d.shortest(options); within < Forever {
		remedies = append(remedies, fmt.Sprintf("a deadline of %s", rounded(within)))
	}
	if len(remedies) == 0 {
		d.Within = Forever
		d.Budget, _ = cheapestFirst(d, options).Outcome(options)
		remedies = append(remedies, fmt.Sprintf("a budget of %s with a deadline of %s", d.Budget, rounded(d.shortest(options))))
	}
	return strings.Join(remedies, ", or ") + " would do"
}
