package gram

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

const (
	// errandHold is how soon a client hears of a failure if the gateway dies during its errand.
	errandHold = time.Minute
	// errandLinger bounds the wait for an errand's last callback, after which its job is left to expire.
	errandLinger = 30 * time.Second
)

// errand is a job that globus-job-get-output or globus-job-clean sends. Those need Globus's cache and programs
// on the site, so the gateway does the work itself, and a held job with no program stands for it meanwhile.
type errand struct {
	tool   string
	target job.ID
	// stream is stdout or stderr, or empty to clean. lines, if not zero, starts it that far from its end.
	stream string
	lines  int
	follow bool
}

var cleanScript = regexp.MustCompile(`globus-gass-cache -cleanup-url x-gass-cache://(\S+)stdout `)

func recognizeErrand(spec *job.Spec) (errand, bool) {
	arguments := spec.Arguments
	switch program := path.Base(spec.Executable); {
	case program == "globus-job-get-output-helper" && len(arguments) == 6 && (arguments[2] == "stdout" || arguments[2] == "stderr"):
		// Each is a number of lines, or "no".
		tail, _ := strconv.Atoi(arguments[3])
		follow, _ := strconv.Atoi(arguments[4])
		return errand{
			tool: "globus-job-get-output", target: jobIDIn(arguments[1]), stream: arguments[2],
			lines: max(tail, follow, 0), follow: arguments[4] != "no",
		}, true
	case program == "globus-sh-exec" && len(arguments) == 2:
		if found := cleanScript.FindStringSubmatch(arguments[1]); found != nil {
			return errand{tool: "globus-job-clean", target: jobIDIn(found[1])}, true
		}
	}
	return errand{}, false
}

func (c *call) startErrand(ctx context.Context, r *jobRequest, e errand) (protocol.JobReply, error) {
	target, err := c.jobs.Workspace(ctx, c.who, e.target)
	if err != nil {
		return protocol.JobReply{}, err
	}
	if _, kept := savedStream(target, e.stream); e.stream != "" && !kept {
		return protocol.JobReply{}, protocol.Errorf(protocol.InvalidRequest, "job %s was not told to leave its %s with the site", e.target, e.stream)
	}
	i := slices.IndexFunc(r.Spec.StageOut, func(t job.Transfer) bool { return t.Path == r.Spec.Stdout && t.GASS })
	if i < 0 {
		return protocol.JobReply{}, protocol.Errorf(protocol.BadStdout, "the job of %s needs a GASS URL as its stdout", e.tool)
	}
	terminal := job.Transfer{Path: "stdout", URL: r.Spec.StageOut[i].URL, GASS: true, Creation: job.Append}
	r.Spec, r.TwoPhase, r.Mask = job.Spec{Name: e.tool}, 0, r.Mask&(protocol.Done|protocol.Failed)
	submission, err := c.submission(r)
	if err != nil {
		return protocol.JobReply{}, err
	}
	submission.CommitWithin = errandHold
	if _, err := c.jobs.Submit(ctx, c.who, submission); err != nil {
		return protocol.JobReply{}, err
	}
	c.after = func(ctx context.Context) {
		if err := c.runErrand(ctx, r.id, e, target, terminal); err != nil && ctx.Err() == nil {
			c.log.Info("an errand's job was left behind", "job", r.id, "error", err)
		}
	}
	return r.accepted(c.options.contact(r.id, r.notes)), nil
}

// runErrand does the work, ends the job that stands for it, and forgets that once the client has heard.
func (c *call) runErrand(ctx context.Context, id job.ID, e errand, target *federation.Workspace, terminal job.Transfer) error {
	w, err := c.jobs.Workspace(ctx, c.who, id)
	if err != nil {
		return err
	}
	err = c.whileHeld(ctx, id, func(ctx context.Context) error {
		out := printer{stager: c.options.Stager, workspace: w, terminal: terminal}
		if e.stream != "" {
			return c.sendSaved(ctx, e, target, out)
		}
		if err := c.clean(ctx, e.target); err != nil {
			return err
		}
		const succeeded = "0\n"
		return out.print(ctx, strings.NewReader(succeeded), int64(len(succeeded)))
	})
	if err == nil {
		_, err = c.jobs.Commit(ctx, c.who, id)
	} else {
		_, err = c.jobs.Abort(ctx, c.who, id, job.Errorf(job.StartFailed, "%s", c.refusalOf(err).Message))
	}
	if err != nil && !job.HasCode(err, job.WrongState) {
		return err
	}
	waiting, stop := context.WithTimeout(ctx, errandLinger)
	defer stop()
	if _, err := c.jobs.Wait(waiting, c.who, id, func(j *job.Job) bool { return hasEnded(j) && j.NotifyAt.IsZero() }); err != nil {
		return err
	}
	return c.jobs.Clean(ctx, c.who, id)
}

// whileHeld keeps a job held while work runs, and stops the work if the job is cancelled.
func (c *call) whileHeld(ctx context.Context, id job.ID, work func(context.Context) error) error {
	working, stop := context.WithCancel(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		defer stop()
		for {
			const step = errandHold / 2
			waiting, cancel := context.WithTimeout(working, step)
			_, err := c.jobs.Wait(waiting, c.who, id, hasEnded)
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) {
				return
			}
			if _, err := c.jobs.ExtendHold(working, c.who, id, step); err != nil {
				return
			}
		}
	}()
	err := work(working)
	stop()
	<-watched
	return err
}

func (c *call) clean(ctx context.Context, id job.ID) error {
	if _, err := c.jobs.Cancel(ctx, c.who, id); err != nil && !job.HasCode(err, job.WrongState) {
		return err
	}
	if _, err := c.jobs.Wait(ctx, c.who, id, hasEnded); err != nil {
		return err
	}
	return c.jobs.Clean(ctx, c.who, id)
}
