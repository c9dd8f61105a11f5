package federation_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

// ends has a job end with what its backend measured.
func (b *scripted) ends(t *testing.T, id job.ID, used job.Consumption) {
	t.Helper()
	b.await(t, func() bool { return b.tasks[id].State != "" })
	b.edit(func() { b.tasks[id] = federation.Status{State: job.Finished, ExitCode: new(0), Used: used} })
}

func outcomes(s *fedtest.Site) (all []string) {
	for _, r := range s.Records(s.Admin, usage.Filter{}) {
		all = append(all, strings.TrimSpace(fmt.Sprint(strings.TrimPrefix(r.ID, string(r.Job)), " ", r.Backend, " ", r.Outcome, " ", r.Code)))
	}
	return all
}

func costingOne(b *scripted) *scripted {
	return b.with(func(s *federation.BackendSettings) { s.Attributes.Price = job.Unit })
}

func TestARecordSaysWhoUsedWhat(t *testing.T) {
	var c clock
	b := costingOne(newScripted("a", 2))
	s := start(t, c.install, b)
	who, spec := s.Alice, program(2)
	who.VO, spec.Name, spec.Environment = "testvo", strings.Repeat("é", 1000), map[string]string{"GRIDGATE_VIA": "top middle"}
	testenv.Check(t, s.SetDrained(t.Context(), s.Admin, "a", true))
	id := s.AcceptFrom(who, federation.Submission{Spec: spec})
	c.advance(t, s, time.Hour)
	testenv.Check(t, s.SetDrained(t.Context(), s.Admin, "a", false))
	s.Await(id, job.Running)
	c.advance(t, s, 10*time.Minute) // the gateway hears late of the end
	b.ends(t, id, job.Consumption{WallSeconds: new(90.0), CPUSeconds: new(170.5), PeakMemoryBytes: 1 << 20})
	attempt := s.Await(id, job.Finished).Attempt()

	got := s.Records(who, usage.Filter{})
	if len(got) != 1 || math.Abs(got[0].QueueSeconds-3600) > testenv.Patience.Seconds() || got[0].Recorded.Before(attempt.Ended) {
		t.Fatalf("the records are %+v, want one that queued for an hour", got)
	}
	testenv.WantEqual(t, got[0], usage.Record{
		ID: string(id) + ".1", Kind: usage.Attempt, Recorded: got[0].Recorded, Job: id, Name: strings.Repeat("é", 128),
		Owner: who.Name, VO: "testvo", Account: who.Account, Backend: "a", Via: []string{"top", "middle"},
		Started: attempt.Started, Ended: attempt.Ended, QueueSeconds: got[0].QueueSeconds, WallSeconds: 90, CPUSeconds: new(170.5),
		PeakMemoryBytes: 1 << 20, Slots: 2, Cost: 2 * job.Unit, Outcome: "finished", ExitCode: new(0),
	})
}

func TestEachAttemptLeavesOneRecord(t *testing.T) {
	a, b := newScripted("a", 2), newScripted("b", 1)
	s := start(t, retrying(federation.Retry{Moves: 3}), a, b)
	id := s.Accept(program(1))
	a.fails(t, id, job.SiteFailed)
	b.fails(t, id, job.TimeLimit)
	s.Await(id, job.Failed)
	a.edit(func() { delete(a.tasks, id) })
	testenv.Must(s.Restart(t.Context(), s.Alice, id))
	s.Await(id, job.Running)

	unplaced := s.Accept(program(2))
	for _, id := range []job.ID{unplaced, id} {
		testenv.Must(s.Cancel(t.Context(), s.Alice, id))
		s.Await(id, job.Cancelled)
		testenv.Check(t, s.Clean(t.Context(), s.Alice, id))
	}
	testenv.WantEqual(t, outcomes(s), []string{".1 a moved site-failed", ".2 b failed time-limit", ".3 a cancelled user-cancelled"})
}

