package gram

import (
	"io"
	"slices"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

func TestCallbacksSkipRepeatsAndUnsubmitted(t *testing.T) {
	files := []job.Transfer{{Path: "a", URL: "ftp://h/a"}}
	ends := []job.State{job.Finished, job.Failed, job.Cancelled}
	for _, c := range []struct {
		spec job.Spec
		mask protocol.State
		want []job.State
	}{
		{job.Spec{}, protocol.AllStates, append([]job.State{job.Waiting, job.Running, job.Suspended}, ends...)},
		{job.Spec{}, protocol.Done | protocol.Failed | protocol.Unsubmitted, ends},
		{job.Spec{StageIn: files}, protocol.Pending, []job.State{job.Queued}},
		{job.Spec{StageIn: files, StageOut: files}, protocol.StageIn | protocol.StageOut, []job.State{job.Waiting, job.StagingOut}},
	} {
		if got := statesIn(&c.spec, c.mask); !slices.Equal(got, c.want) {
			t.Errorf("the mask %d gives %s, want %s", c.mask, got, c.want)
		}
	}
}

func TestEveryStateHasAGRAMOne(t *testing.T) {
	for _, state := range job.States() {
		if got := states[state]; got == 0 || got.Final() != state.Final() {
			t.Errorf("%s is %s", state, got)
		}
	}
}

func TestJobIDInEachFormOfContact(t *testing.T) {
	for _, contact := range []string{"/a-1/", "a-1", "https://h:1/a-1/", "https://h:1/a-1/:host@h"} {
		if got := jobIDIn(contact); got != "a-1" {
			t.Errorf("%s gives %q", contact, got)
		}
	}
}

func TestLastLines(t *testing.T) {
	long := strings.Repeat("x", 100_000) + "\n"
	for _, c := range []struct {
		text string
		n    int
		want string
	}{
		{"a\nb\nc\n", 2, "b\nc\n"}, {"a\nb", 1, "b"}, {"a\n\n", 1, "\n"}, {"a\nb\n", 5, "a\nb\n"}, {"a\nb\n", 0, "a\nb\n"},
		{"", 1, ""}, {"a\n" + long + long, 2, long + long},
	} {
		from, err := lastLines(io.NewSectionReader(strings.NewReader(c.text), 0, int64(len(c.text))), c.n)
		if err != nil || c.text[from:] != c.want {
			t.Errorf("the last %d lines of %.20q start at %d, %v", c.n, c.text, from, err)
		}
	}
}
