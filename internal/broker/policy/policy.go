// Package policy decides on which backends jobs go. Its functions are pure.
package policy

import (
	"cmp"
	"slices"
	"time"

	"gridgate/federation/job"
)

// Option is one backend, as one kind of job finds it.
type Option struct {
	// Order is its place in the configuration. Options come in that order, and the first wins a tie.
	Order int
	// Takes says that it takes a job now, and Room is its slots for that.
	Takes bool
	Room  int
	Rank  float64

	// Free and Busy count the jobs that it runs side by side: from now, and from after Wait. They are not both zero.
	Free, Busy int64
	Wait       time.Duration
	// Run is above zero. Transfer is the time that a job's inputs take to get there.
	Run, Transfer time.Duration
	Cost          job.Money
}

// Demand is a set of jobs of one kind.
type Demand struct {
	Jobs int64
	// Within is the time left, or Forever, and Budget the money left, or Unlimited.
	Within time.Duration
	Budget job.Money
	// Last is the Order of the backend that was last chosen.
	Last int
}

// The lack of a deadline, and of a budget. Neither overflows when some are added up.
const (
	Forever   time.Duration = 1 << 61
	Unlimited job.Money     = 1 << 61
)

// Policy shares jobs out.
type Policy interface {
	// Plan says how many of the jobs each option gets. It leaves out those that it would not place yet, or cannot pay for.
	Plan(d Demand, options []Option) Plan
}

// Plan counts jobs by the index of their option.
type Plan []int64

// The names of the policies.
const (
	MostFree   = "most-free"
	RoundRobin = "round-robin"
	Rank       = "rank"
	DataAware  = "data-aware"
	Cost       = "cost"
	CostTime   = "cost-time"
	Time       = "time"
)

// Names lists the policies.
func Names() []string { return []string{MostFree, RoundRobin, Rank, DataAware, Cost, CostTime, Time} }

var policies = map[string]Policy{
	MostFree: preference(func(_ *Demand, a, b *Option) int { return b.Room - a.Room }),
	RoundRobin: preference(func(d *Demand, a, b *Option) int {
		return cmp.Compare(uint(a.Order-d.Last-1), uint(b.Order-d.Last-1)) // those up to the last wrap round
	}),
	Rank: preference(func(_ *Demand, a, b *Option) int { return cmp.Or(cmp.Compare(b.Rank, a.Rank), b.Room-a.Room) }),
	DataAware: preference(func(_ *Demand, a, b *Option) int {
		return cmp.Or(cmp.Compare(a.Run+a.Transfer, b.Run+b.Transfer), b.Room-a.Room)
	}),
	Cost: economy(cheapestFirst), CostTime: economy(cheapestThenSoonest), Time: economy(soonestAffordable),
}

// Named is nil for a name that is not among Names.
func Named(name string) Policy { return policies[name] }

// IsEconomic reports whether a policy plans for a whole set of jobs, with a deadline and a budget.
func IsEconomic(name string) bool {
	_, is := policies[name].(economy)
	return is
}

// preference places one job, on the option that sorts first among those that take it now.
type preference func(d *Demand, a, b *Option) int

func (prefers preference) Plan(d Demand, options []Option) Plan {
	plan, best := make(Plan, len(options)), -1
	for i := range options {
		if options[i].Takes && (best < 0 || prefers(&d, &options[i], &options[best]) < 0) {
			best = i
		}
	}
	if best >= 0 {
		plan[best] = 1
	}
	return plan
}

// Next is the option that gets a job of the plan now, or -1.
func (p Plan) Next(options []Option) int {
	for i, n := range p {
		if n > 0 && options[i].Takes {
			return i
		}
	}
	return -1
}

// Jobs counts those that the plan places.
func (p Plan) Jobs() (jobs int64) {
	for _, n := range p {
		jobs += n
	}
	return jobs
}

// Outcome is what the plan costs, and when its last job ends.
func (p Plan) Outcome(options []Option) (cost job.Money, finish time.Duration) {
	for i, n := range p {
		cost = min(cost+job.Money(times(n, int64(options[i].Cost))), Unlimited)
		finish = max(finish, options[i].Finish(n))
	}
	return cost, finish
}

// times stops at the value of Forever and Unlimited.
func times(a, b int64) int64 {
	if b > 0 && a > int64(Forever)/b {
		return int64(Forever)
	}
	return a * b
}

func byCost(options []Option) []int {
	order := make([]int, len(options))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(options[a].Cost, options[b].Cost) })
	return order
}
