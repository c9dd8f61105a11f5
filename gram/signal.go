package gram

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/translators"
)

// orderWait bounds the wait for a backend to suspend or resume a job.
const orderWait = time.Minute

func (c *call) signal(ctx context.Context, j *job.Job, arguments string) (*job.Job, error) {
	numberText, argument, _ := strings.Cut(arguments, " ")
	number, _ := strconv.Atoi(numberText) // no signal has the number 0
	switch signal := protocol.Signal(number); signal {
	case protocol.SignalCancel:
		return c.cancel(ctx, j)
	case protocol.SignalSuspend, protocol.SignalResume:
		return c.suspendOrResume(ctx, j, signal)
	case protocol.SignalPriority:
		return nil, protocol.Errorf(protocol.Unimplemented, "jobs have no priority at this site")
	case protocol.SignalCommit, protocol.SignalExtendCommit, protocol.SignalCommitEnd:
		return c.commit(ctx, j, signal, argument)
	case protocol.SignalRedirect:
		to, err := translators.ReadRSLRedirect([]byte(argument), c.rslOptions(j.ID, j.Notes, j.Account))
		if err != nil {
			return nil, err
		}
		return j, c.redirect(ctx, j, to)
	case protocol.SignalCheckSizes:
		return j, c.checkSizes(ctx, j, argument)
	case protocol.SignalStopManager:
		return j, c.stopReporting(ctx, j)
	}
	return nil, protocol.Errorf(protocol.UnknownSignal, "there is no signal %.40q", numberText)
}

func (c *call) suspendOrResume(ctx context.Context, j *job.Job, signal protocol.Signal) (*job.Job, error) {
	order := c.jobs.Suspend
	if signal == protocol.SignalResume {
		order = c.jobs.Resume
	}
	waiting, stop := context.WithTimeout(ctx, orderWait)
	defer stop()
	j, err := order(waiting, c.who, j.ID)
	if err != nil && waiting.Err() != nil {
		return nil, protocol.Errorf(protocol.SignalFailed, "the backend has not acted on the signal yet")
	}
	return j, recode(err, job.Unsupported, protocol.Unimplemented)
}

// commit serves the signals of a two-phase job. The end's changes nothing, since every job is kept after its end.
func (c *call) commit(ctx context.Context, j *job.Job, signal protocol.Signal, argument string) (*job.Job, error) {
	switch {
	case j.Notes[twoPhaseNote] == "":
		return nil, protocol.Errorf(protocol.NoSuchCommit, "the job was not submitted with two_phase")
	case signal == protocol.SignalCommit:
		j, err := c.jobs.Commit(ctx, c.who, j.ID)
		return j, recode(err, job.WrongState, protocol.NoSuchCommit)
	case signal == protocol.SignalCommitEnd && !hasEnded(j):
		return nil, protocol.Errorf(protocol.NoSuchCommit, "the job has not ended")
	case signal == protocol.SignalCommitEnd:
		return j, nil
	}
	seconds, err := strconv.ParseUint(strings.TrimSpace(argument), 10, 31)
	if err != nil {
		return nil, protocol.Errorf(protocol.BadTwoPhase, "%.40q is not a number of seconds", argument)
	}
	if j.State != job.Held {
		return j, nil
	}
	return c.jobs.ExtendHold(ctx, c.who, j.ID, time.Duration(seconds)*time.Second)
}

// checkSizes tells a client whether it has all of the output.
func (c *call) checkSizes(ctx context.Context, j *job.Job, argument string) error {
	var stdout, stderr int64
	if _, err := fmt.Sscan(argument, &stdout, &stderr); err != nil {
		return protocol.Errorf(protocol.SignalFailed, "the signal takes the sizes of stdout and stderr, or -1 for either")
	}
	if !hasEnded(j) {
		return &protocol.Error{Code: protocol.StillStreaming}
	}
	w, err := c.jobs.Workspace(ctx, c.who, j.ID)
	if err != nil {
		return err
	}
	for _, stream := range []struct {
		name string
		size int64
	}{{"stdout", stdout}, {"stderr", stderr}} {
		// As at a Globus site, a stream that the site does not keep is not checked.
		path, kept := savedStream(w, stream.name)
		if stream.size < 0 || !kept {
			continue
		}
		// One that is missing has no bytes.
		if entry, _ := w.Account.Stat(ctx, path); entry.Size != stream.size {
			return protocol.Errorf(protocol.SizeMismatch, "%s has %d bytes, not %d", stream.name, entry.Size, stream.size)
		}
	}
	return nil
}

// stopReporting does what a client can see of a Globus job manager's exit: the job runs on, and its callbacks
// hear that they will hear no more.
func (c *call) stopReporting(ctx context.Context, j *job.Job) error {
	if !j.BelongsTo(c.who.Name) {
		return protocol.Errorf(protocol.Denied, "only the job's owner may stop its callbacks")
	}
	proxy, err := c.jobs.Credential(ctx, j.ID)
	if err != nil {
		return err
	}
	var urls []string
	for _, callback := range j.Callbacks {
		if callback.Protocol != Protocol {
			continue
		}
		if _, err := c.jobs.Unsubscribe(ctx, c.who, j.ID, callback.URL); err != nil && !job.HasCode(err, job.Invalid) {
			return err
		}
		urls = append(urls, callback.URL)
	}
	last := protocol.Callback{Contact: c.options.contact(j.ID, j.Notes), Status: protocol.Status{State: protocol.Failed, Failure: protocol.ManagerStopped}}
	c.after = func(ctx context.Context) {
		ctx, stop := context.WithTimeout(ctx, c.options.HandshakeTimeout)
		defer stop()
		var sending sync.WaitGroup
		for _, url := range urls {
			sending.Go(func() {
				if err := c.options.callBack(ctx, url, proxy, last); err != nil {
					c.log.Info("a callback did not arrive", "job", j.ID, "error", err)
				}
			})
		}
		sending.Wait()
	}
	return nil
}
