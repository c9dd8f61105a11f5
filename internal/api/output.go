package api

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/files"
	"gridgate/internal/httpjson"
	"gridgate/internal/runas"
)

// A file on a shared file system raises no event, so it is looked at on a timer that slows while it is quiet.
const firstLook, slowestLook = 50 * time.Millisecond, time.Second / 2

func (h *handler) file(_ context.Context, c *call) error {
	h.Files.ServeAs(c.ResponseWriter, c.request, c.who, c.jobID(), c.pathValue("path"), files.Dialect{
		Stored: http.StatusCreated,
		Refuse: func(status int, reason string) {
			httpjson.Reply(c, status, job.Errorf(protocol.CodeOf(status), "%s", reason))
		},
	})
	return nil
}

// printed is a job's stream at one moment. Its file is nil while there is none.
type printed struct {
	// state was read before the size, so nothing follows if it is final.
	state job.State
	file  *os.File
	size  int64
}

func (p *printed) close() {
	if p.file != nil {
		p.file.Close()
	}
}

// startOf is where a piece starts that was asked for at an offset.
func (p *printed) startOf(offset int64) int64 {
	switch {
	case offset < 0:
		return max(p.size+offset, 0)
	case offset > p.size && p.file != nil:
		return 0
	}
	return offset
}

func streamIn(w *federation.Workspace, stream string) (runas.Path, error) {
	name, known := map[string]string{"stdout": w.Spec.Stdout, "stderr": w.Spec.Stderr}[stream]
	inSession, err := filepath.Rel(w.Session, w.Resolve(name))
	switch {
	case !known:
		return runas.Path{}, job.Errorf(job.NotFound, "there is no stream %.40q, but there are stdout and stderr", stream)
	case w.Spec.Sweep != nil:
		return runas.Path{}, job.Errorf(job.Unsupported, "job %s is a sweep: ask for the output of a member, such as %s", w.Job.ID, w.Job.ID.Member(0))
	case name == "" || name == os.DevNull:
		return runas.Path{}, job.Errorf(job.Unsupported, "job %s discards its %s, since its description names no file for it", w.Job.ID, stream)
	case err != nil || !filepath.IsLocal(inSession):
		return runas.Path{}, job.Errorf(job.Unsupported, "job %s writes its %s to %.200q, which is outside its session directory", w.Job.ID, stream, w.Resolve(name))
	}
	return runas.Path{Root: w.Session, Name: inSession}, nil
}

// openStream opens the file anew, since a move to another backend or account replaces it.
func (h *handler) openStream(ctx context.Context, c *call) (*printed, error) {
	w, err := h.Federation.Workspace(ctx, c.who, c.jobID())
	if err != nil {
		return nil, err
	}
	path, err := streamIn(w, c.pathValue("stream"))
	if err != nil {
		return nil, err
	}
	file, err := w.Account.Open(ctx, path, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return &printed{state: w.Job.State}, nil
	} else if err != nil {
		return nil, files.Explain(path.Name, err)
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, err
	}
	return &printed{w.Job.State, file, info.Size()}, nil
}

// awaitStream returns once there is something past an offset, or the file has shrunk, or the job has ended, or the time is up.
func (h *handler) awaitStream(ctx context.Context, c *call, offset int64, timeout float64) (*printed, error) {
	waiting, cancel := patience(ctx, timeout)
	defer cancel()
	for pause := firstLook; ; pause = min(2*pause, slowestLook) {
		p, err := h.openStream(context.WithoutCancel(ctx), c)
		if err != nil || p.startOf(offset) < max(p.size, offset) || p.state.Final() || waiting.Err() != nil {
			return p, err
		}
		p.close()
		quiet := pause
		if p.state == job.Held || p.state == job.Waiting {
			quiet = protocol.LongestWait
		}
		pausing, cancel := context.WithTimeout(waiting, quiet)
		_, _ = h.Federation.Wait(pausing, c.who, c.jobID(), func(j *job.Job) bool { return j.State != p.state }) // the next look meets any error again
		cancel()
	}
}

func (h *handler) output(ctx context.Context, c *call) error {
	offset, limit, timeout := c.query.anyInteger("offset", 0), c.query.integer("limit", math.MaxInt64, 1, math.MaxInt64), c.query.timeout(0)
	if c.query.err != nil {
		return c.query.err
	}
	p, err := h.awaitStream(ctx, c, offset, timeout)
	if err != nil {
		return err
	}
	defer p.close()
	start := p.startOf(offset)
	length := min(max(p.size-start, 0), limit)
	files.Disarm(c)
	for name, value := range map[string]string{
		"Content-Type": "application/octet-stream", "Content-Disposition": "attachment", "Content-Length": strconv.FormatInt(length, 10),
		protocol.OffsetHeader: strconv.FormatInt(start, 10), protocol.EndedHeader: strconv.FormatBool(p.state.Final() && start+length >= p.size),
	} {
		c.Header().Set(name, value)
	}
	if c.WriteHeader(http.StatusOK); length > 0 {
		_, _ = io.Copy(c, io.NewSectionReader(p.file, start, length)) // the client sees a reply that is cut short
	}
	return nil
}
