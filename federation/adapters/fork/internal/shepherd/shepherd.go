package shepherd

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"gridgate/federation/job"
	"gridgate/internal/codec"
)

// A process that was started as a shepherd or its limiter plays that here, which saves every job the start-up of
// most other packages.
func init() {
	switch os.Args[0] {
	case Name:
		tend()
		os.Exit(0)
	case limiterName:
		limitAndExec()
		os.Exit(1)
	}
}

func tend() {
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	// Caught rather than ignored, which the job would inherit. A signal meant for every gridgate process
	// must not cost a job its exit code.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)

	plan, err := codec.Read[Plan](os.Stdin)
	var held *claim
	if err == nil {
		// Orphans come to this process, so nothing that the job starts can slip away.
		err = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	}
	if err == nil {
		held, err = takeClaim(plan)
	}
	if errors.Is(err, fs.ErrExist) {
		return
	}
	if err != nil {
		failure := job.Errorf(job.StartFailed, "the job's records cannot be kept: %v", err)
		announce(line(Report{State: job.Finished, Failure: failure, Unclaimed: true}))
		return
	}

	var entry *os.File
	if plan.Cgroup != "" {
		var failure *job.Error
		if entry, failure = held.awaitEntry(); failure != nil {
			held.conclude(Report{State: job.Finished, Failure: failure})
			return
		}
	}
	go held.answer()
	f := &flock{claim: held, meter: startMeter(), remaining: plan.WallTime}
	if f.running, f.failure = launch(plan, entry); f.failure != nil {
		f.schedule(syscall.SIGKILL, 0) // for the copies that did start
	} else {
		announce(held.publish(Report{State: job.Running, PID: os.Getpid()}))
	}
	f.watch()
	held.conclude(f.outcome())
}

// announce gives the first report to whoever started the shepherd, if they are still there. Later calls
// do nothing.
func announce(report []byte) {
	_, _ = os.Stdout.Write(report)
	os.Stdout.Close()
}
