package api

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
)

func TestAPanicOverOneJobReachesTheRequestsOwnGoroutine(t *testing.T) {
	var done atomic.Int64
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "divide by zero") || done.Load() != 3 {
			t.Errorf("the caller got %s, and the others made %d", cause, done.Load())
		}
	}()
	forEach([]int64{1, 0, 2}, func(n int64) { done.Add(2 / n) })
}
