package shepherd

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/signal"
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
		// This goroutine is bound to its thread, so each of its waits would cost two switches.
		go func() { serve(); os.Exit(0) }()
		select {}
	case limiterName:
		limitAndExec()
		os.Exit(1)
	}
}

// serve tends one job after another, until the gateway hangs up.
func serve() {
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
	records := newRecords()
	defer records.flush()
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
			records.conclude(held, tend(held))
		}
	}
}

func sendNoReport(link net.Conn) {
	_, _ = link.Write([]byte("\n")) // the next read reports a closed link
}

// tend returns the last report, once no process of the job is left.
func tend(held *claim) Report {
	var entry *os.File
	var failure *job.Error
	if held.plan.Cgroup != "" {
		entry, failure = held.awaitEntry()
	}
	go held.answer()
	if failure != nil {
		return Report{State: job.Finished, Failure: failure}
	}
	f := &flock{claim: held, meter: startMeter(held.over), remaining: held.plan.WallTime}
	if f.running, f.failure = launch(held.plan, entry); f.failure != nil {
		f.schedule(syscall.SIGKILL, 0) // for the copies that did start
	}
	f.watch()
	return f.outcome()
}
