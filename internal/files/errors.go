package files

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"syscall"

	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/runas"
)

// refusal is an answer that the client may see.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refusef(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

var jobStatus = map[job.Code]int{
	job.Invalid: http.StatusBadRequest, job.Denied: http.StatusForbidden, job.NotFound: http.StatusNotFound,
	job.WrongState: http.StatusConflict, job.OverLimit: http.StatusRequestEntityTooLarge, job.Closed: http.StatusServiceUnavailable,
}

// fileFaults gives the status under GET and under PUT, and the words that follow the name of the file.
var fileFaults = []struct {
	cause    error
	get, put int
	text     string
}{
	{runas.ErrEscapes, http.StatusForbidden, http.StatusForbidden, "is reached through a link that leaves the job's session directory"},
	{syscall.ELOOP, http.StatusForbidden, http.StatusForbidden, "is reached through too many links"},
	{fs.ErrPermission, http.StatusForbidden, http.StatusForbidden, "is closed to the job's account"},
	{runas.ErrNotRegular, http.StatusForbidden, http.StatusConflict, "is neither a file nor a folder"},
	{fs.ErrNotExist, http.StatusNotFound, http.StatusConflict, "does not exist in the job's session directory"},
	{syscall.ENOTDIR, http.StatusNotFound, http.StatusConflict, "has a file where its path needs a folder"},
	{syscall.EISDIR, http.StatusConflict, http.StatusConflict, "is a folder"},
	{fs.ErrExist, http.StatusConflict, http.StatusPreconditionFailed, "exists already"},
	{syscall.ENAMETOOLONG, http.StatusBadRequest, http.StatusBadRequest, "is too long a name"},
	{syscall.ENOSPC, http.StatusInsufficientStorage, http.StatusInsufficientStorage, "does not fit: the disk is full"},
	{syscall.EDQUOT, http.StatusInsufficientStorage, http.StatusInsufficientStorage, "does not fit in the account's disk quota"},
}

func (h *Handler) refuse(c *call, err error) {
	r := explain(c.request.Method, c.name, err)
	switch {
	case r != nil:
		h.Log.Debug("a file request was refused", "job", c.id, "status", r.status, "reason", r.message)
	case c.request.Context().Err() != nil:
		r = refusef(http.StatusServiceUnavailable, "the request was interrupted")
	default:
		h.Log.Error("a file request failed", "job", c.id, "path", c.name, "error", err)
		r = refusef(http.StatusInternalServerError, "%v", job.AsError(err))
	}
	if c.dialect.Refuse != nil {
		c.dialect.Refuse(r.status, r.message)
	} else {
		http.Error(c, r.message, r.status)
	}
}

// Explain makes a *job.Error of a failure to read a job's file, unless the fault is the gateway's own.
func Explain(name string, err error) error {
	if r := explain(http.MethodGet, name, err); r != nil {
		return job.Errorf(protocol.CodeOf(r.status), "%s", r.message)
	}
	return err
}

// explain is nil for a fault of the gateway's own.
func explain(method, name string, err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	if known, ok := errors.AsType[*job.Error](err); ok && jobStatus[known.Code] != 0 {
		return &refusal{jobStatus[known.Code], known.Message}
	}
	for _, fault := range fileFaults {
		if !errors.Is(err, fault.cause) {
			continue
		}
		if method == http.MethodPut {
			return refusef(fault.put, "%q %s", name, fault.text)
		}
		return refusef(fault.get, "%q %s", name, fault.text)
	}
	return nil
}
