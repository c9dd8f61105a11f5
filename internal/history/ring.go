package history

import (
	"math"
	"time"

	"gridgate/federation/job"
)

// Series is one span of the history.
type Series struct {
	Start       time.Time `json:"start"`
	End         time.Time `json:"end"`
	StepSeconds float64   `json:"step_s"`
	// Points are oldest first. A step during which no gateway ran has none, and the last is still growing.
	Points []Point `json:"points"`
}

// Point is one step.
type Point struct {
	Start time.Time `json:"start"`
	// These four are means over the step.
	TotalSlots float64 `json:"total_slots"`
	UsedSlots  float64 `json:"used_slots"`
	Running    float64 `json:"running"`
	Waiting    float64 `json:"waiting"`
	// These four count the jobs that did so during it.
	Started   int64 `json:"started"`
	Finished  int64 `json:"finished"`
	Failed    int64 `json:"failed"`
	Cancelled int64 `json:"cancelled"`
	// WaitSeconds is the mean wait of those that started.
	WaitSeconds float64 `json:"wait_s"`
}

// bucket is one step. Its levels are each multiplied by the seconds for which they held.
type bucket struct {
	// Number counts steps since 1970.
	Number                        int64
	Seconds                       float64
	Total, Used, Running, Waiting float64
	Jobs                          totals
}

// ring holds the latest steps of one span.
type ring struct {
	Step    time.Duration
	Buckets []bucket
}

func newRing(span, step time.Duration) *ring {
	return &ring{Step: step, Buckets: make([]bucket, span/step)}
}

func (r *ring) numberAt(t time.Time) int64 { return t.UnixNano() / int64(r.Step) }

func (r *ring) startOf(number int64) time.Time { return time.Unix(0, number*int64(r.Step)).UTC() }

func (r *ring) firstAt(t time.Time) int64 { return max(r.numberAt(t)-int64(len(r.Buckets))+1, 0) }

// bucket takes the place of the step that was there before.
func (r *ring) bucket(number int64) *bucket {
	b := &r.Buckets[number%int64(len(r.Buckets))]
	if b.Number != number {
		*b = bucket{Number: number}
	}
	return b
}

// hold notes that the slots stood still for a while. However long that was, it visits no bucket twice.
func (r *ring) hold(slots job.Slots, from, to time.Time) {
	for number := max(r.numberAt(from), r.firstAt(to)); number <= r.numberAt(to); number++ {
		start := r.startOf(number)
		b, seconds := r.bucket(number), max(min(to.Sub(start), r.Step)-max(from.Sub(start), 0), 0).Seconds()
		b.Seconds += seconds
		b.Total += seconds * float64(slots.Total)
		b.Used += seconds * float64(slots.Used)
		b.Running += seconds * float64(slots.Running)
		b.Waiting += seconds * float64(slots.Waiting)
	}
}

// merge takes each step from whichever ring has seen more of it.
func (r *ring) merge(other *ring) {
	if other == nil || other.Step != r.Step || len(other.Buckets) != len(r.Buckets) {
		return
	}
	for i, theirs := range other.Buckets {
		if ours := r.Buckets[i]; theirs.Number > ours.Number || (theirs.Number == ours.Number && theirs.Seconds > ours.Seconds) {
			r.Buckets[i] = theirs
		}
	}
}

func (r *ring) series(now time.Time) Series {
	first, last := r.firstAt(now), r.numberAt(now)
	series := Series{Start: r.startOf(first), End: r.startOf(last + 1), StepSeconds: r.Step.Seconds(), Points: []Point{}}
	for number := first; number <= last; number++ {
		b := r.Buckets[number%int64(len(r.Buckets))]
		if b.Number != number || b.Seconds == 0 {
			continue
		}
		series.Points = append(series.Points, Point{
			Start:      r.startOf(number),
			TotalSlots: mean(b.Total, b.Seconds), UsedSlots: mean(b.Used, b.Seconds), Running: mean(b.Running, b.Seconds), Waiting: mean(b.Waiting, b.Seconds),
			Started: b.Jobs.Started, Finished: b.Jobs.Finished, Failed: b.Jobs.Failed, Cancelled: b.Jobs.Cancelled,
			WaitSeconds: mean(float64(b.Jobs.WaitedMillis)/1000, float64(max(b.Jobs.Started, 1))),
		})
	}
	return series
}

func mean(sum, count float64) float64 { return math.Round(sum/count*1000) / 1000 }
