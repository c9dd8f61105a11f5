package federation

import (
	"context"
	"maps"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/runas"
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
	// A *job.Error says that the site refuses an action other than Cancel. Withdraw returns nil only once
	// the task can no longer run, also when it is repeated, and no Await follows it.
	Control(ctx context.Context, task *Task, action job.Action) error
	// Release removes what the site keeps of a task whose end is stored. A crash may skip it. If the job has ended
	// with it, Task.Job has the ExitCode and the Failure.
	Release(ctx context.Context, task *Task) error
	// Close frees what the backend holds in this process. Its jobs run on.
	Close() error
}

// Site is a backend's size and abilities. A zero size or an empty name means that it is not known, and
// then rules no job out.
type Site struct {
	// Slots counts those that are usable. Foreign counts those of them that others than this gateway use.
	Slots, Foreign int
	// Leaves splits Slots into sets that another backend or gateway may reach too, each with an id that is
	// the same from wherever it is reached. With none, the site is taken to share nothing.
	Leaves []job.Leaf
	// Below describes the backends of a site that is a gateway.
	Below []job.Branch
	// Runtimes names the runtime environments that the site sets up itself.
	Runtimes []string
	// Trouble tells an admin what part of a site that still takes jobs is out of use.
	Trouble string
	// Refresh is how soon to probe again. Zero means that the figures never change.
	Refresh time.Duration

	// OS and Architecture take JSDL's names.
	OS, Architecture string
	Hosts            int
	// These are the most that one job can have, once what is out of use is back. JobSlots defaults to Slots.
	JobSlots               int
	MemoryBytes, DiskBytes int64
	WallTime               job.Seconds
	// GPUs is the most that one job can have. Here zero means none.
	GPUs int
	// Allowance is what the backend itself holds each job to, and Enforcement tells an admin how.
	Allowance   job.Allowance
	Enforcement string

	// HasQueue says that the site holds jobs until it has room, so that some can be sent ahead.
	HasQueue bool
	// Remote says that the site does not see the gateway's files.
	Remote        bool
	MPI, Suspends bool
	// Judges says that the site is a grid, which decides for itself on applications, GPUs and MPI.
	Judges bool
}

// Task is one attempt at a job, as its backend sees it.
type Task struct {
	*Workspace
	Token string
	// Handle is what Submit returned, once that is stored.
	Handle string
	// Resubmitted says that an earlier Submit of this token may have reached the site. For Release, that any but one may have.
	Resubmitted bool
	// Checkpoints says that the program may save its work when it gets SIGTERM, so a cancel should send that first.
	Checkpoints bool
	// Env is what the site adds to the job's environment.
	Env map[string]string
	// Batch is what the backend, the job and its owner's rule add to a batch submission.
	Batch    job.Batch
	Endpoint Endpoint
	// Booking is nil for a task outside any reservation.
	Booking *Booked

	gateway  string
	passes   map[Area]string
	accounts *runas.Runner
}

// BackendAccount is the local account that the owner has for this backend. It differs from Account, which
// owns the files, only where the site is Remote.
func (t *Task) BackendAccount(ctx context.Context) (*runas.Account, error) {
	return t.accounts.As(ctx, t.Job.Grant.AccountOn(t.Job.Attempt().Backend))
}

// Environment is the job's whole environment where it runs in its Workspace, on top of base.
func (t *Task) Environment(base map[string]string) map[string]string {
	env := map[string]string{
		"HOME": t.Home, "LOGNAME": t.Account.Name, "USER": t.Account.Name, idVariable: string(t.Job.ID),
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
	// Failure says why a task was refused or cut short. Three codes let the job move to another backend.
	// With job.Unsupported and job.Refused the program never ran, for a fault of the job or of the site.
	// With job.SiteFailed it may have, and is known to be dead. The last two count against the backend.
	Failure *job.Error
	// Used is what a task that is over has used, as far as that was measured.
	Used job.Consumption
}

// Ended is the Status of a task that was refused or cut short.
func Ended(failure *job.Error) Status { return Status{State: job.Finished, Failure: failure} }
