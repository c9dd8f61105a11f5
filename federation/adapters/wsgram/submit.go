package wsgram

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/soap"
	"gridgate/soap/wsrf"
	"gridgate/translators"
)

const (
	// repeatedMark ends the handle of a task that was submitted more than once.
	repeatedMark = " repeated"
	// delegationRecord holds the handle of the job's delegated credential.
	delegationRecord = "delegation"
)

// Submit gives the token as the JobID, by which the site knows a repeat.
func (b *Backend) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	if failure := parcel.Unsupported(&task.Spec); failure != nil {
		return federation.Ended(failure), nil
	}
	if b.storage == nil && task.Endpoint.URL == "" {
		return federation.Ended(job.Errorf(job.Refused, "the site must fetch and return files, and the gateway has no listen.https")), nil
	}
	description := b.describe(task)
	err := parcel.Script{OutputURL: b.urlOf(task, parcel.OutputFile), ProxyRefresh: 10 * b.options.Poll}.Lay(ctx, task, parcel.Folder(task))
	if err == nil && b.storage != nil {
		description.Credential, err = b.store(ctx, task, description.StageIn)
	}
	if err != nil {
		return parcel.Unsent(ctx, task, err)
	}
	managed, err := b.client.create(ctx, b.factory(), "uuid:"+task.Token, description)
	fault, refused := errors.AsType[*soap.Fault](err)
	switch {
	case refused && !task.Resubmitted && codeIn(fault.Detail) != job.Internal:
		return federation.Ended(refusalOf(fault)), nil
	case refused && slices.Contains([]job.Code{job.Invalid, job.Unsupported, job.UnknownQueue}, codeIn(fault.Detail)):
		return federation.Ended(refusalOf(fault)), nil // the first try met the same
	case refused && time.Since(task.Job.Attempt().Placed) > parcel.Patience:
		return federation.Ended(job.Errorf(job.Lost, "the site may have taken the job, and now refuses it: %s", fault.Reason)), nil
	case task.Resubmitted:
		return federation.Status{State: job.Queued, Handle: handleOf(resourceKey, managed) + repeatedMark}, err
	}
	return federation.Status{State: job.Queued, Handle: handleOf(resourceKey, managed)}, err
}

func refusalOf(fault *soap.Fault) *job.Error {
	code := job.Refused
	if said := codeIn(fault.Detail); said == job.Unsupported || said == job.Invalid {
		code = job.Unsupported
	}
	return job.Errorf(code, "the site refused the job: %s", reasonIn(fault.Detail, fault.Reason))
}

func (b *Backend) urlOf(task *federation.Task, file string) string {
	if b.storage != nil {
		return b.storage.Folder(task, parcel.Folder(task)).URL(file)
	}
	return task.URL(federation.ControlArea, inControl(task, file))
}

// inControl is the path of one of the parcel's files from the task's Control.
func inControl(task *federation.Task, file string) string {
	return path.Join(path.Base(parcel.Folder(task)), file)
}

func (b *Backend) describe(task *federation.Task) jdd.Job {
	spec := parcel.Runner(task, b.options.Queue)
	spec.Directory = job.SessionDir + "/gridgate-" + task.Token
	for _, file := range parcel.Inputs(task) {
		spec.StageIn = append(spec.StageIn, job.Transfer{Path: file, URL: b.urlOf(task, file)})
	}
	spec.StageOut = []job.Transfer{{Path: parcel.OutputFile, URL: b.urlOf(task, parcel.OutputFile)}}
	spec.CleanUp = []string{spec.Directory + "/"}
	description, _ := translators.ToJDD(&spec) // the script keeps a time that is not whole minutes
	return description
}

// store puts the inputs on the GridFTP server, and delegates a credential with which the site can reach that.
func (b *Backend) store(ctx context.Context, task *federation.Task, inputs []jdd.Transfer) (wsrf.Reference, error) {
	// The record comes last, so a repeat does not rewrite files that the site may be reading.
	if delegation, err := delegationOf(ctx, task); !errors.Is(err, fs.ErrNotExist) {
		return delegation, err
	}
	var transfers []job.Transfer
	for _, input := range inputs {
		transfers = append(transfers, job.Transfer{URL: input.Source})
	}
	if err := b.storage.Folder(task, parcel.Folder(task)).Send(ctx, transfers); err != nil {
		return wsrf.Reference{}, err
	}
	delegation, err := b.client.delegate(ctx, b.factory(), wsrf.Reference{}, b.options.ProxyLife)
	if err == nil {
		b.noteDelegation(task)
		err = parcel.Record(ctx, task, delegationRecord, handleOf(delegationKey, delegation))
	}
	return delegation, err
}

func delegationOf(ctx context.Context, task *federation.Task) (wsrf.Reference, error) {
	handle, err := parcel.Recall(ctx, task, delegationRecord)
	return referenceOf(jdd.Delegation.Name(delegationKey), handle), err
}

func (b *Backend) noteDelegation(task *federation.Task) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.delegated[task.Token] = time.Now()
}

// refresh replaces the site's proxy once half its life is over, or its age is not known.
func (b *Backend) refresh(ctx context.Context, task *federation.Task) error {
	b.mu.Lock()
	age := time.Since(b.delegated[task.Token])
	b.mu.Unlock()
	if b.storage == nil || age < b.options.ProxyLife/2 {
		return nil
	}
	delegation, err := delegationOf(ctx, task)
	if err == nil {
		_, err = b.client.delegate(ctx, b.factory(), delegation, b.options.ProxyLife)
	}
	if err == nil {
		b.noteDelegation(task)
	}
	return err
}
