package translators

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation/job"
	"gridgate/gram/rsl"
)

// ToRSL writes a job as RSL that a Globus gatekeeper takes. Each warning names something that RSL cannot say.
func ToRSL(spec *job.Spec) (text string, warnings []string) {
	w := &rslWriter{spec: spec, inputs: slices.Clone(spec.StageIn), outputs: slices.Clone(spec.StageOut)}
	w.writeProgram()
	w.writeStreams()
	w.writeSlots()
	w.writeLimits()
	w.writePlacement()
	w.writeFiles()
	w.warnOfTheRest()
	return (&rsl.Node{Op: rsl.And, Children: w.relations}).String() + "\n", w.warnings
}

type rslWriter struct {
	spec *job.Spec
	// inputs and outputs are the transfers that have not been written yet.
	inputs, outputs []job.Transfer
	relations       []*rsl.Node
	warnings        []string
}

func (w *rslWriter) warn(format string, args ...any) {
	w.warnings = append(w.warnings, job.Readable.Expand(fmt.Sprintf(format, args...)))
}

func (w *rslWriter) add(name string, values ...rsl.Value) {
	if len(values) > 0 {
		w.relations = append(w.relations, &rsl.Node{Op: rsl.Equal, Attribute: name, Values: values})
	}
}

func (w *rslWriter) addText(name, text string) {
	if text != "" {
		w.add(name, w.value(text))
	}
}

func (w *rslWriter) addNumber(name string, n int64) {
	if n > 0 {
		w.addText(name, strconv.FormatInt(n, 10))
	}
}

// value writes the scratch directory and the markers as variables.
func (w *rslWriter) value(text string) rsl.Value {
	// Between NULs, the odd parts are the names of variables.
	const home, scratch = "\x00HOME\x00", "\x00" + rslScratchVariable + "\x00"
	if dir := w.spec.Scratch; strings.HasPrefix(dir, "/") || strings.HasPrefix(dir, job.HomeDir) {
		text = strings.ReplaceAll(text, dir, scratch)
	}
	var parts []rsl.Value
	for i, part := range strings.Split(job.Places{Home: home, Session: home}.Expand(text), "\x00") {
		switch {
		case i%2 == 1:
			parts = append(parts, rsl.Value{Kind: rsl.Variable, Items: []rsl.Value{{Text: part}}})
		case part != "" || text == "":
			parts = append(parts, rsl.Value{Text: part})
		}
	}
	return rsl.Value{Kind: rsl.Join, Items: parts}
}

func (w *rslWriter) values(texts ...string) []rsl.Value {
	values := make([]rsl.Value, len(texts))
	for i, text := range texts {
		values[i] = w.value(text)
	}
	return values
}

func (w *rslWriter) list(texts ...string) rsl.Value {
	return rsl.Value{Kind: rsl.List, Items: w.values(texts...)}
}

func (w *rslWriter) writeProgram() {
	spec := w.spec
	if spec.Executable == "" {
		w.warn("RSL needs an executable and the job has none, so it runs %s", cmp.Or(spec.Application, "/bin/true"))
	}
	// Only a program that is named by its URL gets its execute bit.
	w.add("executable", w.value(w.fetched(cmp.Or(spec.Executable, spec.Application, "/bin/true"))))
	w.add("arguments", w.values(spec.Arguments...)...)
	var environment []rsl.Value
	for _, name := range slices.Sorted(maps.Keys(spec.Environment)) {
		if value := spec.Environment[name]; name != rslScratchVariable || value != spec.Scratch {
			environment = append(environment, w.list(name, value))
		}
	}
	w.add("environment", environment...)
	w.addText("directory", spec.Directory)
	if spec.Scratch != "" {
		w.addText("scratch_dir", path.Dir(spec.Scratch))
	}
}

// fetched takes the input that brings a file, and returns its URL. With no such input it returns the file.
func (w *rslWriter) fetched(file string) string {
	i := slices.IndexFunc(w.inputs, func(t job.Transfer) bool { return path.Clean(t.Path) == path.Clean(file) })
	if i < 0 || !rslURL.MatchString(rslLocal(w.inputs[i].URL)) {
		return file
	}
	source := w.remote(w.inputs[i])
	w.inputs = slices.Delete(w.inputs, i, i+1)
	return source
}

func (w *rslWriter) writeStreams() {
	if w.spec.Stdin != "" {
		w.addText("stdin", w.fetched(w.spec.Stdin))
	}
	w.writeOutputStream("stdout", w.spec.Stdout)
	w.writeOutputStream("stderr", w.spec.Stderr)
	w.outputs = slices.DeleteFunc(w.outputs, func(t job.Transfer) bool {
		return t.Live && (t.Path == w.spec.Stdout || t.Path == w.spec.Stderr)
	})
}

