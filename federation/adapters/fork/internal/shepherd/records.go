package shepherd

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"
)

const (
	// releaseWait is how long a gateway that has been told of a success has to store it and remove the control folder,
	// which spares the writing of an exit file.
	releaseWait = time.Second
	// diskRetry is the pause before an exit file that could not be written is tried again.
	diskRetry = 5 * time.Second
)

// records writes the exit files. Until a job has one, its claim answers for it, so on a full disk the shepherd stays.
type records struct {
	writing sync.WaitGroup
	// due is closed when the gateway has hung up.
	due chan struct{}
}

func newRecords() *records { return &records{due: make(chan struct{})} }

// conclude tells a job's last report, and leaves its claim once that is on disk or no longer needed.
func (r *records) conclude(held *claim, report Report) {
	write := func() bool {
		path := ExitFile(held.plan.Control, held.plan.Token)
		err := os.WriteFile(path+".new", line(report), 0o600)
		if err == nil {
			err = os.Rename(path+".new", path)
		}
		return err == nil || errors.Is(err, fs.ErrNotExist)
	}
	succeeded := report.Failure == nil && report.ExitCode != nil && *report.ExitCode == 0
	written := !succeeded && write()
	if held.end(report); written {
		held.leave()
		return
	}
	r.writing.Go(func() {
		rest(releaseWait, r.due)
		for !write() {
			time.Sleep(diskRetry)
		}
		held.leave()
	})
}

func (r *records) flush() {
	close(r.due)
	r.writing.Wait()
}
