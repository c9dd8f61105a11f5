package staging

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/checksum"
)

// verifyInPlace checks an input that is its own source, and so is never removed.
func (s *Stager) verifyInPlace(ctx context.Context, w *federation.Workspace, input job.Transfer) error {
	sum, err := checksum.New(input.Checksum)
	if sum == nil {
		return err
	}
	file, _, err := s.openOutput(ctx, w, input)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := copyUntil(ctx, sum, file); err != nil {
		return err
	}
	return sum.Verify()
}

func (s *Stager) fetchFile(ctx context.Context, e *endpoint, budget *atomic.Int64) error {
	w, input := e.workspace, e.transfer
	path, err := s.places.locate(w, w.Directory, input.Path)
	if err != nil {
		return err
	}
	to := &sink{budget: budget, moved: movedFor(w)}
	if to.sum, err = checksum.New(input.Checksum); err != nil {
		return err
	}
	if to.visit, err = s.visit(ctx, e); err != nil {
		return err
	}
	defer to.visit.end()
	// The draft is made in the first turn, so that a transfer which waits holds no descriptor.
	try := func() (err error) {
		if to.draft == nil {
			to.draft, err = NewDraft(ctx, w.Account, path, input.Creation)
		} else {
			err = to.restart()
		}
		if err != nil {
			return err
		}
		return s.receive(ctx, e, to)
	}
	for again := true; again; {
		err = s.retry(ctx, e, s.options.Retries, try)
		if again = errors.Is(err, errUnwanted); again && to.visit.other != nil {
			err, to.visit.other = await(ctx, to.visit.other), nil
			again = err == nil
		}
	}
	if to.draft != nil {
		defer to.draft.Discard(ctx)
	}
	if err != nil {
		return err
	}
	return to.draft.Commit(ctx, input.Executable)
}

// receive is one try, from the source or the cache. After errUnwanted, the source is to be asked again.
func (s *Stager) receive(ctx context.Context, e *endpoint, to *sink) error {
	v, begun := to.visit, time.Now()
	defer v.end()
	err := e.scheme.get(ctx, e, to)
	switch {
	case v != nil && v.other != nil:
		return errUnwanted
	case v != nil && v.hit != nil:
		return s.copyHit(ctx, e, to)
	}
	// A full disk or a spent budget may reach the scheme as a broken copy, which it would retry.
	if err = cmp.Or(to.err, err, to.sum.Verify()); err != nil {
		return err
	}
	s.options.Received.Add(to.size)
	s.options.History.note(e, to.size, time.Since(begun))
	if v != nil && v.fill != nil {
		v.fill.Commit()
	}
	return nil
}

func (s *Stager) copyHit(ctx context.Context, e *endpoint, to *sink) error {
	hit := to.visit.hit
	if err := to.expect(hit.Size); err != nil {
		return err
	}
	err := copyUntil(ctx, to, hit.Use())
	switch {
	case to.err != nil || ctx.Err() != nil:
		return cmp.Or(to.err, ctx.Err())
	case err != nil || to.size != hit.Size || to.sum.Verify() != nil:
		to.visit.afresh = true // only the source can fail a job
		return errUnwanted
	}
	s.options.Log.Info("an input came from the cache", "job", e.workspace.Job.ID, "url", redact(e.transfer.URL), "bytes", hit.Size)
	return nil
}
