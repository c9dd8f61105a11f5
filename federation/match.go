package federation

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"gridgate/certs"
	"gridgate/federation/job"
)

// HasQueue reports whether a queue's name leads to a backend that the identity may use.
func (f *Federation) HasQueue(who certs.Identity, name string) bool {
	return len(f.current.Load().named(who.Backends, []string{name})) > 0
}

// named lists the allowed backends that the queues stand for. The list is not to be changed.
func (c *configuration) named(allowed, queues []string) []*member {
	if len(allowed)+len(queues) == 0 {
		return c.members
	}
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool {
		return (len(allowed) > 0 && !slices.Contains(allowed, m.Name)) ||
			(len(queues) > 0 && !slices.ContainsFunc(queues, func(queue string) bool { return c.standsFor(queue, m) }))
	})
}

// standsFor reads a queue as a backend's name first, and only then as a backend type or the whole site.
func (c *configuration) standsFor(queue string, m *member) bool {
	if named := c.byName[queue]; queue == m.shown || (named != nil && slices.Contains(c.members, named)) {
		return m.Name == queue || m.shown == queue
	}
	matches := func(name string) bool {
		matched, _ := path.Match(strings.ToLower(queue), strings.ToLower(name)) // a broken pattern matches nothing
		return matched
	}
	return queue == job.AnyQueue || queue == m.Type || matches(m.Name) || slices.ContainsFunc(c.Aliases, matches)
}

// eligible lists the backends that could ever run the job, or says why none can. A job that only moves
// files needs none.
func (c *configuration) eligible(j *job.Job) ([]string, error) {
	candidates := c.named(j.Grant.Backends, j.Spec.Queues)
	if len(candidates) == 0 {
		if len(j.Spec.Queues) == 0 {
			return nil, job.Errorf(job.Denied, "none of the backends that %s may use is configured", j.Owner)
		}
		return nil, job.Errorf(job.UnknownQueue, "there is no queue %q that %s may use",
			strings.Join(j.Spec.Queues, ", "), j.Owner).In("queues")
	}
	cr, err := c.criteriaOf(j)
	if err != nil || !j.Spec.RunsProgram() {
		return nil, err
	}
	names := make([]string, 0, len(candidates))
	var reasons []string
	var field string
	for _, m := range candidates {
		if misfit := c.misfit(m, j, cr); misfit != nil {
			reasons, field = append(reasons, m.shown+" "+misfit.Message), misfit.Field
		} else {
			names = append(names, m.Name)
		}
	}
	if len(names) == 0 {
		return nil, job.Errorf(job.Unsupported, "no backend can run the job: %s", strings.Join(reasons, "; ")).In(field)
	}
	return names, nil
}

// misfit says why the backend could never run the job, in words that follow its name.
func (c *configuration) misfit(m *member, j *job.Job, cr *criteria) *job.Error {
	if claim := j.OpenClaim(); claim != nil && claim.Backend != m.Name {
		return misfit("wishes", "is not the one that the job's ticket is for")
	}
	size, err := m.sized(&j.Spec)
	if err != nil {
		return misfit("wishes", "%v", err)
	}
	if misfit := m.misfit(j, size.Spec); misfit != nil || len(cr.requirements) == 0 || !m.latest.Load().known {
		return misfit
	}
	if unmet := cr.unmet(c.facts(m, j, size.Spec), false); unmet != "" {
		return misfit(map[bool]string{true: "gridway", false: "wishes"}[strings.Contains(unmet, "REQUIREMENTS")], "%s", unmet)
	}
	return nil
}

func (m *member) misfit(j *job.Job, spec *job.Spec) *job.Error {
	if account := j.Grant.AccountOn(m.Name); spec.Account != "" && spec.Account != account {
		return misfit("account", "runs your jobs as %s, not as %s", account, spec.Account)
	}
	switch latest := m.latest.Load(); {
	case hasTried(j, m.Name):
		return misfit("", "has had it already")
	case latest.circular:
		return misfit("queues", "leads only back to this gateway, in a cycle")
	case !latest.known:
		return nil
	case m.missingRuntime(spec) != "":
		return misfit("runtimes", "has no runtime environment %s", m.missingRuntime(spec))
	case spec.Executable == "" && m.application(spec) == nil && (!latest.site.Judges || isTogether(j)):
		return misfit("application", "has no application %q, and the job names no executable",
			strings.TrimSpace(spec.Application+" "+spec.ApplicationVersion))
	default:
		return latest.site.misfit(spec)
	}
}

