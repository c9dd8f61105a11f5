package gram

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/overload"
	"gridgate/translators"
)

const (
	// toolkitVersion tells clients which Globus this front behaves as.
	toolkitVersion = "6.2"
	// twoPhaseNote marks a job whose client commits its start and its end.
	twoPhaseNote = "gram.two_phase"
)

var errLimitedProxy = errors.New("a limited proxy may not submit jobs here: use a full one")

func cutPing(target string) (service string, isPing bool) {
	return strings.CutPrefix(strings.TrimPrefix(target, "/"), "ping/")
}

// service is the target of a gatekeeper request: jobmanager[-queue][@account].
type service struct{ queue, account string }

func (c *call) findService(name string) (service, bool) {
	name, account, _ := strings.Cut(name, "@")
	if name == protocol.DefaultService {
		return service{account: account}, true
	}
	queue, ok := strings.CutPrefix(name, protocol.DefaultService+"-")
	return service{queue: queue, account: account}, ok && c.jobs.HasQueue(c.who, queue)
}

func (c *call) serveGatekeeper(ctx context.Context, request protocol.Request) error {
	name, isPing := cutPing(request.Target)
	target, found := c.findService(name)
	switch {
	case c.who.QueryOnly:
		return c.turnAway(request.Target, errLimitedProxy)
	case !found:
		return c.refuseHTTP(http.StatusNotFound, job.Errorf(job.UnknownQueue, "there is no service %.80q", name))
	case isPing && job.HasCode(c.jobs.HasRoom(ctx, c.who, target.queue), job.Closed):
		return c.refuseHTTP(http.StatusInternalServerError, job.Errorf(job.Closed, "no backend has room")) // clients word this status best
	case isPing:
		return c.reply(nil)
	case protocol.IsVersionRequest(request.Body):
		return c.reply(protocol.VersionReply("gridgate", toolkitVersion))
	}
	reply, err := c.answerJobRequest(ctx, target, request.Body)
	if err != nil {
		c.log.Info("a GRAM job was refused", "owner", c.who.Name, "reason", err)
		return c.refuse(err)
	}
	return c.reply(reply.Encode())
}

// jobRequest is a request with its RSL read.
type jobRequest struct {
	protocol.JobRequest
	*translators.RSLRequest
	id    job.ID
	notes map[string]string
}

func (r *jobRequest) accepted(contact string) protocol.JobReply {
	if r.TwoPhase > 0 {
		return protocol.JobReply{Code: protocol.AwaitingCommit, Contact: contact}
	}
	return protocol.JobReply{Contact: contact}
}

func (c *call) answerJobRequest(ctx context.Context, target service, body []byte) (_ protocol.JobReply, err error) {
	r := &jobRequest{id: c.jobs.NewID(), notes: map[string]string{}}
	if r.JobRequest, err = protocol.ParseJobRequest(body); err != nil {
		return protocol.JobReply{}, err
	}
	if c.conn.Delegated == nil {
		return protocol.JobReply{}, protocol.Errorf(protocol.NoProxy, "a job needs a delegated proxy, and the client gave none")
	}
	c.proxies.keep(c.conn.Delegated)
	if !c.conn.Prefixed() && len(c.options.UserPorts) > 0 {
		port, err := c.userPort(ctx, c.conn.Delegated)
		if err != nil {
			return protocol.JobReply{}, err
		}
		r.notes[portNote] = strconv.Itoa(port)
	}
	if slices.Contains(c.who.OtherAccounts, target.account) {
		c.who.Account = target.account
	}
	options := c.rslOptions(r.id, r.notes, c.who.Account)
	crowded := overload.From(ctx).Expand(ctx, options.MaxBytes, func(limit int64) bool {
		options.MaxBytes = limit
		r.RSLRequest, err = translators.ReadRSLRequest([]byte(r.RSL), options)
		return overload.Outgrew(err)
	})
	if err = cmp.Or(crowded, err); err != nil {
		return protocol.JobReply{}, err
	}
	if r.Restart != "" {
		return c.restart(ctx, r)
	}
	if err := c.place(&r.Spec, target); err != nil {
		return protocol.JobReply{}, err
	}
	if errand, ok := recognizeErrand(&r.Spec); ok && !r.DryRun {
		return c.startErrand(ctx, r, errand)
	}
	return c.submit(ctx, r)
}

