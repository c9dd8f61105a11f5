package jsdl

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// escapedAttribute, on JobDescription, says that every text in the document is percent-encoded.
const escapedAttribute = "escaped"

// Write makes a JobDefinition element that Read turns back into d. Where a text holds bytes that XML cannot
// carry, or white space that a reader would trim, it escapes the document in a way that only gridgate reads,
// and says so.
func Write(d *Definition) (root *etree.Element, escaped bool) {
	w := writer{words: wordsOf(d), defaults: d.Defaults}
	if root = w.definition(d); w.needsEscapes {
		w.escaping = true
		root = w.definition(d)
	}
	return root, w.escaping
}

type writer struct {
	needsEscapes, escaping bool
	// words finds those of a sweep, and is nil without one. places is where each was written.
	words    *regexp.Regexp
	defaults map[string]string
	places   map[string][]place
}

func (w *writer) definition(d *Definition) *etree.Element {
	root := Namespace.New("JobDefinition")
	w.places = map[string][]place{}
	description := Namespace.Add(root, "JobDescription")
	if w.escaping {
		gg.SetAttr(description, escapedAttribute, "true")
	}
	section(description, Namespace, "JobIdentification", func(e *etree.Element) {
		w.text(e, Namespace, "JobName", d.Name)
		for _, project := range d.Projects {
			w.text(e, Namespace, "JobProject", project)
		}
	})
	section(description, Namespace, "Application", func(e *etree.Element) { w.application(e, &d.Application) })
	section(description, Namespace, "Resources", func(e *etree.Element) { w.resources(e, &d.Resources) })
	for _, staging := range d.Staging {
		w.staging(Namespace.Add(description, "DataStaging"), staging)
	}
	w.text(description, gg, "Launch", d.Extensions.Launch)
	writeCount(description, gg, "Processes", d.Extensions.Processes)
	writeCount(description, gg, "GPUs", d.Extensions.GPUs)
	w.path(description, gg, "Scratch", d.Extensions.Scratch)
	writeFlag(description, gg, "StartInHome", d.Extensions.StartInHome)
	writeFlag(description, gg, "AppendOutput", d.Extensions.AppendOutput)
	writeFlag(description, gg, "NotRerunnable", d.Extensions.NotRerunnable)
	w.text(description, gg, "GridWayRequirements", d.Extensions.Requirements)
	w.text(description, gg, "GridWayRank", d.Extensions.Rank)
	for _, runtime := range d.Extensions.Runtimes {
		e := gg.Add(description, "RuntimeEnvironment")
		w.text(e, gg, "Name", runtime.Name)
		writeFlag(e, gg, "AtLeast", runtime.AtLeast)
		for _, option := range runtime.Options {
			w.text(e, gg, "Option", option)
		}
	}
	for _, wish := range d.Extensions.Wishes {
		w.text(description, gg, wish[0], wish[1])
	}
	w.sweeps(root, root, d.Sweeps)
	return root
}

func (w *writer) application(parent *etree.Element, app *Application) {
	w.text(parent, Namespace, "ApplicationName", app.Name)
	w.text(parent, Namespace, "ApplicationVersion", app.Version)
	if app.Parallel == nil {
		section(parent, posix, "POSIXApplication", func(e *etree.Element) {
			w.program(e, app)
			writeLimits(e, app.Limits)
			w.text(e, posix, "UserName", app.UserName)
			w.text(e, posix, "GroupName", app.GroupName)
		})
		return
	}
	e := spmd.Add(parent, "SPMDApplication")
	posix.Declare(e)
	w.program(e, app)
	w.text(e, posix, "UserName", app.UserName)
	if writeCount(e, spmd, "NumberOfProcesses", app.Parallel.Processes); app.Parallel.Processes == 0 {
		processes := spmd.Add(e, "NumberOfProcesses")
		soap.Instance.SetAttr(processes, "nil", "true")
		processes.CreateAttr("actualtotalcpucount", "true")
	}
	writeCount(e, spmd, "ProcessesPerHost", app.Parallel.ProcessesPerHost)
	writeCount(e, spmd, "ThreadsPerProcess", app.Parallel.ThreadsPerProcess)
	w.text(e, spmd, "SPMDVariation", app.Parallel.Variation)
	// SPMD has no limits or group of its own, but ends with room for foreign elements.
	writeLimits(e, app.Limits)
	w.text(e, posix, "GroupName", app.GroupName)
}

func (w *writer) program(e *etree.Element, app *Application) {
	w.path(e, posix, "Executable", app.Executable)
	for _, argument := range app.Arguments {
		w.value(posix.Add(e, "Argument"), argument, argument.FileSystem != "")
	}
	w.path(e, posix, "Input", app.Input)
	w.path(e, posix, "Output", app.Output)
	w.path(e, posix, "Error", app.Error)
	w.path(e, posix, "WorkingDirectory", app.WorkingDirectory)
	for _, variable := range app.Environment {
		child := posix.Add(e, "Environment")
		child.CreateAttr("name", w.encode(variable.Name, true))
		w.value(child, variable.Value, variable.FileSystem != "")
	}
}

func writeLimits(e *etree.Element, given map[Limit]uint64) {
	for _, limit := range limits {
		if value, set := given[limit]; set {
			posix.AddText(e, string(limit), strconv.FormatUint(value, 10))
		}
	}
}

