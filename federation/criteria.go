package federation

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"gridgate/federation/job"
	"gridgate/internal/broker/expression"
	"gridgate/internal/broker/policy"
)

// criteria is all that a job, its owner, its VO and the site ask of a backend.
type criteria struct {
	requirements []requirement
	ranks        []rank
	policy       string
}

type requirement struct {
	expression.Requirement
	// whose completes "does not meet", and written replaces a text that was translated.
	whose, written string
}

type rank struct {
	*expression.Expression
	weight float64
}

func (cr *criteria) add(whose, written, requirements, ranking string, weight float64) error {
	parts, err := expression.Require(requirements)
	if err != nil {
		return job.Errorf(job.Invalid, "%s requirements %v", whose, err).In("wishes")
	}
	if len(parts.Lasting)+len(parts.Changing) > 0 {
		cr.requirements = append(cr.requirements, requirement{parts, whose, written})
	}
	e, err := expression.Ranking(ranking)
	if err != nil {
		return job.Errorf(job.Invalid, "%s rank %v", whose, err).In("wishes")
	}
	if e != nil {
		cr.ranks = append(cr.ranks, rank{e, weight})
	}
	return nil
}

func (cr *criteria) addGridWay(gw *job.GridWay, weight float64) error {
	requirements, err := expression.FromRequirements(gw.Requirements)
	if err != nil {
		return job.Errorf(job.Invalid, "REQUIREMENTS %v", err).In("gridway")
	}
	ranking, err := expression.FromRank(gw.Rank)
	if err != nil {
		return job.Errorf(job.Invalid, "RANK %v", err).In("gridway")
	}
	return cr.add("the job's", gw.Requirements, requirements, ranking, weight)
}

func (c *configuration) criteriaOf(j *job.Job) (*criteria, error) {
	cr, wishes, site, vo := &criteria{}, &j.Spec.Wishes, &c.Brokering, c.voNamed(j.VO)
	err := cr.add("the job's", "", wishes.Requirements, wishes.Rank, site.Weights.Job)
	if j.Spec.GridWay != nil {
		err = cmp.Or(err, cr.addGridWay(j.Spec.GridWay, site.Weights.Job))
	}
	ranksItself := len(cr.ranks) > 0
	if err := cmp.Or(err,
		cr.add("your rule's", "", j.Grant.Requirements, j.Grant.Rank, site.Weights.Identity),
		cr.add("your VO's", "", vo.Requirements, vo.Rank, site.Weights.VO),
		cr.add("the site's", "", site.Requirements, site.Rank, site.Weights.Site),
	); err != nil {
		return nil, err
	}
	switch bounded := wishes.Budget != nil || !wishes.Deadline.IsZero(); {
	case wishes.Policy != "" && policy.Named(wishes.Policy) == nil:
		return nil, job.Errorf(job.Invalid, "there is no policy %.40q, but there are %s", wishes.Policy, strings.Join(policy.Names(), ", ")).In("wishes")
	case wishes.Policy != "" && bounded && !policy.IsEconomic(wishes.Policy):
		return nil, job.Errorf(job.Invalid, "the policy %s keeps no deadline or budget: use cost, cost-time or time", wishes.Policy).In("wishes")
	case wishes.Policy != "":
		cr.policy = wishes.Policy
	case bounded && !policy.IsEconomic(site.Policy):
		cr.policy = policy.CostTime
	case !bounded && (ranksItself || (site.Policy == "" && len(cr.ranks) > 0)):
		cr.policy = policy.Rank
	default:
		cr.policy = cmp.Or(site.Policy, policy.MostFree)
	}
	return cr, nil
}

// changes reports whether a requirement asks about offers.
func (cr *criteria) changes() bool {
	return slices.ContainsFunc(cr.requirements, func(r requirement) bool { return len(r.Changing) > 0 })
}

