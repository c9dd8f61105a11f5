package jsdl

import (
	"fmt"
	"strings"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// Read reads a JobDefinition element. Children may come in any order, and an empty element counts as absent.
// Its error is an *Error.
func Read(root *etree.Element) (*Definition, error) {
	if !Namespace.Is(root, "JobDefinition") {
		return nil, &Error{Element: root.Tag, Problem: fmt.Sprintf(
			"in the namespace %q is not JSDL, which starts with JobDefinition in %q", root.NamespaceURI(), Namespace.URI)}
	}
	if sweep.Child(root, "Sweep") != nil {
		root = soap.Detach(root) // reading a sweep changes the document
	}
	r := &reader{uses: map[*etree.Element]use{}}
	description := r.one(root, "JobDescription")
	if description == nil {
		return nil, &Error{Element: root.Tag, Problem: "has no JobDescription in the JSDL namespace"}
	}
	r.escaped = soap.True(gg.Attr(description, escapedAttribute))
	// GridSAM's MyProxy login asks for nothing by itself: the BES front reads it, for the job's transfers.
	r.skip(root, "MyProxy")

	definition := &Definition{}
	definition.Sweeps, definition.Defaults = r.plantWords(root)
	definition.Application = r.application(r.one(description, "Application"))
	definition.Resources = r.resources(r.one(description, "Resources"))
	if identification := r.one(description, "JobIdentification"); identification != nil {
		definition.Name = r.text(r.one(identification, "JobName"))
		definition.Projects = r.texts(identification, "JobProject")
		r.uses[identification] = consumed // whatever else it holds only describes the job
	}
	for _, e := range r.all(description, "DataStaging") {
		if len(e.ChildElements()) > 0 {
			definition.Staging = append(definition.Staging, r.staging(e))
		}
	}
	definition.Extensions = r.extensions(description)
	definition.Unknown = r.leftovers(root)
	if r.err != nil {
		return nil, r.err
	}
	return definition, nil
}

func (r *reader) application(e *etree.Element) Application {
	r.skip(e, "Description")
	program := r.one(e, "POSIXApplication", "HPCProfileApplication", "SPMDApplication", "MPIApplication")
	app := Application{
		Name:             r.text(r.one(e, "ApplicationName")),
		Version:          r.text(r.one(e, "ApplicationVersion")),
		Executable:       r.path(r.one(program, "Executable")),
		Input:            r.path(r.one(program, "Input")),
		Output:           r.path(r.one(program, "Output")),
		Error:            r.path(r.one(program, "Error")),
		WorkingDirectory: r.path(r.one(program, "WorkingDirectory")),
		UserName:         r.text(r.one(program, "UserName")),
		GroupName:        r.text(r.one(program, "GroupName")),
		Parallel:         r.parallel(program),
		Limits:           map[Limit]uint64{},
	}
	for _, argument := range r.all(program, "Argument") {
		app.Arguments = append(app.Arguments, r.word(argument))
	}
	for _, variable := range r.all(program, "Environment") {
		name := r.unescape(variable, attribute(variable, "name"))
		if name == "" {
			r.fail(variable, "has no name attribute")
		}
		app.Environment = append(app.Environment, Variable{Name: name, Value: r.word(variable)})
	}
	for _, limit := range limits {
		if given := r.one(program, string(limit)); r.text(given) != "" {
			app.Limits[limit] = r.count(given)
		}
	}
	return app
}

func (r *reader) parallel(program *etree.Element) *Parallel {
	switch strings.ToLower(program.NotNil().Tag) {
	case "mpiapplication": // GridSAM's
		return &Parallel{Variation: VariationMPI, Processes: r.count(r.one(program, "ProcessorCount"))}
	case "spmdapplication":
		return &Parallel{
			Variation:         r.text(r.one(program, "SPMDVariation")),
			Processes:         r.count(r.one(program, "NumberOfProcesses")),
			ProcessesPerHost:  r.count(r.one(program, "ProcessesPerHost")),
			ThreadsPerProcess: r.count(r.one(program, "ThreadsPerProcess")),
		}
	}
	return nil
}

func (r *reader) resources(e *etree.Element) Resources {
	system := r.one(e, "OperatingSystem")
	r.skip(system, "Description")
	resources := Resources{
		// GridWay's examples leave the s off.
		CandidateHosts: r.texts(r.one(e, "CandidateHosts", "CandidateHost"), "HostName"),
		Exclusive:      r.flag(r.one(e, "ExclusiveExecution")),
		OS:             r.text(r.one(r.one(system, "OperatingSystemType"), "OperatingSystemName")),
		OSVersion:      r.text(r.one(system, "OperatingSystemVersion")),
		Architecture:   r.text(r.one(r.one(e, "CPUArchitecture"), "CPUArchitectureName")),
		Amounts:        map[Amount]Range{},
	}
	for _, declared := range r.all(e, "FileSystem") {
		r.skip(declared, "Description", "MountSource")
		resources.FileSystems = append(resources.FileSystems, FileSystem{
			Name:       attribute(declared, "name"),
			Type:       r.text(r.one(declared, "FileSystemType")),
			MountPoint: r.text(r.one(declared, "MountPoint")),
			DiskSpace:  r.rangeOf(r.one(declared, "DiskSpace")),
		})
	}
	for _, amount := range amounts {
		if union := r.rangeOf(r.one(e, string(amount))); len(union) > 0 {
			resources.Amounts[amount] = union
		}
	}
	return resources
}

func (r *reader) staging(e *etree.Element) Staging {
	staging := Staging{
		File:                Value{Text: r.text(r.one(e, "FileName")), FileSystem: r.text(r.one(e, "FilesystemName"))},
		Creation:            r.creationFlag(r.one(e, "CreationFlag")),
		DeleteOnTermination: r.flag(r.one(e, "DeleteOnTermination")),
		Source:              r.location(r.one(e, "Source")),
		Target:              r.location(r.one(e, "Target")),
		Login:               r.login(r.one(r.one(e, "Credential"), "UsernameToken")),
		GASS:                r.flag(r.one(e, "GASS")),
		Live:                r.flag(r.one(e, "Live")),
		Checksum:            r.text(r.one(e, "Checksum")),
		Uncached:            r.flag(r.one(e, "Uncached")),
		OutputList:          r.flag(r.one(e, "OutputList")),
		IfSuccessful:        r.flag(r.one(e, "IfSuccessful")),
	}
	if given := r.one(e, "IsExecutable"); given != nil {
		staging.Executable = new(r.flag(given))
	}
	if staging.File.Text == "" {
		r.fail(e, "has no FileName")
	}
	return staging
}

func (r *reader) creationFlag(e *etree.Element) CreationFlag {
	text := r.text(e)
	for _, flag := range []CreationFlag{Overwrite, Append, DontOverwrite} {
		if strings.EqualFold(text, string(flag)) {
			return flag
		}
	}
	if text != "" {
		r.fail(e, "is %q, and must be %s, %s or %s", text, Overwrite, Append, DontOverwrite)
	}
	return Overwrite
}

func (r *reader) location(e *etree.Element) *Location {
	if e == nil {
		return nil
	}
	return &Location{URI: r.text(r.one(e, "URI"))}
}

func (r *reader) login(e *etree.Element) *soap.UsernameToken {
	if e == nil {
		return nil
	}
	r.uses[e] = consumed
	token, err := soap.ReadUsernameToken(e)
	if err != nil {
		r.fail(e.Parent(), "cannot be used: %v", err)
		return nil
	}
	// GridWay sends the mask where it has no login.
	if token.Password == Mask {
		return nil
	}
	return &soap.UsernameToken{Username: r.unescape(e, token.Username), Password: r.unescape(e, token.Password)}
}

func (r *reader) extensions(description *etree.Element) Extensions {
	var runtimes []Runtime
	for _, e := range r.all(description, "RuntimeEnvironment") {
		runtime := Runtime{Name: r.text(r.one(e, "Name")), AtLeast: r.flag(r.one(e, "AtLeast"))}
		for _, option := range r.all(e, "Option") {
			runtime.Options = append(runtime.Options, r.text(option))
		}
		runtimes = append(runtimes, runtime)
	}
	extensions := Extensions{
		Runtimes:      runtimes,
		Launch:        r.text(r.one(description, "Launch")),
		Processes:     r.count(r.one(description, "Processes")),
		GPUs:          r.count(r.one(description, "GPUs")),
		Scratch:       r.path(r.one(description, "Scratch")),
		StartInHome:   r.flag(r.one(description, "StartInHome")),
		AppendOutput:  r.flag(r.one(description, "AppendOutput")),
		NotRerunnable: r.flag(r.one(description, "NotRerunnable")),
		Requirements:  r.text(r.one(description, "GridWayRequirements")),
		Rank:          r.text(r.one(description, "GridWayRank")),
	}
	for e := range description.ChildElementsSeq() {
		if r.uses[e] == unread && gg.Is(e, e.Tag) && len(e.ChildElements()) == 0 {
			extensions.Wishes = append(extensions.Wishes, [2]string{e.Tag, r.text(e)})
		}
	}
	return extensions
}