func (w *writer) resources(e *etree.Element, resources *Resources) {
	section(e, Namespace, "CandidateHosts", func(hosts *etree.Element) {
		for _, host := range resources.CandidateHosts {
			w.text(hosts, Namespace, "HostName", host)
		}
	})
	for _, system := range resources.FileSystems {
		declared := Namespace.Add(e, "FileSystem")
		declared.CreateAttr("name", system.Name)
		w.text(declared, Namespace, "FileSystemType", system.Type)
		w.text(declared, Namespace, "MountPoint", system.MountPoint)
		writeRange(declared, "DiskSpace", system.DiskSpace)
	}
	writeFlag(e, Namespace, "ExclusiveExecution", resources.Exclusive)
	section(e, Namespace, "OperatingSystem", func(system *etree.Element) {
		section(system, Namespace, "OperatingSystemType", func(kind *etree.Element) {
			w.text(kind, Namespace, "OperatingSystemName", resources.OS)
		})
		w.text(system, Namespace, "OperatingSystemVersion", resources.OSVersion)
	})
	section(e, Namespace, "CPUArchitecture", func(architecture *etree.Element) {
		w.text(architecture, Namespace, "CPUArchitectureName", resources.Architecture)
	})
	for _, amount := range amounts {
		writeRange(e, string(amount), resources.Amounts[amount])
	}
}

func (w *writer) staging(e *etree.Element, staging Staging) {
	w.text(e, Namespace, "FileName", staging.File.Text)
	w.text(e, Namespace, "FilesystemName", staging.File.FileSystem)
	w.text(e, Namespace, "CreationFlag", string(staging.Creation))
	writeFlag(e, Namespace, "DeleteOnTermination", staging.DeleteOnTermination)
	if staging.Source != nil {
		w.text(Namespace.Add(e, "Source"), Namespace, "URI", staging.Source.URI)
	}
	if staging.Target != nil {
		w.text(Namespace.Add(e, "Target"), Namespace, "URI", staging.Target.URI)
	}
	if login := staging.Login; login != nil {
		token := soap.UsernameToken{Username: w.encode(login.Username, true), Password: w.encode(login.Password, false)}
		token.AddTo(credential.Add(e, "Credential"))
	}
	if staging.Executable != nil {
		gg.AddText(e, "IsExecutable", strconv.FormatBool(*staging.Executable))
	}
	writeFlag(e, gg, "GASS", staging.GASS)
	writeFlag(e, gg, "Live", staging.Live)
	w.text(e, gg, "Checksum", staging.Checksum)
	writeFlag(e, gg, "Uncached", staging.Uncached)
	writeFlag(e, gg, "IfSuccessful", staging.IfSuccessful)
	writeFlag(e, gg, "OutputList", staging.OutputList)
}

// section adds an element, unless fill leaves it empty.
func section(parent *etree.Element, namespace soap.Namespace, tag string, fill func(*etree.Element)) {
	e := namespace.Add(parent, tag)
	if fill(e); len(e.Child) == 0 {
		parent.RemoveChild(e)
	}
}

func writeFlag(parent *etree.Element, namespace soap.Namespace, tag string, set bool) {
	if set {
		namespace.AddText(parent, tag, "true")
	}
}

func writeCount(parent *etree.Element, namespace soap.Namespace, tag string, count uint64) {
	if count > 0 {
		namespace.AddText(parent, tag, strconv.FormatUint(count, 10))
	}
}

func (w *writer) text(parent *etree.Element, namespace soap.Namespace, tag, text string) {
	w.path(parent, namespace, tag, Value{Text: text})
}

func (w *writer) path(parent *etree.Element, namespace soap.Namespace, tag string, value Value) {
	if value != (Value{}) {
		w.value(namespace.Add(parent, tag), value, true)
	}
}

func (w *writer) value(e *etree.Element, value Value, trimmed bool) {
	if value.FileSystem != "" {
		e.CreateAttr("filesystemName", value.FileSystem)
	}
	if w.words != nil && isSweepable(e) {
		w.sweptText(e, value.Text, trimmed)
	} else {
		e.SetText(w.encode(value.Text, trimmed))
	}
}

// encode prepares a text for the document. trimmed says that a reader drops the white space around it.
func (w *writer) encode(text string, trimmed bool) string {
	return w.encodePart(text, trimmed, trimmed)
}

func (w *writer) encodePart(text string, startTrimmed, endTrimmed bool) string {
	var out strings.Builder
	for at := 0; at < len(text); {
		char, size := utf8.DecodeRuneInString(text[at:])
		trimmed := at == 0 && startTrimmed || at+size == len(text) && endTrimmed
		lost := !fitsXML(char, size) || trimmed && unicode.IsSpace(char)
		w.needsEscapes = w.needsEscapes || lost
		for _, b := range []byte(text[at : at+size]) {
			if w.escaping && (lost || char == '%') {
				fmt.Fprintf(&out, "%%%02X", b)
			} else {
				out.WriteByte(b)
			}
		}
		at += size
	}
	return out.String()
}

func fitsXML(char rune, size int) bool {
	if char < ' ' {
		return char == '\t' || char == '\n' || char == '\r'
	}
	return char != 0xFFFE && char != 0xFFFF && (char != utf8.RuneError || size > 1)
}
