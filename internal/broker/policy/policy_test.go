package policy_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
	"gridgate/internal/testenv"
)

func threeSites() []policy.Option {
	return []policy.Option{
		{Order: 0, Takes: true, Free: 1, Run: 10 * time.Minute, Cost: job.Unit},
		{Order: 1, Takes: true, Free: 1, Run: 20 * time.Minute, Cost: job.Unit},
		{Order: 2, Takes: true, Free: 1, Run: 5 * time.Minute, Cost: 3 * job.Unit},
	}
}

func TestTheEconomicPolicies(t *testing.T) {
	for name, want := range map[string][]int64{policy.Cost: {6, 0, 0, 6, 60}, policy.CostTime: {4, 2, 0, 6, 40}, policy.Time: {2, 1, 3, 12, 20}} {
		plan := policy.Named(name).Plan(policy.Demand{Jobs: 6, Within: time.Hour, Budget: 12 * job.Unit}, threeSites())
		cost, finish := plan.Outcome(threeSites())
		testenv.WantEqual(t, append([]int64(plan), int64(cost/job.Unit), int64(finish.Minutes())), want)
	}
}

func TestARefusalSaysWhatWouldDo(t *testing.T) {
	for _, c := range []struct {
		minutes time.Duration
		budget  job.Money
		want    string
	}{
		{40, 6, ""}, {30, 8, "a budget of 10, or a deadline of 40m0s would do"}, {60, 5, "a budget of 6 would do"},
		{10, 100, "a deadline of 20m0s would do"}, {10, 1, "a budget of 6 with a deadline of 40m0s would do"},
	} {
		testenv.WantEqual(t, policy.Infeasible(policy.Demand{Jobs: 6, Within: c.minutes * time.Minute, Budget: c.budget * job.Unit}, threeSites()), c.want)
	}
}

func TestPreferences(t *testing.T) {
	options := []policy.Option{
		{Order: 0, Takes: true, Room: 1, Run: 9},
		{Order: 1, Room: 99, Rank: 99, Run: 1},
		{Order: 2, Takes: true, Room: 5, Run: 1, Transfer: 9},
		{Order: 3, Takes: true, Room: 2, Rank: 1, Run: 9},
		{Order: 4, Takes: true, Room: 1, Run: 4, Transfer: 4},
	}
	for name, want := range map[string]int{policy.MostFree: 2, policy.Rank: 3, policy.DataAware: 4} {
		testenv.WantEqual(t, policy.Named(name).Plan(policy.Demand{Jobs: 1}, options).Next(options), want)
	}
	for last, want := range []int{2, 2, 3, 4, 0} {
		testenv.WantEqual(t, policy.Named(policy.RoundRobin).Plan(policy.Demand{Jobs: 1, Last: last}, options).Next(options), want)
	}
}

func anyOptions(random *rand.Rand) []policy.Option {
	options := make([]policy.Option, 1+random.IntN(5))
	for i := range options {
		o := policy.Option{Order: i, Free: random.Int64N(4), Busy: random.Int64N(4), Cost: job.Money(random.IntN(4))}
		o.Wait, o.Run = time.Duration(random.IntN(30))*time.Second, time.Duration(1+random.IntN(10))*time.Second
		o.Busy, o.Takes = max(o.Busy, 1-o.Free), o.Free > 0
		options[i] = o
	}
	return options
}

func TestFinishAgreesWithASimulation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		o := anyOptions(random)[0]
		lanes := append(make([]time.Duration, o.Free), slices.Repeat([]time.Duration{o.Wait}, int(o.Busy))...)
		for n := range int64(40) {
			slices.Sort(lanes)
			if lanes[0] += o.Run; o.Finish(n+1) != lanes[0] {
				t.Fatalf("%+v ends job %d at %v, not %v", o, n+1, lanes[0], o.Finish(n+1))
			}
		}
	}
}

func TestNoPlanOverspendsAndEachKeepsWhatCanBeKept(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		options := anyOptions(random)
		d := policy.Demand{Jobs: 1 + random.Int64N(200), Within: time.Duration(random.IntN(300)-10) * time.Second, Budget: job.Money(random.IntN(400))}
		feasible, costs := policy.Infeasible(d, options) == "", map[string]job.Money{}
		for _, name := range []string{policy.Cost, policy.CostTime, policy.Time} {
			plan := policy.Named(name).Plan(d, options)
			cost, finish := plan.Outcome(options)
			if costs[name] = cost; cost > d.Budget || plan.Jobs() > d.Jobs || slices.Min(plan) < 0 || feasible != (plan.Jobs() == d.Jobs && finish <= d.Within) {
				t.Fatalf("%s plans %v, for %v by %v, for %+v on %+v", name, plan, cost, finish, d, options)
			}
		}
		if costs[policy.Cost] != costs[policy.CostTime] || costs[policy.Cost] > costs[policy.Time] {
			t.Fatalf("the costs are %v for %+v on %+v", costs, d, options)
		}
	}
}
