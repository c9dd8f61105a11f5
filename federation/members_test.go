package federation_test

import (
	"fmt"
	"strings"
	"testing"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestARunningSweepHasNoPass(t *testing.T) {
	s := start(t, nil, newScripted("a", 1))
	_, err := s.Redeem(t.Context(), s.Await(s.Accept(sweepOf(2, program(1))), job.Running).ID, federation.SessionArea, "guess")
	testenv.WantError(t, err, "pass is wrong")
}

func TestCancellingASweepEndsWhatComesAfterAMemberThatWasNeverStored(t *testing.T) {
	s := start(t, func(s *fedtest.Site) { s.Options.Log = quiet }, newScripted("a", 1))
	sweep := s.Accept(sweepOf(1000, program(1)))
	later := s.Accept(wishing(program(1), "after", string(sweep.Member(999))))
	s.Await(sweep, job.Running)
	testenv.Must(s.Cancel(t.Context(), s.Alice, sweep))
	testenv.WantEqual(t, s.Await(later, job.Failed).Failure.Code, job.EarlierFailed)
}

func TestAMemberOfACancelledSweepIsNotRerun(t *testing.T) {
	a := newScripted("a", 1)
	s := start(t, nil, a)
	sweep := s.Accept(sweepOf(2, program(1)))
	a.exit(sweep.Member(0), 1)
	s.Await(sweep.Member(0), job.Finished)
	testenv.Must(s.Cancel(t.Context(), s.Alice, sweep))
	_, err := s.Restart(t.Context(), s.Alice, sweep.Member(0))
	testenv.WantError(t, err, "has been cancelled")
}

func TestASweepThatWouldBlowUpIsRefused(t *testing.T) {
	s := start(t, nil, newScripted("a", 1))
	spec := program(1)
	spec.Arguments = []string{strings.Repeat("@", 5000)}
	long := strings.Repeat("x", 5000)
	for _, sweep := range []job.Sweep{
		{Loops: []job.Loop{{Series: []job.Series{{Words: []string{"@"}, Values: []string{"short", long}}}}}},
		{Loops: sweepOf(1, spec).Sweep.Loops, Defaults: map[string]string{"@": long}},
	} {
		spec.Sweep = &sweep
		testenv.WantError(t, refusalOf(t, s, spec), "longer than 4 MiB")
	}
}

func TestRenewalsReachTheMembersThatFailed(t *testing.T) {
	a := newScripted("a", 2)
	s := start(t, nil, a)
	ca := testenv.Must(pki.ForTests(t.TempDir()))
	first, second := testenv.Must(ca.User("alice")).Proxy, testenv.Must(ca.User("alice")).Proxy
	spec := program(1)
	spec.StageOut = []job.Transfer{{Path: "out", URL: "https://store.invalid/${N}", IfSuccessful: true, Login: &job.Login{Token: "old"}}}
	sweep := s.AcceptFrom(s.Alice, federation.Submission{Spec: sweepOf(2, spec), Credential: first, Delegation: "lent"})
	a.exit(sweep.Member(0), 1)
	s.Await(sweep.Member(0), job.Finished)
	testenv.Check(t, s.RenewAll(t.Context(), s.Alice, "lent", second))
	testenv.Check(t, s.RenewAllTokens(t.Context(), s.Alice, "lent", "new"))
	for i := range int64(2) {
		w := testenv.Must(s.Workspace(t.Context(), s.Alice, sweep.Member(i)))
		if token := w.Spec.StageOut[0].Login.Token; token != "new" || !w.Credential.Chain[0].Equal(second.Chain[0]) {
			t.Errorf("member %d has the token %q, or the old proxy", i, token)
		}
	}
}

func TestASweepNamesTheNextUploadThatItAwaits(t *testing.T) {
	s := start(t, nil, newScripted("a", 1))
	spec := program(1)
	spec.StageIn = []job.Transfer{{Path: "in${N}"}}
	sweep := s.Accept(sweepOf(4, spec))
	for _, step := range [][2]string{{"in2", "in0"}, {"in0", "in1"}, {"in0", "in1"}, {"other", "in1"}, {"in1", "in3"}} {
		testenv.WantEqual(t, testenv.Must(s.Uploaded(t.Context(), s.Alice, sweep, step[0], 1)).Summary().Reason, "awaiting the upload of "+step[1])
	}
	testenv.WantEqual(t, testenv.Must(s.Uploaded(t.Context(), s.Alice, sweep, "in3", 1)).State, job.Waiting)
}

func BenchmarkUploadsForASweep(b *testing.B) {
	s := fedtest.New(b).Start(newScripted("a", 1).settings())
	spec := program(1)
	spec.StageIn = []job.Transfer{{Path: "inputs/sample-${N}.dat"}}
	sweep := s.Accept(sweepOf(10_000, spec))
	for i := 0; b.Loop(); i++ {
		testenv.Must(s.Uploaded(b.Context(), s.Alice, sweep, fmt.Sprintf("inputs/sample-%d.dat", i%9999), 1))
	}
}
