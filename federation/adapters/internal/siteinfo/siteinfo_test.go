package siteinfo

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"gridgate/federation"
	"gridgate/internal/info/bdii"
	"gridgate/internal/testenv"
)

func TestTheQueueThatIsReadAndOthersLoad(t *testing.T) {
	published := []bdii.Element{
		{Address: "ce:2119", Service: "jobmanager-pbs", Queue: "short", Total: 8, Free: 8, Open: true},
		{Address: "ce:2119", Service: "jobmanager-pbs", Queue: "long", Total: 22, Free: 10, Open: true},
		{Address: "ce:2119", Service: "jobmanager-pbs", Queue: "shut", Total: 50},
		{Address: "ce:2119", Service: "jobmanager-sge", Queue: "all", Total: 40, Free: 40, Open: true},
		{Address: "gate:2119", Queue: "roomy", Total: 12, Free: 3, Open: true, Gateways: []string{"id"}},
		{Address: "gate:2119", Queue: "full", Total: 12, Open: true, Gateways: []string{"id"}},
		{Address: "other:2119", Service: "jobmanager-pbs", Queue: "long", Total: 99, Free: 99, Open: true},
	}
	for name, c := range map[string]struct {
		address, queue                      string
		bound, ours, queued, slots, foreign int
		refusal                             string
	}{
		"the largest open one":    {address: "CE:2119", slots: 22, foreign: 12},
		"a named one":             {address: "ce:2119", queue: "short", slots: 8},
		"our jobs are not others": {address: "ce:2119", ours: 5, slots: 22, foreign: 7},
		"figures that lag":        {address: "ce:2119", ours: 15, slots: 22},
		"a bound":                 {address: "ce:2119", bound: 12, slots: 12, foreign: 2},
		"queued at a cluster":     {address: "ce:2119", ours: 5, queued: 4, slots: 22, foreign: 7},
		"queued at a gridgate":    {address: "gate:2119", queue: "roomy", ours: 4, queued: 4, slots: 12, foreign: 1},
		"queued at a full one":    {address: "gate:2119", queue: "full", ours: 4, queued: 4, slots: 12, foreign: 8},
		"a closed one":            {address: "ce:2119", queue: "shut", refusal: "taking no jobs"},
		"an unknown one":          {address: "ce:2119", queue: "x", refusal: `no queue "x"`},
		"an unknown host":         {address: "nowhere:2119", refusal: "no queue at nowhere"},
	} {
		t.Run(name, func(t *testing.T) {
			r := testenv.Must(New(Options{
				URL: "ldap://bdii", Address: c.address, Service: "jobmanager-pbs", Queue: c.queue, Slots: c.bound,
				Ours: func() Load { return Load{Taken: c.ours + c.queued, Started: c.ours} },
			}))
			r.elements = func(context.Context) ([]bdii.Element, error) { return slices.Clone(published), nil }
			var site federation.Site
			testenv.WantError(t, r.Describe(t.Context(), &site), c.refusal)
			testenv.WantEqual(t, []int{site.Slots, site.Foreign}, []int{c.slots, c.foreign})
		})
	}
}

func TestJobsQueuedAtAFullGridgateCountAsOthersOnlyAfterAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, full := new(Reader), bdii.Element{Total: 12, Gateways: []string{"id"}}
		testenv.WantEqual(t, r.foreign(full, 12, Load{Taken: 13, Started: 12}), 0)
		testenv.WantEqual(t, r.foreign(full, 12, Load{Taken: 13, Started: 4}), 0)
		testenv.WantEqual(t, r.foreign(full, 12, Load{Taken: 9, Started: 4}), 3)
		time.Sleep(startLag + time.Second)
		testenv.WantEqual(t, r.foreign(full, 12, Load{Taken: 13, Started: 4}), 8)
		testenv.WantEqual(t, r.foreign(full, 12, Load{Taken: 13, Started: 11}), 1)
	})
}
