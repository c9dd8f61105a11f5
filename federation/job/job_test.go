package job_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gridgate/federation/job"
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
