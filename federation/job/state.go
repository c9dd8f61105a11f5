package job

import "slices"

// State is where a job is in its life.
type State string

// The states, each with what moves a job out of it.
const (
	Held       State = "held"        // its commit and its uploads arrive
	Waiting    State = "waiting"     // a backend has room
	StagingIn  State = "staging-in"  // its inputs are in place and the backend takes it
	Queued     State = "queued"      // the backend starts it
	Running    State = "running"     // the program ends, or is suspended
	Suspended  State = "suspended"   // it is resumed
	StagingOut State = "staging-out" // its outputs are delivered
	Finished   State = "finished"    // final: it ran and its files were delivered, whatever its exit code
	Failed     State = "failed"      // final: see Job.Failure
	Cancelled  State = "cancelled"   // final: see Job.Failure
)

// States lists every state in the order of a job's life.
func States() []State {
	return []State{Held, Waiting, StagingIn, Queued, Running, Suspended, StagingOut, Finished, Failed, Cancelled}
}

// Final reports whether the job has ended.
func (s State) Final() bool { return s == Finished || s == Failed || s == Cancelled }

// successors leaves out Failed and Cancelled, which may follow any state that is not final. A step can be
// skipped, since a short job may be over before its backend is asked. A return to Waiting is a new attempt.
var successors = map[State][]State{
	Held:       {Waiting},
	Waiting:    {StagingIn},
	StagingIn:  {Waiting, Queued, Running, Suspended, StagingOut, Finished},
	Queued:     {Waiting, Running, Suspended, StagingOut, Finished},
	Running:    {Waiting, Suspended, StagingOut, Finished},
	Suspended:  {Waiting, Running, StagingOut, Finished},
	StagingOut: {Finished},
	// The owner may restart these two.
	Failed:   {Held, Waiting, StagingOut},
	Finished: {Waiting, Failed},
}

// CheckTransition judges a change of state. Staying in a state is allowed.
func CheckTransition(from, to State) error {
	ending := !from.Final() && (to == Failed || to == Cancelled)
	if from == to || ending || slices.Contains(successors[from], to) {
		return nil
	}
	return Errorf(WrongState, "a job that is %s cannot become %s", from, to)
}
