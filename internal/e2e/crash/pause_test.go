package crash_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"gridgate/internal/api/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/e2e/traffic"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

// A job that its owner has removed leaves the least behind that could stop a sleeper.
var sleepers = map[string]traffic.Order{
	"fork":          {Front: traffic.WSGRAM, Queue: "here", Staged: true, Callback: true, Then: lasting},
	"fork removed":  {Front: traffic.BES, Queue: "here", Clean: true},
	"lower":         {Front: traffic.BES, Queue: "lower", Staged: true, Then: lasting},
	"lower removed": {Front: traffic.BES, Queue: "lower", Clean: true},
}

func TestAReplicaThatSleptAtAPointWritesNothingAndRunsNothingAgain(t *testing.T) {
	for name, order := range sleepers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, c := redis.Start(t, redis.Options{}), rig.NewCluster(t, 2)
			s, edit := newSite(t, c.Gateway)
			c.Start(edit, rig.OnRedis(server), func(c *config.Config) { c.Store.Lease = config.Duration(time.Second) })
			swept, w := sweep{names: map[string]bool{}}, workload{name, ordering(order)}
			// The second is a client's submit, which the client repeats at the other replica.
			wanted := func(at rig.Point) bool {
				return strings.HasSuffix(at.Name, " backend submit") || order.Clean && at.Name == "before store job new to waiting"
			}
			swept.over(t, w, wanted, func(at rig.Point) ([]rig.Point, bool) {
				c.AwaitBalanced()
				c.AwaitSlots(8, 8)
				s.user.HangUp() // so that the balancer chooses again
				driver := c.Driver(order.Queue)
				driver.Arm(at, syscall.SIGSTOP)
				done := s.begin(t, w, at)
				slept := driver.Sprung(done)
				if <-done; slept {
					s.wake(t, c, driver, order.Queue)
				}
				s.Settle(t, s.lower)
				return driver.Reached(), slept
			})
			swept.wantSwept(t, "backend submit")
			t.Log(s.Settle(t, s.lower))
			t.Log(c.Replicas[0].Verify())
		})
	}
}

// wake resumes a sleeper once the other replica has its work, and waits until it has dropped all that it had in hand.
func (s *site) wake(t *testing.T, c *rig.Cluster, sleeper *rig.Gateway, backend string) {
	c.Leader()
	c.Driver(backend)
	s.Settle(t, s.lower)
	before, logged := s.view(c), len(sleeper.Log())
	sleeper.Resume()
	sleeper.Until("the sleeper to drop its work and join again", func() bool {
		news := sleeper.Log()[logged:]
		return strings.Contains(news, `"lease lost","lease":"backend/`+backend) && strings.Contains(news, `"lease taken","lease":"replica/`)
	})
	testenv.WantEqual(t, s.view(c), before)
}

// view is what a sleeper's write or submit would change.
type view struct {
	Jobs                   []protocol.Detail
	Records, AcceptedBelow int
}

func (s *site) view(c *rig.Cluster) view {
	v := view{Records: len(c.Records()), AcceptedBelow: strings.Count(s.lower.Log(), "job accepted")}
	for _, j := range c.Jobs() {
		v.Jobs = append(v.Jobs, c.Job(j.ID))
	}
	return v
}
