package adl

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// IsRoot reports whether e holds a description, or several.
func IsRoot(e *etree.Element) bool {
	return e.Tag == "ActivityDescription" || e.Tag == "ActivityDescriptions"
}

// Split returns each description that a root holds.
func Split(root *etree.Element) []*etree.Element {
	if root.Tag == "ActivityDescriptions" {
		return root.ChildElements()
	}
	return []*etree.Element{root}
}

// Read reads one ActivityDescription, by its elements' local names. Every error is an *Error.
func Read(e *etree.Element) (*Description, error) {
	if e.Tag != "ActivityDescription" {
		return nil, &Error{Element: e.Tag, Problem: "is not an ActivityDescription"}
	}
	r := &reader{}
	r.children(e, parts{
		"ActivityIdentification": r.within(parts{"Name": r.text(&r.Name), "Description": nil, "Type": nil, "Annotation": nil}),
		"Application":            r.application, "Resources": r.resources, "DataStaging": r.staging,
	})
	if r.err != nil {
		return nil, r.err
	}
	return &r.Description, nil
}

type reader struct {
	Description
	err *Error
}

// parts gives a function for each child that an element may have. Nil passes over one that asks for nothing.
type parts map[string]func(*etree.Element)

func (r *reader) fail(e *etree.Element, format string, args ...any) {
	r.err = cmp.Or(r.err, &Error{Element: e.Tag, Problem: fmt.Sprintf(format, args...)})
}

// refuse spares an element that its writer has marked as optional.
func (r *reader) refuse(e *etree.Element, problem string) {
	if !soap.True(e.SelectAttrValue("optional", "")) {
		r.err = cmp.Or(r.err, &Error{Element: e.Tag, Problem: problem, Unsupported: true})
	}
}

var repeatable = map[string]bool{
	"Argument": true, "Environment": true, "RuntimeEnvironment": true, "RunTimeEnvironment": true, "Option": true,
	"InputFile": true, "OutputFile": true, "Source": true, "Target": true,
}

func (r *reader) children(parent *etree.Element, known parts) {
	seen := map[string]bool{}
	for e := range parent.ChildElementsSeq() {
		switch read, isKnown := known[e.Tag]; {
		case !isKnown && soap.Gridgate.Is(e, e.Tag):
			r.Wishes = append(r.Wishes, [2]string{e.Tag, soap.Text(e)})
		case !isKnown:
			r.refuse(e, "in "+parent.Tag+" is not supported")
		case read == nil:
		case seen[e.Tag] && !repeatable[e.Tag]:
			r.fail(e, "is given twice")
		default:
			read(e)
		}
		seen[e.Tag] = true
	}
}

func (r *reader) within(known parts) func(*etree.Element) {
	return func(e *etree.Element) { r.children(e, known) }
}

func (*reader) text(into *string) func(*etree.Element) {
	return func(e *etree.Element) { *into = soap.Text(e) }
}

func (r *reader) flag(into *bool) func(*etree.Element) {
	return func(e *etree.Element) {
		word := strings.ToLower(soap.Text(e))
		if *into = soap.True(word) || word == "yes"; !*into && word != "false" && word != "0" && word != "no" {
			r.fail(e, "is %.40q, and must be true or false", word)
		}
	}
}

func (r *reader) number(into *int64) func(*etree.Element) {
	return func(e *etree.Element) {
		value, err := strconv.ParseFloat(cmp.Or(soap.Text(e), "0"), 64)
		if *into = int64(value); err != nil || value < 0 || value > 1<<53 || value != math.Trunc(value) {
			r.fail(e, "is %.40q, and must be a whole number", soap.Text(e))
		}
	}
}

// seconds also takes a duration such as PT10M, which ARC's client writes in places.
func (r *reader) seconds(into *int64) func(*etree.Element) {
	return func(e *etree.Element) {
		if !strings.HasPrefix(soap.Text(e), "P") {
			r.number(into)(e)
		} else if *into, _ = Seconds(soap.Text(e), 1); *into == 0 {
			r.fail(e, "is %.40q, and must be a number of seconds", soap.Text(e))
		}
	}
}

