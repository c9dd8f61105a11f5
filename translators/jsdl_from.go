package translators

import (
	"path"
	"strings"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/jsdl"
)

// mountPoints places JSDL's well-known file systems.
var mountPoints = map[string]string{"HOME": job.HomeDir, "SCRATCH": job.SessionDir, "ROOT": "/", "TMP": "/tmp"}

var creations = map[jsdl.CreationFlag]job.Creation{
	jsdl.Overwrite: job.Overwrite, jsdl.Append: job.Append, jsdl.DontOverwrite: job.DontOverwrite,
}

// FromJSDL translates a JobDefinition element. What a Spec cannot carry is refused with a *JSDLError. An input
// with a relative URI keeps it: see TakeUploads.
func FromJSDL(root *etree.Element) (job.Spec, error) {
	definition, err := jsdl.Read(root)
	if err != nil {
		return job.Spec{}, unreadable(err)
	}
	r := jsdlReader{Definition: definition, mounts: map[string]string{}}
	for _, unknown := range definition.Unknown {
		parent, name, _ := strings.Cut(unknown, "/")
		r.unsupported(name[strings.IndexByte(name, ':')+1:], "in %s is not supported", parent)
	}
	r.fileSystems()
	r.program()
	r.launch()
	r.resources()
	r.wishes()
	for _, staging := range definition.Staging {
		r.staging(staging)
	}
	r.sweep()
	if !r.spec.RunsProgram() && len(definition.Staging) == 0 && len(definition.Unknown) == 0 {
		r.wrong("JobDescription", "has no Executable, ApplicationName or DataStaging, so there is nothing to do")
	}
	if err := r.err(); err != nil {
		return job.Spec{}, err
	}
	if err := r.spec.Validate(); err != nil {
		return job.Spec{}, BlameJSDL(root, err)
	}
	r.markSweptProgram()
	return r.spec, nil
}

type jsdlReader struct {
	*jsdl.Definition
	objections
	spec job.Spec
	// mounts places the file systems that the document declares.
	mounts map[string]string
}

func (r *jsdlReader) fileSystems() {
	for _, system := range r.Resources.FileSystems {
		wellKnown, isWellKnown := mountPoints[strings.ToUpper(system.Name)]
		switch kind := strings.ToLower(system.Type); {
		case kind == "swap" || kind == "spool":
			r.unsupported("FileSystemType", "%s is not supported", system.Type)
		case system.MountPoint != "":
			r.mounts[system.Name] = system.MountPoint
		case isWellKnown:
			r.mounts[system.Name] = wellKnown
		case kind == "temporary":
			r.mounts[system.Name] = job.SessionDir
		default:
			r.unsupported("FileSystem", "%q needs a MountPoint, since it is not HOME, SCRATCH, TMP or ROOT", system.Name)
			r.mounts[system.Name] = job.SessionDir // one objection is enough
		}
	}
}

// locate joins a value to the mount point of its file system, if it names one.
func (r *jsdlReader) locate(element string, value jsdl.Value) string {
	if value.FileSystem == "" {
		return value.Text
	}
	mount, known := r.mounts[value.FileSystem]
	if !known {
		if mount, known = mountPoints[strings.ToUpper(value.FileSystem)]; !known {
			r.wrong(element, "names the file system %q, which no FileSystem declares", value.FileSystem)
		}
	}
	if value.Text == "" {
		return mount
	}
	return strings.TrimSuffix(mount, "/") + "/" + strings.TrimLeft(value.Text, "/")
}

