package crash_test

import (
	"strings"
	"syscall"
	"testing"

	"gridgate/internal/e2e/rig"
)

func TestAKillAtEachPointLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	s, edit := newSite(t, g)
	g.Restart(edit)
	swept := sweep{names: map[string]bool{}}
	// Each front has its own way with a submit whose reply is lost.
	wanted := func(at rig.Point) bool {
		return at.Nth == 1 && (!swept.names[at.Name] || strings.HasPrefix(at.Name, "after store job new"))
	}
	for _, w := range workloads {
		swept.over(t, w, wanted, func(at rig.Point) ([]rig.Point, bool) {
			g.AwaitSlots(8, 8)
			g.Arm(at, syscall.SIGKILL)
			done := s.begin(t, w, at)
			killed := g.Sprung(done)
			if killed {
				g.Restart()
			}
			<-done
			s.Settle(t, s.lower)
			return g.Reached(), killed
		})
	}
	swept.wantSwept(t, "store job new to waiting", "store job new to held", "store job held to waiting", "store job waiting to staging-in",
		"stage in", "backend submit", "backend await running", "backend cancel", "stage out", "store job staging-out to finished", "callback",
		"backend prepare", "backend commit", "backend unbook")
	t.Log(s.Settle(t, s.lower))
	t.Log(g.Verify())
}
