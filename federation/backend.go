package federation

import (
	"context"
	"maps"
	"time"

	"gridgate/federation/job"
)

// Backend runs jobs at one site. Its methods are called concurrently.
//
// An error from any of them means only "no answer": the call is made again, and no job changes because of
// it. What a site does answer, a refusal too, is a Status.
type Backend interface {
	// Probe describes the site as it is now.
	Probe(ctx context.Context) (Site, error)
	// Submit hands the task over. However often it is called for one Task.Token, in this process or a later
	// one, the program runs at most once.
	Submit(ctx context.Context, task *Task) (Status, error)
	// Await blocks until the task's state is no longer known.
	Await(ctx context.Context, task *Task, known job.State) (Status, error)
	// Control passes an action on. Await reports its effect. Acting on a task that has ended is no error.
	// A *job.Error says that the site refuses to suspend or resume.
	Control(ctx context.Context, task *Task, action job.Action) error
	// Close frees what the backend holds in this process. Its jobs run on.
	Close() error
}

// Site is a backend's size and abilities. A zero size or an empty name means that it is not known, and
// then rules no job out.
type Site struct {
	// Slots counts those that are usable. Foreign counts those of them that others than this gateway use.
	Slots, Foreign int
	// Refresh is how soon to probe again. Zero means that the figures never change.
	Refresh time.Duration

	// OS and Architecture take JSDL's names.
	OS, Architecture string
	Hosts            int
	// MemoryBytes and DiskBytes are the most that one job can have.
	MemoryBytes, DiskBytes int64

	// HasQueue says that the site holds jobs until it has room, so that some can be sent ahead.
	HasQueue bool
	// Remote says that the site does not see the gateway's files.
	Remote        bool
	MPI, Suspends bool
}

// Task is one attempt at a job, as its backend sees it.
type Task struct {
	*Workspace
	Token string
	// Handle is what Submit returned, once that is stored.
	Handle string
	// Resubmitted says that an earlier Submit of this token may have reached the site.
	Resubmitted bool
	// Env is what the site adds to the job's environment.
	Env map[string]string
}

// Environment is the job's whole environment where it runs in its Workspace, on top of base.
func (t *Task) Environment(base map[string]string) map[string]string {
	env := map[string]string{
		"HOME": t.Home, "LOGNAME": t.Account.Name, "USER": t.Account.Name, "GRIDGATE_JOB_ID": string(t.Job.ID),
	}
	if t.Credential != nil {
		env["X509_USER_PROXY"] = t.ProxyFile()
	}
	maps.Copy(env, base)
	maps.Copy(env, t.Env)
	maps.Copy(env, t.Spec.Environment)
	return env
}

// Status is what a site says of a task.
type Status struct {
	// State is Queued, Running or Suspended, or Finished for a task that is over, however it went.
	State job.State
	// Handle is the site's own name for the task. Only Submit sets it.
	Handle string
	// ExitCode is set if the program ran to an end. Death by a signal gives 128 plus Signal.
	ExitCode *int
	Signal   int
	// Failure says why a task was refused or cut short.
	Failure *job.Error
}

// Ended is the Status of a task that was refused or cut short.
func Ended(failure *job.Error) Status { return Status{State: job.Finished, Failure: failure} }
