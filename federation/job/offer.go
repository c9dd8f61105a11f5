package job

import "time"

// Offer says where and when a job would run, and for how much.
type Offer struct {
	// Backend is a path, such as partner/cluster, for an offer from a gateway below.
	Backend string    `json:"backend"`
	Start   time.Time `json:"start"`
	Finish  time.Time `json:"finish"`
	Cost    Money     `json:"cost"`
	// Firm says that the slots are held until the ticket expires.
	Firm    bool      `json:"firm"`
	Ticket  string    `json:"ticket"`
	Expires time.Time `json:"expires,omitzero"`
	// Now says that the job could start at once.
	Now bool `json:"now"`
	// Counter marks an offer for less than the job asks for.
	Counter *Counter `json:"counter,omitempty"`
}

// Counter is what a job gets in place of its own request, if it claims the offer. A zero field is as it asked.
type Counter struct {
	Slots    int     `json:"slots,omitempty"`
	WallTime Seconds `json:"wall_time_s,omitempty"`
}

// Claim is an offer that a job has taken. It binds the job's first attempt.
type Claim struct {
	Backend string `json:"backend"`
	Slots   int    `json:"slots"`
	// Takes is the time that was offered, up to the job's end.
	Takes time.Duration `json:"takes"`
	Cost  Money         `json:"cost"`
	// Firm says that the slots are still held for it. That, and the ticket Below, last Until then.
	Firm  bool      `json:"firm,omitempty"`
	Until time.Time `json:"until"`
	Below string    `json:"below,omitempty"`
}

// OpenClaim is the job's Claim until that has had its attempt, and otherwise nil.
func (j *Job) OpenClaim() *Claim {
	if len(j.Attempts) > 0 || j.State.Final() {
		return nil
	}
	return j.Claim
}

// HoldsClaim reports whether slots are held for a job that has yet to be placed.
func (j *Job) HoldsClaim() bool { return j.OpenClaim() != nil && j.Claim.Firm }

// Cost sums what its attempts were charged, but for those that were given up for another.
func (j *Job) Cost() (cost Money) {
	for _, attempt := range j.Attempts {
		if attempt.Failure == nil {
			cost += attempt.Cost
		}
	}
	return cost
}

// Standing is how the broker treats an identity or a VO. A zero field sets no bound.
type Standing struct {
	Requirements string `json:"requirements,omitempty" yaml:"requirements,omitempty"`
	Rank         string `json:"rank,omitempty" yaml:"rank,omitempty"`
	// Share is its weight in fair sharing. Zero means 1.
	Share float64 `json:"share,omitempty" yaml:"share,omitempty"`
	// MaxRunning bounds its jobs that have slots.
	MaxRunning int64 `json:"max_running,omitempty" yaml:"max_running,omitempty"`
}

// Verdict says why a job is, or is not, on one backend.
type Verdict struct {
	Backend string `json:"backend"`
	Chosen  bool   `json:"chosen"`
	// Reason follows the backend's name in a sentence.
	Reason string `json:"reason"`
}
