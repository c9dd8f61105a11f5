package job

import "time"

// ID names a job on every front. It holds only lower-case letters, digits and hyphens, which every client
// keeps intact.
type ID string

// Job is a Spec and all that has happened to it. It holds no secret.
type Job struct {
	ID    ID     `json:"id"`
	State State  `json:"state"`
	Owner string `json:"owner"`
	Spec  Spec   `json:"spec"`
	// VO is the virtual organisation for which its owner submitted it.
	VO string `json:"vo,omitempty"`
	// Agent is the parent gateway that submitted it in its owner's name, and may act as the owner.
	Agent string `json:"agent,omitempty"`
	// Sender is the parent gateway's word for the backend through which it sent the job.
	Sender string `json:"sender,omitempty"`
	// Via lists the ids of the gateways that it passed on its way here.
	Via []string `json:"via,omitempty"`
	// Front is the protocol over which the job came.
	Front string `json:"front,omitempty"`
	// RepeatKey is the hash of the idempotency key under which it was submitted.
	RepeatKey string `json:"repeat_key,omitempty"`
	// Notes is what fronts need to remember about the job. The core does not read it.
	Notes map[string]string `json:"notes,omitempty"`

	// Account owns the session directory.
	Account string `json:"account"`
	// Grant is what the owner's mapping allowed at submission.
	Grant Grant `json:"grant"`
	// Class names the backends that a waiting job waits for, with commas between them.
	Class    string    `json:"class,omitempty"`
	Claim    *Claim    `json:"claim,omitempty"`
	Attempts []Attempt `json:"attempts,omitempty"`

	// Members is the size of the sweep that it is, or is a member of. A sweep has stored its first Made members.
	Members int64  `json:"members,omitempty"`
	Made    int64  `json:"made,omitempty"`
	Tally   *Tally `json:"tally,omitempty"`

	// Restarts counts those by its owner. FirstAttempt is the index of the first attempt since the last one.
	Restarts     int `json:"restarts,omitempty"`
	FirstAttempt int `json:"first_attempt,omitempty"`

	// AwaitsCommit, AwaitsUploads and AwaitsJobs are what keeps a job held.
	AwaitsCommit  bool     `json:"awaits_commit,omitempty"`
	AwaitsUploads []string `json:"awaits_uploads,omitempty"`
	AwaitsJobs    []ID     `json:"awaits_jobs,omitempty"`
	// Deadline is when a held job fails, or a final one is forgotten.
	Deadline time.Time `json:"deadline,omitzero"`
	// DestroyAt is when its owner wants it cancelled and forgotten.
	DestroyAt time.Time `json:"destroy_at,omitzero"`
	// PauseAt is where it waits to be released, and Paused says that it has got there.
	PauseAt Pause `json:"pause_at,omitempty"`
	Paused  bool  `json:"paused,omitempty"`
	// Delegation is the resource from which its proxy came, and by which that is renewed.
	Delegation ID `json:"delegation,omitempty"`
	// Stop is a cancellation that has been asked for.
	Stop *Error `json:"stop,omitempty"`
	// Order is a suspension, resumption or withdrawal that has been asked for and not yet carried out.
	Order Action `json:"order,omitempty"`

	// Inputs and Outputs follow the transfers that must not be repeated, by their index in the Spec.
	Inputs  map[int]Progress `json:"inputs,omitempty"`
	Outputs map[int]Progress `json:"outputs,omitempty"`
	// Staged says that every input is in place.
	Staged bool `json:"staged,omitempty"`
	// StagedBytes counts what was uploaded, against the limit for one job.
	StagedBytes int64 `json:"staged_bytes,omitempty"`
	// Staging is never stored. Only the replica that moves the files knows it, once that has taken a second.
	Staging *Staging `json:"-"`
	// HasSecrets says that a proxy or a login is stored beside the job.
	HasSecrets bool `json:"has_secrets,omitempty"`

	// ExitCode is nil until the program has ended. Death by a signal gives 128 plus its number.
	ExitCode *int `json:"exit_code,omitempty"`
	Signal   int  `json:"signal,omitempty"`
	// Failure says why the job is failed or cancelled, or will be once its output is delivered.
	Failure *Error `json:"failure,omitempty"`

	Callbacks []Callback `json:"callbacks,omitempty"`
	// NotifyAt is when the callbacks' pending states are next sent.
	NotifyAt time.Time `json:"notify_at,omitzero"`
	History  []Event   `json:"history"`
}

// Pause is a point in a job's life before which it can be made to wait.
type Pause string

// The points.
const (
	BeforeStageIn  Pause = "stage-in" // it is held
	BeforeStart    Pause = "start"    // it is staging-in, and keeps its slots
	BeforeStageOut Pause = "stage-out"
	BeforeCleanUp  Pause = "clean-up" // it is staging-out, with its outputs delivered
)

