package api_test

import (
	"net/http"
	"testing"
	"time"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/history"
	"gridgate/internal/testenv"
)

func TestTheHistoryCountsJobsAndOutlastsARestart(t *testing.T) {
	alice := start(t)
	alice.Await(alice.submit(nothing))
	counted := func(span string) (started, finished int64) {
		for _, point := range get[history.Series](alice, "/history"+span).Points {
			started, finished = started+point.Started, finished+point.Finished
		}
		return started, finished
	}
	// A sample leaves no line in the log.
	for ticks, end := time.Tick(50*time.Millisecond), time.Now().Add(rig.Patience); time.Now().Before(end); <-ticks {
		if _, finished := counted(""); finished > 0 {
			break
		}
	}
	alice.Stop()
	alice.Restart()
	for _, span := range []string{"", "?span=10m", "?span=1d", "?span=7d"} {
		started, finished := counted(span)
		testenv.WantEqual(t, []int64{started, finished}, []int64{1, 1})
	}
	alice.refused(http.StatusBadRequest, "span must be 10m, 1h, 1d or 7d", "GET /history?span=1y", nil)
	alice.as(nil).refused(http.StatusUnauthorized, "certificate", "GET /history", nil)
	alice.Verify()
}
