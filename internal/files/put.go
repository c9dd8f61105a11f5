package files

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/checksum"
	"gridgate/internal/runas"
	"gridgate/internal/staging"
)

func (h *Handler) workspaceToChange(c *call) (*federation.Workspace, error) {
	if err := c.who.Need(certs.Modify); err != nil {
		return nil, err
	}
	return h.Federation.Workspace(c.request.Context(), c.who.Reading(), c.id)
}

func (h *Handler) put(c *call) error {
	switch {
	case c.who.QueryOnly:
		return refusef(http.StatusForbidden, "a limited proxy may not upload files")
	case c.name == "." || strings.HasSuffix(c.request.URL.Path, "/"):
		return refusef(http.StatusBadRequest, "PUT needs the name of a file; its folders are made for it")
	case c.request.Header.Get("Content-Range") != "":
		return refusef(http.StatusBadRequest, "PUT takes a whole file, not a Content-Range")
	}
	// The job is read after joining, so that no upload can land unseen in between.
	share := h.uploads.join(c.id)
	defer share.leave()
	ctx := c.request.Context()
	w, err := h.workspaceToChange(c)
	if err != nil {
		return err
	}
	if !w.Job.BelongsTo(c.who.Name) {
		return refusef(http.StatusForbidden, "only a job's owner may upload files for it")
	}
	if err := share.start(w.Job.StagedBytes, h.MaxBytes, c.request.ContentLength); err != nil {
		return err
	}
	size, err := receive(c, w, share)
	if err != nil {
		return err
	}
	share.keep()
	// The file is in place, so the job must hear of it even if the client has gone.
	ctx = context.WithoutCancel(ctx)
	if _, err = h.Federation.Uploaded(ctx, c.who, c.id, c.name, size); job.HasCode(err, job.NotFound) {
		// The job was cleaned meanwhile, and nothing else would remove what this upload has made.
		return errors.Join(err, w.Account.RemoveAll(ctx, runas.Path{Name: w.Session}))
	} else if err != nil {
		return err
	}
	audit.From(ctx).Did(audit.Event{Action: "upload", Job: c.id, Target: c.name})
	h.Log.Debug("a file was uploaded", "job", c.id, "path", c.name, "bytes", size)
	c.WriteHeader(c.dialect.Stored)
	return nil
}

func receive(c *call, w *federation.Workspace, share *share) (int64, error) {
	ctx := c.request.Context()
	if err := w.Account.MkdirAll(ctx, runas.Path{Name: w.Session}); err != nil {
		return 0, err
	}
	creation := job.Overwrite
	if c.request.Header.Get("If-None-Match") == "*" {
		creation = job.DontOverwrite
	}
	draft, err := staging.NewDraft(ctx, w.Account, c.pathIn(w), creation)
	if err != nil {
		return 0, err
	}
	defer draft.Discard(ctx)
	sum, err := checksum.New(checksumOf(w, c.pathIn(w)))
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(io.MultiWriter(draft, sum), &uploadBody{body: c.request.Body, share: share})
	if err != nil {
		return 0, err
	}
	if err := sum.Verify(); err != nil {
		return 0, refusef(http.StatusBadRequest, "%q was discarded: %v", c.name, err)
	}
	executable := slices.ContainsFunc(w.Spec.StageIn, func(t job.Transfer) bool {
		return t.Executable && w.Resolve(t.Path) == c.pathIn(w).String()
	})
	return size, draft.Commit(ctx, executable)
}

// checksumOf is the sum that an upload must have. Once the job is at a backend, the file may be its output.
func checksumOf(w *federation.Workspace, file runas.Path) string {
	if !slices.Contains([]job.State{job.Held, job.Waiting, job.StagingIn}, w.Job.State) {
		return ""
	}
	for _, input := range w.Spec.StageIn {
		if input.Checksum != "" && w.Resolve(input.Path) == file.String() {
			return input.Checksum
		}
	}
	return ""
}

// uploadBody reads a request's body within the job's limit. The server ends a body that stalls.
type uploadBody struct {
	body  io.Reader
	share *share
	read  int64
}

func (b *uploadBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.read += int64(n)
	if overLimit := b.share.growTo(b.read); overLimit != nil {
		return 0, overLimit
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, refusef(http.StatusBadRequest, "the upload broke off after %d bytes, and was discarded: %v", b.read, err)
	}
	return n, err
}
