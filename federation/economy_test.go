package federation_test

import (
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// simulation runs a federation on a clock that only it moves, over backends that take a set time for each job.
type simulation struct {
	*fedtest.Site
	t        *testing.T
	epoch    time.Time
	elapsed  atomic.Int64
	backends map[string]*scripted
	// takes is the true run time on a backend.
	takes func(backend string) time.Duration
}

func simulate(t *testing.T, b federation.Brokering, takes func(string) time.Duration, backends ...*scripted) *simulation {
	t.Helper()
	sim := &simulation{t: t, epoch: time.Now(), backends: map[string]*scripted{}, takes: takes}
	for _, b := range backends {
		sim.backends[b.name] = b
	}
	sim.Site = start(t, func(s *fedtest.Site) {
		s.Options.Now, s.Settings.Brokering, s.Settings.Limits.KeepFinished = sim.now, b, 10_000*time.Hour
		s.Options.Log = quiet
	}, backends...)
	return sim
}

func (sim *simulation) now() time.Time { return sim.epoch.Add(time.Duration(sim.elapsed.Load())) }

// settled lists all jobs but sweeps, once a round of placement changes nothing.
func (sim *simulation) settled() (jobs []*job.Job) {
	for last, states := "none", ""; last != states; {
		testenv.Check(sim.t, sim.PlaceNow(sim.t.Context()))
		last, states, jobs = states, "+", nil
		for j, err := range sim.Jobs(sim.t.Context(), sim.Admin, federation.Filter{}) {
			if testenv.Check(sim.t, err); j.Spec.Sweep != nil {
				sim.Until(j.ID, func(j *job.Job) bool { return j.Made == j.Members })
				continue
			}
			j = sim.Until(j.ID, func(j *job.Job) bool { return j.State != job.StagingIn })
			states, jobs = states+string(j.State), append(jobs, j)
		}
	}
	return jobs
}

// run ends the jobs one at a time, and calls check before each. It fails if jobs wait while nothing runs.
func (sim *simulation) run(check func(running []*job.Job)) []*job.Job {
	end := func(j *job.Job) time.Time { return j.Attempt().Placed.Add(sim.takes(j.Backend())) }
	for {
		var running []*job.Job
		var next, waiting *job.Job
		jobs := sim.settled()
		for _, j := range jobs {
			switch j.State {
			case job.Waiting:
				waiting = j
			case job.Running:
				if running = append(running, j); next == nil || end(j).Before(end(next)) {
					next = j
				}
			}
		}
		if next == nil && waiting != nil {
			sim.t.Fatalf("job %s starves: %v", waiting.ID, testenv.Must(sim.Why(sim.t.Context(), sim.Admin, waiting.ID)))
		} else if next == nil {
			return jobs
		}
		check(running)
		sim.elapsed.Store(int64(end(next).Sub(sim.epoch)))
		sim.backends[next.Backend()].exit(next.ID, 0)
		sim.Await(next.ID, job.Finished)
	}
}

func priced(name string, slots int, price string, speed float64) *scripted {
	return newScripted(name, slots).attributed(federation.Attributes{Price: testenv.Must(job.ParseMoney(price)), Speed: speed})
}

func threeSites(t *testing.T, minutes ...time.Duration) *simulation {
	t.Helper()
	sim := simulate(t, federation.Brokering{DispatchRate: 1e-6}, func(backend string) time.Duration { return minutes[backend[0]-'A'] * time.Minute },
		priced("A", 1, "0.1", 1), priced("B", 1, "0.05", 0.5), priced("C", 1, "0.6", 2))
	// One job uses up the rate. That leaves all placing to the simulation's own rounds, so none falls between a tick and an exit.
	testenv.Check(t, sim.Clean(t.Context(), sim.Alice, sim.Await(sim.Accept(job.Spec{}), job.Finished).ID))
	return sim
}

// outcome runs six jobs that are expected to take ten minutes on A.
func (sim *simulation) outcome(wishes ...string) string {
	id, on := sim.Accept(sweepOf(6, wishing(program(1), append(wishes, "estimate", "10m")...))), map[string]int{}
	for _, j := range sim.run(func([]*job.Job) {}) {
		on[j.Backend()]++
	}
	return fmt.Sprintf("%d, %d, %d for %s by %.0f", on["A"], on["B"], on["C"], sim.Await(id).Tally.Cost, sim.now().Sub(sim.epoch).Minutes())
}

func TestTheThreeEconomicPolicies(t *testing.T) {
	for name, want := range map[string]string{"cost": "6, 0, 0 for 6 by 60", "cost-time": "4, 2, 0 for 6 by 40", "time": "2, 1, 3 for 12 by 20"} {
		testenv.WantEqual(t, threeSites(t, 10, 20, 5).outcome("policy", name, "deadline", "60m", "budget", "12"), want)
	}
	testenv.WantError(t, refusalOf(t, threeSites(t).Site, sweepOf(6, wishing(program(1), "estimate", "10m", "deadline", "30m", "budget", "8"))),
		"6 jobs cannot be done within the deadline and the budget: a budget of 10, or a deadline of 40m0s would do")
}

func TestMeasuredTimesChangeThePlanButNeverBreakTheBudget(t *testing.T) {
	// A takes twice as long as was said, so B is needed too, and then proves cheaper.
	testenv.WantEqual(t, threeSites(t, 20, 20, 5).outcome("policy", "cost", "deadline", "100m", "budget", "12"), "3, 3, 0 for 9 by 80")
	sim := threeSites(t, 40, 80, 20)
	testenv.WantEqual(t, sim.outcome("policy", "cost", "budget", "10"), "3, 0, 0 for 9 by 120")
	last := sim.settled()[5]
	testenv.WantError(t, last.Failure, "the budget of 10 is spent")
}

func TestNoPolicyPassesABudgetACapOrTheSlotsOrStarvesAJob(t *testing.T) {
	for seed, name := range append(policy.Names(), policy.Names()...) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			slots, takes := map[string]int{}, map[string]time.Duration{}
			var backends []*scripted
			for _, name := range []string{"a", "b", "c"} {
				slots[name], takes[name] = 2+random.IntN(3), time.Duration(1+random.IntN(20))*time.Minute
				attributes := federation.Attributes{Price: job.Money(1+random.IntN(3)) * job.Unit, Speed: 1 + random.Float64()}
				backends = append(backends, newScripted(name, slots[name]).with(func(s *federation.BackendSettings) { s.Attributes, s.MaxRunning = attributes, 3 }))
			}
			sim := simulate(t, federation.Brokering{Policy: name, MaxRunning: 4}, func(backend string) time.Duration { return takes[backend] }, backends...)
			budgets := submitAtRandom(sim, random, policy.IsEconomic(name))
			jobs := sim.run(func(running []*job.Job) { wantWithinCaps(t, running, slots) })
			for _, j := range jobs {
				sweep, _, _ := j.ID.InSweep()
				if _, bounded := budgets[sweep]; j.State != job.Finished && (!bounded || j.Failure.Code != job.OverLimit) {
					t.Errorf("job %s is %s: %v", j.ID, j.State, j.Failure)
				}
			}
			for id, budget := range budgets {
				if spent := sim.Await(id).Tally.Cost; spent > budget || spent == 0 {
					t.Errorf("the sweep %s spent %s of %s", id, spent, budget)
				}
			}
		})
	}
}

