package chaos_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/e2e/traffic"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

var (
	soak = flag.Duration("soak", 0, "how long the soak offers jobs; 0 skips it")
	rate = flag.Float64("rate", 2, "the jobs a second that the soak offers")
	// Of the replicas' bounded caches, that of the run times of 10,000 commands is the last to fill.
	warmUp = flag.Int("warm-up", 10_000, "how many jobs come, as fast as they can, before the soak")
)

// The soak is cut into spells. The last is compared with the first.
const spells = 6

// reading is one spell's work, and what all replicas together hold at its end.
type reading struct {
	rate                                 float64
	cpuPerJob                            time.Duration
	goroutines, files, records           int
	heapBytes, residentBytes, redisBytes int64
}

func (r reading) String() string {
	const mib = 1 << 20
	return fmt.Sprintf("%.2f jobs/s, %v of CPU a job, %d goroutines, %d files, heap %.1f MiB, resident %.1f MiB, %d stored jobs, Redis %.1f MiB",
		r.rate, r.cpuPerJob.Round(10*time.Microsecond), r.goroutines, r.files, float64(r.heapBytes)/mib, float64(r.residentBytes)/mib, r.records, float64(r.redisBytes)/mib)
}

func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("`make soak` runs it")
	}
	spell, server := *soak/spells, redis.Start(t, redis.Options{})
	keep := spell / 4
	s := startSite(t, func(_ int, c *config.Config) {
		rig.OnRedis(server)(c)
		c.Limits.KeepFinished, c.Accounting.Keep = config.Duration(keep), config.Duration(keep)
	})
	random := rand.New(rand.NewPCG(*seed, 0))
	s.warm(t, random)
	var readings []reading
	for i := range spells {
		r := s.offer(t, random, spell)
		r.redisBytes = usedMemory(server)
		t.Logf("spell %d: %v", i+1, r)
		readings = append(readings, r)
	}
	t.Log(s.Settle(t, s.lower))

	warm, last := readings[0], readings[spells-1]
	if last.rate < 0.95*warm.rate || last.rate < 0.9**rate {
		t.Errorf("of %.2f jobs a second, the replicas kept up with %.2f at first and %.2f at last", *rate, warm.rate, last.rate)
	}
	wantNoGrowth(t, "CPU time for a job", warm.cpuPerJob, last.cpuPerJob, 0.25)
	wantNoGrowth(t, "goroutines", warm.goroutines, last.goroutines, 0.15)
	wantNoGrowth(t, "open files", warm.files, last.files, 0.15)
	wantNoGrowth(t, "heap", warm.heapBytes, last.heapBytes, 0.10)
	wantNoGrowth(t, "resident memory", warm.residentBytes, last.residentBytes, 0.10)
	if recent := *rate * keep.Seconds(); float64(last.records) > recent {
		t.Errorf("%d jobs are stored, and only %.0f came within keep_finished", last.records, recent)
	}
}

func wantNoGrowth[N ~int | ~int64](t *testing.T, what string, warm, last N, noise float64) {
	t.Helper()
	if float64(last) > float64(warm)*(1+noise) {
		t.Errorf("%s grew from %v to %v, which is more than %.0f%%", what, warm, last, 100*noise)
	}
}

func (s *site) warm(t *testing.T, random *rand.Rand) {
	var running errgroup.Group
	running.SetLimit(*width)
	for range *warmUp {
		user, order := pick(random, s.users...), mix(random, pick(random, traffic.Fronts...))
		running.Go(func() error { user.Run(t.Context(), order); return nil })
	}
	testenv.Check(t, running.Wait())
}

// offer starts jobs at a steady rate whether or not earlier ones have ended, and reads the replicas once all have.
func (s *site) offer(t *testing.T, random *rand.Rand, spell time.Duration) (r reading) {
	jobs, began, cpuBefore := int(*rate*spell.Seconds()), time.Now(), s.cpu()
	var running sync.WaitGroup
	for i := range jobs {
		time.Sleep(time.Until(began.Add(spell * time.Duration(i) / time.Duration(jobs))))
		user, order := pick(random, s.users...), mix(random, pick(random, traffic.Fronts...))
		running.Go(func() { user.Run(t.Context(), order) })
	}
	running.Wait()
	r.rate, r.cpuPerJob, r.records = float64(jobs)/time.Since(began).Seconds(), (s.cpu()-cpuBefore)/time.Duration(jobs), s.Site().Jobs
	for _, user := range s.users {
		user.HangUp()
	}
	for _, replica := range s.Replicas {
		replica.Vitals() // the second reading comes after the connections' ends
		vitals := replica.Vitals()
		r.goroutines, r.heapBytes = r.goroutines+vitals.Goroutines, r.heapBytes+vitals.HeapBytes
		r.files, r.residentBytes = r.files+replica.OpenFiles(), r.residentBytes+replica.Memory("RssAnon")
	}
	return r
}

func (s *site) cpu() (sum time.Duration) {
	for _, replica := range s.Replicas {
		sum += replica.CPU()
	}
	return sum
}

func usedMemory(server *redis.Server) (bytes int64) {
	testenv.Must(fmt.Sscan(server.Info()["used_memory"], &bytes))
	return bytes
}