// unmet is empty if the facts meet the lasting requirements, or with changing the others.
func (cr *criteria) unmet(facts *expression.Facts, changing bool) string {
	for _, r := range cr.requirements {
		parts := r.Lasting
		if changing {
			parts = r.Changing
		}
		if part := expression.Unmet(parts, facts); part != nil && r.written != "" {
			return fmt.Sprintf("does not meet the REQUIREMENTS %.200s", r.written)
		} else if part != nil {
			return fmt.Sprintf("does not meet %s requirement %.200s", r.whose, part.Text)
		}
	}
	return ""
}

// rank is the backend's priority where nobody gives a rank.
func (cr *criteria) rank(facts *expression.Facts) (sum float64) {
	if len(cr.ranks) == 0 {
		return float64(facts.Priority)
	}
	for _, r := range cr.ranks {
		sum += r.weight * r.Rank(facts)
	}
	return sum
}

// facts leaves out the backend's offer.
func (c *configuration) facts(m *member, j *job.Job, spec *job.Spec) *expression.Facts {
	site, attributes := &m.latest.Load().site, &m.Attributes
	facts := &expression.Facts{
		Name: m.shown, Type: m.Type, OS: site.OS, Architecture: site.Architecture, Slots: site.Slots, GPUs: site.GPUs, MemoryBytes: site.MemoryBytes,
		Runtimes: m.runtimes(), Labels: m.labels, Price: units(attributes.Price), Speed: attributes.speed(), Priority: attributes.Priority,
		Job: expression.Job{
			Name: clip(spec.Name), Owner: clip(j.Owner), VO: clip(j.VO), Application: clip(spec.Application), Slots: spec.SlotCount(), GPUs: spec.GPUs,
			MemoryBytes: spec.MemoryBytes, WallTime: int64(spec.WallTime), Terms: spec.Wishes.Terms,
		},
	}
	for _, application := range m.Applications {
		facts.Applications = append(facts.Applications, application.Name)
	}
	if spec.GridWay != nil {
		facts.GridWay = c.asGridWayHost(m, j)
	}
	return facts
}

// clip keeps the cost of an expression from growing with the job's texts.
func clip(text string) string {
	const mostBytes = 512
	return text[:min(len(text), mostBytes)]
}

func units(amount job.Money) float64 { return float64(amount) / float64(job.Unit) }

// asGridWayHost leaves out the sizes that are not known. A label can stand for any other of GridWay's variables.
func (c *configuration) asGridWayHost(m *member, j *job.Job) expression.Host {
	site := &m.latest.Load().site
	numbers := map[string]int64{
		"NODECOUNT": int64(site.Slots), "QUEUE_NODECOUNT": int64(site.Slots), "QUEUE_MAXTIME": int64(site.WallTime / 60),
		"SIZE_MEM_MB": site.MemoryBytes >> 20, "SIZE_DISK_MB": site.DiskBytes >> 20,
	}
	maps.DeleteFunc(numbers, func(_ string, value int64) bool { return value == 0 })
	for name, label := range m.labels {
		if number, is := label.(float64); is {
			numbers[name] = int64(number)
		}
	}
	return expression.Host{Numbers: numbers, Fits: func(variable, pattern string) int {
		fits := func(name string) bool {
			matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a broken pattern matches nothing
			return matched
		}
		if value := cmp.Or(m.Attributes.Labels[variable], map[string]string{"ARCH": site.Architecture, "OS_NAME": site.OS}[variable]); value != "" {
			return expression.TruthOf(fits(value))
		}
		answers := func(m *member) bool { return slices.ContainsFunc(c.namesOf(m, variable), fits) }
		// A name that nothing here has may be that of a gateway above, or of a host below.
		elsewhere := (len(j.Via) > 0 || site.Judges) && !slices.ContainsFunc(c.members, answers)
		if c.namesOf(m, variable) == nil || elsewhere {
			return expression.Unknown
		}
		return expression.TruthOf(answers(m))
	}}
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
