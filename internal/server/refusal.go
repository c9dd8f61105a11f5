package server

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/overload"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

var jsonPath = regexp.MustCompile(`^/(api|offers|usage|brokers|reservations)(/|$)`)

// turnAway refuses a request that its front has not seen, in that front's form.
func (s *Server) turnAway(w http.ResponseWriter, r *http.Request, g *generation, cause error) {
	front := frontOf(r.URL.Path)
	isSOAP := r.Method == http.MethodPost && (front == "bes" || front == "wsrf")
	refusal, status := job.AsError(cause), http.StatusBadRequest
	if errors.Is(cause, overload.ErrTooLarge) {
		if refusal, status = job.Errorf(job.OverLimit, "%v", cause), http.StatusRequestEntityTooLarge; isSOAP {
			refusal.Code = job.Invalid // BES's fault for a limit would tell the client to try again
		}
	} else if refusal.Code != job.Invalid {
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "1")
	}
	audit.From(r.Context()).Refuse(audit.Event{}, refusal)
	s.log.Debug("a request was turned away", "path", r.URL.Path, "client", r.RemoteAddr, "reason", refusal.Message)

	control := http.NewResponseController(w)
	// Package http discards a short body by itself. After a long one, nobody knows where the next request starts.
	long := r.ContentLength < 0 || r.ContentLength > overload.SmallBody
	if long {
		w.Header().Set("Connection", "close")
		_ = control.EnableFullDuplex() // every HTTP/1 connection can
	}
	// The envelope is not read, so the content type says which SOAP it is. A client that has gone cannot be told.
	request, _ := soap.Read(http.NoBody, r.Header.Get("Content-Type"), soap.Limits{})
	switch {
	case isSOAP && front == "bes":
		_ = request.Refuse(w, "", protocol.Refusal{Error: refusal}.Fault(protocol.Operation{}))
	case isSOAP:
		_ = request.Refuse(w, "", s.wsrfHost(g).Fault(wsrf.Draft, nil, refusal))
	case jsonPath.MatchString(r.URL.Path):
		text, _ := json.Marshal(refusal) // it holds only strings
		sendWhole(w, status, "application/json", string(text))
	default:
		sendWhole(w, status, "text/plain; charset=utf-8", refusal.Message)
	}
	// A client that sends all before it reads would see a reset in place of the refusal.
	if long && status != http.StatusBadRequest && control.Flush() == nil {
		_, _ = io.CopyN(io.Discard, r.Body, max(4*int64(g.config.Limits.BodyBytes), 64<<20))
	}
}

// sendWhole gives the length, so that the client need not wait for the handler's end.
func sendWhole(w http.ResponseWriter, status int, contentType, line string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(line)+1))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, line+"\n")
}
