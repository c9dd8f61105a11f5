// Package crash_test kills or freezes a real gateway at each named point. docs/faults.md has the method.
package crash_test

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"gridgate/bes/client"
	"gridgate/certs"
	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/e2e/traffic"
	"gridgate/internal/testenv"
)

var every = flag.Bool("every", false, "sweep every point, not only a fixed few")

func TestMain(m *testing.M) { rig.Main(m) }

// site is a gateway or a cluster over the fork backend "here" and the gridgate "lower", and Alice.
type site struct {
	*traffic.Traffic
	user  *traffic.User
	lower *rig.Gateway
	below *client.Client
}

// newSite returns the edit with which to start top.
func newSite(t *testing.T, top *rig.Gateway) (*site, func(*config.Config)) {
	s, mayReserve := &site{Traffic: traffic.New(t, top)}, reservation.Grant{Reserve: true}
	s.lower = top.Sibling(rig.Backends(rig.Fork("below", 4)), func(c *config.Config) {
		c.Identity.Rules = append(c.Identity.Rules, certs.Rule{DN: top.Stranger.DN, Account: testenv.Account(), Gateway: true, Grant: mayReserve})
	})
	s.user, s.below = s.NewUser(top.Alice), s.lower.BES(top.Admin)
	return s, func(c *config.Config) {
		rig.Backends(rig.Fork("here", 4), s.lower.AsBackend("lower", top.Stranger))(c)
		c.Identity.Rules[0].Grant = mayReserve
	}
}

// begin starts a workload. The channel is closed at its end.
func (s *site) begin(t *testing.T, w workload, at rig.Point) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.Blame(w.name+" at "+at.String(), w.run(t.Context(), s))
	}()
	return done
}

// tries is how often a workload is run to reach a point. A job that ends quickly passes over some, and a balancer may
// send a request to the other replica.
const tries = 4

// sweep counts only the points at which a trap has sprung.
type sweep struct {
	names          map[string]bool
	sprung, missed int
}

// over runs a workload once to list its points, and then with a trap at each that is wanted.
func (s *sweep) over(t *testing.T, w workload, wanted func(rig.Point) bool, run func(rig.Point) (reached []rig.Point, sprung bool)) {
	checked := func(at rig.Point) ([]rig.Point, bool) {
		reached, sprung := run(at)
		if t.Failed() {
			t.Fatalf("in the workload %s, with a trap at %q", w.name, at)
		}
		return reached, sprung
	}
	points, _ := checked(rig.Point{})
	for _, at := range points {
		if !*every && !wanted(at) {
			continue
		}
		sprung := false
		for try := 0; try < tries && !sprung; try++ {
			_, sprung = checked(at)
		}
		if sprung {
			s.names[at.Name] = true
			s.sprung++
		} else {
			t.Logf("%s: not reached again, so not swept: %s", w.name, at)
			s.missed++
		}
	}
}

// wantSwept keeps a sweep from passing because its points have gone.
func (s *sweep) wantSwept(t *testing.T, steps ...string) {
	t.Logf("swept %d points of %d names, and missed %d: %q", s.sprung, len(s.names), s.missed, slices.Sorted(maps.Keys(s.names)))
	for _, step := range steps {
		if !s.names["before "+step] || !s.names["after "+step] {
			t.Errorf("the step %q was not swept on both sides", step)
		}
	}
}
