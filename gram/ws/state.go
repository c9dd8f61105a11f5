package ws

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/gram/protocol"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
)

// The states that more than the table below names.
const (
	stageIn    = "StageIn"
	pending    = "Pending"
	active     = "Active"
	done       = "Done"
	failed     = "Failed"
	terminated = "UserTerminateDone"
)

// states gives each of a job's states its own, for a job that stages nothing in and does not pause.
var states = map[job.State]string{
	job.Held: "Unsubmitted", job.Waiting: pending, job.StagingIn: pending, job.Queued: pending, job.Running: active,
	job.Suspended: "Suspended", job.StagingOut: "StageOut", job.Finished: done, job.Failed: failed, job.Cancelled: failed,
}

var pausedStates = map[job.Pause]string{
	job.BeforeStageIn: stageIn, job.BeforeStart: pending, job.BeforeStageOut: "StageOut", job.BeforeCleanUp: "CleanUp",
}

// faults gives a failure's element. Those with a detail also take the attribute at fault and that child.
var faults = map[job.Code]struct{ name, detail string }{
	job.NoExecutable: {"invalidPathFault", "path"}, job.BadDirectory: {"invalidPathFault", "path"}, job.BadStream: {"invalidPathFault", "path"},
	job.NotExecutable: {"filePermissionsFault", "path"}, job.Unsupported: {"unsupportedFeatureFault", "feature"},
	job.StageInFailed: {"stagingFault", "source"}, job.StageOutFailed: {"stagingFault", "source"},
	job.EarlierFailed: {name: "executionFailedFault"}, job.MembersFailed: {name: "executionFailedFault"},
	job.Internal: {name: "internalFault"}, job.Lost: {name: "internalFault"},
}

// status is a job as WS-GRAM shows it.
type status struct {
	state   string
	holding bool
	// ended is the job that gives the exit code or the fault.
	ended *job.Job
}

// statusOf shows a job in a state that it is in, or has been.
func statusOf(ed *jdd.Edition, j *job.Job, state job.State) status {
	switch fetches := len(j.Spec.StageIn) > 0; {
	case j.Paused && state == j.State:
		return status{state: pausedStates[j.PauseAt], holding: true, ended: j}
	case fetches && (state == job.Waiting || state == job.StagingIn): // so that no state comes twice
		return status{state: stageIn}
	case state == job.Cancelled && ed == jdd.GT42 && j.Failure.Code == job.UserCancelled:
		return status{state: terminated, ended: j}
	case state.Final():
		return status{state: states[state], ended: j}
	}
	return status{state: states[state]}
}

func (st status) exitCode() string {
	if st.ended == nil || st.ended.ExitCode == nil {
		return ""
	}
	return strconv.Itoa(*st.ended.ExitCode)
}

// fault has a value exactly while the state is Failed, since clients read properties by position.
func (st status) fault(ed *jdd.Edition) []*etree.Element {
	if st.state != failed {
		return nil
	}
	j, wrapper := st.ended, ed.Faults.New("fault")
	kind, during := faults[j.Failure.Code], job.Held
	e := ed.Faults.Add(wrapper, cmp.Or(kind.name, "fault"))
	if len(j.History) > 1 {
		during = j.History[len(j.History)-2].State
	}
	ed.WSRF.FillFault(e, cmp.Or(j.History[len(j.History)-1].Time, time.Now()), j.Failure.Message)
	code := ed.WSRF.Faults.NewText("ErrorCode", string(j.Failure.Code))
	code.CreateAttr("dialect", soap.Gridgate.URI)
	e.InsertChildAt(1, code)
	ed.Faults.AddText(e, "stateWhenFailureOccurred", states[during])
	ed.Faults.AddText(e, "command", "submit")
	ed.Faults.AddText(e, "gt2ErrorCode", strconv.Itoa(int(protocol.CodeOf(j.Failure))))
	if kind.detail != "" {
		ed.Faults.AddText(e, "attribute", j.Failure.Field)
		spec := j.Spec.Expand(job.Readable)
		paths := map[string]string{"executable": spec.Executable, "directory": spec.Directory, "stdin": spec.Stdin, "stdout": spec.Stdout, "stderr": spec.Stderr}
		ed.Faults.AddText(e, kind.detail, map[string]string{"path": paths[j.Failure.Field], "feature": j.Failure.Field}[kind.detail])
	}
	if kind.detail == "source" {
		ed.Faults.AddText(e, "destination", "")
	}
	return []*etree.Element{wrapper}
}

func topicsOf(ed *jdd.Edition) []soap.Name {
	topics := []soap.Name{ed.Types.Name("state"), ed.Job.Name("stateChangeNotificationMessage")}
	if ed == jdd.GT42 {
		slices.Reverse(topics)
	}
	return topics
}

func (st status) message(ed *jdd.Edition) *etree.Element {
	e := ed.Job.New("stateChangeNotificationMessage")
	ed.Types.AddText(e, "state", st.state)
	for _, fault := range st.fault(ed) {
		e.AddChild(fault)
	}
	ed.Types.AddText(e, "exitCode", cmp.Or(st.exitCode(), "0")) // the schema requires one
	ed.Types.AddText(e, "holding", strconv.FormatBool(st.holding))
	return e
}

// Teller words the notifications of a gateway at a base URL.
func Teller(baseURL string) wsrfhost.Teller {
	return func(ctx context.Context, event wsrfhost.Event) (wsrfhost.Telling, error) {
		ed, j := editionFor(event.Subscription.Generation), event.Job
		st, producer := statusOf(ed, j, event.State), reference(ed, baseURL, executableService, j.ID)
		if !st.holding && (event.State == job.Held || event.State == job.StagingIn) {
			return wsrfhost.Telling{}, nil // it shows as the state before it
		}
		if multi := event.Subject.ID; multi != "" {
			_, parts, err := loadMulti(ctx, event.Site, event.Subscriber, multi)
			if err != nil {
				return wsrfhost.Telling{}, err
			}
			// An earlier change that is told late must not announce the end a second time.
			if st, producer = sumUp(ed, parts), reference(ed, baseURL, multiService, multi); st.ended != nil && !event.State.Final() && !st.holding {
				return wsrfhost.Telling{}, nil
			}
		}
		return wsrfhost.Telling{Producer: producer, HolderType: ed.Job.Name("StateChangeNotificationMessageWrapperType"), Message: st.message(ed)}, nil
	}
}