func (r *jsdlReader) program() {
	app, extensions := &r.Application, &r.Extensions
	r.spec = job.Spec{
		Name: r.Name, Application: app.Name, ApplicationVersion: app.Version,
		Executable: r.locate("Executable", app.Executable),
		Directory:  r.locate("WorkingDirectory", app.WorkingDirectory),
		Scratch:    r.locate("Scratch", extensions.Scratch),
		Stdin:      r.locate("Input", app.Input),
		Stdout:     r.locate("Output", app.Output),
		Stderr:     r.locate("Error", app.Error),
		Account:    app.UserName, Group: app.GroupName, GPUs: asCount(extensions.GPUs),
		StartInHome: extensions.StartInHome, AppendOutput: extensions.AppendOutput, NotRerunnable: extensions.NotRerunnable,
	}
	if extensions.Requirements+extensions.Rank != "" {
		r.spec.GridWay = &job.GridWay{Requirements: extensions.Requirements, Rank: extensions.Rank}
	}
	for _, runtime := range extensions.Runtimes {
		r.spec.Runtimes = append(r.spec.Runtimes, job.Runtime(runtime))
	}
	if len(r.Projects) > 0 {
		r.spec.Project = r.Projects[0]
	}
	for _, argument := range app.Arguments {
		r.spec.Arguments = append(r.spec.Arguments, r.locate("Argument", argument))
	}
	if len(app.Environment) > 0 {
		r.spec.Environment = map[string]string{}
	}
	for _, variable := range app.Environment {
		r.spec.Environment[variable.Name] = r.locate("Environment", variable.Value)
	}
}

func (r *jsdlReader) wishes() {
	var reader wishReader
	for _, wish := range r.Extensions.Wishes {
		if !isWish(wish[0]) {
			r.unsupported(wish[0], "in JobDescription is not supported")
		} else if err := reader.set(&r.spec.Wishes, wish[0], wish[1]); err != nil {
			r.wrong(wish[0], "is wrong: %s", wishProblem(wish[0], err))
		}
	}
}

func (r *jsdlReader) launch() {
	r.spec.Launch, r.spec.Processes = job.Launch(r.Extensions.Launch), asCount(r.Extensions.Processes)
	parallel := r.Application.Parallel
	if parallel == nil {
		return
	}
	r.spec.Launch, r.spec.Processes = job.LaunchMPI, asCount(parallel.Processes)
	switch flavour := strings.ToUpper(path.Base(parallel.Variation)); {
	case parallel.Variation == "":
		r.wrong("SPMDVariation", "is missing: for MPI it is %s", jsdl.VariationMPI)
	case !strings.Contains(flavour, "MPI") && !strings.HasPrefix(flavour, "MVAPICH"):
		r.unsupported("SPMDVariation", "%s is not supported, only MPI", parallel.Variation)
	}
}

func (r *jsdlReader) staging(staging jsdl.Staging) {
	file := job.Transfer{Path: r.locate("DataStaging", staging.File), Creation: creations[staging.Creation], GASS: staging.GASS}
	if login := staging.Login; login != nil {
		file.Login = &job.Login{User: login.Username, Password: login.Password}
	}
	if staging.Source != nil {
		input := file
		input.URL, input.Executable = staging.Source.URI, isProgram(&r.spec, file.Path)
		input.Checksum, input.Uncached = staging.Checksum, staging.Uncached
		if staging.Executable != nil {
			input.Executable = *staging.Executable
		}
		r.spec.StageIn = append(r.spec.StageIn, input)
	}
	file.Live, file.IfSuccessful, file.List = staging.Live, staging.IfSuccessful, staging.OutputList
	switch {
	case staging.Target != nil:
		file.URL = staging.Target.URI
		r.spec.StageOut = append(r.spec.StageOut, file)
	case file.List, staging.Source == nil && !staging.DeleteOnTermination: // the gateway will read it, or the client fetch it
		r.spec.StageOut = append(r.spec.StageOut, file)
	}
	if staging.DeleteOnTermination {
		r.spec.CleanUp = append(r.spec.CleanUp, file.Path)
	}
}

// isProgram reports whether an input is the executable. JSDL has no way to ask for its execute bit.
func isProgram(spec *job.Spec, input string) bool {
	return spec.Executable != "" && path.Clean(spec.Executable) == path.Clean(input)
}
