package translators

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridgate/arc/adl"
	"gridgate/federation/job"
	"gridgate/soap"
)

// ToARC describes a job to an ARC service, where it starts in its session directory. Each warning names
// something that ADL and xRSL cannot say.
func ToARC(stored *job.Spec) (d *adl.Description, warnings []string) {
	spec, slots := stored.Expand(job.Places{Home: ".", Session: "."}), int64(stored.SlotCount())
	name := func(path string) string { return strings.TrimPrefix(path, "./") }
	d = &adl.Description{
		Name: spec.Name, Executable: spec.Executable, Arguments: spec.Arguments,
		Stdin: name(spec.Stdin), Stdout: name(spec.Stdout), Stderr: name(spec.Stderr), Platform: spec.Architecture,
		Slots: int64(spec.Slots), SlotsPerHost: int64(spec.SlotsPerHost), Exclusive: spec.Exclusive, GPUs: int64(spec.GPUs),
		Memory: (spec.MemoryBytes + slots - 1) / slots, Disk: spec.DiskBytes, WallTime: int64(spec.WallTime), CPUTime: int64(spec.CPUTime),
	}
	if spec.Hosts > 0 && spec.SlotsPerHost == 0 {
		d.SlotsPerHost = (slots + int64(spec.Hosts) - 1) / int64(spec.Hosts)
	}
	if len(spec.Queues) > 0 {
		d.Queue = spec.Queues[0]
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Environment)) {
		d.Environment = append(d.Environment, adl.Variable{Name: name, Value: spec.Environment[name]})
	}
	for _, runtime := range spec.Runtimes {
		d.Runtimes = append(d.Runtimes, adl.Runtime(runtime))
	}
	for _, t := range spec.StageIn {
		input := adl.File{Name: name(t.Path), URL: t.URL, Executable: t.Executable}
		if t.Checksum != "" {
			input.SetOption("checksum=" + t.Checksum)
		}
		if t.Uncached {
			input.SetOption("cache=no")
		}
		d.Inputs = append(d.Inputs, input)
	}
	for _, t := range spec.StageOut {
		output := adl.File{Name: cmp.Or(name(t.Path), "/"), URL: t.URL, EvenIfFailed: (t.List || t.URL != "") && !t.IfSuccessful}
		if t.List {
			output.Name = "@" + output.Name
		} else if strings.HasPrefix(output.Name, "@") {
			output.Name = "./" + output.Name
		}
		d.Outputs = append(d.Outputs, output)
	}
	return d, append(arcWarnings(&spec), writeARCWishes(spec.Wishes, d)...)
}

func arcWarnings(spec *job.Spec) (warnings []string) {
	for _, unsaid := range []struct {
		what    string
		present bool
	}{
		{"an application's name", spec.Executable == ""},
		{"a working or scratch directory", spec.Directory != "" && spec.Directory != "." || spec.Scratch != ""},
		{"several copies, or an MPI launch", spec.Launch != job.LaunchSingle},
		{"GPUs to any site but a gridgate", spec.GPUs > 0},
		{"a project", spec.Project != ""},
		{"more than one queue", len(spec.Queues) > 1},
		{"the operating system", spec.OS != ""},
		{"an account or a group", spec.Account+spec.Group != ""},
		{"limits on a process", len(spec.Limits) > 0},
		{"files to clean up", len(spec.CleanUp) > 0},
		{"that the job may not be run again", spec.NotRerunnable},
		{"a transfer's login, creation flag or GASS server", slices.ContainsFunc(slices.Concat(spec.StageIn, spec.StageOut), func(t job.Transfer) bool {
			return t.Login != nil || t.Creation != job.Overwrite || t.GASS
		})},
	} {
		if unsaid.present {
			warnings = append(warnings, "ADL and xRSL cannot say "+unsaid.what)
		}
	}
	return warnings
}

func writeARC(language Language, specs []job.Spec) (text []byte, warnings []string) {
	descriptions := make([]*adl.Description, len(specs))
	for i := range specs {
		var more []string
		descriptions[i], more = ToARC(&specs[i])
		warnings = append(warnings, more...)
		if language == XRSL {
			warnings = append(warnings, clampPriority(specs[i].Wishes.Priority, descriptions[i])...)
		}
		if language == ADL && slices.ContainsFunc(descriptions[i].Outputs, func(f adl.File) bool { return f.EvenIfFailed && f.URL == "" }) {
			warnings = append(warnings, "ADL cannot say that a list of outputs is read even if the job fails")
		}
	}
	switch {
	case language == ADL:
		root := adl.Write(descriptions...)
		soap.Indent(root)
		return soap.Marshal(root), warnings
	case len(specs) == 1:
		return []byte(adl.WriteXRSL(descriptions[0]).String()), warnings
	}
	text = []byte("+\n")
	for _, d := range descriptions {
		text = fmt.Appendf(text, "(%s)\n", strings.TrimSuffix(adl.WriteXRSL(d).String(), "\n"))
	}
	return text, warnings
}

// hasARCOptions reports whether a transfer has a condition that only ARC's languages have words for.
func hasARCOptions(spec *job.Spec) bool {
	return slices.ContainsFunc(slices.Concat(spec.StageIn, spec.StageOut), func(t job.Transfer) bool { return t.Checksum != "" || t.IfSuccessful || t.List })
}
