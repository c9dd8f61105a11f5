package translators

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/jsdl"
	"gridgate/soap"
)

// ToJSDL writes a JobDefinition element that FromJSDL turns back into the same job. Each warning names
// something that only a gridgate will understand.
func ToJSDL(spec *job.Spec) (root *etree.Element, warnings []string) {
	w := jsdlWriter{spec: spec}
	w.program()
	w.resources()
	w.staging()
	if spec.Sweep != nil {
		w.Sweeps, w.Defaults = jsdlSweeps(spec.Sweep.Loops), spec.Sweep.Defaults
	}
	root, escaped := jsdl.Write(&w.Definition)
	if escaped {
		warnings = append(warnings, "XML cannot carry some of the job's text, so it is escaped in a way that only gridgate reads")
	}
	soap.Walk(root, func(e *etree.Element) {
		if !soap.Gridgate.Is(e, e.Tag) {
			return
		}
		if warning := "JSDL has no word for " + e.FullTag() + ", which only gridgate reads"; !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	})
	return root, warnings
}

type jsdlWriter struct {
	jsdl.Definition
	spec *job.Spec
}

// value names a file system for a text that starts at one. A marker anywhere else is left to be escaped.
func (w *jsdlWriter) value(text string) jsdl.Value {
	for _, name := range []string{"HOME", "SCRATCH"} {
		rest, starts := strings.CutPrefix(text, mountPoints[name])
		below, isBelow := strings.CutPrefix(rest, "/")
		if !starts || rest != "" && (!isBelow || below == "" || below[0] == '/') {
			continue
		}
		if !slices.ContainsFunc(w.Resources.FileSystems, func(system jsdl.FileSystem) bool { return system.Name == name }) {
			w.Resources.FileSystems = append(w.Resources.FileSystems, jsdl.FileSystem{Name: name})
		}
		return jsdl.Value{Text: below, FileSystem: name}
	}
	return jsdl.Value{Text: text}
}

func (w *jsdlWriter) program() {
	spec := w.spec
	w.Name, w.Projects = spec.Name, []string{spec.Project}
	w.Application = jsdl.Application{
		Name: spec.Application, Version: spec.ApplicationVersion, UserName: spec.Account, GroupName: spec.Group,
		Executable: w.value(spec.Executable), WorkingDirectory: w.value(spec.Directory),
		Input: w.value(spec.Stdin), Output: w.value(spec.Stdout), Error: w.value(spec.Stderr),
		Limits: map[jsdl.Limit]uint64{},
	}
	app := &w.Application
	for _, argument := range spec.Arguments {
		app.Arguments = append(app.Arguments, w.value(argument))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Environment)) {
		app.Environment = append(app.Environment, jsdl.Variable{Name: name, Value: w.value(spec.Environment[name])})
	}
	for element, limit := range processLimits {
		if value, set := spec.Limits[limit]; set {
			app.Limits[element] = value
		}
	}
	for element, seconds := range map[jsdl.Limit]job.Seconds{jsdl.WallTimeLimit: spec.WallTime, jsdl.CPUTimeLimit: spec.CPUTime} {
		if seconds > 0 {
			app.Limits[element] = uint64(seconds)
		}
	}
	w.Extensions = jsdl.Extensions{
		Scratch: w.value(spec.Scratch), StartInHome: spec.StartInHome, AppendOutput: spec.AppendOutput, NotRerunnable: spec.NotRerunnable,
		GPUs: uint64(spec.GPUs), Wishes: spec.Wishes.Texts(),
	}
	if gw := spec.GridWay; gw != nil {
		w.Extensions.Requirements, w.Extensions.Rank = gw.Requirements, gw.Rank
	}
	for _, runtime := range spec.Runtimes {
		w.Extensions.Runtimes = append(w.Extensions.Runtimes, jsdl.Runtime(runtime))
	}
	if spec.Launch == job.LaunchMPI {
		app.Parallel = &jsdl.Parallel{Variation: jsdl.VariationMPI, Processes: uint64(spec.Processes)}
	} else {
		w.Extensions.Launch, w.Extensions.Processes = string(spec.Launch), uint64(spec.Processes)
	}
}

func (w *jsdlWriter) resources() {
	spec, asked := w.spec, &w.Resources
	asked.CandidateHosts, asked.Exclusive, asked.OS, asked.Architecture = spec.Queues, spec.Exclusive, spec.OS, spec.Architecture
	asked.Amounts = map[jsdl.Amount]jsdl.Range{}
	ask := func(amount jsdl.Amount, n int64, allowed func(int64) jsdl.Range) {
		if n > 0 {
			asked.Amounts[amount] = allowed(n)
		}
	}
	slots := spec.Slots
	if spec.Hosts > 0 || spec.SlotsPerHost > 0 || spec.Processes > 0 { // or a reader would work it out from them
		slots = spec.SlotCount()
	}
	ask(jsdl.TotalCPUCount, int64(slots), jsdl.Exactly)
	ask(jsdl.TotalResourceCount, int64(spec.Hosts), jsdl.Exactly)
	ask(jsdl.IndividualCPUCount, int64(spec.SlotsPerHost), jsdl.Exactly)
	ask(jsdl.TotalPhysicalMemory, spec.MemoryBytes, jsdl.AtLeast)
	ask(jsdl.TotalDiskSpace, spec.DiskBytes, jsdl.AtLeast)
}

func (w *jsdlWriter) staging() {
	for _, input := range w.spec.StageIn {
		staging := w.transfer(input)
		staging.Source = &jsdl.Location{URI: cmp.Or(input.URL, input.SentAs)}
		if input.Executable != isProgram(w.spec, input.Path) {
			staging.Executable = &input.Executable
		}
		w.Staging = append(w.Staging, staging)
	}
	for _, output := range w.spec.StageOut {
		staging := w.transfer(output)
		if staging.Live = output.Live; output.URL != "" {
			staging.Target = &jsdl.Location{URI: output.URL}
		}
		w.Staging = append(w.Staging, staging)
	}
	for _, path := range w.spec.CleanUp {
		staging := w.transfer(job.Transfer{Path: path})
		staging.DeleteOnTermination = true
		w.Staging = append(w.Staging, staging)
	}
}

func (w *jsdlWriter) transfer(t job.Transfer) jsdl.Staging {
	staging := jsdl.Staging{File: w.value(t.Path), GASS: t.GASS, Checksum: t.Checksum, Uncached: t.Uncached, IfSuccessful: t.IfSuccessful, OutputList: t.List}
	if staging.File.Text == "" { // FileName may not be empty
		staging.File = jsdl.Value{Text: t.Path}
	}
	for flag, creation := range creations {
		if creation == t.Creation {
			staging.Creation = flag
		}
	}
	if t.Login != nil {
		staging.Login = &soap.UsernameToken{Username: t.Login.User, Password: t.Login.Password}
	}
	return staging
}
