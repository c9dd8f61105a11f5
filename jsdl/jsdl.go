// Package jsdl reads and writes JSDL 1.0, with its POSIX, HPC Profile and SPMD applications and its staging
// credentials. It reads documents as people write them, which is often not as the schema says.
package jsdl

import "gridgate/soap"

// Namespace is that of JSDL's core.
var Namespace = soap.Namespace{Prefix: "jsdl", URI: "http://schemas.ggf.org/jsdl/2005/11/jsdl"}

var (
	posix      = soap.Namespace{Prefix: "posix", URI: "http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"}
	spmd       = soap.Namespace{Prefix: "spmd", URI: "http://schemas.ogf.org/jsdl/2007/02/jsdl-spmd"}
	credential = soap.Namespace{Prefix: "ac", URI: "http://schemas.ogf.org/hpcp/2007/11/ac"}
	gg         = soap.Gridgate
)

// Definition is a JobDefinition, less its descriptions and annotations.
type Definition struct {
	Name     string
	Projects []string

	Application Application
	Resources   Resources
	Staging     []Staging
	Extensions  Extensions

	// Sweeps make it many jobs, in which words of its texts are replaced. Defaults is what each word stands for
	// where no Sweep sets it.
	Sweeps   []Sweep
	Defaults map[string]string

	// Unknown names the elements that Read did not take in, each with its parent: Resources/GPUCount.
	// A consumer that goes on regardless may run a different job from the one described.
	Unknown []string
}

// Application is what the three kinds of application element say between them.
type Application struct {
	Name, Version string

	Executable           Value
	Arguments            []Value
	Input, Output, Error Value
	WorkingDirectory     Value
	Environment          []Variable
	Limits               map[Limit]uint64
	UserName, GroupName  string
	// Parallel is nil but for an SPMD application.
	Parallel *Parallel
}

// Value is a text, or a path from the mount point of a file system.
type Value struct{ Text, FileSystem string }

// Variable is an environment variable.
type Variable struct {
	Name string
	Value
}

// Parallel is the layout of an SPMD application. A zero count means as many as the resources allow.
type Parallel struct {
	Variation                                      string
	Processes, ProcessesPerHost, ThreadsPerProcess uint64
}

// VariationMPI is the SPMD variation for any MPI.
const VariationMPI = "http://www.ogf.org/jsdl/2007/02/jsdl-spmd/MPI"

// Limit is the element name of a POSIX limit.
type Limit string

// The limits. Times are in seconds and sizes in bytes.
const (
	WallTimeLimit        Limit = "WallTimeLimit"
	FileSizeLimit        Limit = "FileSizeLimit"
	CoreDumpLimit        Limit = "CoreDumpLimit"
	DataSegmentLimit     Limit = "DataSegmentLimit"
	LockedMemoryLimit    Limit = "LockedMemoryLimit"
	MemoryLimit          Limit = "MemoryLimit"
	OpenDescriptorsLimit Limit = "OpenDescriptorsLimit"
	PipeSizeLimit        Limit = "PipeSizeLimit"
	StackSizeLimit       Limit = "StackSizeLimit"
	CPUTimeLimit         Limit = "CPUTimeLimit"
	ProcessCountLimit    Limit = "ProcessCountLimit"
	VirtualMemoryLimit   Limit = "VirtualMemoryLimit"
	ThreadCountLimit     Limit = "ThreadCountLimit"
)

// limits is in the schema's order.
var limits = []Limit{
	WallTimeLimit, FileSizeLimit, CoreDumpLimit, DataSegmentLimit, LockedMemoryLimit, MemoryLimit, OpenDescriptorsLimit,
	PipeSizeLimit, StackSizeLimit, CPUTimeLimit, ProcessCountLimit, VirtualMemoryLimit, ThreadCountLimit,
}

// Resources is what a job asks of its hosts.
type Resources struct {
	CandidateHosts []string
	FileSystems    []FileSystem
	Exclusive      bool
	OS, OSVersion  string
	Architecture   string
	Amounts        map[Amount]Range
}

// FileSystem declares a name to which paths can refer.
type FileSystem struct {
	Name, Type, MountPoint string
	DiskSpace              Range
}

// Amount is the element name of a resource that is given as a range.
type Amount string

// The amounts. An individual one is for each host, and a total one for the whole job.
const (
	IndividualCPUSpeed         Amount = "IndividualCPUSpeed"
	IndividualCPUTime          Amount = "IndividualCPUTime"
	IndividualCPUCount         Amount = "IndividualCPUCount"
	IndividualNetworkBandwidth Amount = "IndividualNetworkBandwidth"
	IndividualPhysicalMemory   Amount = "IndividualPhysicalMemory"
	IndividualVirtualMemory    Amount = "IndividualVirtualMemory"
	IndividualDiskSpace        Amount = "IndividualDiskSpace"
	TotalCPUTime               Amount = "TotalCPUTime"
	TotalCPUCount              Amount = "TotalCPUCount"
	TotalPhysicalMemory        Amount = "TotalPhysicalMemory"
	TotalVirtualMemory         Amount = "TotalVirtualMemory"
	TotalDiskSpace             Amount = "TotalDiskSpace"
	TotalResourceCount         Amount = "TotalResourceCount"
)

// amounts is in the schema's order.
var amounts = []Amount{
	IndividualCPUSpeed, IndividualCPUTime, IndividualCPUCount, IndividualNetworkBandwidth, IndividualPhysicalMemory,
	IndividualVirtualMemory, IndividualDiskSpace, TotalCPUTime, TotalCPUCount, TotalPhysicalMemory, TotalVirtualMemory,
	TotalDiskSpace, TotalResourceCount,
}

// Staging is one DataStaging element.
type Staging struct {
	File                Value
	Creation            CreationFlag
	DeleteOnTermination bool
	// Source and Target are nil where the element is absent.
	Source, Target *Location
	Login          *soap.UsernameToken

	// Executable, GASS and Live are gridgate's extensions. Executable is nil where the document is silent.
	Executable *bool
	GASS, Live bool
	// So are these.
	Checksum                           string
	Uncached, IfSuccessful, OutputList bool
}

// Location is a Source or a Target. Its URI may be empty.
type Location struct{ URI string }

// CreationFlag says what a transfer does with a file that exists.
type CreationFlag string

// The creation flags. A document that gives none means Overwrite.
const (
	Overwrite     CreationFlag = "overwrite"
	Append        CreationFlag = "append"
	DontOverwrite CreationFlag = "dontOverwrite"
)

// Extensions holds gridgate's own children of JobDescription.
type Extensions struct {
	Launch        string
	Processes     uint64
	GPUs          uint64
	Scratch       Value
	StartInHome   bool
	AppendOutput  bool
	NotRerunnable bool
	// Requirements and Rank are GridWay's expressions.
	Requirements, Rank string
	Runtimes           []Runtime
	// Wishes holds the name and the text of each other one.
	Wishes [][2]string
}

// Runtime is a runtime environment that a job needs.
type Runtime struct {
	Name    string
	AtLeast bool
	Options []string
}

// Error is a fault in a document.
type Error struct {
	// Element is the local name of the element at fault.
	Element string
	Problem string
	// Unsupported says that it is sound, but asks for what is not offered.
	Unsupported bool
}

func (e *Error) Error() string { return e.Element + " " + e.Problem }
