package gram

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

// cancelWait is how long a cancel waits for the job to end, so that the client's next query finds it ended.
const cancelWait = 10 * time.Second

// jobIDIn reads a job's id from its contact. C clients send only the path, and jglobus the whole URL.
func jobIDIn(contact string) job.ID {
	if rest, ok := strings.CutPrefix(contact, "https://"); ok {
		_, contact, _ = strings.Cut(rest, "/")
	}
	id, _, _ := strings.Cut(strings.TrimLeft(contact, "/"), "/")
	return job.ID(id)
}

func (c *call) serveContact(ctx context.Context, request protocol.Request) error {
	query, err := protocol.ParseQuery(request.Body)
	if err != nil {
		return c.refuse(err)
	}
	c.trail.Asks(fmt.Sprint(query.Verb, " ", request.Target))
	j, err := c.jobs.Job(ctx, c.who, jobIDIn(request.Target))
	if err != nil {
		return c.refuse(err)
	}
	if query.Verb == protocol.QueryRenew {
		return c.renew(ctx, j)
	}
	if j, err = c.answerQuery(ctx, j, query); err != nil {
		return c.refuse(err)
	}
	return c.report(j)
}

func (c *call) report(j *job.Job) error {
	return c.reply(protocol.QueryReply{Status: statusOf(j, j.State)}.Encode())
}

func (c *call) answerQuery(ctx context.Context, j *job.Job, query protocol.Query) (*job.Job, error) {
	switch query.Verb {
	case protocol.QueryStatus:
		return j, nil
	case protocol.QueryCancel:
		return c.cancel(ctx, j)
	case protocol.QueryRegister:
		return c.register(ctx, j, query.Arguments)
	case protocol.QueryUnregister:
		j, err := c.jobs.Unsubscribe(ctx, c.who, j.ID, query.Arguments)
		return j, recode(err, job.Invalid, protocol.UnknownCallback)
	case protocol.QuerySignal:
		return c.signal(ctx, j, query.Arguments)
	}
	return nil, protocol.Errorf(protocol.UnknownQuery, "there is no query %.40q", query.Verb)
}

// recode gives one kind of error the code that GRAM has for it in this query.
func recode(err error, kind job.Code, code protocol.Code) error {
	if job.HasCode(err, kind) {
		return protocol.Errorf(code, "%v", err)
	}
	return err
}

// cancel succeeds on a job that has ended, since globus-job-cancel and globus-job-clean send it to those too.
func (c *call) cancel(ctx context.Context, j *job.Job) (*job.Job, error) {
	if _, err := c.jobs.Cancel(ctx, c.who, j.ID); err != nil && !job.HasCode(err, job.WrongState) {
		return nil, err
	}
	waiting, stop := context.WithTimeout(ctx, cancelWait)
	defer stop()
	j, err := c.jobs.Wait(waiting, c.who, j.ID, hasEnded)
	if j != nil && errors.Is(err, context.DeadlineExceeded) {
		return j, nil
	}
	return j, err
}

func hasEnded(j *job.Job) bool { return j.State.Final() }

func (c *call) register(ctx context.Context, j *job.Job, arguments string) (*job.Job, error) {
	maskText, url, _ := strings.Cut(arguments, " ")
	mask, err := strconv.Atoi(maskText)
	if err != nil {
		return nil, protocol.Errorf(protocol.BadCallback, "register takes a mask of states and a callback")
	}
	callback, err := c.options.subscription(&j.Spec, strings.TrimSpace(url), protocol.State(mask))
	if err != nil {
		return nil, err
	}
	proxy, err := c.jobs.Credential(ctx, j.ID)
	if err != nil {
		return nil, err
	}
	if proxy == nil {
		return nil, protocol.Errorf(protocol.NoProxy, "callbacks need a delegated proxy, and the job has none: renew it first")
	}
	return c.jobs.Subscribe(ctx, c.who, j.ID, callback)
}

// renew answers twice: before the delegation, and after it.
func (c *call) renew(ctx context.Context, j *job.Job) error {
	if !j.BelongsTo(c.who.Name) {
		return c.refuse(protocol.Errorf(protocol.Denied, "only the job's owner may renew its proxy"))
	}
	if err := c.report(j); err != nil {
		return err
	}
	proxy, err := c.conn.AcceptRenewal()
	if err != nil {
		return c.refuse(protocol.Errorf(protocol.DelegationFailed, "%v", err))
	}
	if err := c.jobs.Renew(ctx, c.who, j.ID, proxy); err != nil {
		return c.refuse(err)
	}
	c.proxies.keep(proxy)
	if j.Notes[portNote] != "" {
		if _, err := c.refreshPort(ctx, proxy); err != nil {
			return c.refuse(err)
		}
	}
	return c.report(j)
}
