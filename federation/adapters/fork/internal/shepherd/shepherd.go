package shepherd

import (
	"errors"
	"io/fs"
	"net"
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
		serve()
		os.Exit(0)
	case limiterName:
		limitAndExec()
		os.Exit(1)
	}
}

// serve tends one job after another, until the gateway hangs up.
func serve() {
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	// Caught rather than ignored, which the job would inherit. A signal meant for every gridgate process
	// must not cost a job its exit code.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)

	link, err := net.FileConn(os.Stdin)
	if err != nil {
		return
	}
	// So that closing the link hangs up. The descriptor must stay taken, or a job's file would get its number.
	if unix.Dup3(unix.Stdout, unix.Stdin, 0) != nil {
		return
	}
	// Orphans come to this process, so nothing that a job starts can slip away.
	unfit := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	for {
		plan, err := codec.Read[Plan](link)
		if err != nil {
			return
		}
		var held *claim
		if err = unfit; err == nil {
			held, err = takeClaim(plan, link)
		}
		switch {
		case errors.Is(err, fs.ErrExist):
			sendNoReport(link)
		case err != nil:
			failure := job.Errorf(job.StartFailed, "the job's records cannot be kept: %v", err)
			_, _ = link.Write(line(Report{State: job.Finished, Failure: failure, Unclaimed: true})) // the next read reports a closed link
		default:
			tend(held)
		}
	}
}

func sendNoReport(link net.Conn) {
	_, _ = link.Write([]byte("\n")) // the next read reports a closed link
}

// tend returns once nothing is left of the job, in the system or in this process.
func tend(held *claim) {
	defer held.leave()
	var entry *os.File
	if held.plan.Cgroup != "" {
		var failure *job.Error
		if entry, failure = held.awaitEntry(); failure != nil {
			held.conclude(Report{State: job.Finished, Failure: failure})
			return
		}
	}
	go held.answer()
	f := &flock{claim: held, meter: startMeter(held.over), remaining: held.plan.WallTime}
	if f.running, f.failure = launch(held.plan, entry); f.failure != nil {
		f.schedule(syscall.SIGKILL, 0) // for the copies that did start
	} else {
		held.publish(Report{State: job.Running, PID: os.Getpid()})
	}
	f.watch()
	held.conclude(f.outcome())
}
