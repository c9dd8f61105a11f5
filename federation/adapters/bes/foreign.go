package bes

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http/httptrace"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"gridgate/bes/client"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/runas"
	"gridgate/soap"
)

// searchFor is how long a site has to show a job whose submit it did not answer.
const searchFor = 5 * time.Minute

// submitForeign sends a job at most once, since plain BES cannot tell a repeat from a new job. A file in the
// control folder claims the right to send, and a second one keeps the site's answer.
func (b *Backend) submitForeign(ctx context.Context, task *federation.Task) (client.Activity, error) {
	claim, answer := runas.Path{Root: task.Control, Name: task.Token + ".sent"}, runas.Path{Root: task.Control, Name: task.Token + ".epr"}
	if sent, err := task.Account.Stat(ctx, claim); err == nil {
		return b.find(ctx, task, answer, sent.ModTime)
	}
	definition, err := b.plainJSDL(ctx, task)
	if err != nil {
		return "", err
	}
	if err := writeOnce(ctx, task, claim, ""); err != nil {
		return "", err
	}
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	activity, err := b.client().Create(traced, definition, "")
	if ctx = context.WithoutCancel(ctx); err == nil {
		// The core stores the handle too, so this only spares a search after a crash.
		_ = writeOnce(ctx, task, answer, string(activity))
	} else if !connected.Load() {
		err = errors.Join(err, task.Account.RemoveAll(ctx, claim))
	}
	return activity, err
}

// writeOnce makes a file whole and durably, and fails if it exists.
func writeOnce(ctx context.Context, task *federation.Task, file runas.Path, text string) error {
	draft := runas.Path{Root: file.Root, Name: rand.Text()}
	err := task.Account.WriteFile(ctx, draft, []byte(text))
	if err == nil {
		err = task.Account.Link(ctx, draft, file.Name)
	}
	return errors.Join(err, task.Account.RemoveAll(ctx, draft))
}

// find settles a submit that was sent before: by the stored answer, or by the token in the site's documents.
func (b *Backend) find(ctx context.Context, task *federation.Task, answer runas.Path, sent time.Time) (client.Activity, error) {
	if file, err := task.Account.Open(ctx, answer, os.O_RDONLY, 0); err == nil {
		defer file.Close()
		const longestReference = 1 << 20
		if text, err := io.ReadAll(io.LimitReader(file, longestReference)); err != nil || len(text) > 0 {
			return client.Activity(text), err
		}
	}
	activities, err := b.client().List(ctx)
	if err != nil {
		return "", unanswered(err)
	}
	// The newest come last.
	for _, activity := range slices.Backward(activities) {
		documents, err := b.client().Documents(ctx, activity)
		if _, refused := errors.AsType[*job.Error](err); err != nil && !refused {
			return "", err
		}
		if len(documents) == 1 && documents[0] != nil && bytes.Contains(soap.Marshal(documents[0]), []byte(task.Token)) {
			return activity, nil
		}
	}
	if time.Since(sent) < searchFor {
		return "", errors.New("the site did not answer the submit, and does not list the job yet")
	}
	return "", job.Errorf(job.Lost, "the site did not answer the submit and does not list the job, so it may or may not have run")
}

// endForeign reads a final state. The site has delivered the job's files by then.
func (b *Backend) endForeign(ctx context.Context, task *federation.Task, end job.Summary, known job.State) (federation.Status, error) {
	if b.storage != nil {
		folder := b.storage.Folder(task, task.Session)
		if err := folder.Collect(ctx, b.describe(task, folder.URL).StageOut); err != nil {
			return federation.Status{}, err
		}
	}
	status, reason := federation.Status{State: job.Finished, ExitCode: end.ExitCode}, "it gives no reason"
	if end.Reason != "" {
		reason = end.Reason
	}
	switch {
	case end.State == job.Cancelled:
		status.Failure = job.Errorf(job.SystemCancelled, "the site cancelled the job: %s", reason)
	case end.State == job.Finished:
	case known == job.Queued && end.ExitCode == nil && !hasOutput(ctx, task):
		status.Failure = job.Errorf(job.SiteFailed, "the site failed the job before it ran: %s", reason)
	default:
		status.Failure = job.Errorf(job.FailedAtSite, "the site failed the job: %s", reason)
	}
	return status, nil
}

func hasOutput(ctx context.Context, task *federation.Task) bool {
	return slices.ContainsFunc([]string{task.Spec.Stdout, task.Spec.Stderr}, func(stream string) bool {
		_, err := task.Account.Stat(ctx, runas.Path{Name: task.Resolve(stream)})
		return stream != "" && !errors.Is(err, fs.ErrNotExist)
	})
}
