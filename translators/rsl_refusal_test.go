package translators_test

import (
	"errors"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/translators"
)

func TestRSLRefusalsHaveGlobussCodes(t *testing.T) {
	const x = "&(executable=x)"
	options := translators.RSLOptions{MaxDepth: 4, MaxBytes: 100, MaxJobs: 2}
	for _, c := range []struct {
		text string
		code protocol.Code
		says string
	}{
		{"", 42, "empty"},
		{"&(executable=x", 48, "never closed"},
		{"&(count=1)", 81, "no executable"},
		{"&(executable=a b)", 55, "takes one value"},
		{`&(executable="")`, 55, "is empty"},
		{x + "\n(colour=red)", 1, `line 2, column 2: the attribute "colour"`},
		{x + "(count>1)", 48, `count takes "="`},
		{x + "(|(count=1)(count=2))", 48, `"|" cannot stand`},
		{"+(" + x + ")(" + x + ")", 48, "one job"},
		{"+" + strings.Repeat("("+x+")", 3), 2, "limits.jobs_per_request"},
		{x + "(arguments=((((a)))))", 48, "limits.nesting"},
		{x + "(arguments=" + strings.Repeat("a", 100) + ")", 2, "limits.description_bytes"},
		{x + "(directory=$(SCRATCH_DIRECTORY))", 39, "SCRATCH_DIRECTORY"},
		{x + "(arguments=(a))", 50, "takes no list"},
		{x + "(environment=A b)", 54, "pairs"},
		{x + `(environment=("A=B" c))`, 54, "cannot name a variable"},
		{x + "(count=many)", 14, `count is "many"`},
		{x + "(count=0)", 51, "from 1 to"},
		{x + "(count=99999999999999999999)", 51, "from 1 to"},
		{x + "(maxtime=1.5)", 13, "whole number"},
		{x + "(max_wall_time=1h)", 101, "whole number"},
		{x + "(max_cpu_time=-1)", 103, "from 0 to"},
		{x + "(min_memory=2)(max_memory=1)", 84, "more than max_memory"},
		{x + "(job_type=other)", 19, "single, multiple or mpi"},
		{x + "(job_type=condor)", 26, "condor"},
		{x + "(dry_run=perhaps)", 53, "yes or no"},
		{x + "(two_phase=soon)", 114, "two_phase"},
		{x + "(stdout=my file)", 65, "in quotes"},
		{x + "(stderr=a (b))", 63, "each in parentheses"},
		{x + "(file_stage_in=(a http://h/a))", 141, "the job's own file"},
		{x + "(file_stage_out=(x-gass-cache://a ftp://h/a))", 143, "GASS cache"},
		{x + "(restart=https://h:1/a/)", 140, "executable cannot be changed by a restart"},
	} {
		_, err := translators.ReadRSLRequest([]byte(c.text), options)
		if got, ok := errors.AsType[*protocol.Error](err); !ok || got.Code != c.code || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s gave %v; want code %d with %q", c.text, err, c.code, c.says)
		}
	}
	if _, err := translators.ReadRSLRedirect([]byte(x), options); err == nil || !strings.Contains(err.Error(), "GRAM error 139") {
		t.Errorf("a redirection with an executable gave %v", err)
	}
}

func TestFromRSLRefusesOrdersToAGatekeeper(t *testing.T) {
	for _, attribute := range []string{"dry_run", "restart", "remote_io_url"} {
		_, err := translators.FromRSL([]byte("&(executable=x)("+attribute+"=yes)"), translators.RSLOptions{})
		if !job.HasCode(err, job.Invalid) || !strings.Contains(err.Error(), attribute+" means something only to a GRAM gatekeeper") {
			t.Errorf("%s gave %v", attribute, err)
		}
	}
}
