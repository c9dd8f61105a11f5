package translators

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/jsdl"
	"gridgate/soap"
)

// JSDLError refuses a JSDL document in JSDL's own terms. It wraps a *job.Error whose message names the elements.
type JSDLError struct {
	// Elements holds the local names of the elements at fault.
	Elements []string
	cause    *job.Error
}

func (e *JSDLError) Error() string { return e.cause.Message }
func (e *JSDLError) Unwrap() error { return e.cause }

// mostNamed keeps the refusal of a huge document short.
const mostNamed = 20

// objections gathers all that is wrong with a document, so that its author can mend it in one go.
type objections struct {
	elements, reasons []string
	invalid           bool
}

func (o *objections) unsupported(element, format string, args ...any) {
	reason := element + " " + fmt.Sprintf(format, args...)
	if len(o.reasons) == mostNamed || slices.Contains(o.reasons, reason) {
		return
	}
	if o.reasons = append(o.reasons, reason); !slices.Contains(o.elements, element) {
		o.elements = append(o.elements, element)
	}
}

func (o *objections) wrong(element, format string, args ...any) {
	o.invalid = true
	o.unsupported(element, format, args...)
}

func (o *objections) err() error {
	if len(o.reasons) == 0 {
		return nil
	}
	code := job.Unsupported
	if o.invalid {
		code = job.Invalid
	}
	return &JSDLError{o.elements, job.Errorf(code, "%s", strings.Join(o.reasons, "; "))}
}

func unreadable(err error) error {
	fault, ok := errors.AsType[*jsdl.Error](err)
	if !ok {
		return err
	}
	code := job.Invalid
	if fault.Unsupported {
		code = job.Unsupported
	}
	return &JSDLError{[]string{fault.Element}, job.Errorf(code, "%v", fault)}
}

// origins lists the elements from which each field of a Spec can come.
var origins = map[string][]string{
	"application":    {"ApplicationName"},
	"executable":     {"Executable"},
	"arguments":      {"Argument"},
	"environment":    {"Environment"},
	"directory":      {"WorkingDirectory"},
	"scratch":        {"Scratch"},
	"stdin":          {"Input"},
	"stdout":         {"Output"},
	"stderr":         {"Error"},
	"slots":          {"TotalCPUCount", "IndividualCPUCount", "TotalResourceCount", "NumberOfProcesses", "ProcessorCount"},
	"launch":         {"SPMDApplication", "MPIApplication", "Launch"},
	"processes":      {"NumberOfProcesses", "ProcessorCount", "Processes"},
	"hosts":          {"TotalResourceCount", "IndividualCPUCount", "ProcessesPerHost"},
	"slots_per_host": {"IndividualCPUCount", "ProcessesPerHost"},
	"exclusive":      {"ExclusiveExecution"},
	"runtimes":       {"RuntimeEnvironment"},
	"gpus":           {"GPUs"},
	"wall_time_s":    {"WallTimeLimit"},
	"cpu_time_s":     {"CPUTimeLimit", "IndividualCPUTime", "TotalCPUTime"},
	"memory_bytes":   {"TotalPhysicalMemory", "IndividualPhysicalMemory", "MemoryLimit"},
	"disk_bytes":     {"TotalDiskSpace", "IndividualDiskSpace", "DiskSpace"},
	"os":             {"OperatingSystem"},
	"architecture":   {"CPUArchitecture"},
	"queues":         {"CandidateHosts", "CandidateHost"},
	"account":        {"UserName"},
	"group":          {"GroupName"},
	"stage_in":       {"DataStaging"},
	"stage_out":      {"DataStaging"},
	"sweep":          {"Sweep"},
	"clean_up":       {"DeleteOnTermination"},
}

// BlameJSDL turns the refusal of a Spec's field into a *JSDLError that names the elements of root from which
// the field came. Any other error is returned as it is.
func BlameJSDL(root *etree.Element, err error) error {
	refusal, ok := errors.AsType[*job.Error](err)
	if !ok || origins[refusal.Field] == nil {
		return err
	}
	candidates := origins[refusal.Field]
	elements := slices.DeleteFunc(slices.Clone(candidates), func(name string) bool {
		absent := true
		soap.Walk(root, func(e *etree.Element) { absent = absent && !strings.EqualFold(e.Tag, name) })
		return absent
	})
	if len(elements) == 0 {
		elements = []string{candidates[0]}
	}
	return &JSDLError{elements, job.Errorf(refusal.Code, "%s: %s", strings.Join(elements, ", "), refusal.Message)}
}
