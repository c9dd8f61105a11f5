package audit

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
)

// Serve gives a request a Trail, and logs a reply with an error's status unless its front has said why. So no endpoint
// can refuse unseen.
func (l *Log) Serve(front string, next http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, t := l.Begin(r.Context(), front, r.RemoteAddr)
	if t == nil {
		next.ServeHTTP(w, r)
		return
	}
	if l.on.Load() {
		t.Asks(r.Method + " " + r.URL.Path) // a query may hold a pass
	}
	reply := &reply{ResponseWriter: w}
	defer func() { t.End(reply.refusal()) }()
	next.ServeHTTP(reply, r.WithContext(ctx))
}

// reply keeps the start of a refusal.
type reply struct {
	http.ResponseWriter
	status int
	start  []byte
}

// Unwrap is for http.ResponseController.
func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *reply) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(p []byte) (int, error) {
	if r.start == nil && r.refuses() {
		r.start = append(r.start, p[:min(len(p), 4<<10)]...)
	}
	return r.ResponseWriter.Write(p)
}

// ReadFrom keeps the server's own way of copying a file.
func (r *reply) ReadFrom(from io.Reader) (int64, error) { return io.Copy(r.ResponseWriter, from) }

// A range past the end is how a client that follows a file hears that it has not grown.
func (r *reply) refuses() bool {
	return r.status >= http.StatusBadRequest && r.status != http.StatusRequestedRangeNotSatisfiable
}

func (r *reply) refusal() *job.Error {
	if !r.refuses() {
		return nil
	}
	refusal := &job.Error{Code: protocol.CodeOf(r.status), Message: http.StatusText(r.status)}
	if strings.HasPrefix(r.Header().Get("Content-Type"), "text/plain") {
		refusal.Message = cmp.Or(strings.TrimSpace(string(r.start)), refusal.Message)
	} else {
		_ = json.Unmarshal(r.start, refusal) // the status speaks for any other body
	}
	return refusal
}
