package translators

import (
	"cmp"
	"errors"
	"math"
	"path"
	"strings"

	"gridgate/arc/adl"
	"gridgate/federation/job"
	"gridgate/gram/rsl"
	"gridgate/soap"
)

// arcPlatforms gives JSDL's name for each that ARC spells otherwise.
var arcPlatforms = map[string]string{"amd64": "x86_64", "i386": "x86", "i686": "x86", "aarch64": "arm", "ppc64": "powerpc"}

// ARCRequest is one job in ADL or xRSL.
type ARCRequest struct {
	// Description has what only an ARC front needs, such as the delegation.
	Description *adl.Description
	Spec        job.Spec
	// Err is a *job.Error that says why this job cannot be translated. The others are then zero.
	Err error
}

// ReadARC reads what is posted to an ARC server: ADL or xRSL, of one job or several. Its error, a *job.Error,
// is for a text that does not parse.
func ReadARC(text []byte, options RSLOptions) ([]ARCRequest, error) {
	if !strings.HasPrefix(strings.TrimLeft(string(text[:min(len(text), 1024)]), "\ufeff \t\r\n"), "<") {
		return readXRSL(text, options, adl.AtServer)
	}
	root, err := soap.Parse(text, soap.Limits{MaxBytes: options.MaxBytes, BytesSetting: "limits.description_bytes", MaxDepth: options.MaxDepth, DepthSetting: "limits.nesting"})
	if err != nil {
		return nil, job.Errorf(job.Invalid, "%v", err)
	}
	parts := adl.Split(root)
	if limit := cmp.Or(options.MaxJobs, rslMaxJobs); len(parts) == 0 || len(parts) > limit {
		return nil, job.Errorf(job.Invalid, "the request must hold from 1 to %d jobs (limits.jobs_per_request)", limit)
	}
	requests := make([]ARCRequest, len(parts))
	for i, part := range parts {
		requests[i] = arcRequest(adl.Read(part))
	}
	return requests, nil
}

func readXRSL(text []byte, options RSLOptions, side adl.Side) ([]ARCRequest, error) {
	jobs, err := options.parse(text)
	if err != nil {
		return nil, job.Errorf(job.Invalid, "%v", err)
	}
	requests, evaluator := make([]ARCRequest, len(jobs)), options.evaluator()
	for i, node := range jobs {
		evaluated, err := evaluator.Evaluate(node, nil)
		if err != nil {
			return nil, job.Errorf(job.Invalid, "%v", rslRefusal(err))
		}
		requests[i] = arcRequest(adl.ReadXRSL(evaluated, side, job.WishNames()))
		jobs[i] = nil // the trees of many jobs would double the memory that they take
	}
	return requests, nil
}

// isXRSL goes by the attributes, since the two languages share their syntax.
func isXRSL(text []byte, options RSLOptions) bool {
	root, err := rsl.Parse(text, cmp.Or(options.MaxDepth, rslMaxDepth))
	return options.Extended || (err == nil && adl.IsXRSL(root))
}

func describeARC(language Language, requests []ARCRequest, err error) (Description, error) {
	d := Description{Language: language}
	for _, request := range requests {
		if request.Err == nil && request.Description.DryRun {
			request.Err = job.Errorf(job.Unsupported, "dryrun means something only to an ARC service")
		}
		if request.Err != nil {
			return d, request.Err
		}
		d.Specs = append(d.Specs, request.Spec)
	}
	return d, err
}

func arcRequest(d *adl.Description, err error) ARCRequest {
	if fault, ok := errors.AsType[*adl.Error](err); ok {
		return ARCRequest{Err: job.Errorf(map[bool]job.Code{true: job.Unsupported, false: job.Invalid}[fault.Unsupported], "%v", fault)}
	}
	spec, err := fromARC(d)
	if err = cmp.Or(err, spec.Validate()); err != nil {
		return ARCRequest{Err: err}
	}
	return ARCRequest{Description: d, Spec: spec}
}

func fromARC(d *adl.Description) (spec job.Spec, err error) {
	if d.Executable == "" {
		return spec, job.Errorf(job.Invalid, "the job names no executable").In("executable")
	}
	whole := func(n int64) int { return int(min(n, math.MaxInt32)) }
	slots := int64(max(whole(d.Slots), 1))
	spec = job.Spec{
		Name: d.Name, Executable: d.Executable, Arguments: d.Arguments,
		Stdin: arcStream(d.Stdin), Stdout: arcStream(d.Stdout), Stderr: arcStream(d.Stderr),
		Slots: whole(d.Slots), SlotsPerHost: whole(min(d.SlotsPerHost, slots)), Exclusive: d.Exclusive, GPUs: whole(d.GPUs),
		WallTime: job.Seconds(d.WallTime), CPUTime: job.Seconds(d.CPUTime),
		MemoryBytes: min(d.Memory, math.MaxInt64/slots) * slots, DiskBytes: d.Disk,
		Architecture: cmp.Or(arcPlatforms[strings.ToLower(d.Platform)], d.Platform),
	}
	if d.Queue != "" {
		spec.Queues = []string{d.Queue}
	}
	if len(d.Environment) > 0 {
		spec.Environment = map[string]string{}
	}
	for _, v := range d.Environment {
		spec.Environment[v.Name] = v.Value
	}
	for _, runtime := range d.Runtimes {
		spec.Runtimes = append(spec.Runtimes, job.Runtime(runtime))
	}
	for _, file := range d.Inputs {
		input := job.Transfer{
			Path: file.Name, URL: file.URL, Checksum: arcChecksum(file.Options), Uncached: file.Options["cache"] == "no" || file.Options["cache"] == "renew",
			Executable: file.Executable || path.Clean(file.Name) == path.Clean(d.Executable),
		}
		spec.StageIn = append(spec.StageIn, input)
	}
	for _, file := range d.Outputs {
		name, isList := strings.CutPrefix(file.Name, "@")
		switch {
		case isList:
		case file.Name == "/":
			name = "./"
		case file.URL == "" && d.LogDirectory != "" && path.Clean(file.Name) == path.Clean(d.LogDirectory):
			continue // the client fetches it from the job's diagnostics
		}
		spec.StageOut = append(spec.StageOut, job.Transfer{Path: name, URL: file.URL, List: isList, IfSuccessful: (isList || file.URL != "") && !file.EvenIfFailed})
	}
	err = readARCWishes(d, &spec)
	return spec, err
}

func arcStream(name string) string {
	if name == "/dev/null" {
		return ""
	}
	return name
}

// arcChecksum is empty where an option only names a kind to compute.
func arcChecksum(options map[string]string) string {
	if value := options["checksumvalue"]; value != "" {
		return strings.ToLower(options["checksumtype"] + ":" + value)
	}
	if strings.Contains(options["checksum"], ":") {
		return strings.ToLower(options["checksum"])
	}
	return ""
}
