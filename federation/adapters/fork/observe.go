package fork

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"gridgate/federation"
	"gridgate/federation/adapters/fork/internal/shepherd"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// maxReportBytes bounds what is read from a file that the job itself could have written.
const maxReportBytes = 64 << 10

var (
	// errUnclaimed says that no shepherd has taken the task, so another Submit is safe.
	errUnclaimed = errors.New("the job's shepherd did not start")
	errHungUp    = errors.New("the job's shepherd hung up")
)

// Await implements federation.Backend.
func (b *Backend) Await(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	status, err := b.observe(ctx, task, known)
	if errors.Is(err, errUnclaimed) {
		return lost("its records in " + task.Control + " were removed"), nil
	}
	return status, err
}

// Control implements federation.Backend.
func (*Backend) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	switch action {
	case job.Renew: // the job reads the gateway's own copy
		return nil
	case job.Withdraw:
		return job.Errorf(job.WrongState, "the job has started")
	}
	conn, err := task.Account.Dial(ctx, shepherd.Socket(task.Control, task.Token))
	if err == nil {
		defer conn.Close()
		_, err = fmt.Fprintln(conn, action)
	}
	if err == nil {
		// Closing with the shepherd's report unread would reset the connection, and could lose the action.
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if err = conn.CloseWrite(); err == nil {
			_, err = io.Copy(io.Discard, io.LimitReader(conn, maxReportBytes))
		}
	}
	if hasGone(err) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func hasGone(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// observe waits for a report of a state other than known. The shepherd's socket closes when it ends, so an
// exit is an event even for a gateway that did not start it.
func (b *Backend) observe(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	l := b.crew.take(task.Token)
	if l != nil && l.state != known { // its last report was not stored, and only a new line repeats it
		l.Close()
		l = nil
	}
	// Only a refused connection proves that the shepherd has gone: it also drops a listener that lags.
	for dials := 0; dials < 2; l = nil {
		if l == nil {
			conn, err := task.Account.Dial(ctx, shepherd.Socket(task.Control, task.Token))
			switch dials++; {
			case errors.Is(err, fs.ErrNotExist):
				return federation.Status{}, errUnclaimed
			case hasGone(err):
				return lastReport(ctx, task)
			case err != nil:
				return federation.Status{}, err
			}
			l = newLine(conn, "")
		}
		text, err := l.next(ctx)
		for ; err == nil; text, err = l.next(ctx) {
			if report, ok := parseReport(text); ok && report.State != known {
				return b.settle(task, l, report), nil
			}
		}
		if l.Close(); !errors.Is(err, io.EOF) && !hasGone(err) {
			return federation.Status{}, err
		}
	}
	return federation.Status{}, errHungUp
}

// settle keeps the line on which a report came, for the task's next one or for another task.
func (b *Backend) settle(task *federation.Task, l *line, report shepherd.Report) federation.Status {
	if l.state = report.State; l.state == job.Finished {
		b.crew.rest(l)
	} else {
		b.crew.keep(task.Token, l)
	}
	return statusOf(report)
}

func lastReport(ctx context.Context, task *federation.Task) (federation.Status, error) {
	const killed = "its shepherd was killed, or the host went down"
	file, err := task.Account.Open(ctx, runas.Path{Name: shepherd.ExitFile(task.Control, task.Token)}, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return lost(killed), nil
	}
	if err != nil {
		return federation.Status{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxReportBytes))
	if err != nil {
		return federation.Status{}, err
	}
	if report, ok := parseReport(text); ok && report.State == job.Finished {
		return statusOf(report), nil
	}
	return lost(killed), nil
}

func parseReport(text []byte) (report shepherd.Report, ok bool) {
	err := json.Unmarshal(text, &report)
	return report, err == nil && slices.Contains([]job.State{job.Running, job.Suspended, job.Finished}, report.State)
}

func lost(why string) federation.Status {
	return federation.Ended(job.Errorf(job.Lost, "how the job ended cannot be learnt: %s", why))
}