func wantWithinCaps(t *testing.T, running []*job.Job, slots map[string]int) {
	used, count := map[string]int{}, map[string]int{}
	for _, j := range running {
		used[j.Backend()], count[j.Backend()], count[j.Owner] = used[j.Backend()]+j.Spec.Slots, count[j.Backend()]+1, count[j.Owner]+1
		if used[j.Backend()] > slots[j.Backend()] || count[j.Backend()] > 3 || count[j.Owner] > 4 {
			t.Fatalf("%v slots and %v jobs are in use, of %v", used, count, slots)
		}
	}
}

func submitAtRandom(sim *simulation, random *rand.Rand, economic bool) map[job.ID]job.Money {
	budgets := map[job.ID]job.Money{}
	for i := range 8 {
		who := []certs.Identity{sim.Alice, sim.Bob}[random.IntN(2)]
		spec := program(1+random.IntN(2), []string{"a", job.AnyQueue, job.AnyQueue}[random.IntN(3)])
		spec.Wishes = job.Wishes{Estimate: 300, Priority: random.IntN(3)}
		if i < 3 {
			spec = sweepOf(4, spec)
		}
		if i < 3 && economic {
			spec.Wishes.Within, spec.Wishes.Budget = 36_000, new(job.Money(spec.Slots*(60+random.IntN(40)))*job.Unit)
		}
		if id := sim.AcceptFrom(who, federation.Submission{Spec: spec}); spec.Wishes.Budget != nil {
			budgets[id] = *spec.Wishes.Budget
		}
	}
	return budgets
}
