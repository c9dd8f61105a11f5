// Package crashpoint names the moments before and after each step that has a lasting effect, so that a test can kill
// or pause the gateway at each. Only test binaries call Watch.
package crashpoint

import (
	"strings"
	"sync/atomic"
)

var watcher atomic.Pointer[func(point string)]

// Watch has a function called at every point, in the goroutine that reaches it.
func Watch(reached func(point string)) { watcher.Store(&reached) }

// Around reaches the point "before STEP", and returns what reaches "after STEP". The words name the step, and hold no id.
func Around(words ...string) (after func()) {
	reached := watcher.Load()
	if reached == nil {
		return func() {}
	}
	step := strings.Join(words, " ")
	(*reached)("before " + step)
	return func() { (*reached)("after " + step) }
}
