package shepherd

import (
	"cmp"
	"syscall"
	"time"

	"gridgate/federation/job"
)

const (
	// brief is how long the news of the start is kept back. A job that is over by then costs the gateway one write, not two.
	brief = 20 * time.Millisecond
	// linger lets what the program left behind, such as a tee on its output, end by itself.
	linger = time.Second
	// grace is the time between SIGTERM and SIGKILL.
	grace = 3 * time.Second
	// killAgain catches processes that were forked while their parents were being killed.
	killAgain = 50 * time.Millisecond
)

// flock is a job's processes.
type flock struct {
	claim *claim
	meter *meter
	// running holds the copies that have not ended.
	running map[int]bool
	// worst is the end of the first copy that did not exit 0, or else of any.
	worst   *syscall.WaitStatus
	failure *job.Error

	suspended bool
	// remaining is the wall time that was left at resumed.
	remaining time.Duration
	resumed   time.Time

	// next is the signal that timer brings.
	next  syscall.Signal
	timer <-chan time.Time
}

// watch returns once no process of the job is left.
func (f *flock) watch() {
	exits := reapAll()
	overdue, passed := f.startClock(), f.watchAllowance()
	var lasts <-chan time.Time
	if f.failure == nil {
		lasts = time.After(brief)
	}
	for {
		select {
		case <-lasts:
			f.publishState()
		case exit, more := <-exits:
			if !more {
				return
			}
			f.note(exit)
		case action := <-f.claim.actions:
			overdue = f.obey(action, overdue)
		case <-overdue:
			f.stop(job.Errorf(job.TimeLimit, "the job ran past its wall time of %s", f.claim.plan.WallTime).In("wall_time_s"))
		case failure := <-passed:
			// A limit is hard, so there is no grace.
			f.failure = cmp.Or(f.failure, failure)
			f.schedule(syscall.SIGKILL, 0)
		case <-f.timer:
			f.escalate()
		}
	}
}

func (f *flock) publishState() {
	report := Report{State: job.Running}
	if f.suspended {
		report.State = job.Suspended
	}
	f.claim.publish(report)
}

func (f *flock) startClock() <-chan time.Time {
	if f.resumed = time.Now(); f.claim.plan.WallTime == 0 {
		return nil
	}
	return time.After(f.remaining)
}

func (f *flock) note(e exit) {
	f.meter.add(e)
	if !f.running[e.pid] {
		return
	}
	delete(f.running, e.pid)
	if f.worst == nil || f.worst.ExitStatus() == 0 {
		f.worst = &e.status
	}
	limit := f.claim.plan.CPUTime
	if limit > 0 && f.failure == nil && e.status.Signaled() && (e.status.Signal() == syscall.SIGXCPU || e.cpu >= limit) {
		f.failure = job.Errorf(job.TimeLimit, "the program used up its CPU time of %s", limit).In("cpu_time_s")
	}
	if len(f.running) == 0 && f.timer == nil {
		f.schedule(syscall.SIGTERM, linger)
	}
}

// obey carries out an action, and returns the wall clock as it leaves it.
func (f *flock) obey(action job.Action, overdue <-chan time.Time) <-chan time.Time {
	switch {
	case f.timer != nil: // the job is ending anyway
	case action == job.Cancel:
		f.stop(job.Errorf(job.UserCancelled, "cancelled"))
	case action == job.Suspend && !f.suspended:
		signalTree(syscall.SIGSTOP)
		f.suspended, f.remaining = true, f.remaining-time.Since(f.resumed)
		f.publishState()
		return nil
	case action == job.Resume && f.suspended:
		signalTree(syscall.SIGCONT)
		f.suspended = false
		f.publishState()
		return f.startClock()
	}
	return overdue
}

func (f *flock) stop(cause *job.Error) {
	if f.timer == nil {
		f.failure = cause
		f.schedule(syscall.SIGTERM, 0)
	}
}

func (f *flock) schedule(next syscall.Signal, after time.Duration) {
	f.next, f.timer = next, time.After(after)
}

func (f *flock) escalate() {
	signalTree(f.next)
	if f.next == syscall.SIGKILL {
		f.schedule(syscall.SIGKILL, killAgain)
		return
	}
	signalTree(syscall.SIGCONT) // a stopped process does not see SIGTERM
	f.schedule(syscall.SIGKILL, grace)
}

func (f *flock) outcome() Report {
	if f.failure == nil {
		f.failure = f.overrun(true)
	}
	report := Report{State: job.Finished, Failure: f.failure}
	if f.worst != nil {
		code := f.worst.ExitStatus()
		if f.worst.Signaled() {
			report.Signal = int(f.worst.Signal())
			code = 128 + report.Signal
		}
		report.ExitCode, report.Used = &code, f.meter.read()
	}
	return report
}
