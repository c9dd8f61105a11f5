package gram

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// followEvery is how often a followed file is looked at. One that a worker node writes raises no event here.
const followEvery = 500 * time.Millisecond

// savedStream finds a job's stdout or stderr, if that lies in its session directory.
func savedStream(w *federation.Workspace, stream string) (_ runas.Path, kept bool) {
	file := w.Spec.Stdout
	if stream == "stderr" {
		file = w.Spec.Stderr
	}
	name, err := filepath.Rel(w.Session, w.Resolve(file))
	return runas.Path{Root: w.Session, Name: name}, file != "" && err == nil && filepath.IsLocal(name)
}

// printer writes to a client's terminal.
type printer struct {
	stager    Stager
	workspace *federation.Workspace
	terminal  job.Transfer
}

func (p printer) print(ctx context.Context, text io.ReaderAt, size int64) error {
	return p.stager.Push(ctx, p.workspace, p.terminal, text, size)
}

// sendSaved prints a job's saved stream and, if the errand follows it, all that is added until the job ends.
func (c *call) sendSaved(ctx context.Context, e errand, target *federation.Workspace, out printer) error {
	offset, err := printPiece(ctx, target, e.stream, out, func(file *io.SectionReader) (int64, error) { return lastLines(file, e.lines) })
	for ended := !e.follow; err == nil && !ended; {
		waiting, stop := context.WithTimeout(ctx, followEvery)
		_, err = c.jobs.Wait(waiting, c.who, e.target, hasEnded)
		stop()
		if ended = err == nil; !ended && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		// Placement may have moved the session directory to another account.
		if target, err = c.jobs.Workspace(ctx, c.who, e.target); err == nil {
			offset, err = printPiece(ctx, target, e.stream, out, func(*io.SectionReader) (int64, error) { return offset, nil })
		}
	}
	return err
}

// printPiece prints a stream from where start says, and returns where it ended.
func printPiece(ctx context.Context, w *federation.Workspace, stream string, out printer, start func(*io.SectionReader) (int64, error)) (int64, error) {
	path, _ := savedStream(w, stream)
	file, err := w.Account.Open(ctx, path, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil // the job has not started
	}
	if err != nil {
		return 0, job.Errorf(job.BadStream, "the job's %s cannot be read: %v", stream, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	from, err := start(io.NewSectionReader(file, 0, info.Size()))
	if size := info.Size() - from; err == nil && size > 0 {
		err = out.print(ctx, io.NewSectionReader(file, from, size), size)
	}
	return info.Size(), err
}

// lastLines is where a file's last n lines start. Zero stands for all of them.
func lastLines(file *io.SectionReader, n int) (int64, error) {
	block := make([]byte, 32<<10)
	// A newline in the very last byte ends a line and starts none.
	for end := file.Size() - 1; n > 0 && end > 0; {
		start := max(end-int64(len(block)), 0)
		if _, err := file.ReadAt(block[:end-start], start); err != nil {
			return 0, err
		}
		for ; end > start; end-- {
			if block[end-start-1] != '\n' {
				continue
			}
			if n--; n == 0 {
				return end, nil
			}
		}
	}
	return 0, nil
}
