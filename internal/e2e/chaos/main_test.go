// Package chaos_test keeps traffic flowing through replicas: while things break, and for a long time. docs/faults.md has the method.
package chaos_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/e2e/traffic"
	"gridgate/internal/testenv"
)

var (
	seed       = flag.Uint64("seed", 1, "picks the jobs and the faults")
	identities = flag.Int("identities", 4, "how many users submit jobs")
	lease      = flag.Duration("lease", rig.Lease, "store.lease")
)

func TestMain(m *testing.M) { rig.Main(m) }

// site is three replicas over two fork backends and a lower gridgate, and their users.
type site struct {
	*rig.Cluster
	*traffic.Traffic
	lower *rig.Gateway
	users []*traffic.User
}

// startSite gives the edit all replicas, each before its start.
func startSite(t *testing.T, edit func(replica int, c *config.Config)) *site {
	s := &site{Cluster: rig.NewCluster(t, 3)}
	s.Traffic = traffic.New(t, s.Gateway)
	s.lower = s.Sibling(rig.Backends(rig.Fork("below", 16)), rig.Believes(s.Stranger))
	var rules []certs.Rule
	for i := range *identities {
		user := testenv.Must(s.CA.User(fmt.Sprint("user", i)))
		s.users, rules = append(s.users, s.NewUser(user)), append(rules, certs.Rule{DN: user.DN, Account: testenv.Account()})
	}
	next := 0
	s.Start(rig.Backends(rig.Fork("east", 16), rig.Fork("west", 16), s.lower.AsBackend("lower", s.Stranger)), func(c *config.Config) {
		c.Identity.Rules, c.Store.Lease = append(c.Identity.Rules, rules...), config.Duration(*lease)
		c.Staging.Retries = config.Default().Staging.Retries
		edit(next, c)
		next++
	})
	s.AwaitSlots(48, 48)
	return s
}

// mix draws a job: the backends evenly, and a quarter each with staging, with an upload or a callback,
// and with a run of up to a second.
func mix(random *rand.Rand, front traffic.Front) traffic.Order {
	sometimes := func() bool { return random.IntN(4) == 0 }
	order := traffic.Order{
		Front:  front,
		Queue:  pick(random, "", "east", "west", "lower"),
		Staged: sometimes(), Clean: random.IntN(2) == 0,
	}
	if order.Front == traffic.BES || order.Front == traffic.ARC {
		order.Upload = sometimes()
	} else {
		order.Callback = sometimes()
	}
	if sometimes() {
		order.Then = fmt.Sprintf("sleep %.2f", random.Float64())
	}
	return order
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func rounded(d time.Duration) time.Duration { return d.Round(10 * time.Millisecond) }
