package gram

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestCallbacksGiveWayOnlyWhileBusyAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var connections traffic
		expectWait := func(want time.Duration) {
			t.Helper()
			start := time.Now()
			if connections.awaitLull(t.Context(), start.Add(time.Minute)); time.Since(start) != want {
				t.Errorf("waited %v, want %v", time.Since(start), want)
			}
		}
		expectWait(0)
		connections.enter()
		connections.enter()
		connections.leave()
		expectWait(time.Minute)
		time.AfterFunc(time.Second, connections.leave)
		expectWait(time.Second)
		expectWait(0)
	})
}
