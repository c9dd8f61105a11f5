// Package httpjson is how the endpoints that speak JSON admit a caller, answer and refuse.
package httpjson

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"strconv"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/audit"
	"gridgate/internal/overload"
)

// Reply sends a body, which must be plain data.
func Reply[T any](w http.ResponseWriter, status int, body T) {
	text, err := json.Marshal(body)
	if err != nil { // such as a time past the year 9999
		Reply(w, http.StatusInternalServerError, job.Errorf(job.Internal, "the reply cannot be written as JSON: %v", err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)+1))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // a client that has gone cannot be told
}

var statuses = map[job.Code]int{
	job.Invalid: http.StatusBadRequest, job.Unsupported: http.StatusUnprocessableEntity, job.UnknownQueue: http.StatusUnprocessableEntity,
	job.Denied: http.StatusForbidden, job.OverLimit: http.StatusTooManyRequests, job.Closed: http.StatusServiceUnavailable,
	job.NotFound: http.StatusNotFound, job.WrongState: http.StatusConflict, reservation.NoRoom: http.StatusConflict,
}

// StatusOf is the status of a refusal.
func StatusOf(err error) int {
	if errors.Is(err, overload.ErrTooLarge) {
		return http.StatusRequestEntityTooLarge
	}
	if status, known := statuses[job.AsError(err).Code]; known {
		return status
	}
	return http.StatusInternalServerError
}

// Refuse tells the caller what may be told of an error, and logs one that is the gateway's own.
func Refuse(w http.ResponseWriter, r *http.Request, log *slog.Logger, err error) {
	status := StatusOf(err)
	if Reply(w, status, job.AsError(err)); status == http.StatusInternalServerError && r.Context().Err() == nil {
		log.Error("a request failed", "path", r.URL.Path, "error", err)
	}
}

// Identify tells who sent a request, as certs.Authenticator.Request does.
type Identify func(*http.Request) (certs.Identity, error)

// Admit answers a stranger itself.
func Admit(w http.ResponseWriter, r *http.Request, identify Identify) (who certs.Identity, admitted bool) {
	who, cause := identify(r)
	switch {
	case cause == nil:
		audit.From(r.Context()).Identify(who)
	case errors.Is(cause, certs.ErrBusy), job.HasCode(cause, job.Internal):
		Reply(w, http.StatusServiceUnavailable, job.Errorf(job.Internal, "%v", cause))
	case errors.Is(cause, certs.ErrNoProof) || r.Header.Get("Authorization") != "":
		w.Header()["Www-Authenticate"] = []string{`Basic realm="gridgate", charset="UTF-8"`, `Bearer realm="gridgate"`}
		Reply(w, http.StatusUnauthorized, job.Errorf(job.Denied, "%v", cause))
	default:
		Reply(w, http.StatusForbidden, job.Errorf(job.Denied, "%v", cause))
	}
	return who, cause == nil
}
