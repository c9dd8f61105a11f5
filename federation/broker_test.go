package federation_test

import (
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func (b *scripted) with(edit func(*federation.BackendSettings)) *scripted {
	b.adjust = edit
	return b
}

func (b *scripted) attributed(a federation.Attributes) *scripted {
	return b.with(func(s *federation.BackendSettings) { s.Attributes = a })
}

func wishing(spec job.Spec, texts ...string) job.Spec {
	for i := 0; i < len(texts); i += 2 {
		if err := spec.Wishes.Set(texts[i], texts[i+1]); err != nil {
			panic(err)
		}
	}
	return spec
}

func brokering(b federation.Brokering) func(*fedtest.Site) {
	return func(s *fedtest.Site) { s.Settings.Brokering = b }
}

func ranOn(s *fedtest.Site, who certs.Identity, spec job.Spec) string {
	return s.Await(s.AcceptFrom(who, federation.Submission{Spec: spec}), job.Running).Backend()
}

func refusalOf(t *testing.T, s *fedtest.Site, spec job.Spec) error {
	t.Helper()
	_, err := s.Submit(t.Context(), s.Alice, federation.Submission{Spec: spec})
	return err
}

func why(t *testing.T, s *fedtest.Site, id job.ID) string {
	t.Helper()
	var lines []string
	for _, v := range testenv.Must(s.Why(t.Context(), s.Alice, id)) {
		lines = append(lines, v.Backend+" "+v.Reason)
	}
	return strings.Join(lines, "\n")
}

func unlikeSites() []*scripted {
	return []*scripted{
		newScripted("big", 50).attributed(federation.Attributes{Price: 3 * job.Unit, Labels: map[string]string{"region": "us"}}),
		newScripted("fast", 20).attributed(federation.Attributes{Price: 2 * job.Unit, Speed: 4, Labels: map[string]string{"region": "eu", "CPU_MHZ": "3000"}}),
		newScripted("cheap", 10).attributed(federation.Attributes{Price: job.Unit, Priority: 1, Architecture: "arm", Labels: map[string]string{"region": "eu"}}),
	}
}

func TestEverybodysRequirementsHoldAndRanksAreSummed(t *testing.T) {
	s := start(t, func(s *fedtest.Site) {
		s.Settings.Brokering = federation.Brokering{Requirements: `job.name != "secret" || name == "cheap"`, Weights: &federation.Weights{Job: 1, Identity: 10, VO: 100}}
		s.Settings.VOs = []certs.VO{{Name: "european", Standing: job.Standing{Requirements: `labels.region == "eu"`}}, {Name: "thrifty", Standing: job.Standing{Rank: "-price"}}}
	}, unlikeSites()...)
	as := func(vo, rank string) certs.Identity {
		who := s.Alice
		who.VO, who.Standing.Rank = vo, rank
		return who
	}
	secret, gridWay := program(1), program(1)
	secret.Name, gridWay.GridWay = "secret", &job.GridWay{Rank: "CPU_MHZ"}
	testenv.WantEqual(t, []string{
		ranOn(s, s.Alice, program(1)), ranOn(s, s.Alice, secret), ranOn(s, as("european", ""), program(1)), ranOn(s, s.Alice, gridWay),
		ranOn(s, s.Alice, wishing(program(1), "policy", "rank")), ranOn(s, s.Alice, wishing(program(1), "requirements", `architecture == "arm"`)),
		ranOn(s, s.Alice, wishing(program(1), "rank", "-finish", "estimate", "1h")), ranOn(s, s.Alice, wishing(program(1), "requirements", "cost < 40", "estimate", "1h")),
		ranOn(s, as("", "speed"), wishing(program(1), "rank", "price * 20")), ranOn(s, as("thrifty", "speed"), wishing(program(1), "rank", "price * 20")),
	}, []string{"big", "cheap", "fast", "fast", "cheap", "cheap", "fast", "fast", "fast", "cheap"})

	testenv.WantError(t, refusalOf(t, s, wishing(program(30), "requirements", `free > 0 && labels.region == "eu"`)),
		`big does not meet the job's requirement labels.region == "eu"; fast has 20 slots, and the job asks for 30; cheap has 10 slots`)
	testenv.WantError(t, refusalOf(t, s, wishing(program(1), "rank", "speed +* 2")), "the job's rank is wrong at column 8")
	testenv.WantError(t, refusalOf(t, s, wishing(program(1), "policy", "luck")), "there are most-free, round-robin")
	testenv.WantError(t, refusalOf(t, s, wishing(program(1), "policy", "rank", "budget", "1")), "keeps no deadline or budget")
}

func TestRoundRobin(t *testing.T) {
	s := start(t, brokering(federation.Brokering{Policy: "round-robin"}), unlikeSites()...)
	var order []string
	for range 4 {
		order = append(order, ranOn(s, s.Alice, program(1)))
	}
	testenv.WantEqual(t, order, []string{"big", "fast", "cheap", "big"})
}

// measured is a stager that knows one input's size.
type measured struct{ federation.Stager }

func (measured) Known(url string) (int64, bool) {
	return map[bool]int64{true: 1 << 30}[strings.HasSuffix(url, "large")], true
}

func TestDataAwareWeighsTransferAgainstSpeed(t *testing.T) {
	far := newScripted("far", 9).attributed(federation.Attributes{Speed: 2, Bandwidth: 1 << 20})
	far.site.Remote = true
	s := start(t, func(s *fedtest.Site) { s.Settings.Stager = measured{s.Settings.Stager} }, newScripted("near", 9), far)
	for _, c := range [][3]string{{"small", "10m", "far"}, {"large", "10m", "near"}, {"large", "1h", "far"}} {
		spec := wishing(program(1), "policy", "data-aware", "estimate", c[1])
		spec.StageIn = []job.Transfer{{Path: "in", URL: "file://" + s.Shared + "/" + c[0]}}
		testenv.WantEqual(t, s.Await(s.Accept(spec), job.Failed).Backend(), c[2]) // there is no such file
	}
}

func TestWhyNamesEachBackendsReason(t *testing.T) {
	for _, opaque := range []bool{false, true} {
		s := start(t, brokering(federation.Brokering{OpaqueNames: opaque}), append(unlikeSites(), newScripted("drained", 20), newScripted("idle", 20))...)
		testenv.Check(t, s.SetDrained(t.Context(), s.Admin, "drained", true))
		first := s.Accept(program(45))
		s.Await(first, job.Running)
		told := why(t, s, s.Accept(wishing(program(15), "requirements", `labels.region != "eu" && cost > 0`))) + "\n" + why(t, s, first)
		for backend, reason := range map[string]string{
			"big": "has 5 of 50 slots free, and the job needs 15", "fast": `does not meet the job's requirement labels.region != "eu"`,
			"cheap": "has 10 slots, and the job asks for 15", "drained": "is drained", "idle": "does not meet the job's requirement cost > 0 (rank 0, cost 0,",
		} {
			if shown := s.Shown(s.Alice, backend); !strings.Contains(told, shown+" "+reason) || (shown != backend) != opaque {
				t.Errorf("want %s %s in:\n%s", shown, reason, told)
			}
		}
		shown := s.Shown(s.Alice, "big")
		if !strings.Contains(told, shown+" was chosen by the policy most-free") || testenv.Must(s.Job(t.Context(), s.Alice, first)).Backend() != shown {
			t.Errorf("the first job is not shown on %s:\n%s", shown, told)
		}
		testenv.WantEqual(t, ranOn(s, s.Alice, program(1, s.Shown(s.Alice, "cheap"))), "cheap")
	}
}

func TestAModelSizesAJobOnEachBackend(t *testing.T) {
	solving := func(model federation.Model) func(*federation.BackendSettings) {
		return func(s *federation.BackendSettings) {
			s.Attributes.Price, s.Applications = job.Unit, []federation.Application{{Name: "solver", Executable: "solve", Model: model}}
		}
	}
	narrow := newScripted("narrow", 4).with(solving(federation.Model{Slots: "ceil(mesh / 100)", Time: "mesh * 6", MemoryBytes: "mesh ** 2"}))
	s := start(t, nil, narrow, newScripted("wide", 64).with(solving(federation.Model{Slots: "mesh / 10", Time: "60"})))
	solver := func(terms string) job.Spec {
		return wishing(job.Spec{Application: "solver"}, "terms", terms, "rank", "-slots")
	}
	small, large := s.Await(s.Accept(solver("mesh=250")), job.Running), s.Await(s.Accept(solver("mesh=500")), job.Running)
	testenv.WantEqual(t, []int{small.Attempt().Slots, int(small.Cost() / job.Unit), large.Attempt().Slots}, []int{3, 75, 50})
	narrow.edit(func() {
		spec := narrow.submitted[small.ID].Spec
		testenv.WantEqual(t, []int64{int64(spec.Slots), spec.MemoryBytes}, []int64{3, 62500})
		testenv.WantEqual(t, spec.Environment["GRIDGATE_TERM_MESH"], "250")
	})
	testenv.WantError(t, refusalOf(t, s, solver("grid=1")), "narrow needs the term mesh; wide needs the term mesh")
	testenv.WantError(t, refusalOf(t, s, solver("mesh=1000")), "wide has 64 slots, and the job asks for 100")
}

func TestFinishedJobsFeedTheEstimatesAndOutliveARestart(t *testing.T) {
	var c clock
	a := newScripted("a", 1).attributed(federation.Attributes{Price: job.Unit})
	s := start(t, c.install, a)
	for _, overrun := range []time.Duration{0, time.Hour} {
		spec := wishing(program(1), "estimate", "10m")
		spec.Wishes.Ticket = testenv.Must(s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: spec}))[0].Ticket
		id := s.Await(s.Accept(spec), job.Running).ID
		c.advance(t, s, 10*time.Minute+overrun)
		a.exit(id, 0)
		s.Await(id, job.Finished)
	}
	s.Start(a.settings())
	record := testenv.Must(s.Site(t.Context())).Backends[0].Offers
	offer := testenv.Must(s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: program(1)}))[0]
	// The average of 10 and 70 minutes, in which the later counts for 0.3.
	testenv.WantEqual(t, []int{record.Claimed, record.Kept, int(record.LateSeconds / 60), int(offer.Cost / job.Unit)}, []int{2, 1, 60, 28})
}
