package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gridgate/federation/job"
)

const longestPause = 30 * time.Second

var (
	errMayHaveLanded = errors.New("some or all of the data may have arrived, so it was not sent again")
	errFolder        = errors.New("it is a directory: to copy one, end the job's own name for it with a slash")
	errNoFolder      = errors.New("it is no directory, though the job's own name for it ends with a slash")
	errNoFile        = job.Errorf(job.Invalid, "the URL names no file: to copy a directory, end the job's own name for it with a slash")
	errExists        = fmt.Errorf("%w, and the creation flag is dontOverwrite", fs.ErrExist)
)

// transient is a failure that another try may get past.
type transient struct {
	cause error
	// declined says that the peer answered, and kept nothing.
	declined bool
	// after is the wait that the peer asked for.
	after time.Duration
}

func (t *transient) Error() string { return t.cause.Error() }
func (t *transient) Unwrap() error { return t.cause }

func mayHaveLanded(cause error) error { return fmt.Errorf("%w; %w", cause, errMayHaveLanded) }

// retry calls try until it succeeds, fails for good, or has been repeated so many times.
func (s *Stager) retry(ctx context.Context, e *endpoint, retries int, try func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = s.firstPause, 2, longestPause
	for tries := 1; ; tries++ {
		err := s.inTurn(ctx, e, try)
		t, again := errors.AsType[*transient](err)
		switch {
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case !again, retries <= 0:
			return err
		case tries > retries:
			return fmt.Errorf("%w (tried %d times)", err, tries)
		}
		s.options.Log.Info("a transfer failed and will be tried again",
			"job", e.workspace.Job.ID, "url", redact(e.transfer.URL), "error", hidePassword(err.Error(), e.transfer))
		select {
		case <-time.After(max(pauses.NextBackOff(), min(t.after, longestPause))):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// inTurn waits until the gateway has room for another transfer. Live output, which somebody is watching and
// which comes in small pieces, does not wait.
func (s *Stager) inTurn(ctx context.Context, e *endpoint, try func() error) error {
	if turns := s.options.Turns; turns != nil && !e.inPieces {
		if err := turns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer turns.Release(1)
	}
	return try()
}

func undelivered(output job.Transfer, err error) error {
	if err == nil {
		return nil
	}
	if output.Path == "" {
		return failure(job.StageOutFailed, output, err, "sending to %s", redact(output.URL))
	}
	return failure(job.StageOutFailed, output, err, "sending %s to %s", output.Path, redact(output.URL))
}

// failure says what was being done, and why it failed. A cause that has a code keeps it.
func failure(code job.Code, t job.Transfer, cause error, format string, args ...any) *job.Error {
	if known, ok := errors.AsType[*job.Error](cause); ok {
		code = known.Code
	}
	return job.Errorf(code, "%s: %s", fmt.Sprintf(format, args...), hidePassword(cause.Error(), t))
}

// hidePassword guards against a server that repeats the password in its answer.
func hidePassword(text string, t job.Transfer) string {
	// A shorter one would be found in ordinary words, and blanking it there would give it away.
	const shortest = 4
	if login := loginOf(t); login != nil && len(login.Password+login.Token) >= shortest {
		return strings.ReplaceAll(text, login.Password+login.Token, "***")
	}
	return text
}

// fileError names a file as its owner knows it, in place of the system call and a temporary name.
func fileError(name fmt.Stringer, err error) error {
	if err == nil {
		return nil
	}
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
