package gram_test

import (
	"os"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

func TestSubmitGetOutputAndClean(t *testing.T) {
	s := startForGlobus(t)
	wait, open := s.gate()
	where := s.Shared() + "/where"
	script := s.write("script", "#!/bin/sh\nreadlink /proc/$$/fd/1 | tee "+where+" >/dev/null; seq 3; echo oops >&2; "+wait+"; echo 4\n")
	contact := strings.TrimSpace(s.output("globus-job-submit", s.Gatekeeper, script))
	s.Await(idOf(contact), job.Running)
	s.expectOutput("ACTIVE\n", "globus-job-status", contact)

	rest := s.startPrinting("1\n", "globus-job-get-output", "-r", s.Gatekeeper, "-f", "9", contact)
	open()
	if got := rest(); got != "2\n3\n4\n" {
		t.Errorf("following the output went on with %q", got)
	}
	s.expectExit(s.Run(s.Alice, "globus-job-status", contact), 0, "DONE")
	s.expectOutput("1\n2\n3\n4\n", "globus-job-get-output", "-r", s.Gatekeeper, contact)
	s.expectOutput("3\n4\n", "globus-job-get-output", "-r", s.Gatekeeper, "-t", "2", contact)
	s.expectOutput("oops\n", "globus-job-get-output", "-r", s.Gatekeeper, "-err", contact)
	s.expectExit(s.Run(s.Bob, "globus-job-get-output", "-r", s.Gatekeeper, contact), protocol.UnknownJob, "no job")

	saved, _ := os.ReadFile(where) // the next check shows a failure
	s.expectFile(strings.TrimSpace(string(saved)), "1\n2\n3\n4\n")
	s.output("globus-job-cancel", "-q", contact)
	s.expectExit(s.Run(s.Alice, "globus-job-clean", "-f", "-r", s.Gatekeeper, contact), 0, "Cleanup successful")
	if _, err := os.Stat(strings.TrimSpace(string(saved))); !os.IsNotExist(err) {
		t.Errorf("after the clean, the saved output gives %v", err)
	}
	s.Until("the tools' own jobs to go too", func() bool { return len(s.Jobs()) == 0 })
}

func TestCancelAndCleanOfARunningJob(t *testing.T) {
	s := startForGlobus(t)
	contact := strings.TrimSpace(s.output("globus-job-submit", s.Gatekeeper, "/bin/sleep", "600"))
	s.expectExit(s.Run(s.Alice, "globus-job-cancel", "-f", contact), 0, "Job canceled")
	s.expectExit(s.Run(s.Alice, "globus-job-status", contact), 0, "FAILED")

	contact = s.submit(sleeper, nil)
	s.Await(idOf(contact), job.Running)
	s.expectExit(s.Run(s.Alice, "globus-job-get-output", "-r", s.Gatekeeper, contact), protocol.InvalidRequest, "leave its stdout")
	s.output("globus-job-clean", "-q", "-r", s.Gatekeeper, contact)
	s.refuses(protocol.UnknownJob)(s.query(contact, protocol.QueryStatus, ""))
}
