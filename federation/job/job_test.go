package job_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

func TestTransitions(t *testing.T) {
	for _, from := range job.States() {
		for _, to := range job.States() {
			allowed := job.CheckTransition(from, to) == nil
			switch {
			case from == to, !from.Final() && (to == job.Failed || to == job.Cancelled), from == job.Failed && to == job.Waiting:
				if !allowed {
					t.Errorf("%s to %s is refused", from, to)
				}
			case from == job.Cancelled, from.Final() && to == job.Running, !from.Final() && to == job.Held, from == job.Held && to != job.Waiting, from == job.StagingOut && to != job.Finished:
				if allowed {
					t.Errorf("%s to %s is allowed", from, to)
				}
			}
		}
	}
}

func TestValidateBlamesTheField(t *testing.T) {
	for field, spec := range map[string]job.Spec{
		"":            {Executable: job.HomeDir + "/run", Arguments: []string{"", "\xff"}, Slots: 2, Processes: 2, Launch: job.LaunchMPI},
		"arguments":   {Executable: "x", Arguments: []string{"a\x00b"}},
		"environment": {Environment: map[string]string{"A=B": ""}},
		"executable":  {Arguments: []string{"alone"}},
		"slots":       {Slots: -1},
		"wall_time_s": {WallTime: 1 << 62},
		"processes":   {Slots: 2, Processes: 3, Launch: job.LaunchMultiple},
		"hosts":       {Hosts: 2},
		"launch":      {Launch: "condor"},
		"stage_in":    {StageIn: []job.Transfer{{URL: "http://example.org/"}}},
		"stage_out":   {StageOut: []job.Transfer{{Path: "a", Creation: "merge"}}},
	} {
		switch err := spec.Validate(); {
		case (err == nil) != (field == ""):
			t.Errorf("%q: Validate gave %v", field, err)
		case err != nil && job.AsError(err).Field != field:
			t.Errorf("%v blames %q, want %q", err, job.AsError(err).Field, field)
		}
	}
}

func TestExpandReplacesOnlyMarkersAndOnlyInACopy(t *testing.T) {
	spec := job.Spec{Arguments: []string{job.HomeDir + "/a", "${HOME}"}, Environment: map[string]string{"S": job.SessionDir}}
	expanded := spec.Expand(job.Places{Home: "/h", Session: "/s"})
	if got := fmt.Sprint(expanded.Arguments, expanded.Environment); got != "[/h/a ${HOME}] map[S:/s]" {
		t.Errorf("expanded to %s", got)
	}
	if spec.Arguments[0] != job.HomeDir+"/a" || spec.Environment["S"] != job.SessionDir {
		t.Error("the original changed")
	}
}

func TestAnInternalErrorShowsUsersNothing(t *testing.T) {
	if shown := job.AsError(errors.New("open /srv/secret")); shown.Code != job.Internal || strings.Contains(shown.Message, "secret") {
		t.Errorf("shown as %+v", shown)
	}
}

func TestSweepsAddMultiplyAndStepTogether(t *testing.T) {
	letters := job.Series{Words: []string{"$A"}, Values: []string{"x", "$AB"}}
	spec := job.Spec{Executable: "e", Arguments: []string{"$A $AB $C"}, Sweep: &job.Sweep{
		Defaults: map[string]string{"$A": "-", "$AB": "-", "$C": "-"},
		Loops: []job.Loop{
			{
				Series: []job.Series{letters, {Words: []string{"$AB"}, Start: 7, Step: -1, Count: 2}},
				Within: []job.Loop{{Series: []job.Series{{Words: []string{"$C"}, Start: -5, Step: 5, Decimals: 2, Count: 2, Skipped: []int64{1}}}}},
			},
			{Series: []job.Series{letters}},
		},
	}}
	testenv.Check(t, spec.Validate())
	var got []string
	for i := range spec.Sweep.Size() {
		got = append(got, spec.Member(i).Arguments[0])
	}
	testenv.WantEqual(t, got, []string{"x 7 -0.05", "x 7 0.05", "$AB 6 -0.05", "$AB 6 0.05", "x - -", "$AB - -"})
	spec.Sweep.Loops[0].Series[1].Count = 3
	testenv.WantError(t, spec.Validate(), "have 2 and 3 values")
}

func TestWishesAreReadAndWrittenBack(t *testing.T) {
	var wishes job.Wishes
	texts := [][2]string{{"Priority", "-3"}, {"Deadline", "1h30m0s"}, {"Budget", "0"}, {"Terms", "a=1.5 mesh=400"}, {"After", "x y"}}
	for _, text := range texts {
		testenv.Check(t, wishes.Set(text[0], text[1]))
	}
	testenv.WantEqual(t, wishes.Texts(), texts)
	for text, words := range map[[2]string]string{
		{"deadline", "90"}: "such as 90m", {"budget", "1,5"}: "with a point", {"budget", "-1"}: "not an amount", {"budget", "0.0000001"}: "six decimals",
		{"terms", "mesh"}: "mesh=400", {"estimate", "-1m"}: "length of time", {"colour", ""}: "none of Requirements",
	} {
		testenv.WantError(t, wishes.Set(text[0], text[1]), words)
	}
	testenv.WantEqual(t, []job.Money{testenv.Must(job.ParseMoney(".05")), testenv.Must(job.ParseMoney("120.5000000"))}, []job.Money{50_000, 120_500_000})
}
