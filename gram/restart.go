package gram

import (
	"context"
	"errors"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/runas"
	"gridgate/translators"
)

// remoteIOFile holds a job's remote_io_url, in its session directory.
const remoteIOFile = "remote_io_url"

// restart attaches a client to a job: it takes the new proxy, output and callback, and tells the current state.
func (c *call) restart(ctx context.Context, r *jobRequest) (protocol.JobReply, error) {
	j, err := c.jobs.Job(ctx, c.who, jobIDIn(r.Restart))
	if job.HasCode(err, job.NotFound) {
		return protocol.JobReply{}, protocol.Errorf(protocol.NothingToRestart, "there is no job %.200q to restart", r.Restart)
	}
	if err != nil {
		return protocol.JobReply{}, err
	}
	if err := c.jobs.Renew(ctx, c.who, j.ID, c.conn.Delegated); err != nil {
		return protocol.JobReply{}, err
	}
	if r.TwoPhase > 0 {
		if _, err := c.jobs.Note(ctx, c.who, j.ID, twoPhaseNote, "yes"); err != nil {
			return protocol.JobReply{}, err
		}
	}
	if err := c.redirect(ctx, j, r.RSLRequest); err != nil {
		return protocol.JobReply{}, err
	}
	if r.Callback != "" {
		callback, err := c.options.subscription(&j.Spec, r.Callback, r.Mask)
		if err != nil {
			return protocol.JobReply{}, err
		}
		callback.Pending = []job.State{j.State}
		if _, err := c.jobs.Subscribe(ctx, c.who, j.ID, callback); err != nil {
			return protocol.JobReply{}, err
		}
	}
	return r.accepted(c.options.contact(j.ID, j.Notes)), nil
}

// redirect gives a job's streams, and its remote_io_url, the places that a request names.
func (c *call) redirect(ctx context.Context, j *job.Job, to *translators.RSLRequest) error {
	if !j.BelongsTo(c.who.Name) {
		return protocol.Errorf(protocol.Denied, "only the job's owner may redirect its output")
	}
	err := c.redirectStream(ctx, j, j.Spec.Stdout, to.Stdout)
	if err == nil && (j.Spec.Stderr != j.Spec.Stdout || !to.Stdout.Given) {
		err = c.redirectStream(ctx, j, j.Spec.Stderr, to.Stderr)
	}
	if err == nil && to.RemoteIOURL != "" {
		err = c.saveRemoteIOURL(ctx, j.ID, to.RemoteIOURL)
	}
	return err
}

func (c *call) redirectStream(ctx context.Context, j *job.Job, file string, to translators.RSLStream) error {
	if file == "" || !to.Given {
		return nil
	}
	_, err := c.jobs.Redirect(ctx, c.who, j.ID, file, to.Transfers(file), to.Position)
	if !job.HasCode(err, job.WrongState) {
		return err
	}
	// The job has ended, so its output is whole and nothing else will send it.
	w, err := c.jobs.Workspace(ctx, c.who, j.ID)
	if err != nil {
		return err
	}
	var failures []error
	for _, output := range expand(w, to.Transfers(file)) {
		_, err := c.options.Stager.Stream(ctx, w, output, to.Position, true)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func expand(w *federation.Workspace, outputs []job.Transfer) []job.Transfer {
	return (&job.Spec{StageOut: outputs}).Expand(job.Places{Home: w.Home, Session: w.Session}).StageOut
}

// awaitRemoteIOFile holds a job until saveRemoteIOURL has written the file, as if the client uploaded it.
func awaitRemoteIOFile(spec *job.Spec) {
	const path = job.SessionDir + "/" + remoteIOFile
	setVariable(spec, "GLOBUS_REMOTE_IO_URL", path)
	spec.StageIn = append(spec.StageIn, job.Transfer{Path: path})
}

func (c *call) saveRemoteIOURL(ctx context.Context, id job.ID, url string) error {
	w, err := c.jobs.Workspace(ctx, c.who, id)
	if err != nil {
		return err
	}
	text := []byte(job.Places{Home: w.Home, Session: w.Session}.Expand(url) + "\n")
	if err = w.Account.MkdirAll(ctx, runas.Path{Name: w.Session}); err == nil {
		err = w.Account.WriteFile(ctx, runas.Path{Root: w.Session, Name: remoteIOFile}, text)
	}
	if err != nil {
		return protocol.Errorf(protocol.RemoteIOFailed, "saving remote_io_url: %v", err)
	}
	_, err = c.jobs.Uploaded(ctx, c.who, id, remoteIOFile, int64(len(text)))
	return err
}
