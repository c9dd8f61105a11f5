package gram_test

import (
	"fmt"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
)

func TestCallbacksFollowTheMask(t *testing.T) {
	s := start(t)
	all, ends, gone := s.listen(s.Alice), s.listen(s.Alice), s.listen(s.Alice)
	wait, open := s.gate()
	input := s.write("in", "text")
	contact := s.submit(shell(wait)+"(scratch_dir=.)(directory=$(SCRATCH_DIRECTORY))(file_stage_in=("+input+" in))(file_stage_out=(in "+input+".out))", all)
	s.Await(idOf(contact), job.Running)
	active := s.answers(protocol.Active)
	active(s.query(contact, protocol.QueryRegister, fmt.Sprintf("%d %s", protocol.Done|protocol.Failed, ends.url)))
	active(s.query(contact, protocol.QueryRegister, fmt.Sprintf("%d %s", protocol.AllStates, gone.url)))
	active(s.query(contact, protocol.QueryUnregister, gone.url))
	s.refuses(protocol.UnknownCallback)(s.query(contact, protocol.QueryUnregister, gone.url))
	s.refuses(protocol.BadCallback)(s.query(contact, protocol.QueryRegister, "8 ftp://localhost/"))
	open()
	all.expect(protocol.StageIn, protocol.Active, protocol.StageOut, protocol.Done)
	ends.expect(protocol.Done)
	s.expectFile(input+".out", "text")
	if len(gone.heard) > 0 {
		t.Error("a callback that was unregistered was called")
	}
}

func TestCallbacksGoOnlyToTheOwner(t *testing.T) {
	s := start(t)
	bobs := s.listen(s.Bob)
	s.submit("&(executable=/bin/true)", bobs)
	s.Until("the callback's failure", func() bool { return strings.Contains(s.Log(), "the server is "+s.Bob.DN) })
	if len(bobs.heard) > 0 {
		t.Error("Bob heard of Alice's job")
	}
}

func TestSignals(t *testing.T) {
	s := start(t)
	heard := s.listen(s.Alice)
	wait, open := s.gate()
	contact := s.submit(shell("echo 12345; "+wait)+"(stdout=$(GLOBUS_CACHED_STDOUT))", heard)
	heard.expect(protocol.Pending, protocol.Active)
	s.answers(protocol.Suspended)(s.signal(contact, protocol.SignalSuspend, "0"))
	s.answers(protocol.Active)(s.signal(contact, protocol.SignalResume, "0"))
	heard.expect(protocol.Suspended, protocol.Active)

	s.refuses(protocol.Unimplemented)(s.signal(contact, protocol.SignalPriority, "1"))
	s.refuses(protocol.NoSuchCommit)(s.signal(contact, protocol.SignalCommit, ""))
	s.refuses(protocol.UnknownSignal)(s.signal(contact, 99, ""))
	s.refuses(protocol.UnknownQuery)(s.query(contact, "dance", ""))
	s.refuses(protocol.StillStreaming)(s.signal(contact, protocol.SignalCheckSizes, "6 -1"))
	s.refuses(protocol.NotForRedirect)(s.signal(contact, protocol.SignalRedirect, "&(count=2)"))
	s.answers(protocol.Active)(s.signal(contact, protocol.SignalRedirect, "&(stdout="+s.Shared()+"/out)(stdout_position=2)"))

	s.answers(protocol.Active)(s.signal(contact, protocol.SignalStopManager, ""))
	if code := heard.expect(protocol.Failed); code != protocol.ManagerStopped {
		t.Errorf("the last callback has the code %d", code)
	}
	open()
	s.Await(idOf(contact), job.Finished)
	s.expectFile(s.Shared()+"/out", "345\n")
	s.answers(protocol.Done)(s.signal(contact, protocol.SignalCheckSizes, "6 -1"))
	s.refuses(protocol.SizeMismatch)(s.signal(contact, protocol.SignalCheckSizes, "5 -1"))
	s.answers(protocol.Failed)(s.signal(s.submit(sleeper, nil), protocol.SignalCancel, "0"))
}

func TestTwoPhaseCommit(t *testing.T) {
	s := start(t)
	heard := s.listen(s.Alice)
	contact := s.submit("&(executable=/bin/false)(two_phase=yes)", nil)
	s.answers(protocol.Unsubmitted)(s.signal(contact, protocol.SignalExtendCommit, "60"))
	s.refuses(protocol.NoSuchCommit)(s.signal(contact, protocol.SignalCommitEnd, ""))
	_, err := s.signal(contact, protocol.SignalCommit, "")
	s.must(err)
	s.Await(idOf(contact), job.Finished)
	if got, err := s.signal(contact, protocol.SignalCommitEnd, ""); got.State != protocol.Done || got.ExitCode == nil || *got.ExitCode != 1 {
		t.Errorf("the end's commit gave %+v, %v", got, err)
	}

	contact = s.submit("&(executable=/bin/true)(two_phase=1)", heard)
	if code := heard.expect(protocol.Failed); code != protocol.CommitTimedOut {
		t.Errorf("a job that was never committed has the code %d", code)
	}
	s.refuses(protocol.NoSuchCommit)(s.signal(contact, protocol.SignalCommit, ""))
}

func TestContactsAnswerAfterAKill(t *testing.T) {
	s := start(t, func(c *config.Config) { c.Backends = []config.Backend{rig.Fork("west", 1)} })
	wait, open := s.gate()
	runs := s.Shared() + "/runs"
	done := s.submit(shell("echo done >>"+runs), nil)
	s.Await(idOf(done), job.Finished)
	running := s.submit(shell("echo running >>"+runs+"; "+wait), nil)
	s.Await(idOf(running), job.Running)
	waiting, held := s.submit(shell("echo waiting >>"+runs), nil), s.submit(shell("echo held >>"+runs)+"(two_phase=600)", nil)
	heard := s.listen(s.Alice)
	s.submit("&(restart="+running+")", heard)
	heard.expect(protocol.Active)

	s.Restart()
	for contact, want := range map[string]protocol.State{
		done: protocol.Done, running: protocol.Active, waiting: protocol.Pending, held: protocol.Unsubmitted,
	} {
		s.answers(want)(s.query(contact, protocol.QueryStatus, ""))
	}
	s.must(s.client(s.Alice).Renew(t.Context(), running))
	open()
	s.Await(idOf(waiting), job.Finished)
	_, err := s.signal(held, protocol.SignalCommit, "")
	s.must(err)
	s.Await(idOf(held), job.Finished)
	s.expectFile(runs, "done\nrunning\nwaiting\nheld\n")
	// The kill may have come before the callback of ACTIVE was crossed off.
	if got := <-heard.heard; got.State != protocol.Done {
		heard.expect(protocol.Done)
	}
}