func (c *call) rslOptions(id job.ID, notes map[string]string, account string) translators.RSLOptions {
	host, port, _ := net.SplitHostPort(c.options.Address)
	return translators.RSLOptions{
		MaxDepth: c.options.Nesting, MaxBytes: c.options.DescriptionBytes, Unique: "_" + string(id),
		Variables: map[string]string{
			"LOGNAME": account, "GLOBUS_ID": c.who.Name, contactVariable: c.options.contact(id, notes),
			"GLOBUS_GATEKEEPER_HOST": host, "GLOBUS_GATEKEEPER_PORT": port, "GLOBUS_GATEKEEPER_SUBJECT": c.options.Host().DN(),
			// The backend is not chosen yet, so these describe the gateway.
			"GLOBUS_HOST_OSNAME": runtime.GOOS, "GLOBUS_HOST_CPUTYPE": runtime.GOARCH,
			"GLOBUS_HOST_MANUFACTURER": "unknown", "GLOBUS_HOST_OSVERSION": "unknown",
			"GLOBUS_CONDOR_OS": strings.ToUpper(runtime.GOOS), "GLOBUS_CONDOR_ARCH": strings.ToUpper(runtime.GOARCH),
		},
	}
}

// place applies the service's account and queue. Where the RSL names a queue too, the narrower one holds.
func (c *call) place(spec *job.Spec, target service) error {
	if spec.Account == "" {
		spec.Account = target.account
	}
	if slices.Contains(c.who.OtherAccounts, spec.Account) {
		c.who.Account = spec.Account
	}
	covers := func(queue, backend string) bool {
		return queue == job.AnyQueue || queue == backend || c.jobs.HasQueue(certs.Identity{Backends: []string{backend}}, queue)
	}
	switch {
	case target.queue == "":
	case len(spec.Queues) == 0, covers(spec.Queues[0], target.queue):
		spec.Queues = []string{target.queue}
	case !covers(target.queue, spec.Queues[0]):
		return protocol.Errorf(protocol.UnknownQueue, "the service %s-%s has no queue %.80q", protocol.DefaultService, target.queue, spec.Queues[0])
	}
	return nil
}

// submission is what every job of this front has in common.
func (c *call) submission(r *jobRequest) (federation.Submission, error) {
	submission := federation.Submission{
		ID: r.id, Spec: r.Spec, Front: Protocol, Credential: c.conn.Delegated, CommitWithin: r.TwoPhase, DryRun: r.DryRun,
		Notes: r.notes,
	}
	if r.TwoPhase > 0 {
		submission.Notes[twoPhaseNote] = "yes"
	}
	if r.Callback == "" {
		return submission, nil
	}
	callback, err := c.options.subscription(&r.Spec, r.Callback, r.Mask)
	submission.Callbacks = []job.Callback{callback}
	return submission, err
}

func (c *call) submit(ctx context.Context, r *jobRequest) (protocol.JobReply, error) {
	contact := c.options.contact(r.id, r.notes)
	r.Spec.StartInHome = true
	setVariable(&r.Spec, contactVariable, contact)
	if r.RemoteIOURL != "" {
		awaitRemoteIOFile(&r.Spec)
	}
	submission, err := c.submission(r)
	if err == nil {
		_, err = c.jobs.Submit(ctx, c.who, submission)
	}
	switch {
	case err != nil:
		return protocol.JobReply{}, err
	case r.DryRun:
		return protocol.JobReply{Code: protocol.DryRunPassed}, nil
	case r.RemoteIOURL != "":
		if err := c.saveRemoteIOURL(ctx, r.id, r.RemoteIOURL); err != nil {
			_, _ = c.jobs.Cancel(ctx, c.who, r.id) // if that fails too, its hold expires
			return protocol.JobReply{}, err
		}
	}
	return r.accepted(contact), nil
}

const contactVariable = "GLOBUS_GRAM_JOB_CONTACT"

func setVariable(spec *job.Spec, name, value string) {
	if spec.Environment == nil {
		spec.Environment = map[string]string{}
	}
	spec.Environment[name] = value
}
