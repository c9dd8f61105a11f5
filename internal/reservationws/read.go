package reservationws

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/jsdl"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

// readers has a function for each child that an element may have, by its local name.
type readers map[string]func(*etree.Element) error

// readChildren takes children in any order and namespace. It refuses those that it does not know, since a requirement
// is never dropped.
func readChildren(parent *etree.Element, known readers) error {
	var seen []string
	for e := range parent.ChildElementsSeq() {
		read := known[e.Tag]
		switch {
		case read == nil:
			return job.Errorf(job.Unsupported, "%.80s in %s is not supported", e.Tag, parent.Tag)
		case slices.Contains(seen, e.Tag):
			return job.Errorf(job.Invalid, "%s in %s is given twice", e.Tag, parent.Tag)
		case e.Tag != "Resources" && e.Tag != "Link":
			seen = append(seen, e.Tag)
		}
		if err := read(e); err != nil {
			return job.Errorf(codeOf(err), "%v", err)
		}
	}
	return nil
}

func codeOf(err error) job.Code {
	if job.HasCode(err, job.Unsupported) {
		return job.Unsupported
	}
	return job.Invalid
}

func textInto(text *string) func(*etree.Element) error {
	return func(e *etree.Element) error {
		*text = soap.Text(e)
		return nil
	}
}

func timeInto(at *time.Time) func(*etree.Element) error {
	return func(e *etree.Element) (err error) {
		*at, err = wsrf.ReadTime(e)
		return err
	}
}

func bandwidthInto(bandwidth *reservation.Bandwidth) func(*etree.Element) error {
	return func(e *etree.Element) (err error) {
		*bandwidth, err = reservation.ParseBandwidth(soap.Text(e))
		return err
	}
}

// requestReader builds the request of a reserve or a modify.
type requestReader struct{ reservation.Request }

func readRequest(body *etree.Element) (reservation.Request, error) {
	r := &requestReader{}
	err := readChildren(body, readers{
		"Window": r.window, "Resources": r.resources, "Link": r.link,
		"Queue": textInto(&r.Queue), "MaxSites": r.maxSites, "Bandwidth": bandwidthInto(&r.Bandwidth),
	})
	if err == nil && r.Slots == 0 && (r.Queue != "" || r.MaxSites > 0) {
		err = job.Errorf(job.Invalid, "Queue and MaxSites are for Resources with no CandidateHosts, and there are none")
	}
	return r.Request, err
}

func (r *requestReader) window(e *etree.Element) error {
	err := readChildren(e, readers{
		"Start": timeInto(&r.Start), "NotBefore": timeInto(&r.NotBefore), "End": timeInto(&r.EndBy),
		"Duration": func(e *etree.Element) error {
			length, _ := wsrf.ParseDuration(soap.Text(e)) // zero if it is none
			if r.Duration = job.Seconds(math.Ceil(length.Seconds())); r.Duration == 0 {
				return job.Errorf(job.Invalid, "Duration is %.40q, and must be a length of time such as PT10M", soap.Text(e))
			}
			return nil
		},
	})
	if err == nil && r.Duration == 0 && !r.Start.IsZero() && !r.EndBy.IsZero() {
		if r.Duration = job.Seconds(r.EndBy.Unix() - r.Start.Unix()); r.Duration <= 0 {
			return job.Errorf(job.Invalid, "the window is too short: its End is not after its Start")
		}
	}
	return err
}

func (r *requestReader) maxSites(e *etree.Element) (err error) {
	if r.MaxSites, err = strconv.Atoi(soap.Text(e)); err != nil || r.MaxSites < 1 {
		return job.Errorf(job.Invalid, "MaxSites is %.40q, and must be a whole number above zero", soap.Text(e))
	}
	return nil
}

func (r *requestReader) link(e *etree.Element) error {
	var path reservation.Path
	err := readChildren(e, readers{"Name": textInto(&path.Link), "From": textInto(&path.From), "To": textInto(&path.To), "Bandwidth": bandwidthInto(&path.Bandwidth)})
	r.Paths = append(r.Paths, path)
	return err
}

// resources adds the slots of one backend, or those that may be on any.
func (r *requestReader) resources(e *etree.Element) error {
	asked, err := readResources(e)
	if err != nil {
		return err
	}
	slots, _ := asked.Amounts[jsdl.TotalCPUCount].Least(1) // zero if it allows none
	memory, possible := asked.Amounts[jsdl.TotalPhysicalMemory].Least(0)
	isFirst, host := r.TotalSlots() == 0, cmp.Or(asked.CandidateHosts...)
	switch {
	case slots == 0 || slots > math.MaxInt32:
		return job.Errorf(job.Invalid, "Resources needs a TotalCPUCount that allows a whole number from 1 to %d", math.MaxInt32)
	case !possible && asked.Amounts[jsdl.TotalPhysicalMemory] != nil:
		return job.Errorf(job.Invalid, "TotalPhysicalMemory allows no size that a site could have")
	case len(asked.CandidateHosts) > 1:
		return job.Errorf(job.Unsupported, "CandidateHosts may name one backend: for a choice of several, leave it out and name their Queue")
	case !isFirst && (r.OS != asked.OS || r.Architecture != asked.Architecture || r.MemoryBytes != memory):
		return job.Errorf(job.Unsupported, "OperatingSystem, CPUArchitecture and TotalPhysicalMemory must be the same in all Resources")
	case host != "" && host != job.AnyQueue:
		r.Sites = append(r.Sites, reservation.Site{Backend: host, Slots: int(slots)})
	case r.Slots > 0:
		return job.Errorf(job.Unsupported, "only one Resources may leave CandidateHosts out")
	default:
		r.Slots = int(slots)
	}
	r.OS, r.Architecture, r.MemoryBytes = asked.OS, asked.Architecture, memory
	return nil
}

// readResources has package jsdl read them as those of a job, and refuses what a booking cannot promise.
func readResources(e *etree.Element) (*jsdl.Resources, error) {
	if !jsdl.Namespace.Is(e, "Resources") {
		return nil, job.Errorf(job.Invalid, "Resources must be in the namespace %s", jsdl.Namespace.URI)
	}
	later := func(*etree.Element) error { return nil }
	if err := readChildren(e, readers{
		"CandidateHosts": later, "ExclusiveExecution": later, "OperatingSystem": later, "CPUArchitecture": later,
		string(jsdl.TotalCPUCount): later, string(jsdl.TotalPhysicalMemory): later,
	}); err != nil {
		return nil, err
	}
	root := jsdl.Namespace.New("JobDefinition")
	jsdl.Namespace.Add(root, "JobDescription").AddChild(soap.Detach(e))
	definition, err := jsdl.Read(root)
	switch {
	case err != nil:
		return nil, err
	case len(definition.Unknown) > 0:
		return nil, job.Errorf(job.Unsupported, "%.200s is not supported", definition.Unknown[0])
	case definition.Resources.Exclusive || definition.Resources.OSVersion != "":
		return nil, job.Errorf(job.Unsupported, "ExclusiveExecution and OperatingSystemVersion cannot be promised in a reservation")
	}
	return &definition.Resources, nil
}
