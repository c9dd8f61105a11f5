// Package jdd reads and writes the job description documents of WS-GRAM, and holds that protocol's namespaces.
package jdd

import (
	"github.com/beevik/etree"

	"gridgate/soap"
	"gridgate/soap/wsrf"
)

// Edition is the namespaces of one release of the Globus Toolkit.
type Edition struct {
	Job, Description, Types, Faults, Exec, Multi, RFT soap.Namespace
	WSRF                                              *wsrf.Generation
}

// The editions.
var (
	GT40 = edition("2004/10/gram/job", "2004/10/rft", wsrf.Draft)
	GT42 = edition("2008/03/gram/job", "2008/04/rft", wsrf.Standard)
)

func edition(job, rft string, generation *wsrf.Generation) *Edition {
	in := func(prefix, path string) soap.Namespace {
		return soap.Namespace{Prefix: prefix, URI: "http://www.globus.org/namespaces/" + path}
	}
	return &Edition{
		Job: in("job", job), Description: in("desc", job+"/description"), Types: in("types", job+"/types"),
		Faults: in("faults", job+"/faults"), Exec: in("exec", job+"/exec"), Multi: in("multi", job+"/multi"),
		RFT: in("rft", rft), WSRF: generation,
	}
}

// Job is a description. Its texts still hold ${VARIABLES}, and a zero field was left out.
type Job struct {
	Factory wsrf.Reference
	// Credential is the job's delegated credential, or failing that the one for staging.
	Credential wsrf.Reference

	LocalUserID, HoldState           string
	Executable, Directory            string
	Arguments, LibraryPaths          []string
	Environment                      []Variable
	Stdin, Stdout, Stderr            string
	Count, HostCount                 int64
	Project, Queue, JobType          string
	MaxTime, MaxWallTime, MaxCPUTime int64 // minutes
	MaxMemory, MinMemory             int64 // megabytes for each process

	StageIn, StageOut []Transfer
	CleanUp           []string
	Extensions        []*etree.Element
}

// Variable is one of a job's environment.
type Variable struct{ Name, Value string }

// Transfer is a copy between two URLs.
type Transfer struct{ Source, Destination string }

// Error is a fault in a document.
type Error struct {
	// Element is the local name of the element at fault.
	Element, Problem string
}

func (e *Error) Error() string { return e.Element + " " + e.Problem }

// simple is an element that holds one text or one number.
type simple struct {
	name   string
	text   *string
	number *int64
}

// simples lists them in the schema's order, from executable on. One with no target stands for a repeated element.
func (j *Job) simples() []simple {
	return []simple{
		{name: "executable", text: &j.Executable}, {name: "directory", text: &j.Directory}, {name: "argument"}, {name: "environment"},
		{name: "stdin", text: &j.Stdin}, {name: "stdout", text: &j.Stdout}, {name: "stderr", text: &j.Stderr},
		{name: "count", number: &j.Count}, {name: "libraryPath"}, {name: "hostCount", number: &j.HostCount},
		{name: "project", text: &j.Project}, {name: "queue", text: &j.Queue},
		{name: "maxTime", number: &j.MaxTime}, {name: "maxWallTime", number: &j.MaxWallTime}, {name: "maxCpuTime", number: &j.MaxCPUTime},
		{name: "maxMemory", number: &j.MaxMemory}, {name: "minMemory", number: &j.MinMemory}, {name: "jobType", text: &j.JobType},
	}
}
