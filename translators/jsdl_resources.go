package translators

import (
	"maps"
	"math"
	"slices"

	"gridgate/federation/job"
	"gridgate/jsdl"
)

// processLimits holds the POSIX limits that a Spec keeps as they are.
var processLimits = map[jsdl.Limit]job.Limit{
	jsdl.FileSizeLimit: job.LimitFileSize, jsdl.CoreDumpLimit: job.LimitCoreSize, jsdl.DataSegmentLimit: job.LimitDataSize,
	jsdl.LockedMemoryLimit: job.LimitLockedMemory, jsdl.StackSizeLimit: job.LimitStackSize,
	jsdl.VirtualMemoryLimit: job.LimitVirtualMemory, jsdl.OpenDescriptorsLimit: job.LimitOpenFiles,
	jsdl.ProcessCountLimit: job.LimitProcesses,
}

func (r *jsdlReader) resources() {
	asked := &r.Resources
	r.spec.Queues, r.spec.Exclusive = asked.CandidateHosts, asked.Exclusive
	r.spec.OS, r.spec.Architecture = asked.OS, asked.Architecture
	if asked.OSVersion != "" {
		r.unsupported("OperatingSystemVersion", "cannot be promised, since backends do not publish it")
	}
	for _, amount := range []jsdl.Amount{jsdl.IndividualCPUSpeed, jsdl.IndividualNetworkBandwidth} {
		if _, bounded := asked.Amounts[amount].Greatest(); bounded || r.least(amount, 0) > 0 {
			r.unsupported(string(amount), "cannot be promised, since backends do not publish it")
		}
	}
	r.slots()
	r.limits()
	r.sizes()
	r.cpuTime()
}

// least is the least that an amount allows from floor upwards, and zero if the document is silent.
func (r *jsdlReader) least(amount jsdl.Amount, floor int64) int64 {
	allowed := r.Resources.Amounts[amount]
	least, found := allowed.Least(floor)
	if !found && len(allowed) > 0 {
		r.wrong(string(amount), "allows no whole number from %d up that a site could have", floor)
	}
	return least
}

// size is the least that an amount allows or, if it only sets a ceiling, that ceiling.
func (r *jsdlReader) size(amount jsdl.Amount) int64 {
	if least := r.least(amount, 0); least > 0 {
		return least
	}
	ceiling, _ := r.Resources.Amounts[amount].Greatest()
	return ceiling
}

// duration is the most that an amount allows or, if it has no upper end, the least.
func (r *jsdlReader) duration(amount jsdl.Amount) int64 {
	if most, bounded := r.Resources.Amounts[amount].Greatest(); bounded {
		r.least(amount, 1) // no job runs in no time
		return most
	}
	return r.least(amount, 0)
}

// slots takes the fewest CPUs that satisfy every count in the document.
func (r *jsdlReader) slots() {
	var parallel jsdl.Parallel
	if r.Application.Parallel != nil {
		parallel = *r.Application.Parallel
	}
	threads := max(asAmount(parallel.ThreadsPerProcess), 1)
	perHost := times(asAmount(parallel.ProcessesPerHost), threads)
	perHost = max(perHost, r.least(jsdl.IndividualCPUCount, max(perHost, 1)))
	needed := times(int64(r.spec.Processes), threads)
	if threads > 1 {
		needed = max(needed, threads)
	}
	hosts := r.least(jsdl.TotalResourceCount, max(divideUp(needed, perHost), 1))
	needed = max(needed, hosts)

	slots := max(needed, times(max(hosts, 1), perHost))
	if r.spec.Processes > 0 && r.Resources.Amounts[jsdl.IndividualCPUCount] == nil {
		slots = needed // ProcessesPerHost only spreads the processes
	}
	if total := r.Resources.Amounts[jsdl.TotalCPUCount]; total != nil {
		var fillsHosts bool
		if slots, fillsHosts = total.Least(max(slots, 1)); !fillsHosts {
			slots = r.least(jsdl.TotalCPUCount, max(needed, 1))
		}
	}
	r.spec.Slots, r.spec.Hosts, r.spec.SlotsPerHost = int(slots), int(hosts), int(perHost)
	if threads > 1 && r.spec.Processes == 0 {
		r.spec.Processes = int(slots / threads)
	}
}

