package protocol

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/soap"
)

var subStates = soap.Namespace{Prefix: "fs", URI: "http://schemas.ogf.org/hpcp/2007/01/fs"}

// states maps a job's state to BES's. Running means that the program has started, so that a job does not go
// back to Pending when a backend queues it. Read backwards, the first row that fits wins.
var states = []struct {
	job      job.State
	bes, sub string
}{
	{job.StagingIn, "Pending", "Staging-In"},
	{job.StagingOut, "Running", "Staging-Out"},
	{job.Queued, "Pending", "Queued"},
	{job.Waiting, "Pending", ""},
	{job.Held, "Pending", ""},
	{job.Running, "Running", ""},
	{job.Suspended, "Running", ""},
	{job.Finished, "Finished", ""},
	{job.Failed, "Failed", ""},
	{job.Cancelled, "Cancelled", ""},
}

// AddStatus appends a job's ActivityStatus to parent.
func AddStatus(parent *etree.Element, summary job.Summary) {
	WriteStatus(Factory.Add(parent, "ActivityStatus"), summary)
}

// WriteStatus fills an element of ActivityStatus's type.
func WriteStatus(e *etree.Element, summary job.Summary) {
	for _, state := range states {
		if state.job != summary.State {
			continue
		}
		if e.CreateAttr("state", state.bes); state.sub != "" {
			subStates.Add(e, state.sub)
		}
	}
	gg.Declare(e)
	if summary.ExitCode != nil {
		gg.AddText(e, "ExitCode", strconv.Itoa(*summary.ExitCode))
	}
	for _, part := range [][2]string{
		{"Reason", summary.Reason}, {"Backend", summary.Backend}, {"State", string(summary.State)}, {"Code", string(summary.Code)},
		{"Name", summary.Name}, {"Owner", summary.Owner}, {"VO", summary.VO}, {"Submitted", summary.Submitted.UTC().Format(time.RFC3339Nano)},
	} {
		if part[1] != "" {
			gg.AddText(e, part[0], part[1])
		}
	}
	if summary.Signal != 0 {
		gg.AddText(e, "Signal", strconv.Itoa(summary.Signal))
	}
	for _, move := range summary.Moves {
		gg.AddText(e, "Move", move.Reason).CreateAttr("backend", move.Backend)
	}
	writeAccount(e, summary)
}

// ReadStatus reads any site's ActivityStatus. It leaves the ID empty.
func ReadStatus(e *etree.Element) (job.Summary, error) {
	summary := job.Summary{
		State: job.State(gg.Text(e, "State")), Name: gg.Text(e, "Name"), Owner: gg.Text(e, "Owner"),
		Backend: gg.Text(e, "Backend"), Reason: gg.Text(e, "Reason"), Code: job.Code(gg.Text(e, "Code")), VO: gg.Text(e, "VO"),
	}
	summary.Submitted, _ = time.Parse(time.RFC3339Nano, gg.Text(e, "Submitted")) // only a gridgate says
	readAccount(e, &summary)
	summary.Signal = int(number(gg.Text(e, "Signal")))
	for _, move := range gg.Children(e, "Move") {
		summary.Moves = append(summary.Moves, job.Move{Backend: move.SelectAttrValue("backend", ""), Reason: soap.Text(move)})
	}
	// UNICORE has an ExitCode and a Fault of its own.
	if code, err := strconv.Atoi(soap.Text(e.SelectElement("ExitCode"))); err == nil {
		summary.ExitCode = &code
	}
	if fault := e.SelectElement("Fault"); fault != nil && summary.Reason == "" {
		summary.Reason = soap.ReadFault(fault).Reason
	}
	if slices.Contains(job.States(), summary.State) {
		return summary, nil
	}
	said := e.SelectAttrValue("state", "")
	underWay := said == "Pending" || said == "Running" // sites differ on which of them holds a sub-state
	for _, state := range states {
		if state.sub == "" && state.bes == said || state.sub != "" && underWay && e.SelectElement(state.sub) != nil {
			summary.State = state.job
			return summary, nil
		}
	}
	return summary, fmt.Errorf("the site reports the state %q, which BES does not have", said)
}
