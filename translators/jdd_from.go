package translators

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/soap"
)

// The variables that a WS-GRAM service expands.
const (
	jddHome    = "${GLOBUS_USER_HOME}"
	jddScratch = "${GLOBUS_SCRATCH_DIR}"
	jddUser    = "${GLOBUS_USER_NAME}"
)

// jddPauses gives the point for each holdState.
var jddPauses = map[string]job.Pause{
	"": "", "StageIn": job.BeforeStageIn, "Pending": job.BeforeStart, "StageOut": job.BeforeStageOut, "CleanUp": job.BeforeCleanUp,
}

// JDDOptions is what a site knows of a WS-GRAM description. The zero value suits a conversion away from any.
type JDDOptions struct {
	// Account is the value of ${GLOBUS_USER_NAME}.
	Account string
	// Hostname is the site's. A gsiftp URL with it names a file of the job.
	Hostname string
}

// JDDRequest is one job of a WS-GRAM description.
type JDDRequest struct {
	// Job is as it was written.
	jdd.Job
	Spec    job.Spec
	PauseAt job.Pause
}

// FromJDD translates a job, or each job of a multiJob. Every error is a *job.Error that names the element.
func FromJDD(root *etree.Element, options JDDOptions) ([]JDDRequest, error) {
	jobs, err := jdd.Read(root)
	if err != nil {
		return nil, job.Errorf(job.Invalid, "%v", err)
	}
	requests := make([]JDDRequest, len(jobs))
	for i := range jobs {
		r := &jddReader{JDDOptions: options, JDDRequest: &requests[i]}
		r.Job = jobs[i]
		r.program()
		r.amounts()
		r.files()
		r.extensions()
		if err := errors.Join(r.err, r.Spec.Validate()); err != nil {
			return nil, job.AsError(err)
		}
	}
	return requests, nil
}

type jddReader struct {
	JDDOptions
	*JDDRequest
	err error
}

func (r *jddReader) fail(code job.Code, format string, args ...any) {
	if r.err == nil {
		r.err = job.Errorf(code, format, args...)
	}
}

// expand leaves other ${NAMES} alone, as Globus does, since they may be meant for a shell.
func (r *jddReader) expand(text string) string {
	if r.Account == "" && strings.Contains(text, jddUser) {
		r.fail(job.Unsupported, "%s has a value only at a WS-GRAM service", jddUser)
	}
	return strings.NewReplacer(jddHome, job.HomeDir, jddScratch, job.SessionDir, jddUser, r.Account, "${GLOBUS_LOCATION}", "/usr").Replace(text)
}

func (r *jddReader) stream(text string) string {
	if text == "/dev/null" {
		return ""
	}
	return r.expand(text)
}

func (r *jddReader) program() {
	r.Spec = job.Spec{
		Executable: r.expand(r.Executable), Directory: r.expand(r.Directory), Project: r.Project, Account: r.LocalUserID,
		Stdin: r.stream(r.Stdin), Stdout: r.stream(r.Stdout), Stderr: r.stream(r.Stderr),
	}
	spec := &r.Spec
	if spec.AppendOutput = spec.Stdout+spec.Stderr != ""; r.Queue != "" {
		spec.Queues = []string{r.Queue}
	}
	for _, argument := range r.Arguments {
		spec.Arguments = append(spec.Arguments, r.expand(argument))
	}
	if len(r.Environment)+len(r.LibraryPaths) > 0 {
		spec.Environment = map[string]string{}
	}
	for _, variable := range r.Environment {
		spec.Environment[variable.Name] = r.expand(variable.Value)
	}
	if len(r.LibraryPaths) > 0 {
		const variable = "LD_LIBRARY_PATH"
		spec.Environment[variable] = strings.TrimSuffix(r.expand(strings.Join(r.LibraryPaths, ":"))+":"+spec.Environment[variable], ":")
	}
	pause, known := jddPauses[r.HoldState]
	if r.PauseAt = pause; !known {
		r.fail(job.Unsupported, "holdState is %.40q, and must be StageIn, Pending, StageOut or CleanUp", r.HoldState)
	}
	if spec.Executable == "" {
		r.fail(job.Invalid, "the job names no executable")
	}
}

