package gram

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

// states leaves out STAGE_OUT, which a job that never started can also reach, and the final ones.
var states = map[protocol.State]job.State{
	protocol.Unsubmitted: job.Queued, protocol.StageIn: job.Queued, protocol.Pending: job.Queued,
	protocol.Active: job.Running, protocol.Suspended: job.Suspended,
}

// misfits are the refusals that one job earns, by the field at fault. Any other would meet every job.
var misfits = map[protocol.Code]string{
	protocol.UnsupportedValue: "", protocol.RSLTooLarge: "", protocol.BadCount: "slots", protocol.BadHostCount: "hosts",
	protocol.BadJobType: "launch", protocol.UnsupportedJobType: "launch", protocol.BadProject: "project", unknownProject: "project",
	protocol.BadMinMemory: "memory_bytes", protocol.BadMaxMemory: "memory_bytes",
	protocol.BadMaxTime: "wall_time_s", protocol.BadMaxWallTime: "wall_time_s", protocol.BadMaxCPUTime: "cpu_time_s",
}

const unknownProject protocol.Code = 38

// unstarted are the failures that come before the script is started.
var unstarted = []protocol.Code{
	protocol.NoDirectory, protocol.NoExecutable, protocol.NotExecutable, protocol.NoStdin, protocol.ScratchFailed,
	protocol.UnknownQueue, protocol.BadQueue, protocol.StageInFailed,
}

// codeOf is OK for an error that is not the site's answer.
func codeOf(err error) protocol.Code {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code
	}
	return protocol.OK
}

func managerStopped(code protocol.Code) bool {
	return code == protocol.ManagerStopped || code == protocol.ProxyExpired || code == protocol.CommitTimedOut
}

func deliveryFailed(code protocol.Code) bool {
	return code == protocol.StdoutFailed || code == protocol.StageOutFailed
}

func mayHoldOutput(status protocol.Status) bool {
	return status.State == protocol.Done || deliveryFailed(status.Failure)
}

func refusalOf(refusal *protocol.Error) *job.Error {
	if field, misfit := misfits[refusal.Code]; misfit {
		return job.Errorf(job.Unsupported, "the GRAM site cannot run the job: %v", refusal).In(field)
	}
	return job.Errorf(job.Refused, "the GRAM site refused the job: %v", refusal)
}

// failureOf explains a job that has ended with no word from its script.
func failureOf(status protocol.Status) *job.Error {
	said := &protocol.Error{Code: status.Failure, Message: status.Reason}
	_, misfit := misfits[said.Code]
	switch {
	case status.State == protocol.Done:
		return job.Errorf(job.Lost, "the GRAM site says that the job is over, but sent no result: it may have killed the job, or lack tar or gzip")
	case misfit, slices.Contains(unstarted, said.Code):
		return refusalOf(said)
	case deliveryFailed(said.Code):
		return job.Errorf(job.StageOutFailed, "the GRAM site could not send the job's files back: %v", said).In("stage_out")
	case said.Code == protocol.UserCancelled, said.Code == protocol.SystemCancelled:
		return job.Errorf(job.SystemCancelled, "the job was ended at the GRAM site: %v", said)
	case said.Code == protocol.StartFailed:
		return job.Errorf(job.SiteFailed, "the GRAM site could not run the job: %v", said)
	}
	return job.Errorf(job.Lost, "the GRAM site cannot say what became of the job: %v", said)
}

// advise tells the admin what to do about a failed probe.
func (b *Backend) advise(err error) error {
	o := &b.options
	op, isNetwork := errors.AsType[*net.OpError](err)
	switch code := codeOf(err); {
	case code == protocol.UnknownService:
		return fmt.Errorf("the gatekeeper has no such service as in %s: correct url, or ask the site for its job manager's name", o.Contact)
	case code == protocol.UnknownQueue, code == protocol.BadQueue:
		return fmt.Errorf("the site has no queue %q for %s: correct queue (%w)", o.Queue, o.Credential.Current().DN(), err)
	case code == protocol.NotAuthenticated, code == protocol.Denied:
		return fmt.Errorf("the site refuses the credential %s: ask it to map that name, and use a proxy that is not limited (%w)", o.Credential.Current().DN(), err)
	case code != protocol.OK:
		return fmt.Errorf("the site refuses a trial job: %w", err)
	case isNetwork && op.Op == "dial":
		return fmt.Errorf("the gatekeeper %s cannot be reached: check url and the firewalls (%w)", o.Contact, err)
	}
	return fmt.Errorf("%w: check that the site trusts the CA of the credential %s and maps it, and that tls.ca_dir holds the site's CA", err, o.Credential.Current().DN())
}
