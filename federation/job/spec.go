// Package job is the one job model in which every description language and every backend meet.
package job

import "time"

// Spec says what to run and what it needs, in no protocol's terms. A zero field leaves the choice to
// the site. Paths, arguments, variables and file: URLs may hold the markers HomeDir and SessionDir.
type Spec struct {
	Name    string `json:"name,omitempty"`
	Project string `json:"project,omitempty"`

	// Application names a program that the site resolves. It counts only without an Executable.
	Application        string `json:"application,omitempty"`
	ApplicationVersion string `json:"application_version,omitempty"`
	// Executable is a path, or a bare name looked for in the working directory and then on PATH.
	// With neither it nor Application, the job only moves files.
	Executable  string            `json:"executable,omitempty"`
	Arguments   []string          `json:"arguments,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`

	Runtimes []Runtime `json:"runtimes,omitempty"`

	// Directory is the working directory. A relative one starts at HomeDir and is made if missing.
	Directory string `json:"directory,omitempty"`
	// StartInHome makes HomeDir the account's own home, where it has one that the backend shares.
	StartInHome bool `json:"start_in_home,omitempty"`
	// Scratch is a directory made before the job and removed after it. A relative one starts at HomeDir.
	Scratch string `json:"scratch,omitempty"`

	// Stdin, Stdout and Stderr are paths from the working directory. Empty means /dev/null.
	Stdin  string `json:"stdin,omitempty"`
	Stdout string `json:"stdout,omitempty"`
	Stderr string `json:"stderr,omitempty"`
	// AppendOutput keeps what Stdout and Stderr already hold.
	AppendOutput bool `json:"append_output,omitempty"`

	// Slots counts the CPUs of the whole job. Zero means one.
	Slots  int    `json:"slots,omitempty"`
	Launch Launch `json:"launch,omitempty"`
	// Processes counts the copies or MPI ranks. Zero means one for each slot.
	Processes    int  `json:"processes,omitempty"`
	Hosts        int  `json:"hosts,omitempty"`
	SlotsPerHost int  `json:"slots_per_host,omitempty"`
	Exclusive    bool `json:"exclusive,omitempty"`
	// GPUs counts those of the whole job.
	GPUs int `json:"gpus,omitempty"`

	WallTime Seconds `json:"wall_time_s,omitempty"`
	// CPUTime limits each process.
	CPUTime Seconds `json:"cpu_time_s,omitempty"`
	// MemoryBytes and DiskBytes are what the whole job needs.
	MemoryBytes int64            `json:"memory_bytes,omitempty"`
	DiskBytes   int64            `json:"disk_bytes,omitempty"`
	Limits      map[Limit]uint64 `json:"limits,omitempty"`
	// OS and Architecture take JSDL's names, such as LINUX and x86_64.
	OS           string `json:"os,omitempty"`
	Architecture string `json:"architecture,omitempty"`

	// Queues lists the backends that may run the job, by name or by a pattern with *.
	// Empty, or AnyQueue among them, means any.
	Queues []string `json:"queues,omitempty"`
	// Account and Group are requests, refused unless the identity's mapping agrees.
	Account string `json:"account,omitempty"`
	Group   string `json:"group,omitempty"`
	// NotRerunnable forbids a second attempt after one that may have started.
	NotRerunnable bool `json:"not_rerunnable,omitempty"`

	StageIn  []Transfer `json:"stage_in,omitempty"`
	StageOut []Transfer `json:"stage_out,omitempty"`
	// CleanUp lists paths to remove once the output is delivered.
	CleanUp []string `json:"clean_up,omitempty"`

	Wishes  Wishes   `json:"wishes,omitzero"`
	Sweep   *Sweep   `json:"sweep,omitempty"`
	GridWay *GridWay `json:"gridway,omitempty"`
}

// GridWay is what a job from a GridWay says beside the rest, in GridWay's own terms.
type GridWay struct {
	Requirements string `json:"requirements,omitempty"`
	Rank         string `json:"rank,omitempty"`
	// These are names in the working directory, where GridWay itself puts and fetches them.
	InputFiles   []string `json:"input_files,omitempty"`
	OutputFiles  []string `json:"output_files,omitempty"`
	RestartFiles []string `json:"restart_files,omitempty"`
}