func (r *jddReader) amounts() {
	spec := &r.Spec
	spec.Hosts, spec.Slots = int(r.HostCount), int(max(r.Count, r.HostCount))
	switch r.JobType {
	case "single":
	case "", "multiple":
		if r.Count > 1 {
			spec.Launch = job.LaunchMultiple
		}
	case "mpi":
		spec.Launch = job.LaunchMPI
	default:
		r.fail(job.Unsupported, "jobType is %.40q, and must be single, multiple or mpi", r.JobType)
	}
	if spec.Launch != job.LaunchSingle && r.Count > 0 && r.Count < r.HostCount {
		spec.Processes = int(r.Count)
	}
	spec.WallTime, spec.CPUTime = job.Seconds(60*cmp.Or(r.MaxWallTime, r.MaxTime)), job.Seconds(60*r.MaxCPUTime)
	if r.MaxMemory > 0 && r.MinMemory > r.MaxMemory {
		r.fail(job.Invalid, "minMemory is more than maxMemory")
	}
	const mostMegabytes = 1 << 42
	spec.MemoryBytes = min(max(r.MinMemory, r.MaxMemory)*int64(spec.ProcessCount()), mostMegabytes) << 20
}

func (r *jddReader) files() {
	spec := &r.Spec
	for _, t := range r.StageIn {
		input := job.Transfer{Path: r.atSite("fileStageIn", t.Destination), URL: r.expand(t.Source)}
		input.Executable = jddResolve(spec, input.Path) == jddResolve(spec, spec.Executable)
		spec.StageIn = append(spec.StageIn, input)
	}
	for _, t := range r.StageOut {
		spec.StageOut = append(spec.StageOut, job.Transfer{Path: r.atSite("fileStageOut", t.Source), URL: r.expand(t.Destination)})
	}
	for _, file := range r.CleanUp {
		spec.CleanUp = append(spec.CleanUp, r.atSite("fileCleanUp", file))
	}
}

// atSite reads the job's end of a transfer: a file URL, or a gsiftp one that can only mean this site.
func (r *jddReader) atSite(element, text string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	host, file, _ := strings.Cut(rest, "/")
	ours := (&url.URL{Host: host}).Hostname() == r.Hostname || strings.Contains(file, jddHome) || strings.Contains(file, jddScratch)
	switch {
	case scheme == "file" && strings.HasPrefix(host, "${"):
		file = rest
	case scheme != "file" && (scheme != "gsiftp" || !ours):
		r.fail(job.Unsupported, "%s has %.200s at the job's end, which is not a file at this site: write file:///PATH", element, text)
	}
	if file = strings.TrimLeft(file, "/"); strings.HasPrefix(file, jddHome) || strings.HasPrefix(file, jddScratch) {
		return r.expand(file)
	}
	if below, inHome := strings.CutPrefix(file, "~/"); inHome {
		return job.HomeDir + "/" + r.expand(below)
	}
	return "/" + r.expand(file)
}

// jddResolve spells a path from the working directory in full, and keeps a folder's last slash.
func jddResolve(spec *job.Spec, file string) string {
	at := job.HomeDir
	for _, step := range []string{spec.Directory, file} {
		if strings.HasPrefix(step, "/") || strings.HasPrefix(step, "\x00") {
			at = path.Clean(step)
		} else {
			at = path.Join(at, step)
		}
	}
	if strings.HasSuffix(file, "/") {
		at += "/"
	}
	return at
}

func (r *jddReader) extensions() {
	var wishes wishReader
	for _, e := range r.Extensions {
		switch gg := soap.Gridgate; {
		case e.Tag == "gw":
			r.Spec.GridWay = readGridWay(e.Text())
		case gg.Is(e, "Name"):
			r.Spec.Name = soap.Text(e)
		case gg.Is(e, "NotRerunnable"):
			r.Spec.NotRerunnable = soap.True(soap.Text(e))
		case gg.Is(e, e.Tag) && isWish(e.Tag):
			r.err = cmp.Or(r.err, wishes.set(&r.Spec.Wishes, e.Tag, soap.Text(e)))
		case gg.Is(e, "GPUs"):
			var err error
			if r.Spec.GPUs, err = strconv.Atoi(soap.Text(e)); err != nil {
				r.fail(job.Invalid, "GPUs is %.40q, and must be a whole number", soap.Text(e))
			}
		default:
			r.fail(job.Unsupported, "extensions holds %s, which this site does not know", e.Tag)
		}
	}
}

// readGridWay reads the KEY=VALUE lines of GridWay's gateway extension. The others are its own scheduler's.
func readGridWay(text string) *job.GridWay {
	gw := &job.GridWay{}
	lists := map[string]*[]string{"INPUT_FILES": &gw.InputFiles, "OUTPUT_FILES": &gw.OutputFiles, "RESTART_FILES": &gw.RestartFiles}
	for line := range strings.Lines(text) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); {
		case key == "REQUIREMENTS":
			gw.Requirements = value
		case key == "RANK":
			gw.Rank = value
		case lists[key] != nil:
			for name := range strings.SplitSeq(value, ",") {
				if name = strings.TrimSpace(name); name != "" {
					*lists[key] = append(*lists[key], name)
				}
			}
		}
	}
	return gw
}