// Action is something that a backend is told to do to a job.
type Action string

// The actions.
const (
	Cancel  Action = "cancel"
	Suspend Action = "suspend"
	Resume  Action = "resume"
	// Withdraw takes a queued job back, but only if its program has not started and now never will.
	Withdraw Action = "withdraw"
	// Renew gives a job the proxy that has replaced its first.
	Renew Action = "renew"
)

// Grant is the accounts and backends that a job may use.
type Grant struct {
	Account string `json:"account"`
	// Accounts overrides Account on some backends.
	Accounts map[string]string `json:"accounts,omitempty"`
	// Backends is empty where all are allowed.
	Backends []string    `json:"backends,omitempty"`
	Batch    []BatchRule `json:"batch,omitempty"`
	Standing
}

// AccountOn is the account that runs the job on a backend.
func (g Grant) AccountOn(backend string) string {
	if account, ok := g.Accounts[backend]; ok {
		return account
	}
	return g.Account
}

// Attempt is one placement of a job on a backend.
type Attempt struct {
	Backend string `json:"backend"`
	// Token is stored before the backend hears of the attempt, and lets it run at most once.
	Token string `json:"token"`
	// Fence is that of the lease under which it is driven, or zero before it is. Contested says that it was taken over
	// from a replica that may still be about to submit it.
	Fence     uint64 `json:"fence,omitempty"`
	Contested bool   `json:"contested,omitempty"`
	// Handle is the backend's own name for it.
	Handle string `json:"handle,omitempty"`
	Slots  int    `json:"slots"`
	// Remote says that the backend does not see the gateway's files.
	Remote  bool      `json:"remote,omitempty"`
	Placed  time.Time `json:"placed"`
	Started time.Time `json:"started,omitzero"`
	// Due is when it was expected to end, and Cost what it was charged for that. Queues says that it found no free slots.
	Due    time.Time `json:"due,omitzero"`
	Cost   Money     `json:"cost,omitempty"`
	Queues bool      `json:"queues,omitempty"`
	// Until is when it must be out of the way of reservations, or when its own ends. Booking is the site's name for that one.
	Until   time.Time `json:"until,omitzero"`
	Booking string    `json:"booking,omitempty"`
	// Ended is when it gave its slots back.
	Ended time.Time `json:"ended,omitzero"`
	// Evicted says that its backend's guard has cancelled it, and Guarded that the guard has suspended it.
	Evicted bool `json:"evicted,omitempty"`
	Guarded bool `json:"guarded,omitempty"`
	// Used is what its backend measured. Accounted says that it has left its usage record.
	Used      Consumption `json:"used,omitzero"`
	Accounted bool        `json:"accounted,omitempty"`
	// Stays says that the backend would not give the job back.
	Stays bool `json:"stays,omitempty"`
	// Failure says why it was given up for another.
	Failure *Error `json:"failure,omitempty"`
}

// Progress is how far a transfer has come.
type Progress struct {
	Done bool `json:"done,omitempty"`
	// Offset counts the bytes of a live output that have been sent.
	Offset int64 `json:"offset,omitempty"`
}

// Callback is an address to be told of a job's states.
type Callback struct {
	// Protocol picks the notifier.
	Protocol string  `json:"protocol"`
	URL      string  `json:"url"`
	States   []State `json:"states"`
	// Pending is the outbox: the states not yet told, oldest first.
	Pending []State `json:"pending,omitempty"`
	// Failures counts the tries in a row that did not arrive.
	Failures int `json:"failures,omitempty"`
}

// Event records that a job entered a state.
type Event struct {
	State State     `json:"state"`
	Time  time.Time `json:"time"`
}

// Attempt is the latest attempt, or nil before the first.
func (j *Job) Attempt() *Attempt {
	if len(j.Attempts) == 0 {
		return nil
	}
	return &j.Attempts[len(j.Attempts)-1]
}

// Backend is the name of the backend that has the job or last had it. It is empty while the job waits.
func (j *Job) Backend() string {
	if attempt := j.Attempt(); attempt != nil && j.State != Waiting {
		return attempt.Backend
	}
	return ""
}

// Submitted is when the job was accepted.
func (j *Job) Submitted() time.Time { return j.History[0].Time }

// BelongsTo reports whether an identity is the job's owner, or acts for the owner.
func (j *Job) BelongsTo(name string) bool { return name == j.Owner || (name == j.Agent && name != "") }

// Succeeded reports whether nothing has gone wrong so far, by the exit code either.
func (j *Job) Succeeded() bool {
	return j.Failure == nil && j.Stop == nil && (j.ExitCode == nil || *j.ExitCode == 0)
}