// AnyQueue is the queue that stands for the whole federation.
const AnyQueue = "default"

// Seconds is a length of time in whole seconds.
type Seconds int64

// Duration converts s for the time package.
func (s Seconds) Duration() time.Duration { return time.Duration(s) * time.Second }

// Launch says how a job's processes are started.
type Launch string

// The ways to start a job.
const (
	LaunchSingle   Launch = ""         // one process, whatever the slots
	LaunchMultiple Launch = "multiple" // independent copies that share the standard streams
	LaunchMPI      Launch = "mpi"      // through the backend's MPI launcher
)

// Limit names a per-process resource limit.
type Limit string

// The limits that a job can set. Sizes are in bytes.
const (
	LimitFileSize      Limit = "file_size"
	LimitCoreSize      Limit = "core_size"
	LimitDataSize      Limit = "data_size"
	LimitLockedMemory  Limit = "locked_memory"
	LimitStackSize     Limit = "stack_size"
	LimitVirtualMemory Limit = "virtual_memory"
	LimitOpenFiles     Limit = "open_files"
	LimitProcesses     Limit = "processes"
)

// Transfer moves one file between the job and a URL.
type Transfer struct {
	// Path is the job's end, from the working directory.
	Path string `json:"path"`
	// URL is the other end. Empty means that the client uploads an input, or fetches an output, itself.
	URL string `json:"url,omitempty"`
	// SentAs is for a sweep's uploaded input that differs between members: it is the client's name for the file.
	// See UploadName.
	SentAs string `json:"sent_as,omitempty"`
	// Creation applies to the end that is written.
	Creation Creation `json:"creation,omitempty"`
	// GASS says that an https URL is the owner's own GASS server, reached with the delegated proxy,
	// or that an http one is a GASS server.
	GASS bool `json:"gass,omitempty"`
	// Live sends an output piece by piece while the job runs.
	Live bool `json:"live,omitempty"`
	// Executable gives an input its execute bit.
	Executable bool `json:"executable,omitempty"`
	// Checksum is what an input must have, as KIND:VALUE.
	Checksum string `json:"checksum,omitempty"`
	// Uncached fetches an input afresh, and keeps it out of the cache.
	Uncached bool `json:"uncached,omitempty"`
	// IfSuccessful delivers an output only if the program exits 0.
	IfSuccessful bool `json:"if_successful,omitempty"`
	// List says that an output names more outputs, one a line, as PATH [URL]. Those over https get its token.
	List bool `json:"list,omitempty"`
	// Optional says that an output which the job did not write is no failure.
	Optional bool `json:"optional,omitempty"`
	// Login opens the URL. The gateway keeps it encrypted, apart from the job.
	Login *Login `json:"-"`
}

// Extent is the path that holds all that an output needs. What a list names is known only once the job has
// ended, so for one that is the whole working directory.
func (t Transfer) Extent() string {
	if t.List {
		return "./"
	}
	return t.Path
}

// Login is a user name and password for a transfer, or a bearer token for one over HTTPS.
type Login struct {
	User, Password string
	Token          string `json:",omitempty"`
}

// Creation says what a transfer does with a file that already exists.
type Creation string

// The creation flags.
const (
	Overwrite     Creation = ""
	Append        Creation = "append"
	DontOverwrite Creation = "dont_overwrite" // the transfer fails, and the file stays as it was
)

// SlotCount is the number of slots that the job takes.
func (s *Spec) SlotCount() int { return max(s.Slots, 1) }

// ProcessCount is the number of copies or MPI ranks to start.
func (s *Spec) ProcessCount() int {
	switch {
	case s.Launch == LaunchSingle:
		return 1
	case s.Processes > 0:
		return s.Processes
	}
	return s.SlotCount()
}

// RunsProgram reports whether the job needs a backend, rather than only moving files.
func (s *Spec) RunsProgram() bool { return s.Executable != "" || s.Application != "" }
