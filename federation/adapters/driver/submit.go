package driver

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/translators"
)

// The files of an attempt's spool, beside the parcel's.
const (
	rslFile = "job.rsl"
	// sentFile claims the one right to send SUBMIT. contactFile or refusalFile keeps the answer.
	sentFile    = "sent"
	contactFile = "contact"
	refusalFile = "refusal"
)

func (b *Backend) spool(task *federation.Task, file string) string {
	return filepath.Join(b.options.Spool, task.Token, file)
}

func folderOf(task *federation.Task) string { return "gridgate-" + task.Token }

func (b *Backend) atSite(task *federation.Task, file string) string {
	return strings.TrimSuffix(b.storage.String(), "/") + "/" + folderOf(task) + "/" + file
}

// Submit sends SUBMIT at most once, since the protocol cannot tell a repeat from a new job.
func (b *Backend) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	if failure := parcel.Unsupported(&task.Spec); failure != nil {
		return federation.Ended(failure), nil
	}
	a := b.attemptOf(task)
	a.turn.Lock()
	defer a.turn.Unlock()
	if sent, err := os.Stat(b.spool(task, sentFile)); err == nil {
		return b.answerTo(task, a, sent.ModTime())
	} else if !errors.Is(err, fs.ErrNotExist) {
		return federation.Status{}, err
	}
	p, err := b.execution.running(ctx)
	if err == nil {
		err = b.send(ctx, task)
	}
	if err == nil {
		err = a.join(p)
	}
	if err != nil {
		return federation.Ended(job.Errorf(job.Refused, "the job could not be handed to the site: %v", err)), ctx.Err()
	}
	if err := b.record(task, sentFile, ""); err != nil {
		a.leave()
		return federation.Status{}, err
	}
	// The answer is the only way to the job, so it is awaited even by a gateway that is stopping.
	contact, err := p.ask(context.WithoutCancel(ctx), "SUBMIT", a.id, a.id+" "+b.options.Contact+" "+b.spool(task, rslFile))
	switch a.unanswered = err; {
	case refused(err):
		if err := b.record(task, refusalFile, err.Error()); err != nil {
			return federation.Status{}, err
		}
	case err == nil && contact != "" && contact != "-":
		_ = b.record(task, contactFile, contact) // the core stores it too
		return federation.Status{State: job.Queued, Handle: contact}, nil
	case err == nil:
		a.unanswered = errors.New("the driver's answer has no contact")
	}
	return b.answerTo(task, a, time.Now())
}

func (b *Backend) answerTo(task *federation.Task, a *attempt, sent time.Time) (federation.Status, error) {
	if contact, _ := os.ReadFile(b.spool(task, contactFile)); len(contact) > 0 {
		return federation.Status{State: job.Queued, Handle: string(contact)}, nil
	}
	if reason, _ := os.ReadFile(b.spool(task, refusalFile)); len(reason) > 0 {
		return federation.Ended(job.Errorf(job.Refused, "%s", reason)), nil
	}
	const lost = "the job may or may not have reached the site, so it is not sent again"
	switch {
	case a.unanswered != nil:
		return federation.Ended(job.Errorf(job.Lost, "%s: %v", lost, a.unanswered)), nil //nolint:nilerr // that error is the job's outcome
	case time.Since(sent) < b.options.Timeout:
		return federation.Status{}, errors.New("an earlier SUBMIT may still be answered")
	}
	return federation.Ended(job.Errorf(job.Lost, "%s: the gateway stopped during SUBMIT", lost)), nil
}

// record makes a file durably, and fails if it exists.
func (b *Backend) record(task *federation.Task, name, text string) error {
	file, err := os.OpenFile(b.spool(task, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, text)
	err = errors.Join(err, file.Sync(), file.Close())
	for _, folder := range []string{b.spool(task, ""), b.options.Spool} {
		opened, unopened := os.Open(folder)
		if unopened != nil {
			return unopened
		}
		err = errors.Join(err, opened.Sync(), opened.Close())
	}
	return err
}

// send writes the job's description, and copies its parcel to the site.
func (b *Backend) send(ctx context.Context, task *federation.Task) error {
	if err := os.MkdirAll(b.spool(task, ""), 0o700); err != nil {
		return err
	}
	spec := parcel.Runner(task, b.options.Queue)
	spec.Directory, spec.Stdout = strings.TrimPrefix(filepath.Join("/", b.storage.Path, folderOf(task)), "/~/"), ""
	text, _ := translators.ToRSL(&spec) // the script keeps a time that is not whole minutes
	if err := os.WriteFile(b.spool(task, rslFile), []byte(strings.ReplaceAll(text, "\n", " ")+"\n"), 0o600); err != nil {
		return err
	}
	script := parcel.Script{OutputURL: b.atSite(task, "stopped"), ProxyRefresh: 10 * b.options.Poll}
	steps := []step{{"MKDIR", b.atSite(task, ""), "-"}}
	if task.Resubmitted {
		_ = b.carry(ctx, step{"RMDIR", b.atSite(task, ""), "-"}) // an earlier try may have made it
	}
	for _, name := range parcel.Inputs(task) {
		file, err := os.OpenFile(b.spool(task, name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		defer os.Remove(file.Name())
		if name == parcel.ScriptFile {
			// Left to itself, Globus gives each copy a stdout of its own.
			_, err = io.WriteString(file, "exec >>"+parcel.OutputFile+"\n")
		}
		if err := errors.Join(err, script.Write(ctx, file, task, name), file.Close()); err != nil {
			return err
		}
		steps = append(steps, step{"CP", "file://" + file.Name(), b.atSite(task, name)})
	}
	return b.carry(ctx, steps...)
}

// step is one request to the transfer driver.
type step struct{ operation, source, destination string }

func (b *Backend) carry(ctx context.Context, steps ...step) error {
	if err := b.transfers.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.transfers.Release(1)
	p, err := b.transfer.running(ctx)
	if err != nil {
		return err
	}
	id, err := p.lease(nil)
	if err != nil {
		return err
	}
	defer p.free(id)
	if _, err := p.ask(ctx, "START", id, id+" - - - -"); err != nil {
		return err
	}
	defer p.ask(ctx, "END", id, id+" - - - -") //nolint:errcheck // the files are where they belong by then
	for _, s := range steps {
		number := "-"
		if s.operation == "CP" {
			number = "0"
		}
		if _, err := p.ask(ctx, s.operation, id, strings.Join([]string{id, number, "-", s.source, s.destination}, " ")); err != nil {
			return err
		}
	}
	return nil
}

// Release removes the job's directory at the site, unless a job that was lost may be running in it.
func (b *Backend) Release(ctx context.Context, task *federation.Task) (err error) {
	a := b.attemptOf(task)
	a.turn.Lock()
	defer a.turn.Unlock()
	a.leave()
	b.mu.Lock()
	delete(b.attempts, task.Token)
	b.mu.Unlock()
	if task.Handle != "" || a.unanswered == nil || refused(a.unanswered) {
		err = b.carry(ctx, step{"RMDIR", b.atSite(task, ""), "-"})
	}
	return errors.Join(err, os.RemoveAll(b.spool(task, "")))
}
