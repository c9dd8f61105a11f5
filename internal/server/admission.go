package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"gridgate/internal/audit"
	"gridgate/internal/config"
	"gridgate/internal/overload"
)

// gateFor keeps the last generation's gate, with all that it has counted, unless the limits have changed.
func gateFor(l config.Limits, old *generation) *overload.Gate {
	limits := overload.Limits{
		RequestsPerSecond: l.RequestsPerSecond, RequestBurst: l.RequestBurst,
		BodyBytes: int64(l.BodyBytes), ConcurrentBodyBytes: int64(l.ConcurrentBodyBytes), Handshake: time.Duration(l.Handshake),
	}
	if old != nil && old.gate != nil && old.gate.Limits() == limits {
		return old.gate
	}
	return overload.NewGate(limits)
}

var filePath = regexp.MustCompile(`^/+(jobs/|api/v1/jobs/[^/]+/files/|arex/+rest/+[^/]+/+jobs/+[^/]+/+session)`)

// isFilePath is true where a PUT streams to a file, under limits.staged_bytes. Most requests are spared the pattern.
func isFilePath(path string) bool {
	return strings.Contains(path, "jobs/") && filePath.MatchString(path)
}

// serveRequest puts every request of the HTTPS listener under the limits that all its fronts share.
func (s *Server) serveRequest(w http.ResponseWriter, r *http.Request) {
	g, control := s.current.Load(), http.NewResponseController(w)
	reply := &steadyReply{ResponseWriter: w, patience: g.gate.TransferTime()}
	r = r.WithContext(g.console.Identify(r)) // also a copy, since package http looks at its own Body afterwards
	isFile := isFilePath(r.URL.Path)
	if isFile {
		reply.sent = &s.metrics.Served.Out
	}
	if r.ContentLength != 0 {
		body := &steadyBody{ReadCloser: r.Body, control: control, patience: time.Duration(g.config.Limits.Handshake)}
		if isFile {
			body.received = &s.metrics.Served.In
		}
		body.extend()
		r.Body = body
	}
	if err := connectionRefusal(r); err != nil {
		w.Header().Set("Connection", "close")
		s.turnAway(reply, r, g, err)
		return
	}
	who, unknown := g.auth.Request(r)
	pass, err := g.gate.Admit(r.Context(), overload.CallerOf(who.Name, r.RemoteAddr))
	defer pass.End()
	if err == nil && r.ContentLength != 0 && (r.Method != http.MethodPut || !isFile) {
		var body []byte
		if body, err = pass.ReadBody(r.Context(), r.Body, r.ContentLength); err == nil {
			r.Body = &readBody{*bytes.NewReader(body)}
		}
	}
	if err != nil {
		if unknown == nil {
			audit.From(r.Context()).Identify(who)
		}
		s.turnAway(reply, r, g, err)
		return
	}
	reply.pass = pass
	g.https.ServeHTTP(reply, r.WithContext(pass.In(r.Context())))
}

// readBody lets go of its bytes once a front has its own copy.
type readBody struct{ rest bytes.Reader }

func (b *readBody) Read(p []byte) (int, error) {
	n, err := b.rest.Read(p)
	if b.rest.Len() == 0 {
		b.rest.Reset(nil)
	}
	return n, err
}

func (*readBody) Close() error { return nil }

// steadyBody ends a body that stalls.
type steadyBody struct {
	io.ReadCloser
	control  *http.ResponseController
	patience time.Duration
	// received, if any, counts its bytes.
	received *atomic.Int64
}

func (b *steadyBody) extend() {
	_ = b.control.SetReadDeadline(time.Now().Add(b.patience)) // the read reports a closed connection
}

func (b *steadyBody) Read(p []byte) (int, error) {
	b.extend()
	n, err := b.ReadCloser.Read(p)
	if b.received != nil {
		b.received.Add(int64(n))
	}
	if errors.Is(err, io.EOF) {
		_ = b.control.SetReadDeadline(time.Time{}) // the reply may be a long poll
	}
	return n, err
}

// steadyReply ends a reply that its client does not take. One that holds memory has that long in all.
type steadyReply struct {
	http.ResponseWriter
	patience time.Duration
	pass     *overload.Pass
	started  bool
	// sent, if any, counts its bytes.
	sent *atomic.Int64
}

// Unwrap is for http.ResponseController.
func (r *steadyReply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *steadyReply) WriteHeader(status int) {
	r.extend()
	r.ResponseWriter.WriteHeader(status)
}

func (r *steadyReply) Write(p []byte) (int, error) {
	r.extend()
	n, err := r.ResponseWriter.Write(p)
	if r.sent != nil {
		r.sent.Add(int64(n))
	}
	return n, err
}

func (r *steadyReply) extend() {
	if r.pass.Large() {
		if r.started {
			return
		}
		length, _ := strconv.ParseInt(r.Header().Get("Content-Length"), 10, 64) // only short replies give none
		r.pass.Reply(length)
	}
	r.started = true
	_ = http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now().Add(r.patience)) // the write reports a closed connection
}
