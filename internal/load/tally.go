package load

import (
	"context"
	"errors"
	"math"
	"net"
	"slices"
	"sync"
	"time"
)

// Result is how a phase went. Its rate and latencies count only successes.
type Result struct {
	Phase     Phase   `json:"phase"`
	Planned   int     `json:"planned"`
	Succeeded int     `json:"succeeded"`
	Seconds   float64 `json:"seconds"`
	PerSecond float64 `json:"per_second"`
	MedianMS  float64 `json:"median_ms"`
	P99MS     float64 `json:"p99_ms"`
	// Errors counts failures by cause, and Deferred the requests that the site put off and that were sent again.
	Errors   map[string]int `json:"errors"`
	Deferred map[string]int `json:"deferred"`
}

// Whole reports whether all that was planned succeeded.
func (r Result) Whole() bool { return r.Succeeded == r.Planned && len(r.Errors) == 0 }

const (
	// A phase is given up after so many failures in a row, or when the site has only put it off for so long.
	mostFailures  = 20
	longestPutOff = 30 * time.Second
	mostCauses    = 10
	reportEvery   = 200 * time.Millisecond
)

// tally gathers a phase's result from its goroutines.
type tally struct {
	progress func(phase Phase, done, planned int)

	mu                         sync.Mutex
	result                     Result
	began, reported, succeeded time.Time
	latencies                  []time.Duration
	failures, inARow           int
}

func (t *tally) start(at time.Time) { t.began, t.succeeded = at, time.Now() }

func (t *tally) record(latency time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if err != nil {
		t.failures++
		t.inARow++
		count(t.result.Errors, err)
	} else {
		t.latencies, t.inARow, t.succeeded = append(t.latencies, latency), 0, now
	}
	if t.progress != nil && now.Sub(t.reported) >= reportEvery {
		t.reported = now
		t.progress(t.result.Phase, len(t.latencies)+t.failures, t.result.Planned)
	}
}

func count(causes map[string]int, err error) {
	cause := err.Error()
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Source != nil {
		cause = failed.Err.Error() // without the port, which differs each time
	}
	if causes[cause] == 0 && len(causes) >= mostCauses {
		cause = "other causes"
	}
	causes[cause]++
}

func (t *tally) hopeless() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.inARow >= mostFailures
}

// insist repeats a request for as long as the site puts it off.
func (t *tally) insist(ctx context.Context, request func() error) error {
	for began := time.Now(); ; {
		err := request()
		later, isBusy := errors.AsType[busy](err)
		if !isBusy {
			return err
		}
		t.mu.Lock()
		count(t.result.Deferred, err)
		stuck := min(time.Since(began), time.Since(t.succeeded)) > longestPutOff
		if stuck {
			t.inARow = mostFailures
		}
		t.mu.Unlock()
		if stuck || !rest(ctx, later.wait) {
			return err
		}
	}
}

// rest reports whether the time passed before the context ended.
func rest(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

func (t *tally) finish() Result {
	r := t.result
	if r.Succeeded = len(t.latencies); r.Succeeded == 0 {
		return r
	}
	r.Seconds = time.Since(t.began).Seconds()
	slices.Sort(t.latencies)
	percentile := func(share float64) float64 {
		return t.latencies[int(math.Ceil(share*float64(r.Succeeded)))-1].Seconds() * 1000
	}
	r.PerSecond, r.MedianMS, r.P99MS = float64(r.Succeeded)/r.Seconds, percentile(0.5), percentile(0.99)
	return r
}
