// Package batch runs jobs through any batch system. A Scheduler gives one system's commands, and a Host is
// where they run. Every job is the same script, which claims the attempt's token before it starts the
// program, and records how that ended.
package batch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/bells"
	"gridgate/federation/adapters/internal/watch"
	"gridgate/federation/job"
)

// maxCommands bounds the commands for single jobs that run at once. A burst makes a controller time out.
const maxCommands = 8

// Options is what all batch systems take.
type Options struct {
	// Host defaults to the gateway's own. The Backend closes it.
	Host Host
	// Owner tells this backend's jobs from all others at the site, which count as its local load.
	Owner string
	// ClusterID replaces the name that the cluster gives itself, under which backends share its slots.
	ClusterID string
	// ToolsDir holds the commands. By default they are looked for on PATH.
	ToolsDir string
	ToolsEnv map[string]string
	// MPILauncher is put before an MPI job's executable, with {processes} replaced by their number.
	MPILauncher []string
	// Unshared says that workers do not see the host's files, so the script carries them over Task.URL.
	Unshared bool
	// Poll is the rest between two status calls. The default is 5 s.
	Poll time.Duration
	// CommandTimeout is how long a command may take. The default is a minute.
	CommandTimeout time.Duration
	// ExitWait is how long a job may be gone from the queue with no exit record. The default is 10 minutes.
	ExitWait time.Duration
}

// Backend is a federation.Backend. All that it must know of a job is at the site and in the job's records.
type Backend struct {
	options   Options
	scheduler Scheduler
	dialect   Dialect
	// commands and files differ only where the script carries the files.
	commands, files Host
	// prefix starts the names of this backend's jobs.
	prefix string
	turns  *semaphore.Weighted
	queue  *queue
	board  *watch.Board[[]Entry]
	bells  bells.Listener
	// absences holds an *absence by token.
	absences sync.Map
	// longest is the site's limit on wall time in seconds, as last surveyed.
	longest atomic.Int64
}

// New makes a Backend. It runs no command.
func New(scheduler Scheduler, options Options) *Backend {
	dialect := scheduler.Dialect()
	options.Poll = cmp.Or(options.Poll, 5*time.Second)
	options.CommandTimeout = cmp.Or(options.CommandTimeout, time.Minute)
	options.ExitWait = cmp.Or(options.ExitWait, 10*time.Minute)
	if len(options.MPILauncher) == 0 {
		options.MPILauncher = dialect.MPILauncher
	}
	here := Host(newLocal(dialect.Inherits))
	owner := sha256.Sum256([]byte(options.Owner))
	b := &Backend{
		options: options, scheduler: scheduler, dialect: dialect, commands: cmp.Or(options.Host, here), files: here,
		prefix: fmt.Sprintf("%s%x-", namePrefix, owner[:4]), turns: semaphore.NewWeighted(maxCommands),
	}
	if !options.Unshared {
		b.files = b.commands
	}
	b.queue = newQueue(func(ctx context.Context) ([]Entry, error) { return scheduler.List(ctx, b.runFor(nil)) })
	b.board = watch.New(options.Poll, b.poll)
	return b
}

// Close implements federation.Backend.
func (b *Backend) Close() error {
	b.board.Close()
	return errors.Join(b.bells.Close(), b.commands.Close())
}

// Release implements federation.Backend.
func (b *Backend) Release(ctx context.Context, task *federation.Task) error {
	b.absences.Delete(task.Token)
	if entries := b.queue.latest.Load().byToken[task.Token]; len(entries) > 1 {
		for _, spare := range entries {
			if spare.State == Queued || spare.State == Stuck {
				_ = b.scheduler.Control(ctx, b.runFor(task), job.Cancel, spare.ID) // it would end as soon as it started
			}
		}
	}
	return b.files.Remove(ctx, task)
}

// IsGateways reports whether a gateway gave a job or a reservation its name.
func IsGateways(name string) bool { return strings.HasPrefix(name, namePrefix) }

// remote reports whether jobs run away from the gateway's files.
func (b *Backend) remote() bool { return b.options.Unshared || b.options.Host != nil }

// runFor runs commands for a task, or with nil for the whole site.
func (b *Backend) runFor(task *federation.Task) Run {
	return func(ctx context.Context, command Command) (string, error) {
		if task != nil {
			if err := b.turns.Acquire(ctx, 1); err != nil {
				return "", err
			}
			defer b.turns.Release(1)
		}
		name := command.Name
		if !path.IsAbs(name) {
			command.Name = path.Join(b.options.ToolsDir, name)
		}
		var env []string
		for _, variable := range slices.Sorted(maps.Keys(b.options.ToolsEnv)) {
			env = append(env, variable+"="+b.options.ToolsEnv[variable])
		}
		command.Env = append(env, command.Env...)

		limited, cancel := context.WithTimeout(ctx, b.options.CommandTimeout)
		defer cancel()
		output, err := b.commands.Run(limited, task, command)
		switch {
		case err != nil && errors.Is(limited.Err(), context.DeadlineExceeded):
			return "", fmt.Errorf("%s gave no answer in time: %w", name, limited.Err())
		case err != nil:
			return "", err
		case output.ExitCode < 0:
			return "", fmt.Errorf("%s was killed", name)
		case output.ExitCode != 0:
			said := cmp.Or(oneLine(string(output.Stderr)), oneLine(string(output.Stdout)))
			return string(output.Stdout), &Complaint{Command: name, Text: said, ExitCode: output.ExitCode}
		case command.AnswersOnStderr:
			return string(output.Stdout) + string(output.Stderr), nil
		}
		return string(output.Stdout), nil
	}
}

// oneLine keeps the end of a text, where the cause follows a site's banner.
func oneLine(text string) string {
	const most = 600
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[max(len(text)-most, 0):], "")
}
