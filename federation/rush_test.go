package federation

import (
	"testing"
	"testing/synctest"
	"time"

	"gridgate/internal/testenv"
)

func TestPlacementGivesWayToABurstButNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r rush
		waited := func() time.Duration {
			began := time.Now()
			r.giveWay(t.Context())
			return time.Since(began)
		}
		r.enter()
		testenv.WantEqual(t, waited(), 0)
		r.enter()()
		testenv.WantEqual(t, waited(), rushLinger)
		r.enter()
		testenv.WantEqual(t, []time.Duration{waited(), waited()}, []time.Duration{maxYield - rushLinger, 0})
		time.Sleep(yieldPeriod) // of the test's own clock
		testenv.WantEqual(t, waited(), maxYield)
	})
}
