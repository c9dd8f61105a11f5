package chaos_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/redis"
)

// storm breaks one thing at a time, and mends it before the next.
type storm struct {
	*site
	t      *testing.T
	set    *redis.Set
	links  []*link
	random *rand.Rand
	// takeOvers has, by fault, the times until a victim's work was all in other hands.
	takeOvers map[string][]time.Duration
}

type fault struct {
	name   string
	strike func()
}

func (s *storm) plan() []fault {
	plan := slices.Concat(slices.Repeat([]fault{{"kill", s.kill}}, *kills),
		slices.Repeat([]fault{{"pause", s.pause}, {"restart", s.restart}, {"cut", s.cut}, {"failover", s.failOver}}, *others))
	s.random.Shuffle(len(plan), func(i, j int) { plan[i], plan[j] = plan[j], plan[i] })
	return plan
}

var backends = []string{"east", "west", "lower"}

// holders gives the replica that has each lease, once all are held.
func (s *storm) holders() map[string]*rig.Gateway {
	holders := map[string]*rig.Gateway{"lead": s.Leader()}
	for _, name := range backends {
		holders["backend/"+name] = s.Driver(name)
	}
	return holders
}

// fell does something to a replica, most often to one that has work, and returns once others have taken that over.
func (s *storm) fell(name string, strike func(victim *rig.Gateway)) (victim *rig.Gateway) {
	logged := map[*rig.Gateway]int{}
	for _, r := range s.Replicas {
		logged[r] = len(r.Log())
	}
	holders := s.holders()
	victim = pick(s.random, pick(s.random, s.Replicas...), holders["lead"], holders["backend/east"], holders["backend/west"], holders["backend/lower"])
	maps.DeleteFunc(holders, func(_ string, holder *rig.Gateway) bool { return holder != victim })
	delete(logged, victim)
	struck := time.Now()
	if strike(victim); len(holders) == 0 {
		return victim
	}
	type taking struct {
		Time  time.Time
		Lease string
	}
	var took time.Duration
	s.Until("a take-over after a "+name, func() bool {
		for r, from := range logged {
			news := r.Log()[from:]
			news = news[:strings.LastIndexByte(news, '\n')+1]
			logged[r] += len(news)
			for _, taken := range rig.Logged[taking](news, "lease taken") {
				if holders[taken.Lease] != nil {
					took = max(took, taken.Time.Sub(struck))
					delete(holders, taken.Lease)
				}
			}
		}
		return len(holders) == 0
	})
	s.takeOvers[name] = append(s.takeOvers[name], took)
	return victim
}

// kill sometimes starts the victim again at once, so that it meets its own leases.
func (s *storm) kill() {
	if s.random.IntN(5) == 0 {
		s.Leader().Restart()
		return
	}
	s.fell("kill", (*rig.Gateway).Kill).Restart()
}

func (s *storm) restart() { s.fell("restart", (*rig.Gateway).Stop).Restart() }

// pause lasts long enough for others to end, and for owners to remove, jobs that the sleeper had in hand.
func (s *storm) pause() {
	began := time.Now()
	defer s.fell("pause", (*rig.Gateway).Pause).Resume()
	s.linger(began)
}

func (s *storm) cut() {
	began, mend := time.Now(), func() {}
	defer func() { mend() }()
	victim := s.fell("cut", func(victim *rig.Gateway) { mend = s.linkOf(victim).cut() })
	if s.linger(began); s.random.IntN(2) == 0 {
		s.linkOf(victim).reset()
	}
}

func (s *storm) linkOf(r *rig.Gateway) *link { return s.links[slices.Index(s.Replicas, r)] }

// linger lets a fault last for between one and a half and three leases.
func (s *storm) linger(began time.Time) {
	time.Sleep(time.Until(began.Add(time.Duration(float64(*lease) * 1.5 * (1 + s.random.Float64())))))
}

// failOver kills Redis's primary, or freezes it so that it wakes up believing that it still is one.
func (s *storm) failOver() {
	old := s.set.WaitWhole()
	strike, mend := old.Kill, old.Restart
	if s.random.IntN(2) == 0 {
		strike, mend = old.Pause, old.Resume
	}
	struck := time.Now()
	strike()
	s.set.Primary()
	s.holders()
	s.takeOvers["failover"] = append(s.takeOvers["failover"], time.Since(struck))
	mend()
	s.set.WaitWhole()
}

func (s *storm) report() {
	for _, name := range slices.Sorted(maps.Keys(s.takeOvers)) {
		times := slices.Sorted(slices.Values(s.takeOvers[name]))
		s.t.Logf("%d take-overs after a %s, with a lease of %v: median %v, longest %v", len(times), name, *lease, rounded(times[len(times)/2]), rounded(times[len(times)-1]))
	}
}
