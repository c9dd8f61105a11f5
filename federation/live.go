package federation

import (
	"context"
	"slices"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// A file on a cluster's file system raises no event here when a worker writes it, so a live output is
// looked at on a timer: quickly while it grows, ever more slowly while it is quiet, and rarely while nobody listens.
const (
	liveBusy        = 100 * time.Millisecond
	liveQuiet       = 5 * time.Second
	liveUnreachable = 30 * time.Second
)

func isLive(t job.Transfer) bool { return t.Live && hasURL(t) }

func hasLiveOutput(j *job.Job) bool { return slices.ContainsFunc(j.Spec.StageOut, isLive) }

// liveOutput sends a running job's output as it grows.
type liveOutput struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// stop lets the piece under way arrive, since one that is cut off may be sent twice.
func (l *liveOutput) stop() {
	if l != nil {
		l.cancel()
		<-l.done
	}
}

func quietPause(silence time.Duration) time.Duration { return min(liveBusy+silence/3, liveQuiet) }

func (d *driver) startLiveOutput(ctx context.Context) *liveOutput {
	running, cancel := context.WithCancel(ctx)
	l := &liveOutput{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(l.done)
		for pause, grew := liveBusy, time.Now(); sleep(running, pause); {
			switch sent, err := d.sendLiveOutput(ctx); {
			case err != nil:
				d.log.Debug("live output did not arrive", "job", d.id, "error", err)
				pause = min(2*pause, liveUnreachable)
			case sent:
				pause, grew = liveBusy, time.Now()
			default:
				pause = quietPause(time.Since(grew))
			}
		}
	}()
	return l
}

func (d *driver) sendLiveOutput(ctx context.Context) (sent bool, err error) {
	j, _, err := d.load(ctx, d.id)
	if err != nil || d.isQuiet(ctx, j) {
		return false, err
	}
	w, err := d.workspace(ctx, j)
	if err != nil {
		return false, err
	}
	for i, output := range w.Spec.StageOut {
		if !isLive(output) {
			continue
		}
		offset, sendErr := d.current.Load().Stager.Stream(ctx, w, output, j.Outputs[i].Offset, false)
		if offset > j.Outputs[i].Offset {
			sent = true
			if err := d.noteOutput(ctx, j, i, job.Progress{Offset: offset}); err != nil {
				return sent, err
			}
		}
		if sendErr != nil {
			err = sendErr
		}
	}
	return sent, err
}

// isQuiet says that no live output has grown. It spares a quiet job the opening of its secrets at every look.
func (d *driver) isQuiet(ctx context.Context, j *job.Job) bool {
	w, err := d.bareWorkspace(ctx, j)
	if err != nil {
		return false
	}
	for i, output := range w.Spec.StageOut {
		if !isLive(output) {
			continue
		}
		if file, err := w.Account.Stat(ctx, runas.Path{Name: w.Resolve(output.Path)}); err != nil || file.Size > j.Outputs[i].Offset {
			return false
		}
	}
	return true
}

// noteOutput stores an output's progress, unless Redirect has replaced the output since j was read.
func (d *driver) noteOutput(ctx context.Context, j *job.Job, index int, progress job.Progress) error {
	_, err := d.change(ctx, func(latest *job.Job) {
		if i := slices.Index(latest.Spec.StageOut, j.Spec.StageOut[index]); i >= 0 {
			if index < len(latest.Spec.StageOut) && latest.Spec.StageOut[index] == j.Spec.StageOut[index] {
				i = index // the same destination may be listed twice
			}
			setProgress(&latest.Outputs, i, progress)
		}
	})
	return err
}

// Redirect replaces the live outputs of one file, and sends the new ones from offset on.
func (f *Federation) Redirect(ctx context.Context, who certs.Identity, id job.ID, path string, to []job.Transfer, offset int64) (*job.Job, error) {
	return f.updateAsOwner(ctx, who, id, "redirect-output", func(d *draft) error {
		if d.State.Final() {
			return wrongState(d.Job, "redirected")
		}
		outputs, progress := d.Spec.StageOut, d.Outputs
		d.Spec.StageOut, d.Outputs = nil, nil
		add := func(output job.Transfer, p job.Progress) {
			setProgress(&d.Outputs, len(d.Spec.StageOut), p)
			d.Spec.StageOut = append(d.Spec.StageOut, output)
		}
		for i, output := range outputs {
			if !output.Live || output.Path != path {
				add(output, progress[i])
			}
		}
		for _, output := range to {
			add(output, job.Progress{Offset: max(offset, 0)})
		}
		if len(takeLogins(&d.Spec)) > 0 {
			return job.Errorf(job.Unsupported, "output cannot be redirected to a URL that needs a password").In("stage_out")
		}
		if err := d.Spec.Validate(); err != nil {
			return err
		}
		w, err := f.workspace(ctx, d.Job)
		if err != nil {
			return err
		}
		return f.current.Load().Stager.Check(w)
	})
}
