package files

import (
	"net/http"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
)

// Dialect is how one protocol answers for a session directory.
type Dialect struct {
	// List answers for a folder. The default is JSON.
	List func([]Entry) error
	// Describe answers for a file, in place of its content. It may be nil.
	Describe func(Entry) error
	// Stored is the status of an upload that has arrived.
	Stored int
	// Refuse answers in place of a line of plain text. It may be nil.
	Refuse func(status int, reason string)
}

// Disarm keeps a browser from running what a job has written as this site's own.
func Disarm(w http.ResponseWriter) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
	w.Header().Set("Cache-Control", "no-store")
}

// ServeAs serves a path in a job's session directory for another front, which has identified the caller. PUT
// uploads, DELETE removes, and any other method reads.
func (h *Handler) ServeAs(w http.ResponseWriter, r *http.Request, who certs.Identity, id job.ID, name string, dialect Dialect) {
	c := &call{ResponseWriter: w, request: r, who: who, id: id, area: federation.SessionArea, dialect: dialect}
	Disarm(w)
	err := c.setName(name)
	switch {
	case err != nil:
	case r.Method == http.MethodPut:
		err = h.put(c)
	case r.Method == http.MethodDelete:
		err = h.remove(c)
	default:
		err = h.get(c)
	}
	if err != nil {
		h.refuse(c, err)
	}
}

func (h *Handler) remove(c *call) error {
	ctx := c.request.Context()
	w, err := h.workspaceToChange(c)
	switch {
	case err != nil:
		return err
	case c.who.QueryOnly || !w.Job.BelongsTo(c.who.Name):
		return refusef(http.StatusForbidden, "only a job's owner may remove its files, and not with a limited proxy")
	case c.name == ".":
		return refusef(http.StatusBadRequest, "the session directory itself goes with its job")
	}
	if _, err := w.Account.Stat(ctx, c.pathIn(w)); err != nil {
		return err
	}
	if err := w.Account.RemoveAll(ctx, c.pathIn(w)); err != nil {
		return err
	}
	audit.From(ctx).Did(audit.Event{Action: "remove-file", Job: c.id, Target: c.name})
	c.WriteHeader(http.StatusAccepted)
	return nil
}
