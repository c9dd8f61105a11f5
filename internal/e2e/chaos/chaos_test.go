package chaos_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/e2e/traffic"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

var (
	jobs   = flag.Int("jobs", 60, "how many jobs go through the faults")
	kills  = flag.Int("kills", 2, "how often a replica is killed")
	others = flag.Int("others", 1, "how often each other fault comes")
	width  = flag.Int("width", 8, "how many jobs are under way at once")
	logs   = flag.String("logs", "", "a folder in which to leave the gateways' logs")
)

func TestChaos(t *testing.T) {
	set := redis.StartSet(t, redis.Options{DownAfter: *lease})
	links := []*link{newLink(t, set), newLink(t, set), newLink(t, set)}
	s := startSite(t, func(replica int, c *config.Config) {
		rig.OnSentinels(set)(c)
		c.Store.Sentinel.Addresses = links[replica].sentinels
	})
	defer s.keepLogs(t)
	// While jobs outnumber slots, fair share can pass one user over for much of a run.
	s.JobPatience += time.Duration(*jobs) * 50 * time.Millisecond
	storm := &storm{site: s, t: t, set: set, links: links, random: rand.New(rand.NewPCG(*seed, 1)), takeOvers: map[string][]time.Duration{}}
	plan, began := storm.plan(), time.Now()

	// Jobs are let out a batch ahead of the faults, so each fault meets traffic however fast the machine is.
	ctx, stop := context.WithCancel(t.Context())
	allowed, started := make(chan struct{}, *jobs), make(chan struct{}, *jobs)
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	working.Go(func() { s.deal(ctx, allowed, started) })
	let, seen, upTo := 0, 0, func(batches int) int { return min(*jobs, batches**jobs/len(plan)) }
	for i, fault := range plan {
		for ; let < upTo(i+1); let++ {
			allowed <- struct{}{}
		}
		for strike := upTo(i) + 1 + storm.random.IntN((upTo(i+1)-upTo(i))/2+1); seen < min(strike, let); seen++ {
			<-started
		}
		t.Logf("%s fault %d of %d, at job %d: %s", time.Now().UTC().Format("15:04:05.000"), i+1, len(plan), seen, fault.name)
		fault.strike()
	}
	working.Wait()

	t.Logf("seed %d: %d jobs of %d identities through %d kills and %d other faults, in %v", *seed, *jobs, *identities, *kills, len(plan)-*kills, time.Since(began).Round(time.Second))
	verdict := s.Settle(t, s.lower)
	t.Log(verdict)
	testenv.WantEqual(t, verdict.Acknowledged, *jobs)
	storm.report()
	for _, g := range []*rig.Gateway{s.Replicas[0], s.lower} {
		t.Log(g.Verify())
	}
}

// deal runs the jobs, each once it is allowed. An identity keeps to one front, as people do.
func (s *site) deal(ctx context.Context, allowed <-chan struct{}, started chan<- struct{}) {
	random, room := rand.New(rand.NewPCG(*seed, 0)), make(chan struct{}, *width)
	var running sync.WaitGroup
	defer running.Wait()
	for range *jobs {
		select {
		case <-allowed:
		case <-ctx.Done():
			return
		}
		user := random.IntN(len(s.users))
		order := mix(random, traffic.Fronts[user%len(traffic.Fronts)])
		room <- struct{}{}
		running.Go(func() { s.users[user].Run(ctx, order); <-room })
		started <- struct{}{}
	}
}

func (s *site) keepLogs(t *testing.T) {
	if *logs == "" {
		return
	}
	for _, g := range append(slices.Clone(s.Replicas), s.lower) {
		testenv.Check(t, os.WriteFile(filepath.Join(*logs, g.Config.Replica+"-gateway.log"), []byte(g.Log()), 0o644))
	}
}
