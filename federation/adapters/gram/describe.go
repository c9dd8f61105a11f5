package gram

import (
	"fmt"
	"maps"
	"slices"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/gram/rsl"
)

// commitSeconds is how long a site waits for the commit of a job's start, and of its end.
const commitSeconds = 3600

func (b *Backend) script(task *federation.Task) parcel.Script {
	return parcel.Script{OutputURL: b.urlOf(task, parcel.OutputFile), ProxyRefresh: 10 * b.options.Poll}
}

func (b *Backend) urlOf(task *federation.Task, file string) string {
	if b.storage != nil {
		return b.storage.Folder(task, folderOf(task)).URL(file)
	}
	return b.gass.url(task, file)
}

func (b *Backend) describe(task *federation.Task) []*rsl.Node {
	spec := parcel.Spec(task)
	scratch := variable("SCRATCH_DIRECTORY")
	var inputs, route []rsl.Value
	for _, file := range parcel.Inputs(task) {
		inputs = append(inputs, list(literal(b.urlOf(task, file)), rsl.Value{Kind: rsl.Join, Items: []rsl.Value{scratch, literal("/" + file)}}))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Environment)) {
		if slices.Contains(parcel.RouteVariables, name) {
			route = append(route, list(literal(name), literal(spec.Environment[name])))
		}
	}
	relations := append(b.common(), relation("two_phase", fmt.Sprint(commitSeconds)),
		relationOf("scratch_dir", variable("HOME")), relationOf("directory", scratch), relation("arguments", parcel.ScriptFile),
		relationOf("file_stage_in", inputs...), relation("stdout", b.urlOf(task, parcel.OutputFile)), relationOf("environment", route...),
		relation("job_type", map[job.Launch]string{job.LaunchSingle: "single", job.LaunchMultiple: "multiple", job.LaunchMPI: "mpi"}[spec.Launch]),
	)
	if spec.Project != "" {
		relations = append(relations, relation("project", spec.Project))
	}
	slots := int64(spec.SlotCount())
	for _, amount := range []struct {
		name        string
		value, unit int64
	}{
		{"count", slots, 1}, {"host_count", int64(max(spec.Hosts, min(spec.SlotsPerHost, 1))), 1}, {"max_memory", spec.MemoryBytes, slots << 20},
		{"max_wall_time", int64(spec.WallTime), 60}, {"max_cpu_time", int64(spec.CPUTime), 60},
	} {
		if amount.value > 0 {
			relations = append(relations, relation(amount.name, fmt.Sprint((amount.value-1)/amount.unit+1)))
		}
	}
	return relations
}

func (b *Backend) common() []*rsl.Node {
	relations := []*rsl.Node{relation("executable", "/bin/sh")}
	if b.options.Queue != "" {
		relations = append(relations, relation("queue", b.options.Queue))
	}
	return relations
}

func (b *Backend) dryRun() string { return conjunction(append(b.common(), relation("dry_run", "yes"))) }

func conjunction(relations []*rsl.Node) string {
	return (&rsl.Node{Op: rsl.And, Children: relations}).String()
}

func relation(name, text string) *rsl.Node { return relationOf(name, literal(text)) }

func relationOf(name string, values ...rsl.Value) *rsl.Node {
	return &rsl.Node{Op: rsl.Equal, Attribute: name, Values: values}
}

func literal(text string) rsl.Value { return rsl.Value{Kind: rsl.Literal, Text: text} }

func list(items ...rsl.Value) rsl.Value { return rsl.Value{Kind: rsl.List, Items: items} }

func variable(name string) rsl.Value {
	return rsl.Value{Kind: rsl.Variable, Items: []rsl.Value{literal(name)}}
}
