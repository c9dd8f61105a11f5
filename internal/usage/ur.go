package usage

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"iter"
	"regexp"
	"strconv"

	"gridgate/federation/job"
)

const urNamespace = "http://schema.ogf.org/urf/2003/09/urf"

// machineName is what the schema takes for one, which leaves out most addresses.
var machineName = regexp.MustCompile(`^([a-zA-Z0-9][a-zA-Z0-9-]*[a-zA-Z0-9](\.|$))+$`)

// writeUR writes one UsageRecords document of OGF's Usage Record 1.0.
func writeUR(w *bufio.Writer, site Site, records iter.Seq2[*Record, error]) error {
	var machine string
	if machineName.MatchString(site.Hostname) {
		machine = site.Hostname
	}
	fmt.Fprintf(w, "%s<UsageRecords xmlns=%q xmlns:urf=%[2]q>\n", xml.Header, urNamespace)
	for r, err := range records {
		if err != nil {
			return err
		}
		urWriter{w}.record(r, site.Hostname, machine)
	}
	_, err := w.WriteString("</UsageRecords>\n")
	return err
}

type urWriter struct{ *bufio.Writer }

func (w urWriter) markup(parts ...string) {
	for _, part := range parts {
		_, _ = w.WriteString(part)
	}
}

func (w urWriter) text(text string) { _ = xml.EscapeText(w, []byte(text)) }

// element writes nothing for an empty text.
func (w urWriter) element(name, attributes, text string) {
	if text != "" {
		w.markup("<", name, attributes, ">")
		w.text(text)
		w.markup("</", name, ">")
	}
}

func (w urWriter) resource(description, text string) {
	w.element("Resource", ` urf:description="`+description+`"`, text)
}

func (w urWriter) record(r *Record, hostname, machine string) {
	tag := "JobUsageRecord"
	if r.Kind == Booking {
		tag = "UsageRecord"
	}
	w.markup("<", tag, `><RecordIdentity urf:recordId="`)
	w.text(hostname + ":" + r.ID)
	w.markup(`" urf:createTime="`, stamp(r.Recorded), `"/><JobIdentity>`)
	w.element("LocalJobId", "", string(cmp.Or(r.Job, r.Reservation)))
	w.markup("</JobIdentity><UserIdentity>")
	w.element("LocalUserId", "", r.Account)
	w.element("GlobalUserName", "", r.Owner)
	w.markup("</UserIdentity>")
	w.element("JobName", "", r.Name)
	w.element("Charge", "", r.Cost.String())
	w.element("Status", "", urStatus(r))
	if r.PeakMemoryBytes > 0 {
		w.element("Memory", ` urf:storageUnit="B" urf:metric="max" urf:type="physical"`, whole(r.PeakMemoryBytes))
	}
	w.element("TimeDuration", ` urf:type="queue"`, duration(r.QueueSeconds))
	w.element("WallDuration", "", duration(r.WallSeconds))
	if r.CPUSeconds != nil {
		w.element("CpuDuration", "", duration(*r.CPUSeconds))
	}
	if r.Slots > 0 {
		w.element("Processors", "", strconv.Itoa(r.Slots))
	}
	w.element("EndTime", "", stamp(r.Ended))
	w.element("StartTime", "", stamp(r.Started))
	w.element("MachineName", "", machine)
	w.element("Queue", "", r.Backend)
	w.element("ProjectName", ` urf:description="vo"`, r.VO)
	w.resource("outcome", r.Outcome)
	w.resource("code", string(r.Code))
	if r.ExitCode != nil {
		w.resource("exit_code", strconv.Itoa(*r.ExitCode))
	}
	w.resource("reservation", string(r.Reservation))
	w.resource("agent", r.Agent)
	for _, gateway := range r.Via {
		w.resource("via", gateway)
	}
	w.markup("</", tag, ">\n")
}

// urStatus follows the standard, in which a job that exits with a code other than 0 has failed.
func urStatus(r *Record) string {
	switch {
	case r.Outcome == string(job.Cancelled), r.Outcome == Evicted, r.Outcome == Moved:
		return "aborted"
	case r.Outcome == string(job.Failed), r.ExitCode != nil && *r.ExitCode != 0:
		return "failed"
	}
	return "completed"
}

func duration(seconds float64) string { return "PT" + Decimal(seconds) + "S" }
