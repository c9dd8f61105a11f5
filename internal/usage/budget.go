package usage

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"gridgate/federation/job"
)

// The periods after which a budget starts afresh, by the calendar in UTC.
const (
	Month = "month"
	Year  = "year"
	Ever  = "ever"
)

// Budget bounds what an identity or a VO may use. A nil bound is none.
type Budget struct {
	// Identity or VO says whose it is. A * stands for any run of characters, and each that matches has a budget of its own.
	Identity string `yaml:"identity,omitempty"`
	VO       string `yaml:"vo,omitempty"`
	// Per defaults to Month.
	Per       string     `yaml:"per,omitempty"`
	SlotHours *float64   `yaml:"slot_hours,omitempty"`
	CPUHours  *float64   `yaml:"cpu_hours,omitempty"`
	Cost      *job.Money `yaml:"cost,omitempty"`
}

// Holder is an identity or a VO, and never both.
type Holder struct {
	Identity string `json:"identity,omitempty"`
	VO       string `json:"vo,omitempty"`
}

// Holders are those whom an owner's work is charged to.
func Holders(owner, vo string) []Holder {
	if vo == "" {
		return []Holder{{Identity: owner}}
	}
	return []Holder{{Identity: owner}, {VO: vo}}
}

func (h Holder) String() string {
	if h.VO != "" {
		return "the VO " + h.VO
	}
	return h.Identity
}

// BudgetOf is the first that matches, or nil.
func (h Holder) BudgetOf(budgets []Budget) *Budget {
	for i, b := range budgets {
		if (h.VO == "") == (b.VO == "") && matches(strings.ToLower(b.Identity+b.VO), strings.ToLower(h.Identity+h.VO)) {
			return &budgets[i]
		}
	}
	return nil
}

func matches(pattern, name string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return name == head
	}
	name, found := strings.CutPrefix(name, head)
	parts := strings.Split(pattern, "*")
	for _, part := range parts[:len(parts)-1] {
		if found {
			_, name, found = strings.Cut(name, part)
		}
	}
	return found && strings.HasSuffix(name, parts[len(parts)-1])
}

// The measures, by their keys in a Budget. Their counters hold milliseconds, and millionths.
const (
	slotHours, cpuHours, cost = "slot_hours", "cpu_hours", "cost"
	millisecondsAnHour        = 3600e3
)

// Charges is what a record adds to each of its holders' counters, by their names.
func (r *Record) Charges() map[string]int64 {
	charges, month := map[string]int64{}, r.month()+" "
	for measure, n := range r.measures() {
		charges[month+measure] = n
	}
	return charges
}

// Balance is how one bound of a budget stands.
type Balance struct {
	Holder
	// Period is a month such as 2026-03, a year, or Ever.
	Period  string  `json:"period"`
	Measure string  `json:"measure"`
	Used    float64 `json:"used"`
	Limit   float64 `json:"limit"`
	Spent   bool    `json:"spent"`
}

// Balances judges a budget by the sums of its holder's Charges.
func (b *Budget) Balances(h Holder, counters map[string]int64, now time.Time) (balances []Balance) {
	period := map[string]string{Month: now.UTC().Format(monthLayout), Year: now.UTC().Format("2006")}[cmp.Or(b.Per, Month)]
	add := func(measure string, limit, unit float64) {
		var used float64
		for name, n := range counters {
			if strings.HasPrefix(name, period) && strings.HasSuffix(name, measure) {
				used += float64(n)
			}
		}
		balances = append(balances, Balance{h, cmp.Or(period, Ever), measure, used / unit, limit, used/unit >= limit})
	}
	if b.SlotHours != nil {
		add(slotHours, *b.SlotHours, millisecondsAnHour)
	}
	if b.CPUHours != nil {
		add(cpuHours, *b.CPUHours, millisecondsAnHour)
	}
	if b.Cost != nil {
		add(cost, float64(*b.Cost)/float64(job.Unit), float64(job.Unit))
	}
	return balances
}

// Refusal is nil unless the budget is spent.
func (b *Balance) Refusal() *job.Error {
	if !b.Spent {
		return nil
	}
	var period string
	if b.Period != Ever {
		period = " for " + b.Period
	}
	return job.Errorf(job.OverLimit, "the budget of %s%s is spent: %s stands at %s, and the limit is %s (accounting.budgets)",
		b.Holder, period, b.Measure, Decimal(b.Used), Decimal(b.Limit))
}

// Decimal writes a figure with up to six decimals, and no exponent.
func Decimal(n float64) string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.6f", n), "0"), ".")
}
