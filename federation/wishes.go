package federation

import (
	"maps"
	"path"
	"slices"
	"strings"

	"gridgate/federation/internal/wishes"
	"gridgate/federation/job"
)

// checkWishes refuses a REQUIREMENTS or a RANK that cannot be read.
func checkWishes(gw *job.GridWay) error {
	if gw == nil {
		return nil
	}
	if _, err := (wishes.Host{}).Meets(gw.Requirements); err != nil {
		return job.Errorf(job.Invalid, "REQUIREMENTS %v", err).In("gridway")
	}
	if _, err := (wishes.Host{}).Rank(gw.Rank); err != nil {
		return job.Errorf(job.Invalid, "RANK %v", err).In("gridway")
	}
	return nil
}

// figures gives the site's sizes under GridWay's names, but for those that are not known.
func (s *Site) figures() map[string]int64 {
	figures := map[string]int64{
		"NODECOUNT": int64(s.Slots), "QUEUE_NODECOUNT": int64(s.Slots), "QUEUE_MAXTIME": int64(s.WallTime / 60),
		"SIZE_MEM_MB": s.MemoryBytes >> 20, "SIZE_DISK_MB": s.DiskBytes >> 20,
	}
	maps.DeleteFunc(figures, func(_ string, value int64) bool { return value == 0 })
	return figures
}

// rank is the job's RANK of the backend at this moment.
func (v *vacancy) rank(spec *job.Spec) int64 {
	if spec.GridWay == nil || spec.GridWay.Rank == "" {
		return 0
	}
	figures := v.site.figures()
	figures["QUEUE_FREENODECOUNT"] = int64(max(v.site.share()-(v.ceiling-v.room), 0))
	rank, _ := wishes.Host{Numbers: figures}.Rank(spec.GridWay.Rank) // it was read at admission
	return rank
}

// unwanted says that the backend is known not to meet the job's REQUIREMENTS.
func (c *configuration) unwanted(m *member, j *job.Job) *job.Error {
	gw := j.Spec.GridWay
	if gw == nil || gw.Requirements == "" {
		return nil
	}
	site := &m.latest.Load().site
	host := wishes.Host{Numbers: site.figures(), Matches: func(variable, pattern string) wishes.Truth {
		fits := func(name string) bool {
			matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a broken pattern matches nothing
			return matched
		}
		if value := map[string]string{"ARCH": site.Architecture, "OS_NAME": site.OS}[variable]; value != "" {
			return wishes.TruthOf(fits(value))
		}
		answers := func(m *member) bool { return slices.ContainsFunc(c.namesOf(m, variable), fits) }
		// A name that nothing here has may be that of a gateway above, or of a host below.
		elsewhere := (len(j.Via) > 0 || site.Judges) && !slices.ContainsFunc(c.members, answers)
		if c.namesOf(m, variable) == nil || elsewhere {
			return wishes.Unknown
		}
		return wishes.TruthOf(answers(m))
	}}
	if truth, _ := host.Meets(gw.Requirements); truth == wishes.False { // it was read at admission
		return misfit("gridway", "does not meet the REQUIREMENTS %.200s", gw.Requirements)
	}
	return nil
}

// namesOf includes the gateway's own names, since GridWay has matched the same text against those.
func (c *configuration) namesOf(m *member, variable string) []string {
	switch variable {
	case "HOSTNAME":
		return append([]string{m.Name}, c.Aliases...)
	case "QUEUE_NAME":
		return []string{m.Name, job.AnyQueue}
	case "LRMS_TYPE":
		return []string{m.Type, "gw", "gridgate"}
	}
	return nil
}