func (r *jsdlReader) limits() {
	for _, limit := range slices.Sorted(maps.Keys(r.Application.Limits)) {
		value := r.Application.Limits[limit]
		switch kept, isKept := processLimits[limit]; {
		case isKept:
			r.limit(kept, value)
		case limit == jsdl.WallTimeLimit:
			r.spec.WallTime = job.Seconds(asAmount(value))
		case limit == jsdl.CPUTimeLimit:
			r.spec.CPUTime = job.Seconds(asAmount(value))
		case limit == jsdl.MemoryLimit && r.spec.Environment["GW_JOB_ID"] != "": // GridWay writes KiB
			r.spec.MemoryBytes = times(asAmount(value), 1024)
		case limit == jsdl.MemoryLimit:
			r.spec.MemoryBytes = asAmount(value)
		default:
			r.unsupported(string(limit), "cannot be enforced")
		}
	}
}

// limit keeps the stricter of two limits on one thing.
func (r *jsdlReader) limit(limit job.Limit, value uint64) {
	if r.spec.Limits == nil {
		r.spec.Limits = map[job.Limit]uint64{}
	}
	if old, set := r.spec.Limits[limit]; !set || value < old {
		r.spec.Limits[limit] = value
	}
}

func (r *jsdlReader) sizes() {
	hosts := max(int64(r.spec.Hosts), divideUp(int64(r.spec.Slots), int64(r.spec.SlotsPerHost)), 1)
	r.spec.MemoryBytes = max(r.spec.MemoryBytes, r.size(jsdl.TotalPhysicalMemory), times(r.size(jsdl.IndividualPhysicalMemory), hosts))
	r.spec.DiskBytes = max(r.least(jsdl.TotalDiskSpace, 0), times(r.least(jsdl.IndividualDiskSpace, 0), hosts))
	for _, system := range r.Resources.FileSystems {
		space, found := system.DiskSpace.Least(0)
		if !found && len(system.DiskSpace) > 0 {
			r.wrong("DiskSpace", "allows no size that a site could have")
		}
		r.spec.DiskBytes = max(r.spec.DiskBytes, space)
	}
	for _, amount := range []jsdl.Amount{jsdl.IndividualVirtualMemory, jsdl.TotalVirtualMemory} {
		if size := r.size(amount); size > 0 {
			r.limit(job.LimitVirtualMemory, uint64(size))
		}
	}
}

// cpuTime keeps the strictest limit. A Spec's is for each process.
func (r *jsdlReader) cpuTime() {
	shared := divideUp(r.duration(jsdl.TotalCPUTime), int64(r.spec.ProcessCount()))
	for _, seconds := range []job.Seconds{job.Seconds(r.duration(jsdl.IndividualCPUTime)), job.Seconds(shared)} {
		if seconds > 0 && (r.spec.CPUTime == 0 || seconds < r.spec.CPUTime) {
			r.spec.CPUTime = seconds
		}
	}
}

// divideUp divides and rounds up. It is zero if either number is.
func divideUp(total, each int64) int64 {
	if total == 0 || each == 0 {
		return 0
	}
	return (total-1)/each + 1
}

// times, asAmount and asCount stop at the greatest value, which Spec.Validate or the site then refuses.
func times(a, b int64) int64 {
	if b != 0 && a > math.MaxInt64/b {
		return math.MaxInt64
	}
	return a * b
}

func asAmount(n uint64) int64 { return int64(min(n, math.MaxInt64)) }

func asCount(n uint64) int { return int(min(n, math.MaxInt)) }
