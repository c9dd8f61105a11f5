package usage

import (
	"time"

	"gridgate/federation/job"
)

// Wait reports whether a job's program started with its latest change, and how long that attempt had waited. It is the
// queue time of the attempt's record, so the metrics, the charts and the accounts agree.
func Wait(j *job.Job) (waited time.Duration, started bool) {
	attempt := j.Attempt()
	if attempt == nil || !attempt.Started.Equal(j.History[len(j.History)-1].Time) {
		return 0, false
	}
	return max(attempt.Started.Sub(waitingSince(j)), 0), true
}
