package batch

import (
	"context"

	"gridgate/federation"
	"gridgate/internal/runas"
)

// Host is where a batch system's commands run and its jobs' files live. Its methods are called concurrently,
// and again after an error, which means "no answer". Only a *job.Error from Send or Fetch ends the job.
//
// A task has two folders there: its session directory, and beside it one with ControlSuffix added to that
// name. The second holds the file "proxy" and the records, which are small files with plain names.
type Host interface {
	// Run runs a command for a task, as its account. A nil task asks about the whole site. An exit code
	// other than 0 is no error.
	Run(ctx context.Context, task *federation.Task, command Command) (runas.Output, error)
	// Send makes both folders and brings the session's files and the proxy there. It returns the session
	// directory's absolute path. Once it has succeeded for a token it changes no file, as the job may run.
	Send(ctx context.Context, task *federation.Task) (session string, err error)
	// Renew replaces the proxy in one step.
	Renew(ctx context.Context, task *federation.Task) error
	// Fetch brings the session directory of a task that ran back to the gateway.
	Fetch(ctx context.Context, task *federation.Task) error
	// Remove deletes what Send made.
	Remove(ctx context.Context, task *federation.Task) error
	// Read returns at most MaxRecordBytes of a record, or fs.ErrNotExist.
	Read(ctx context.Context, task *federation.Task, record string) ([]byte, error)
	// Create makes a record with all its text in one step, or returns fs.ErrExist.
	Create(ctx context.Context, task *federation.Task, record string, text []byte) error
	// Submitter is the account that runs the commands for a task whose owner has this one on the backend.
	Submitter(account string) string
	Close() error
}

const (
	// ControlSuffix turns the name of a session directory into that of its control folder.
	ControlSuffix = ".control"
	// MaxRecordBytes bounds what is read from a file that the job itself could have written.
	MaxRecordBytes = 16 << 10
)

// Command is a program to run. No shell may read any of its words.
type Command struct {
	// Name is a path, or a bare name to look for on the host's PATH.
	Name string
	Args []string
	// Env holds NAME=value. A later entry beats an earlier one.
	Env   []string
	Stdin []byte
	// AnswersOnStderr has Run return that stream after the output.
	AnswersOnStderr bool
}
