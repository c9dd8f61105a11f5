package protocol

import (
	"strconv"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/soap"
)

type tallyPart struct {
	attribute string
	count     *int64
}

func partsOf(t *job.Tally) []tallyPart {
	return []tallyPart{
		{"total", &t.Total}, {"waiting", &t.Waiting}, {"running", &t.Running},
		{"succeeded", &t.Succeeded}, {"failed", &t.Failed}, {"cancelled", &t.Cancelled},
	}
}

// writeAccount adds what a job has cost, and how far a sweep has come.
func writeAccount(status *etree.Element, summary job.Summary) {
	if summary.Cost != 0 {
		gg.AddText(status, "Cost", summary.Cost.String())
	}
	writeUsed(status, summary.Used)
	if summary.Sweep != nil {
		e := gg.Add(status, "Sweep")
		for _, part := range partsOf(summary.Sweep) {
			e.CreateAttr(part.attribute, strconv.FormatInt(*part.count, 10))
		}
	}
}

func readAccount(status *etree.Element, summary *job.Summary) {
	summary.Cost, _ = job.ParseMoney(gg.Text(status, "Cost")) // only a gridgate says
	summary.Used = readUsed(status)
	if e := gg.Child(status, "Sweep"); e != nil {
		summary.Sweep = &job.Tally{Cost: summary.Cost}
		for _, part := range partsOf(summary.Sweep) {
			*part.count = number(e.SelectAttrValue(part.attribute, ""))
		}
	}
}

// AddVerdicts appends them to a response of ExplainActivities.
func AddVerdicts(response *etree.Element, verdicts []job.Verdict) {
	for _, verdict := range verdicts {
		e := gg.AddText(response, "Verdict", verdict.Reason)
		e.CreateAttr("backend", verdict.Backend)
		e.CreateAttr("chosen", strconv.FormatBool(verdict.Chosen))
	}
}

// ReadVerdicts reverses AddVerdicts.
func ReadVerdicts(response *etree.Element) []job.Verdict {
	verdicts := []job.Verdict{}
	for _, e := range gg.Children(response, "Verdict") {
		verdicts = append(verdicts, job.Verdict{
			Backend: e.SelectAttrValue("backend", ""), Chosen: soap.True(e.SelectAttrValue("chosen", "")), Reason: soap.Text(e),
		})
	}
	return verdicts
}
