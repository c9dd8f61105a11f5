package wsgram

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/beevik/etree"
	"golang.org/x/sync/errgroup"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

var states = map[string]job.State{
	"Unsubmitted": job.Queued, "StageIn": job.Queued, "Pending": job.Queued, "Active": job.Running, "Suspended": job.Suspended,
	"StageOut": job.Running, "CleanUp": job.Running,
	"Done": job.Finished, "Failed": job.Finished, "UserTerminateDone": job.Finished, "UserTerminateFailed": job.Finished,
}

// news is what the site says of a job.
type news struct {
	state job.State
	// failure stands if no outcome has come from the job's script.
	failure *job.Error
}

func (b *Backend) managed(task *federation.Task) wsrf.Reference {
	return referenceOf(b.client.Job.Name(resourceKey), strings.TrimSuffix(task.Handle, repeatedMark))
}

// poll asks about each job, since WS-GRAM has no question for many.
func (b *Backend) poll(ctx context.Context, tasks []*federation.Task) (map[string]news, error) {
	var asking errgroup.Group
	asking.SetLimit(maxCalls)
	learnt := map[string]news{}
	for _, task := range tasks {
		asking.Go(func() error {
			now, err := b.look(ctx, task)
			if err != nil {
				return err
			}
			b.mu.Lock()
			learnt[task.Token] = now
			b.mu.Unlock()
			if now.state == job.Finished {
				return nil
			}
			return b.refresh(ctx, task)
		})
	}
	return learnt, asking.Wait()
}

func (b *Backend) look(ctx context.Context, task *federation.Task) (news, error) {
	reply, err := b.client.properties(ctx, b.managed(task), b.client.Types.Name("state"), b.client.Faults.Name("fault"))
	if isUnknown(err) {
		return news{job.Finished, job.Errorf(job.Lost, "the site no longer knows the job, so how it ended cannot be learnt")}, nil
	}
	if err != nil {
		return news{}, err
	}
	said := soap.Text(reply.SelectElement("state"))
	state, known := states[said]
	if !known {
		return news{}, fmt.Errorf("the site gives the unknown state %.40q", said)
	}
	return news{state, failureOf(said, reply.SelectElement("fault").NotNil())}, nil
}

// codeIn is a gridgate's own code in a fault, or empty.
func codeIn(fault *etree.Element) job.Code {
	return job.Code(soap.Text(fault.NotNil().FindElement(".//ErrorCode[@dialect='" + soap.Gridgate.URI + "']")))
}

func failureOf(state string, fault *etree.Element) *job.Error {
	reason := reasonIn(fault, "it gives no reason")
	switch code, during := codeIn(fault), soap.Text(fault.FindElement(".//stateWhenFailureOccurred")); {
	case state == "Done":
		return job.Errorf(job.StageOutFailed, "the job has ended at the site, but its outputs have not come back")
	case strings.HasPrefix(state, "UserTerminate"), code == job.UserCancelled, code == job.SystemCancelled:
		return job.Errorf(job.SystemCancelled, "the job was cancelled at the site")
	case code == job.TimeLimit, code == job.MemoryLimit, code == job.ProcessLimit, code == job.DiskLimit,
		code == job.Lost, code == job.Unsupported, code == job.StageOutFailed:
		return job.Errorf(code, "at the site: %s", reason)
	case code == job.StageInFailed, code == "" && (during == "Unsubmitted" || during == "StageIn"):
		return job.Errorf(job.Refused, "the site failed the job before it ran: %s", reason)
	}
	return job.Errorf(job.FailedAtSite, "the site failed the job: %s", reason)
}

// Await implements federation.Backend.
func (b *Backend) Await(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	b.see(task, known)
	now, err := b.awaitNews(ctx, task, known)
	if err != nil {
		return federation.Status{}, err
	}
	if b.see(task, now.state); now.state != job.Finished {
		return federation.Status{State: now.state}, nil
	}
	if b.storage != nil {
		folder := b.storage.Folder(task, parcel.Folder(task))
		if err := folder.Collect(ctx, []job.Transfer{{URL: folder.URL(parcel.OutputFile)}}); job.HasCode(err, job.OverLimit) {
			return federation.Ended(parcel.TooLarge()), nil
		} else if err != nil {
			return federation.Status{}, err
		}
	}
	status, err := parcel.UnpackFrom(ctx, task, parcel.Folder(task), b.options.MaxBytes)
	if errors.Is(err, parcel.ErrNoArchive) {
		return parcel.Missing(task, now.failure), nil
	}
	return status, err
}

// Control cancels a job. A running job fetches a renewed proxy by itself.
func (b *Backend) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	switch action {
	case job.Cancel:
		defer b.board.Poke()
		return b.client.terminate(ctx, b.managed(task), false)
	case job.Renew:
		return nil
	}
	return job.Errorf(job.Unsupported, "a job at a WS-GRAM site cannot be told to %s", action)
}

// Release leaves a job that was submitted twice to expire at the site, where its JobID turns away a first
// submit that is still on its way.
func (b *Backend) Release(ctx context.Context, task *federation.Task) (err error) {
	b.mu.Lock()
	delete(b.delegated, task.Token)
	delete(b.seen, task.Token)
	b.mu.Unlock()
	if strings.HasSuffix(task.Handle, repeatedMark) {
		err = b.client.expire(ctx, b.managed(task), time.Now().Add(time.Hour))
	} else if task.Handle != "" {
		err = b.client.terminate(ctx, b.managed(task), true)
	}
	if delegation, absent := delegationOf(ctx, task); absent == nil {
		err = errors.Join(err, b.client.destroy(ctx, delegation))
	}
	if b.storage != nil {
		err = errors.Join(err, b.storage.Folder(task, parcel.Folder(task)).Remove(ctx))
	}
	return errors.Join(err, parcel.Discard(ctx, task))
}
