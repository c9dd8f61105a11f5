package config

import (
	"fmt"
	"math"

	"gridgate/internal/usage"
)

// Accounting says what is kept of the backends' use, and how much each may use.
type Accounting struct {
	Enabled bool           `yaml:"enabled"`
	Keep    Duration       `yaml:"keep"`
	Budgets []usage.Budget `yaml:"budgets,omitempty"`
}

// Audit says where the audit log goes. With no file there is none.
type Audit struct {
	File string `yaml:"file,omitempty"`
}

func (a *Accounting) check(f *faults) {
	if a.Keep <= 0 {
		f.add("accounting.keep", "must be above zero")
	}
	if !a.Enabled && len(a.Budgets) > 0 {
		f.add("accounting.budgets", "nothing counts against a budget while accounting.enabled is false")
	}
	for i, b := range a.Budgets {
		key := fmt.Sprintf("accounting.budgets[%d]", i)
		if (b.Identity == "") == (b.VO == "") {
			f.add(key, "a budget needs an identity or a vo, and not both")
		} else if earlier := (usage.Holder{Identity: b.Identity, VO: b.VO}).BudgetOf(a.Budgets[:i]); earlier != nil {
			f.add(key, "it would never apply, since the budget for %q comes first", earlier.Identity+earlier.VO)
		}
		if b.Per != "" {
			f.oneOf(key+".per", b.Per, usage.Month, usage.Year, usage.Ever)
		}
		for name, hours := range map[string]*float64{"slot_hours": b.SlotHours, "cpu_hours": b.CPUHours} {
			if hours != nil {
				f.within(key+"."+name, *hours, 0, math.MaxInt32)
			}
		}
	}
}
