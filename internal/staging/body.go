package staging

import (
	"cmp"
	"errors"
	"io"
	"sync/atomic"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/checksum"
)

// movedFor is where a job's progress is counted. What a retry moves again counts again.
func movedFor(w *federation.Workspace) *atomic.Int64 { return cmp.Or(w.Moved, new(atomic.Int64)) }

// sink takes an input's bytes, up to a budget.
type sink struct {
	draft *Draft
	sum   *checksum.Verifier
	visit *visit
	// budget is shared by all of a job's inputs.
	budget *atomic.Int64
	moved  *atomic.Int64
	size   int64
	// err is a failure on this side, which no retry can help.
	err error
}

func (s *sink) restart() error {
	s.budget.Add(s.size)
	s.size = 0
	s.sum.Reset()
	return s.draft.truncate()
}

// expect fails if so many more bytes would not fit.
func (s *sink) expect(more int64) error {
	if left := s.budget.Load(); more > 0 && more > left {
		s.err = job.Errorf(job.OverLimit, "the file passes the limit on the bytes staged for one job (limits.staged_bytes), of which %d are left", max(left+s.size, 0))
	}
	return s.err
}

func (s *sink) Write(p []byte) (n int, err error) {
	if s.expect(int64(len(p))) == nil {
		n, s.err = s.draft.Write(p)
		_, _ = s.sum.Write(p[:n]) // a hash takes all
		s.visit.add(p[:n])
		s.size += int64(n)
		s.budget.Add(-int64(n))
		s.moved.Add(int64(n))
	}
	return n, s.err
}

// source gives an output's bytes. net/http reads them on a goroutine of its own.
type source struct {
	body  *io.SectionReader
	moved *atomic.Int64
	// touched says that some may have left, and drained that all may have.
	touched, drained atomic.Bool
	// fault is a failure on this side, which no retry can help.
	fault atomic.Pointer[error]
}

func (s *source) size() int64 { return s.body.Size() }

// open reads from the start. Unlike a plain reader, it fails if the bytes end early.
func (s *source) open() io.Reader { return &sourceReader{source: s} }

type sourceReader struct {
	*source
	offset int64
}

func (r *sourceReader) Read(p []byte) (int, error) {
	r.touched.Store(true)
	n, err := r.body.ReadAt(p, r.offset)
	r.offset += int64(n)
	r.moved.Add(int64(n))
	r.drained.Store(r.offset == r.size())
	if errors.Is(err, io.EOF) {
		if r.offset == r.size() {
			return n, io.EOF
		}
		err = errors.New("the file shrank while it was being sent")
	}
	if err != nil {
		r.fault.Store(&err)
	}
	return n, err
}