func (r *reader) application(e *etree.Element) {
	r.children(e, parts{
		"Executable": r.within(parts{
			"Path": r.text(&r.Executable), "FailIfExitCodeNotEqualTo": r.only("0"),
			"Argument": func(e *etree.Element) { r.Arguments = append(r.Arguments, e.Text()) },
		}),
		"Input": r.text(&r.Stdin), "Output": r.text(&r.Stdout), "Error": r.text(&r.Stderr),
		"Environment": func(e *etree.Element) {
			var v Variable
			r.children(e, parts{"Name": r.text(&v.Name), "Value": func(e *etree.Element) { v.Value = e.Text() }})
			r.Environment = append(r.Environment, v)
		},
		"LoggingDirectory": r.text(&r.LogDirectory), "WipeTime": r.seconds(&r.Lifetime), "DryRun": r.flag(&r.DryRun),
		"Rerun": func(e *etree.Element) {
			r.Reruns = new(int64)
			r.number(r.Reruns)(e)
		},
		"Priority": r.number(&r.Priority), "Notification": nil, "RemoteLogging": nil,
	})
}

// only refuses an element with any other value.
func (r *reader) only(value string) func(*etree.Element) {
	return func(e *etree.Element) {
		if !strings.EqualFold(soap.Text(e), value) {
			r.refuse(e, fmt.Sprintf("is %.40q, and only %s is supported", soap.Text(e), value))
		}
	}
}

func (r *reader) resources(e *etree.Element) {
	var cpuTimeEach int64
	r.children(e, parts{
		"RuntimeEnvironment": r.runtime, "RunTimeEnvironment": r.runtime, // the second is HTCondor's spelling
		"Platform": r.text(&r.Platform), "QueueName": r.text(&r.Queue), "NodeAccess": r.only("outbound"),
		"IndividualPhysicalMemory": r.number(&r.Memory), "DiskSpaceRequirement": r.number(&r.Disk),
		"WallTime": r.seconds(&r.WallTime), "TotalCPUTime": r.seconds(&r.CPUTime), "IndividualCPUTime": r.seconds(&cpuTimeEach),
		"SlotRequirement": r.within(parts{
			"NumberOfSlots": r.number(&r.Slots), "SlotsPerHost": r.number(&r.SlotsPerHost), "ExclusiveExecution": r.flag(&r.Exclusive),
		}),
		"GPUs": r.number(&r.GPUs),
	})
	r.CPUTime = cmp.Or(r.CPUTime, min(cpuTimeEach, math.MaxInt32)*min(max(r.Slots, 1), math.MaxInt32))
}

func (r *reader) runtime(e *etree.Element) {
	var runtime Runtime
	var version string
	r.children(e, parts{
		"Name": r.text(&runtime.Name), "Version": r.text(&version),
		"Option": func(e *etree.Element) { runtime.Options = append(runtime.Options, e.Text()) },
	})
	// ADL would admit later versions, but arcsub writes xRSL's = this way too.
	if runtime.AtLeast = soap.True(e.SelectAttrValue("atLeast", "")); version != "" {
		runtime.Name += "-" + version
	}
	if !soap.True(e.SelectAttrValue("optional", "")) {
		r.Runtimes = append(r.Runtimes, runtime)
	}
}

func (r *reader) staging(e *etree.Element) {
	r.children(e, parts{
		"DelegationID": r.text(&r.Delegation), "ClientDataPush": r.only("false"),
		"InputFile": func(e *etree.Element) {
			var file File
			r.children(e, parts{"Name": r.text(&file.Name), "IsExecutable": r.flag(&file.Executable), "Source": func(e *etree.Element) {
				if file.URL == "" { // the others are copies of the same
					r.location(e, &file)
				}
			}})
			r.Inputs = append(r.Inputs, file)
		},
		"OutputFile": func(e *etree.Element) {
			var name string
			var targets []File
			r.children(e, parts{"Name": r.text(&name), "Target": func(e *etree.Element) {
				targets = append(targets, File{})
				r.location(e, &targets[len(targets)-1])
			}})
			if len(targets) == 0 {
				targets = []File{{}}
			}
			for _, file := range targets {
				file.Name = name
				r.Outputs = append(r.Outputs, file)
			}
		},
	})
}

func (r *reader) location(e *etree.Element, file *File) {
	var ifFailed, ifCancelled bool
	options := map[string]string{}
	r.children(e, parts{
		"URI": r.text(&file.URL), "Mandatory": nil, "CreationFlag": r.only("overwrite"),
		"DelegationID": func(e *etree.Element) { r.Delegation = cmp.Or(r.Delegation, soap.Text(e)) },
		"UseIfFailure": r.flag(&ifFailed), "UseIfCancel": r.flag(&ifCancelled), "UseIfSuccess": r.only("true"),
		"Option": func(e *etree.Element) {
			options[strings.ToLower(soap.Text(e.SelectElement("Name")))] = soap.Text(e.SelectElement("Value"))
		},
	})
	file.SetURL(file.URL)
	for name, value := range options {
		file.SetOption(name + "=" + value)
	}
	file.EvenIfFailed = file.EvenIfFailed || ifFailed || ifCancelled
}
