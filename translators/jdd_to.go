package translators

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/soap"
)

var jddPlaces = job.Places{Home: jddHome, Session: jddScratch}

// ToJDD describes a job to a WS-GRAM service. Each warning names something that the description cannot say,
// or that only a gridgate will understand.
func ToJDD(stored *job.Spec) (j jdd.Job, warnings []string) {
	spec := stored.Expand(jddPlaces)
	roundUp := func(amount, unit int64) int64 { return (amount + unit - 1) / unit }
	j = jdd.Job{
		LocalUserID: spec.Account, Executable: spec.Executable, Directory: spec.Directory, Arguments: spec.Arguments,
		Stdin: spec.Stdin, Stdout: spec.Stdout, Stderr: spec.Stderr, Project: spec.Project,
		Count: int64(spec.Slots), HostCount: int64(spec.Hosts), JobType: string(spec.Launch),
		MaxWallTime: roundUp(int64(spec.WallTime), 60), MaxCPUTime: roundUp(int64(spec.CPUTime), 60),
		MaxMemory: roundUp(spec.MemoryBytes, int64(spec.ProcessCount())<<20),
	}
	if spec.Launch != job.LaunchSingle {
		j.Count = int64(spec.ProcessCount())
	} else if spec.Slots > 1 {
		j.JobType = "single"
	}
	if len(spec.Queues) > 0 {
		j.Queue = spec.Queues[0]
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Environment)) {
		j.Environment = append(j.Environment, jdd.Variable{Name: name, Value: spec.Environment[name]})
	}
	atSite := func(path string) string {
		return "file:///" + strings.TrimPrefix(jddPlaces.Expand(jddResolve(stored, path)), "/")
	}
	for i, t := range stored.StageIn {
		if t.URL != "" {
			j.StageIn = append(j.StageIn, jdd.Transfer{Source: spec.StageIn[i].URL, Destination: atSite(t.Path)})
		}
	}
	for i, t := range stored.StageOut {
		if t.URL != "" {
			j.StageOut = append(j.StageOut, jdd.Transfer{Source: atSite(t.Path), Destination: spec.StageOut[i].URL})
		}
	}
	for _, path := range stored.CleanUp {
		j.CleanUp = append(j.CleanUp, atSite(path))
	}
	j.Extensions = jddExtensions(&spec)
	return j, jddWarnings(&spec, &j)
}

func jddExtensions(spec *job.Spec) (extensions []*etree.Element) {
	if spec.Name != "" {
		extensions = append(extensions, soap.Gridgate.NewText("Name", spec.Name))
	}
	if spec.GPUs > 0 {
		extensions = append(extensions, soap.Gridgate.NewText("GPUs", strconv.Itoa(spec.GPUs)))
	}
	if spec.NotRerunnable {
		extensions = append(extensions, soap.Gridgate.NewText("NotRerunnable", "true"))
	}
	for _, wish := range spec.Wishes.Texts() {
		extensions = append(extensions, soap.Gridgate.NewText(wish[0], wish[1]))
	}
	if gw := spec.GridWay; gw != nil {
		extensions = append(extensions, soap.Namespace{}.NewText("gw", fmt.Sprintf("\nINPUT_FILES=%s\nOUTPUT_FILES=%s\nRESTART_FILES=%s\nREQUIREMENTS=%s\nRANK=%s\n",
			strings.Join(gw.InputFiles, ","), strings.Join(gw.OutputFiles, ","), strings.Join(gw.RestartFiles, ","), gw.Requirements, gw.Rank)))
	}
	return extensions
}

func jddWarnings(spec *job.Spec, j *jdd.Job) (warnings []string) {
	transfers := slices.Concat(spec.StageIn, spec.StageOut)
	for _, unsaid := range []struct {
		what    string
		present bool
	}{
		{"an application's name", spec.Executable == ""},
		{"a time that is not whole minutes", spec.WallTime%60 != 0 || spec.CPUTime%60 != 0},
		{"more than one queue", len(spec.Queues) > 1},
		{"slots for each host or process", spec.SlotsPerHost > 0 || int(max(j.Count, j.HostCount, 1)) != spec.SlotCount()},
		{"exclusive execution", spec.Exclusive},
		{"runtime environments", len(spec.Runtimes) > 0},
		{"a checksum, a list of outputs, or an output that depends on the exit code", hasARCOptions(spec)},
		{"disk space", spec.DiskBytes > 0},
		{"the operating system or the CPU architecture", spec.OS+spec.Architecture != ""},
		{"the group", spec.Group != ""},
		{"limits on a process", len(spec.Limits) > 0},
		{"a scratch directory", spec.Scratch != ""},
		{"a file that the client carries", len(j.StageIn) < len(spec.StageIn)},
		{"a transfer's login, creation flag or GASS server", slices.ContainsFunc(transfers, func(t job.Transfer) bool {
			return t.Login != nil || t.Creation != job.Overwrite || t.GASS
		})},
	} {
		if unsaid.present {
			warnings = append(warnings, "WS-GRAM cannot say "+unsaid.what)
		}
	}
	for _, e := range j.Extensions {
		if soap.Gridgate.Is(e, e.Tag) {
			warnings = append(warnings, "WS-GRAM has no word for "+e.FullTag()+", which only gridgate reads")
		}
	}
	return warnings
}

func readJDD(root *etree.Element) (Description, error) {
	d := Description{Language: JDD}
	requests, err := FromJDD(root, JDDOptions{})
	for _, request := range requests {
		if d.Specs = append(d.Specs, request.Spec); request.PauseAt != "" {
			return d, job.Errorf(job.Unsupported, "holdState means something only to a WS-GRAM service, whose client releases the job")
		}
	}
	return d, err
}

func writeJDD(specs []job.Spec) (text []byte, warnings []string) {
	jobs := make([]jdd.Job, len(specs))
	for i := range specs {
		var more []string
		jobs[i], more = ToJDD(&specs[i])
		warnings = append(warnings, more...)
	}
	root := jdd.GT40.Write(jobs...)
	soap.Indent(root)
	return soap.Marshal(root), warnings
}
