package config_test

import (
	"testing"
	"time"

	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

func TestAccounting(t *testing.T) {
	c, _, err := load(t, least)
	testenv.Check(t, err)
	testenv.WantEqual(t, c.Accounting, config.Accounting{Enabled: true, Keep: config.Duration(400 * 24 * time.Hour)})
	for text, words := range map[string]string{
		`{budgets: [{identity: /CN=alice}, {identity: "*", cost: 0.5, per: year}, {vo: "*", cpu_hours: 0}]}`: "",

		"{keep: 0s}":                           "accounting.keep: must be above zero",
		"{enabled: false, budgets: [{vo: a}]}": "while accounting.enabled is false",
		"{budgets: [{cost: 1}]}":               "needs an identity or a vo",
		"{budgets: [{vo: a, identity: b}]}":    "and not both",
		"{budgets: [{vo: a, per: week}]}":      "month, year, ever",
		"{budgets: [{vo: a, slot_hours: -1}]}": "budgets[0].slot_hours: must be from 0",
		`{budgets: [{vo: "*"}, {vo: a}]}`:      "budgets[1]: it would never apply",
	} {
		_, _, err := load(t, least+"accounting: "+text+"\n")
		testenv.WantError(t, err, words)
	}
}
