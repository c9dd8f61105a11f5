// Package shepherd is the process that stays with one job at a time on the gateway's host. It claims the attempt's
// token, starts the program, keeps its time limit, and records how it ended. It needs no gateway, which is
// why jobs outlive one.
//
// A shepherd leaves two files in the job's control folder. TOKEN.sock is the claim, and a socket on which
// it sends each Report as a line of JSON and takes each job.Action as a line. TOKEN.exit is its last Report,
// and is written before the socket closes.
// An upgraded gateway meets the shepherds of earlier releases, so these may only gain fields.
package shepherd

import (
	"path/filepath"
	"time"

	"gridgate/federation/adapters/internal/confine"
	"gridgate/federation/job"
)

// Name is the program name under which the gateway's binary plays a shepherd. Its standard input is a socket, on which it
// reads a Plan and sends each Report, and then waits for another Plan. An empty line says that another shepherd has the claim.
const Name = "gridgate-shepherd"

// Plan is all that a shepherd needs to know.
type Plan struct {
	Control, Token string

	// Executable is a path from Directory, or a bare name looked for there and then on the job's PATH.
	Executable string
	Arguments  []string
	// Launcher is a command that is put before the executable.
	Launcher  []string
	Env       []string
	Directory string
	Copies    int
	// Stdin, Stdout and Stderr are absolute, or empty for /dev/null. Folders for the last two are made if
	// they lie in Session.
	Stdin, Stdout, Stderr string
	Session               string
	AppendOutput          bool

	WallTime, CPUTime time.Duration
	Limits            map[job.Limit]uint64

	Allowance job.Allowance
	Backstops confine.Backstops
	// Cgroup is the job's own, if it has one. The shepherd then sends an empty line, and waits for the way in.
	Cgroup string
}

// Report is the job's state as its shepherd knows it.
type Report struct {
	// State is Running, Suspended, or Finished however it went.
	State    job.State  `json:"state"`
	PID      int        `json:"pid,omitempty"`
	ExitCode *int       `json:"exit_code,omitempty"`
	Signal   int        `json:"signal,omitempty"`
	Failure  *job.Error `json:"failure,omitempty"`
	// Used comes with the last report of a program that ran.
	Used job.Consumption `json:"used,omitzero"`
	// Unclaimed marks the failure to take a claim, which says nothing of what another shepherd does.
	Unclaimed bool `json:"unclaimed,omitempty"`
}

// Socket is the path of an attempt's claim.
func Socket(control, token string) string { return filepath.Join(control, token+".sock") }

// ExitFile is the path of an attempt's last Report.
func ExitFile(control, token string) string { return filepath.Join(control, token+".exit") }
