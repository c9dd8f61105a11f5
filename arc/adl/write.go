package adl

import (
	"maps"
	"slices"
	"strconv"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// Write writes one ActivityDescription, or the ActivityDescriptions of several.
func Write(descriptions ...*Description) *etree.Element {
	root := Namespace.New("ActivityDescriptions")
	for _, d := range descriptions {
		e := Namespace.New("ActivityDescription")
		if d.Name != "" {
			Namespace.AddText(Namespace.Add(e, "ActivityIdentification"), "Name", d.Name)
		}
		d.writeApplication(Namespace.Add(e, "Application"))
		d.writeResources(Namespace.Add(e, "Resources"))
		d.writeStaging(Namespace.Add(e, "DataStaging"))
		for _, section := range e.ChildElements() {
			if len(section.Child) == 0 {
				e.RemoveChild(section)
			}
		}
		if len(descriptions) == 1 {
			return e
		}
		root.AddChild(e)
	}
	return root
}

func addText(in soap.Namespace, parent *etree.Element, tag, text string) {
	if text != "" {
		in.AddText(parent, tag, text)
	}
}

func addNumber(in soap.Namespace, parent *etree.Element, tag string, n int64) {
	if n != 0 {
		in.AddText(parent, tag, strconv.FormatInt(n, 10))
	}
}

func addFlag(parent *etree.Element, tag string, set bool) {
	if set {
		Namespace.AddText(parent, tag, "true")
	}
}

func addPair(parent *etree.Element, tag, name, value string) {
	pair := Namespace.Add(parent, tag)
	Namespace.AddText(pair, "Name", name)
	Namespace.AddText(pair, "Value", value)
}

func (d *Description) writeApplication(e *etree.Element) {
	if d.Executable != "" {
		executable := Namespace.Add(e, "Executable")
		Namespace.AddText(executable, "Path", d.Executable)
		for _, argument := range d.Arguments {
			Namespace.AddText(executable, "Argument", argument)
		}
	}
	addText(Namespace, e, "Input", d.Stdin)
	addText(Namespace, e, "Output", d.Stdout)
	addText(Namespace, e, "Error", d.Stderr)
	for _, v := range d.Environment {
		addPair(e, "Environment", v.Name, v.Value)
	}
	addNumber(Namespace, e, "WipeTime", d.Lifetime)
	if addText(norduGrid, e, "LoggingDirectory", d.LogDirectory); d.Reruns != nil {
		norduGrid.AddText(e, "Rerun", strconv.FormatInt(*d.Reruns, 10))
	}
	addNumber(norduGrid, e, "Priority", d.Priority)
}

func (d *Description) writeResources(e *etree.Element) {
	addText(Namespace, e, "Platform", d.Platform)
	for _, runtime := range d.Runtimes {
		environment, name, version := Namespace.Add(e, "RuntimeEnvironment"), runtime.Name, ""
		if runtime.AtLeast {
			name, version = SplitVersion(name)
			environment.CreateAttr("atLeast", "true")
		}
		Namespace.AddText(environment, "Name", name)
		addText(Namespace, environment, "Version", version)
		for _, option := range runtime.Options {
			Namespace.AddText(environment, "Option", option)
		}
	}
	addNumber(Namespace, e, "IndividualPhysicalMemory", d.Memory)
	addNumber(Namespace, e, "DiskSpaceRequirement", d.Disk)
	if d.Slots > 0 || d.SlotsPerHost > 0 || d.Exclusive {
		slots := Namespace.Add(e, "SlotRequirement")
		addNumber(Namespace, slots, "NumberOfSlots", max(d.Slots, 1))
		addNumber(Namespace, slots, "SlotsPerHost", d.SlotsPerHost)
		addFlag(slots, "ExclusiveExecution", d.Exclusive)
	}
	addText(Namespace, e, "QueueName", d.Queue)
	addNumber(Namespace, e, "TotalCPUTime", d.CPUTime)
	addNumber(Namespace, e, "WallTime", d.WallTime)
	addNumber(soap.Gridgate, e, "GPUs", d.GPUs)
	for _, wish := range d.Wishes {
		soap.Gridgate.AddText(e, wish[0], wish[1])
	}
}

func (d *Description) writeStaging(e *etree.Element) {
	for _, input := range d.Inputs {
		addFlag(input.write(e, "InputFile", "Source"), "IsExecutable", input.Executable)
	}
	for _, output := range d.Outputs {
		output.write(e, "OutputFile", "Target")
	}
	addText(norduGrid, e, "DelegationID", d.Delegation)
}

func (f *File) write(parent *etree.Element, tag, end string) *etree.Element {
	e := Namespace.Add(parent, tag)
	if Namespace.AddText(e, "Name", f.Name); f.URL == "" {
		return e
	}
	location := Namespace.Add(e, end)
	Namespace.AddText(location, "URI", f.URL)
	for _, name := range slices.Sorted(maps.Keys(f.Options)) {
		addPair(location, "Option", name, f.Options[name])
	}
	addFlag(location, "UseIfFailure", f.EvenIfFailed)
	addFlag(location, "UseIfCancel", f.EvenIfFailed)
	return e
}