func (w *rslWriter) writeOutputStream(name, file string) {
	var destinations []rsl.Value
	for _, output := range w.outputs {
		if output.Path == file && output.Live {
			destinations = append(destinations, w.list(output.URL))
		}
	}
	staged := slices.ContainsFunc(w.outputs, func(t job.Transfer) bool { return t.Path == file && !t.Live })
	if file != "" && (len(destinations) == 0 || staged) {
		destinations = append(destinations, w.list(file))
	}
	if len(destinations) == 1 {
		destinations = destinations[0].Items
	}
	w.add(name, destinations...)
}

func (w *rslWriter) writeSlots() {
	spec, count := w.spec, w.spec.SlotCount()
	switch {
	case spec.Launch != job.LaunchSingle:
		count = spec.ProcessCount()
		w.addText("job_type", string(spec.Launch))
	case count > 1:
		w.addText("job_type", "single")
	}
	if spec.Slots > 0 {
		w.addNumber("count", int64(count))
	}
	hosts := spec.Hosts
	if spec.SlotsPerHost > 0 {
		hosts = max(hosts, (spec.SlotCount()+spec.SlotsPerHost-1)/spec.SlotsPerHost)
	}
	w.addNumber("host_count", int64(hosts))
	if max(count, hosts) < spec.SlotCount() {
		w.warn("RSL gives each process one slot, so the job asks for %d and not %d", count, spec.SlotCount())
	}
}

func (w *rslWriter) writeLimits() {
	for _, limit := range []struct {
		name, unit   string
		amount, step int64
	}{
		{"max_wall_time", "minutes", int64(w.spec.WallTime), 60},
		{"max_cpu_time", "minutes", int64(w.spec.CPUTime), 60},
		{"max_memory", "megabytes", w.spec.MemoryBytes, int64(w.spec.ProcessCount()) << 20},
	} {
		whole := limit.amount / limit.step
		if limit.amount%limit.step != 0 {
			whole++
			w.warn("RSL counts %s in whole %s, so it is rounded up to %d", limit.name, limit.unit, whole)
		}
		w.addNumber(limit.name, whole)
	}
}

func (w *rslWriter) writePlacement() {
	if queues := w.spec.Queues; len(queues) > 0 {
		w.addText("queue", queues[0])
		if len(queues) > 1 {
			w.warn("RSL names one queue, so %s is left out", strings.Join(queues[1:], ", "))
		}
	}
	w.addText("project", w.spec.Project)
	w.addText("username", w.spec.Account)
	wishes := w.spec.Wishes.Texts()
	for _, wish := range wishes {
		w.add(strings.ToLower(wish[0]), rsl.Value{Text: wish[1]})
	}
	w.warnings = append(w.warnings, wishWarning("RSL", wishes)...)
}

func (w *rslWriter) writeFiles() {
	var inputs, outputs []rsl.Value
	for _, input := range w.inputs {
		if source := w.remote(input); source != "" {
			inputs = append(inputs, w.list(source, input.Path))
		}
	}
	for _, output := range w.outputs {
		if target := w.remote(output); target != "" {
			outputs = append(outputs, w.list(output.Path, target))
		}
	}
	w.add("file_stage_in", inputs...)
	w.add("file_stage_out", outputs...)
	w.add("file_clean_up", w.values(w.spec.CleanUp...)...)
}

func (w *rslWriter) remote(t job.Transfer) string {
	if t.URL == "" {
		w.warn("RSL cannot say that the client moves %s itself", t.Path)
	}
	if t.Creation != job.Overwrite {
		w.warn("RSL cannot say the creation flag %s of %s", t.Creation, t.Path)
	}
	if t.Login != nil {
		w.warn("RSL cannot say the login for %s", t.Path)
	}
	return t.URL
}

func (w *rslWriter) warnOfTheRest() {
	spec := w.spec
	for _, unsaid := range []struct {
		what    string
		present bool
	}{
		{"the job's name", spec.Name != ""},
		{"the application's version", spec.Executable == "" && spec.ApplicationVersion != ""},
		{"exclusive execution", spec.Exclusive},
		{"GPUs to a Globus gatekeeper", spec.GPUs > 0},
		{"runtime environments", len(spec.Runtimes) > 0},
		{"a checksum, a list of outputs, or an output that depends on the exit code", hasARCOptions(spec)},
		{"disk space", spec.DiskBytes > 0},
		{"the operating system", spec.OS != ""},
		{"the CPU architecture", spec.Architecture != ""},
		{"the group", spec.Group != ""},
		{"that the job may not be run again", spec.NotRerunnable},
		{"GridWay's requirements or rank", spec.GridWay != nil && spec.GridWay.Requirements+spec.GridWay.Rank != ""},
	} {
		if unsaid.present {
			w.warn("RSL cannot say %s", unsaid.what)
		}
	}
	for _, limit := range slices.Sorted(maps.Keys(spec.Limits)) {
		w.warn("RSL cannot say the limit %s", limit)
	}
}
