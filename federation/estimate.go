package federation

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
)

const (
	// defaultRun is for a job of which nothing is known.
	defaultRun = time.Minute
	// longestRun keeps a run and the wait for it within what a policy can plan.
	longestRun = policy.Forever / 4
	// defaultRate is 100 Mbit/s, for a path that has not been measured.
	defaultRate = 12.5e6
	// telltaleBytes is the least input whose time says more of a link's rate than of its delay.
	telltaleBytes = 1 << 20
)

// kinds names what a job has in common with past ones, from the most telling.
type kinds struct{ sweep, command, program string }

func kindsOf(j *job.Job) kinds {
	spec := &j.Spec
	program := j.Owner + "\x00" + spec.Application + "\x00" + spec.Executable
	sweep, _, _ := j.ID.InSweep()
	return kinds{string(sweep), opaque(fmt.Sprint(program, spec.Arguments, spec.Wishes.Terms, spec.Slots)), opaque(program)}
}

// runTime estimates a job, sized for a backend, in whole milliseconds.
func (f *Federation) runTime(m *member, k kinds, size sized) time.Duration {
	speed := m.Attributes.speed()
	run := cmp.Or(time.Duration(min(float64(size.Wishes.Estimate.Duration())/speed, float64(longestRun))), size.modelled)
	// A sweep's own members correct what was given, but not by a little: that would split sites of equal price.
	const tolerance = 0.25
	if measured := f.memory.RunTime(k.sweep, m.Name, speed); measured > 0 && math.Abs(float64(measured-run)) > tolerance*float64(run) {
		run = measured
	}
	if run == 0 {
		run = cmp.Or(f.memory.RunTime(k.command, m.Name, speed), f.memory.RunTime(k.program, m.Name, speed), size.WallTime.Duration(), defaultRun)
	}
	if size.WallTime > 0 {
		run = min(run, size.WallTime.Duration())
	}
	return max(min(run, longestRun).Round(time.Millisecond), time.Millisecond)
}

// costOf rounds to a millionth.
func costOf(price job.Money, slots int, run time.Duration) job.Money {
	const most = 1 << 50 // so that sums cannot overflow
	return job.Money(min(math.Round(float64(price)*float64(slots)*run.Minutes()), most))
}

// inputsOf is the bytes of a job's inputs as far as they are known, and the time to fetch those that are not cached.
func (c *configuration) inputsOf(j *job.Job) (bytes int64, fetching time.Duration) {
	bytes = j.StagedBytes
	for _, input := range j.Spec.StageIn {
		if size, cached := c.Stager.Known(input.URL); hasURL(input) && size > 0 {
			if bytes += size; !cached || input.Uncached {
				fetching += lasting(size, c.Stager.Rate(input.URL))
			}
		}
	}
	return bytes, fetching
}

func lasting(bytes int64, rate float64) time.Duration {
	return time.Duration(min(float64(bytes)/cmp.Or(rate, defaultRate), math.MaxInt32) * float64(time.Second))
}
