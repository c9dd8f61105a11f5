package translators

import (
	"cmp"
	"math"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

// rslDefaultTwoPhase is what (two_phase=yes) gives.
const rslDefaultTwoPhase = time.Minute

func (r *rslReader) request(use rslUse, scratch string) (*RSLRequest, error) {
	if use == rslForSubmit && r.has("restart") {
		use = rslForRestart
	}
	r.checkUse(use)
	request := &RSLRequest{
		Spec:   job.Spec{Scratch: scratch, Account: r.text("username")},
		DryRun: r.boolean("dry_run"), TwoPhase: r.twoPhase(), Restart: r.path("restart"), RemoteIOURL: r.text("remote_io_url"),
		Stdout: r.stream("stdout"), Stderr: r.stream("stderr"),
	}
	if request.DryRun && use == rslForConversion {
		r.fail("dry_run", "%s", rslMisuse[use].why)
	}
	if use&rslForJob != 0 {
		r.readJob(request)
	}
	if r.err != nil {
		return nil, r.err
	}
	return request, nil
}

func (r *rslReader) twoPhase() time.Duration {
	switch wanted, isBoolean := rslBooleans[r.word("two_phase")]; {
	case wanted:
		return rslDefaultTwoPhase
	case isBoolean:
		return 0
	}
	return time.Duration(r.integer("two_phase", 0, math.MaxInt32)) * time.Second
}

func (r *rslReader) readJob(request *RSLRequest) {
	spec := &request.Spec
	spec.Name = cmp.Or(r.text("job_name"), r.text("name"), r.text("label"))
	spec.Project = r.text("project")
	spec.Arguments = r.texts("arguments")
	spec.Directory = r.path("directory")
	if queue := r.text("queue"); queue != "" {
		spec.Queues = []string{queue}
	}
	spec.WallTime = cmp.Or(r.minutes("max_wall_time"), r.minutes("max_time"))
	spec.CPUTime = r.minutes("max_cpu_time")
	r.readEnvironment(spec)
	r.readSlots(spec)
	r.readMemory(spec)
	r.readFiles(request)
	r.readWishes(spec)
	if r.err == nil && spec.Executable == "" {
		r.err = protocol.Errorf(protocol.ExecutableMissing, "the job names no executable")
	}
}

func (r *rslReader) readWishes(spec *job.Spec) {
	for _, name := range job.WishNames() {
		if err := new(wishReader).set(&spec.Wishes, name, strings.Join(r.texts(name), " ")); err != nil {
			r.fail(name, "is wrong: %s", wishProblem(name, err))
		}
	}
}

func (r *rslReader) readEnvironment(spec *job.Spec) {
	environment := map[string]string{}
	if spec.Scratch != "" {
		environment[rslScratchVariable] = spec.Scratch
	}
	for _, pair := range r.pairs("environment", `(NAME "value")`) {
		if pair[0] == "" || strings.ContainsAny(pair[0], "=\x00") {
			r.fail("environment", "has %.80q, which cannot name a variable", job.Readable.Expand(pair[0]))
		}
		environment[pair[0]] = pair[1]
	}
	if folders := r.texts("library_path"); len(folders) > 0 {
		const variable = "LD_LIBRARY_PATH"
		if own := environment[variable]; own != "" {
			folders = append(folders, own)
		}
		environment[variable] = strings.Join(folders, ":")
	}
	if len(environment) > 0 {
		spec.Environment = environment
	}
}

func (r *rslReader) readSlots(spec *job.Spec) {
	count := int(r.integer("count", 1, math.MaxInt32))
	spec.Hosts = int(r.integer("host_count", 0, math.MaxInt32))
	spec.Slots, spec.GPUs = max(count, spec.Hosts), int(r.integer("gpus", 0, math.MaxInt32))
	switch kind := r.word("job_type"); {
	case kind == "single":
	case kind == "multiple", !r.has("job_type"):
		if count > 1 {
			spec.Launch = job.LaunchMultiple
		}
	case kind == "mpi":
		spec.Launch = job.LaunchMPI
	case kind == "condor":
		r.failAs(protocol.UnsupportedJobType, "job_type", "is condor, whose checkpointing no backend offers")
	default:
		r.fail("job_type", "is %.40q, and must be single, multiple or mpi", kind)
	}
	if spec.Launch != job.LaunchSingle && count > 0 && count < spec.Slots {
		spec.Processes = count
	}
}

// readMemory reserves the larger figure, as batch systems do. RSL gives both for one process.
func (r *rslReader) readMemory(spec *job.Spec) {
	least, most := r.megabytes("min_memory"), r.megabytes("max_memory")
	if most > 0 && least > most {
		r.fail("min_memory", "is more than max_memory")
	}
	each, processes := max(least, most), int64(spec.ProcessCount())
	spec.MemoryBytes = min(each, math.MaxInt64/processes) * processes
}
