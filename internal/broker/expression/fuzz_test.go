package expression_test

import (
	"math"
	"testing"

	"gridgate/internal/broker/expression"
)

// FuzzExpression covers GridWay's dialect too, whose translations must compile.
func FuzzExpression(f *testing.F) {
	f.Add(`slots > 1 and (os == "linux" or "a" in applications) and not (memory_bytes < 2e9)`)
	f.Add(`ARCH = "x86*" & !(CPU_MHZ < 1000 | LRMS_NAME != "a");`)
	f.Add(`CPU_MHZ * 2 - (FREE_MEM_MB / -3)`)
	f.Fuzz(func(t *testing.T, text string) {
		facts := &expression.Facts{Name: "east", Slots: 4, Applications: []string{"a"}}
		if required, err := expression.Require(text); err == nil {
			expression.Unmet(append(required.Lasting, required.Changing...), facts)
		}
		if ranking, err := expression.Ranking(text); err == nil && ranking != nil && math.IsNaN(ranking.Rank(facts)) {
			t.Fatal("a rank cannot be compared")
		}
		if condition, err := expression.Condition(text); err == nil && condition != nil {
			_, _ = condition.Holds(map[string]float64{"slots": 1})
		}
		if len(text) > 100 {
			return // a translation may pass the limit on length
		}
		if translated, err := expression.FromRequirements(text); err == nil && translated != "" {
			if _, err := expression.Require(translated); err != nil {
				t.Fatalf("the requirement %s: %v", translated, err)
			}
		}
		if translated, err := expression.FromRank(text); err == nil && translated != "" {
			if _, err := expression.Ranking(translated); err != nil {
				t.Fatalf("the rank %s: %v", translated, err)
			}
		}
	})
}
