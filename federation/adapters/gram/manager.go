package gram

import (
	"context"
	"errors"
	"strconv"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/gram/rsl"
	"gridgate/internal/runas"
)

// errForgotten says that the site has no trace of a job.
var errForgotten = errors.New("the site does not know the job")

// offer asks for a job, which waits for its commit.
func (a *attempt) offer(ctx context.Context, task *federation.Task) (contact string, err error) {
	if err := a.gass.listen(); err != nil {
		return "", err
	}
	if a.storage != nil {
		if err := a.upload(ctx, task); err != nil {
			return "", err
		}
	}
	a.delegated.Store(a.delegation())
	reply, err := a.request(ctx, a.jobRequest(task, a.describe(task)))
	return reply.Contact, err
}

func (a *attempt) upload(ctx context.Context, task *federation.Task) error {
	folder := a.storage.Folder(task, folderOf(task))
	if err := a.script(task).Lay(ctx, task, folderOf(task)); err != nil {
		return err
	}
	var inputs []job.Transfer
	for _, file := range parcel.Inputs(task) {
		inputs = append(inputs, job.Transfer{URL: folder.URL(file)})
	}
	return folder.Send(ctx, inputs)
}

func (a *attempt) jobRequest(task *federation.Task, relations []*rsl.Node) protocol.JobRequest {
	request := protocol.JobRequest{RSL: conjunction(relations)}
	if a.options.Listen != "" {
		request.Callback, request.Mask = a.gass.url(task, ""), protocol.Active|protocol.Suspended|protocol.Done|protocol.Failed
	}
	return request
}

func signal(s protocol.Signal) protocol.Query {
	return protocol.Query{Verb: protocol.QuerySignal, Arguments: strconv.Itoa(int(s)) + " commit"}
}

// ask sends one query to the job's manager.
func (a *attempt) ask(ctx context.Context, query protocol.Query) (status protocol.Status, err error) {
	err = a.call(ctx, func(ctx context.Context, c *client.Client) error {
		status, err = c.Query(ctx, a.record.Contact, query)
		return err
	})
	return status, err
}

// insist is ask for a job that was committed: where the manager has gone, it starts another.
func (a *attempt) insist(ctx context.Context, task *federation.Task, verb protocol.Verb) (protocol.Status, error) {
	status, err := a.ask(ctx, protocol.Query{Verb: verb})
	code := codeOf(err)
	unheard := err != nil && code == protocol.OK && ctx.Err() == nil
	if !unheard && code != protocol.UnknownJob && (status.State != protocol.Failed || !managerStopped(status.Failure)) {
		return status, err
	}
	if err := a.restart(ctx, task); err != nil {
		return protocol.Status{}, err
	}
	return a.ask(ctx, protocol.Query{Verb: verb})
}

// restart has the gatekeeper give the job a manager. The program is not started again, and the job stays
// two-phase: Globus refuses that attribute here.
func (a *attempt) restart(ctx context.Context, task *federation.Task, more ...*rsl.Node) error {
	reply, err := a.request(ctx, a.jobRequest(task, append(more, relation("restart", a.record.Contact))))
	if codeOf(err) == protocol.NothingToRestart {
		return errForgotten
	}
	if err != nil {
		return err
	}
	if err := a.note(ctx, task, func(r *record) { r.Contact = reply.Contact }); err != nil {
		return err
	}
	// A manager that was there all along awaits no commit, and refuses it.
	if _, err := a.ask(ctx, signal(protocol.SignalCommit)); codeOf(err) == protocol.OK {
		return err
	}
	return nil
}

// renew replaces the site's proxy once half of ProxyLife has passed, or the credential has been replaced. A
// failure is left to the next look, as the old proxy still serves.
func (a *attempt) renew(ctx context.Context) {
	if last := a.delegated.Load(); last != nil && time.Since(last.at) < a.options.ProxyLife/2 &&
		last.credentialEnd.Equal(a.options.Credential.Current().NotAfter()) {
		return
	}
	next := a.delegation()
	if a.call(ctx, func(ctx context.Context, c *client.Client) error { return c.Renew(ctx, a.record.Contact) }) == nil {
		a.delegated.Store(next)
	}
}

// delegation is a proxy that the site was given.
type delegation struct{ at, credentialEnd time.Time }

func (a *attempt) delegation() *delegation {
	return &delegation{time.Now(), a.options.Credential.Current().NotAfter()}
}

func (a *attempt) cancel(ctx context.Context, task *federation.Task) error {
	defer a.poke()
	return a.inTurn(ctx, task, func() error {
		if !a.record.Committed {
			return nil // and now it never will be
		}
		status, err := a.insist(ctx, task, protocol.QueryStatus)
		if err == nil && !status.State.Final() {
			_, err = a.ask(ctx, protocol.Query{Verb: protocol.QueryCancel})
		}
		if errors.Is(err, errForgotten) {
			return nil
		}
		return err
	})
}

// withdraw cancels a job that the site calls queued, and waits for its end. GRAM cannot do both in one step,
// so a job that may not run twice is left where it is.
func (a *attempt) withdraw(ctx context.Context, task *federation.Task) error {
	stays := job.Errorf(job.WrongState, "the job may have started")
	for {
		var over bool
		err := a.inTurn(ctx, task, func() error {
			if over = !a.record.Committed; over {
				return a.note(ctx, task, func(r *record) { r.Withdrawn = true })
			}
			status, err := a.insist(ctx, task, protocol.QueryStatus)
			switch {
			case a.record.Withdrawn && (errors.Is(err, errForgotten) || status.State == protocol.Failed):
				over = true
				return nil
			case err != nil && !errors.Is(err, errForgotten):
				return err
			case task.Spec.NotRerunnable, status.State == protocol.Done, !a.record.Withdrawn && states[status.State] != job.Queued:
				return stays
			}
			if err := a.note(ctx, task, func(r *record) { r.Withdrawn = true }); err != nil {
				return err
			}
			status, err = a.ask(ctx, protocol.Query{Verb: protocol.QueryCancel})
			if status.State.Final() {
				a.poke()
			}
			return err
		})
		if err != nil || over {
			return err
		}
		if err := a.rest(ctx); err != nil {
			return err
		}
	}
}

func (a *attempt) release(ctx context.Context, task *federation.Task) error {
	return a.inTurn(ctx, task, func() (err error) {
		if a.record.Contact != "" {
			if !a.record.Committed {
				_, _ = a.ask(ctx, protocol.Query{Verb: protocol.QueryCancel}) // or else it expires
			}
			if _, err = a.ask(ctx, signal(protocol.SignalCommitEnd)); codeOf(err) != protocol.OK {
				err = nil // the site keeps nothing that awaits the commit
			}
		}
		if a.storage != nil {
			err = errors.Join(err, a.storage.Folder(task, folderOf(task)).Remove(ctx))
		}
		return errors.Join(err, task.Account.RemoveAll(ctx, runas.Path{Name: folderOf(task)}))
	})
}
