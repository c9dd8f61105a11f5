package ssh

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/adapters/internal/confine"
	"gridgate/federation/job"
)

//go:embed keeper.sh
var keeperScript string

// keeperID is checked since an id can come from a claim, which the job could have written.
var keeperID = regexp.MustCompile(`^[1-9]\d*\.\w+-[\w-]+$`)

// keepers is the batch.Scheduler of a host that has none.
type keepers struct {
	slots     int
	allowance job.Allowance
	// cpus is what the last survey found.
	cpus atomic.Int64
	// hasMPI says that the last survey found mpiexec.
	hasMPI atomic.Bool
}

func ask(ctx context.Context, run batch.Run, stdin []byte, words ...string) (string, error) {
	answer, err := run(ctx, batch.Command{Name: "/bin/sh", Args: append([]string{"-c", keeperScript, "keeper"}, words...), Stdin: stdin})
	return strings.TrimSpace(answer), err
}

func (k *keepers) Dialect() batch.Dialect {
	return batch.Dialect{
		JobID: "$GRIDGATE_KEEPER", MPILauncher: []string{"mpiexec", "-n", "{processes}"},
		Overrules: confine.NeedsWatch(k.allowance), CountsProcesses: k.allowance.Processes > 0,
	}
}

func (k *keepers) Survey(ctx context.Context, run batch.Run) (batch.Cluster, error) {
	answer, err := ask(ctx, run, nil, "survey")
	if err != nil {
		return batch.Cluster{}, err
	}
	facts := map[string]string{}
	for line := range strings.Lines(answer) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		facts[name] = value
	}
	cpus, _ := strconv.Atoi(facts["cpus"])
	kibibytes, _ := strconv.ParseInt(facts["memory"], 10, 64)
	switch {
	case facts["system"] != "Linux":
		return batch.Cluster{}, fmt.Errorf("the host runs %s, and this type of backend needs Linux", facts["system"])
	case facts["lacks"] != "":
		return batch.Cluster{}, fmt.Errorf("the host has no %s: install it there", facts["lacks"])
	case cmp.Or(k.slots, cpus) == 0:
		return batch.Cluster{}, errors.New("the host does not tell how many CPUs it has: set slots")
	}
	k.cpus.Store(int64(cpus))
	k.hasMPI.Store(facts["mpi"] != "")
	return batch.Cluster{
		Nodes: []batch.Node{{Slots: cmp.Or(k.slots, cpus)}},
		Site: federation.Site{
			OS: "LINUX", Architecture: batch.Architecture(facts["machine"]), MemoryBytes: kibibytes << 10, Suspends: true,
			Allowance: k.allowance, Enforcement: confine.Describe(k.allowance, ""),
		},
	}, nil
}

// limits is shell text that sets the keeper's variables for them, or empty.
func (k *keepers) limits(spec *job.Spec) string {
	if k.allowance == (job.Allowance{}) {
		return ""
	}
	a, stops := k.allowance.For(spec), confine.BackstopsOf(k.allowance, cmp.Or(k.slots, int(k.cpus.Load())))
	return fmt.Sprintf("cpu_time=%d memory=%d processes=%d disk=%d nice=%d data_bytes=%d file_bytes=%d more_tasks=%d",
		a.CPUTime, a.MemoryBytes, a.Processes, a.DiskBytes, a.Nice, stops.DataBytes, stops.FileBytes, stops.MoreTasks)
}

func (k *keepers) Submit(ctx context.Context, run batch.Run, s *batch.Submission) (string, error) {
	id, err := ask(ctx, run, s.Script, "start", s.Name, strconv.FormatInt(int64(s.Spec.WallTime), 10), s.Log, strconv.Itoa(len(s.Script)), keeperScript,
		k.limits(&s.Spec))
	if complaint, ok := errors.AsType[*batch.Complaint](err); ok {
		return "", job.Errorf(job.Refused, "the host could not start the job: %s", complaint.Text)
	}
	if err == nil && !keeperID.MatchString(id) {
		return "", job.Errorf(job.Refused, "the host could not start the job's keeper, which said %q", id)
	}
	return id, err
}

func (*keepers) List(ctx context.Context, run batch.Run) (entries []batch.Entry, err error) {
	answer, err := ask(ctx, run, nil, "list")
	for line := range strings.Lines(answer) {
		if id, state, _ := strings.Cut(strings.TrimSpace(line), " "); keeperID.MatchString(id) {
			entries = append(entries, entryOf(id, state))
		}
	}
	return entries, err
}

func (*keepers) Inquire(ctx context.Context, run batch.Run, id string) (batch.Entry, error) {
	if !keeperID.MatchString(id) {
		return batch.Entry{State: batch.Absent}, nil
	}
	state, err := ask(ctx, run, nil, "inquire", id)
	return entryOf(id, state), err
}

// entryOf takes a keeper's state from ps, or a word for what became of it.
func entryOf(id, state string) batch.Entry {
	_, name, _ := strings.Cut(id, ".")
	entry := batch.Entry{ID: id, Name: name, State: batch.Ended}
	var resource confine.Resource
	var limit int64
	switch _, noLimit := fmt.Sscanf(state, "passed %s %d", &resource, &limit); {
	case noLimit == nil:
		entry.Failure = confine.Passed(resource, limit)
	case state == "late":
		entry.Failure = job.Errorf(job.TimeLimit, "the job ran past its wall time").In("wall_time_s")
	case state == "rebooted":
		entry.Failure = job.Errorf(job.SiteFailed, "the host was restarted while the job ran")
	case state == "ended":
	case strings.HasPrefix(state, "T"):
		entry.State = batch.Suspended
	default:
		entry.State = batch.Running
	}
	return entry
}

func (*keepers) Control(ctx context.Context, run batch.Run, action job.Action, id string) error {
	if !keeperID.MatchString(id) {
		return nil
	}
	verbs := map[job.Action]string{job.Cancel: "cancel", job.Suspend: "suspend", job.Resume: "resume"}
	_, err := ask(ctx, run, nil, verbs[action], id)
	return err
}
