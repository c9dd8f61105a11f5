// Package adl reads and writes the Activity Description Language of EMI, as NorduGrid's ARC uses it. ARC's other
// language, xRSL, says the same things.
package adl

import "gridgate/soap"

// The namespaces of ADL, and of NorduGrid's extensions.
var (
	Namespace = soap.Namespace{Prefix: "adl", URI: "http://www.eu-emi.eu/es/2010/12/adl"}
	norduGrid = soap.Namespace{Prefix: "ng", URI: "http://www.nordugrid.org/es/2011/12/nordugrid-adl"}
)

// Description is one job. A zero field was left out. Times are in seconds, and sizes in bytes.
type Description struct {
	Name                  string
	Executable            string
	Arguments             []string
	Stdin, Stdout, Stderr string
	Environment           []Variable
	LogDirectory          string
	// Reruns is how often the job may be restarted. Nil leaves it to the site.
	Reruns *int64
	// Lifetime is how long its files are to be kept once it has ended.
	Lifetime int64
	DryRun   bool
	// Priority is from 1 to 100.
	Priority int64
	// Wishes holds the name and the text of each of gridgate's words on placement.
	Wishes [][2]string

	Runtimes            []Runtime
	Platform, Queue     string
	Slots, SlotsPerHost int64
	Exclusive           bool
	// Memory is for each slot, and CPUTime for the whole job.
	Memory, Disk      int64
	WallTime, CPUTime int64
	GPUs              int64

	Inputs, Outputs []File
	Delegation      string
}

// Variable is one of a job's environment.
type Variable struct{ Name, Value string }

// Runtime is a runtime environment that a job needs.
type Runtime struct {
	// Name includes any version, as in APPS/BLAST-2.16.
	Name string
	// AtLeast admits later versions too.
	AtLeast bool
	Options []string
}

// File is an input or an output.
type File struct {
	Name string
	// URL is empty for a file that the client carries.
	URL string
	// Options are ARC's for the URL, such as cache=no.
	Options    map[string]string
	Executable bool
	// EvenIfFailed delivers an output of a job that fails, or exits with a code other than 0.
	EvenIfFailed bool
}

// Error is a fault in a description.
type Error struct {
	// Element is the name of the element or attribute at fault.
	Element, Problem string
	// Unsupported says that it is sound, but asks for what is not offered.
	Unsupported bool
}

func (e *Error) Error() string { return e.Element + " " + e.Problem }