func TestDeliveringOutputAgainLeavesNoSecondRecord(t *testing.T) {
	b := newScripted("a", 1)
	s, spec := start(t, nil, b), program(1)
	spec.StageOut = []job.Transfer{{Path: "absent", URL: "file://" + s.Shared + "/out"}}
	id := s.Accept(spec)
	b.exit(id, 0)
	s.Await(id, job.Failed)
	testenv.WantEqual(t, testenv.Must(s.Restart(t.Context(), s.Alice, id)).State, job.StagingOut)
	s.Await(id, job.Failed)
	testenv.WantEqual(t, outcomes(s), []string{".1 a failed stage-out-failed"})
}

func TestAnEvictionLeavesARecord(t *testing.T) {
	g := newGauged(nil)
	s := start(t, retrying(federation.Retry{Moves: 1}), g.scripted)
	id := s.Await(s.Accept(program(1)), job.Running).ID
	g.set(t, "load", 30)
	s.Await(id, job.Waiting)
	testenv.WantEqual(t, outcomes(s), []string{".1 desk evicted system-cancelled"})
}

func runAs(s *fedtest.Site, b *scripted, who certs.Identity) job.ID {
	id := s.AcceptFrom(who, federation.Submission{Spec: program(1)})
	b.exit(id, 0)
	return s.Await(id, job.Finished).ID
}

func jobsIn(records []usage.Record) (ids []job.ID) {
	for _, r := range records {
		ids = append(ids, r.Job)
	}
	return ids
}

func TestRecordsOutliveTheirJobsAndThenExpire(t *testing.T) {
	const day = 24 * time.Hour
	var c clock
	b := newScripted("a", 1)
	s := start(t, func(s *fedtest.Site) { c.install(s); s.Settings.Accounting.Keep = 400 * day }, b)
	old := runAs(s, b, s.Alice)
	c.advance(t, s, 399*day)
	young := runAs(s, b, s.Alice)
	for _, want := range [][]job.ID{{old, young}, {young}} {
		testenv.Check(t, s.PruneNow(t.Context()))
		testenv.WantEqual(t, jobsIn(s.Records(s.Admin, usage.Filter{})), want)
		testenv.WantEqual(t, s.UsageEntries(t.Context(), s.Alice.Name), len(want))
		c.advance(t, s, 2*day)
	}
}

func TestWithAccountingOffNothingIsRecorded(t *testing.T) {
	b := newScripted("a", 1)
	s := start(t, nil, b)
	first := runAs(s, b, s.Alice)
	s.Settings.Accounting.Off = true
	s.Reconfigure(t.Context(), s.Settings)
	runAs(s, b, s.Alice)
	testenv.WantEqual(t, jobsIn(s.Records(s.Alice, usage.Filter{})), []job.ID{first})
}

func TestUsersReadOnlyTheirOwnUsage(t *testing.T) {
	b := newScripted("a", 1)
	s := start(t, func(s *fedtest.Site) { s.Settings.Brokering.OpaqueNames = true }, b)
	s.Bob.VO = "testvo"
	alices, bobs := runAs(s, b, s.Alice), runAs(s, b, s.Bob)
	between := s.Records(s.Bob, usage.Filter{})[0].Recorded
	for _, c := range []struct {
		who    certs.Identity
		filter usage.Filter
		want   []job.ID
	}{
		{s.Alice, usage.Filter{}, []job.ID{alices}}, {s.Alice, usage.Filter{VO: "testvo"}, nil},
		{s.Alice, usage.Filter{Backend: "a"}, nil}, {s.Alice, usage.Filter{Backend: s.Shown(s.Alice, "a")}, []job.ID{alices}},
		{s.Admin, usage.Filter{Backend: "a"}, []job.ID{alices, bobs}}, {s.Admin, usage.Filter{Owner: s.Bob.Name}, []job.ID{bobs}},
		{s.Admin, usage.Filter{VO: "testvo"}, []job.ID{bobs}},
		{s.Admin, usage.Filter{From: between}, []job.ID{bobs}}, {s.Admin, usage.Filter{Before: between}, []job.ID{alices}},
	} {
		testenv.WantEqual(t, jobsIn(s.Records(c.who, c.filter)), c.want)
	}
	unscoped := s.Bob
	unscoped.Lacks = []certs.Right{certs.Read}
	for words, who := range map[string]certs.Identity{"only an admin": s.Alice, "compute.read": unscoped} {
		var refusal error
		for _, refusal = range s.Usage(t.Context(), who, usage.Filter{Owner: s.Bob.Name}) {
			break
		}
		testenv.WantError(t, refusal, words)
	}
	_, err := s.Balances(t.Context(), s.Alice, usage.Filter{VO: "testvo"})
	testenv.WantError(t, err, "only an admin")
}