func (s *Site) misfit(spec *job.Spec) *job.Error {
	differs := func(has, wanted string) bool { return has != "" && wanted != "" && !strings.EqualFold(has, wanted) }
	bytes := func(n int64) string { return humanize.IBytes(uint64(n)) }
	switch widest := cmp.Or(s.JobSlots, s.Slots); {
	case widest > 0 && spec.SlotCount() > widest:
		return misfit("slots", "has %s, and the job asks for %d", count(widest, "slot"), spec.SlotCount())
	case s.WallTime > 0 && spec.WallTime > s.WallTime:
		return misfit("wall_time_s", "allows %s, and the job asks for %s", s.WallTime.Duration(), spec.WallTime.Duration())
	case spec.GPUs > s.GPUs && !s.Judges:
		return misfit("gpus", "has %s, and the job asks for %d", count(s.GPUs, "GPU"), spec.GPUs)
	case s.Remote && stagedOutsideSession(spec) != "":
		return misfit("stage_in", "does not see the gateway's files, and the job stages %s outside its session directory", stagedOutsideSession(spec))
	case s.Hosts > 0 && hostsNeeded(spec) > s.Hosts:
		return misfit("hosts", "has %s, and the job asks for %d", count(s.Hosts, "host"), hostsNeeded(spec))
	case s.MemoryBytes > 0 && spec.MemoryBytes > s.MemoryBytes:
		return misfit("memory_bytes", "has %s of memory, and the job asks for %s", bytes(s.MemoryBytes), bytes(spec.MemoryBytes))
	case s.DiskBytes > 0 && spec.DiskBytes > s.DiskBytes:
		return misfit("disk_bytes", "has %s of disk, and the job asks for %s", bytes(s.DiskBytes), bytes(spec.DiskBytes))
	case differs(s.OS, spec.OS):
		return misfit("os", "runs the operating system %s, not %s", s.OS, spec.OS)
	case differs(s.Architecture, spec.Architecture) && !runsOn(spec.Architecture, s.Architecture):
		return misfit("architecture", "has the CPU architecture %s, not %s", s.Architecture, spec.Architecture)
	case spec.Launch == job.LaunchMPI && !s.MPI && !s.Judges:
		return misfit("launch", "has no MPI launcher")
	}
	switch allowed, processes := s.Allowance, max(spec.Limits[job.LimitProcesses], uint64(spec.ProcessCount())); {
	case allowed.CPUTime > 0 && spec.CPUTime > allowed.CPUTime:
		return misfit("cpu_time_s", "allows a job %s of CPU time, and the job asks for %s", allowed.CPUTime.Duration(), spec.CPUTime.Duration())
	case allowed.MemoryBytes > 0 && spec.MemoryBytes > allowed.MemoryBytes:
		return misfit("memory_bytes", "allows a job %s of memory, and the job asks for %s", bytes(allowed.MemoryBytes), bytes(spec.MemoryBytes))
	case allowed.DiskBytes > 0 && spec.DiskBytes > allowed.DiskBytes:
		return misfit("disk_bytes", "allows a job %s of disk, and the job asks for %s", bytes(allowed.DiskBytes), bytes(spec.DiskBytes))
	case allowed.Processes > 0 && processes > uint64(allowed.Processes):
		return misfit("limits", "allows a job %d processes, and the job asks for %d", allowed.Processes, processes)
	}
	return nil
}

// stagedOutsideSession returns the first staged file that could not travel with the session directory.
func stagedOutsideSession(spec *job.Spec) string {
	const session = "/\x00"
	places := job.Places{Home: session, Session: session}
	for _, transfers := range [][]job.Transfer{spec.StageIn, spec.StageOut} {
		for _, t := range transfers {
			at := resolve(resolve(session, places.Expand(spec.Directory)), places.Expand(t.Path))
			if at != session && !strings.HasPrefix(at, session+"/") {
				return t.Path
			}
		}
	}
	return ""
}

// runsOn knows that JSDL's x86 is the whole family.
func runsOn(wanted, has string) bool { return wanted == "x86" && strings.HasPrefix(has, "x86") }

func hostsNeeded(spec *job.Spec) int {
	if spec.SlotsPerHost == 0 {
		return spec.Hosts
	}
	return max(spec.Hosts, (spec.SlotCount()+spec.SlotsPerHost-1)/spec.SlotsPerHost)
}

func misfit(field, format string, args ...any) *job.Error {
	return job.Errorf(job.Unsupported, format, args...).In(field)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
