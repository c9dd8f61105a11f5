package federation

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/usage"
)

// The name is opaque, since the counters outlast the records.
func spentCountersOf(h usage.Holder) string { return spentCounters + opaque(h.Identity+"\x00"+h.VO) }

// balancesOf reads the store only for those who have a budget.
func (f *Federation) balancesOf(ctx context.Context, holders []usage.Holder) (balances []usage.Balance, err error) {
	budgets := f.current.Load().Accounting.Budgets
	for _, holder := range holders {
		if budget := holder.BudgetOf(budgets); budget != nil {
			spent, err := f.store.Counters(ctx, spentCountersOf(holder))
			if err != nil {
				return nil, err
			}
			balances = append(balances, budget.Balances(holder, spent, f.now())...)
		}
	}
	return balances, nil
}

// checkBudgets refuses new work, with job.OverLimit, once its owner's budget or its VO's is spent.
func (f *Federation) checkBudgets(ctx context.Context, owner, vo string) error {
	balances, err := f.balancesOf(ctx, usage.Holders(owner, vo))
	for _, balance := range balances {
		if refusal := balance.Refusal(); refusal != nil {
			return refusal
		}
	}
	return err
}

// overspent is why a waiting job may no longer be placed, or nil. It is judged once a round for each owner and VO.
func (r *round) overspent(ctx context.Context, j *job.Job) (*job.Error, error) {
	if len(r.config.Accounting.Budgets) == 0 || j.HoldsClaim() {
		return nil, nil
	}
	payer := [2]string{j.Owner, j.VO}
	if _, judged := r.refusals[payer]; !judged {
		err := r.checkBudgets(ctx, j.Owner, j.VO)
		if r.refusals[payer] = nil; !job.HasCode(err, job.OverLimit) {
			return nil, err
		}
		r.refusals[payer] = job.AsError(err)
	}
	return r.refusals[payer], nil
}

// Balances tells how the caller's budgets stand. An admin gets those of the filter's owner and VO, or with neither those of
// everybody who has a record.
func (f *Federation) Balances(ctx context.Context, who certs.Identity, filter usage.Filter) ([]usage.Balance, error) {
	if err := ownUsage(who, &filter); err != nil {
		return nil, err
	}
	if !who.Admin && filter.VO != "" && filter.VO != who.VO {
		return nil, job.Errorf(job.Denied, "only an admin may read the budget of another VO")
	}
	if filter.Owner == who.Name {
		filter.VO = cmp.Or(filter.VO, who.VO)
	}
	holders := map[usage.Holder]bool{{Identity: filter.Owner}: true, {VO: filter.VO}: true}
	if filter.Owner+filter.VO == "" {
		for r, err := range f.Usage(ctx, who, usage.Filter{}) {
			if err != nil {
				return nil, err
			}
			holders[usage.Holder{Identity: r.Owner}], holders[usage.Holder{VO: r.VO}] = true, true
		}
	}
	delete(holders, usage.Holder{})
	return f.balancesOf(ctx, slices.SortedFunc(maps.Keys(holders), func(a, b usage.Holder) int {
		return cmp.Or(cmp.Compare(a.VO, b.VO), cmp.Compare(a.Identity, b.Identity))
	}))
}