func TestASpentBudgetStopsNewWork(t *testing.T) {
	for words, budget := range map[string]usage.Budget{
		"cpu_hours stands at 2, and the limit is 2": {Identity: "/CN=A*", CPUHours: new(2.0)},
		"cost stands at 1, and the limit is 0.5":    {VO: "testvo", Cost: new(job.Unit / 2)},
		"slot_hours stands at 3, and the limit is":  {VO: "*", SlotHours: new(2.5)},
	} {
		t.Run(words, func(t *testing.T) {
			var c clock
			year, month, _ := time.Now().UTC().Date()
			c.ahead.Store(int64(time.Until(time.Date(year, month+1, 2, 0, 0, 0, 0, time.UTC)))) // clear of a month's end
			b, ctx := costingOne(newScripted("a", 1)), t.Context()
			s := start(t, func(s *fedtest.Site) { c.install(s); s.Settings.Accounting.Budgets = []usage.Budget{budget} }, b)
			s.Alice.VO = "testvo"
			first := s.Await(s.Accept(program(1)), job.Running).ID
			waiting := s.Accept(program(1))
			c.advance(t, s, 3*time.Hour)
			b.ends(t, first, job.Consumption{WallSeconds: new(3 * 3600.0), CPUSeconds: new(2 * 3600.0)})
			testenv.WantError(t, s.Await(waiting, job.Failed).Failure, words)

			s.Start(b.settings())
			_, submitted := s.Submit(ctx, s.Alice, federation.Submission{Spec: program(1)})
			_, offered := s.Offers(ctx, s.Alice, federation.Inquiry{Spec: program(1)})
			_, restarted := s.Restart(ctx, s.Alice, waiting)
			for _, err := range []error{submitted, offered, restarted} {
				testenv.WantError(t, err, words)
				testenv.WantEqual(t, job.HasCode(err, job.OverLimit), true)
			}
			runAs(s, b, s.Bob)
			for _, who := range []certs.Identity{s.Alice, s.Admin} {
				if balances := testenv.Must(s.Balances(ctx, who, usage.Filter{})); len(balances) != 1 || !balances[0].Spent {
					t.Errorf("%s is shown the balances %+v", who.Name, balances)
				}
			}
			c.advance(t, s, 31*24*time.Hour)
			runAs(s, b, s.Alice)
		})
	}
}

func TestABookingCountsAsUsage(t *testing.T) {
	s := start(t, func(s *fedtest.Site) {
		s.Settings.Accounting.Budgets = []usage.Budget{{Identity: "*", Per: usage.Ever, SlotHours: new(8.0)}}
	}, newScripted("a", 4))
	testenv.Check(t, s.AddUsage(t.Context(),
		&usage.Record{ID: "r", Kind: usage.Booking, Reservation: "r", Owner: s.Alice.Name, Backend: "a", Slots: 4, WallSeconds: 7200},
		&usage.Record{ID: "j.1", Kind: usage.Attempt, Reservation: "r", Owner: s.Alice.Name, Backend: "a", Slots: 4, WallSeconds: 3600},
	))
	_, err := s.Submit(t.Context(), s.Alice, federation.Submission{Spec: program(1)})
	testenv.WantError(t, err, "the budget of /CN=alice is spent: slot_hours stands at 8,")
}
