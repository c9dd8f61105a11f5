package gram

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

const (
	// recoveryWait is how long a request waits for its job, which a gateway that has just started may not have reached.
	recoveryWait = 30 * time.Second
	// stall is how long a connection may carry nothing.
	stall      = 2 * time.Minute
	appendPath = "/globus-bins/GASSappend"
)

// gassServer takes the site's callbacks at /TOKEN/, and serves each attempt's files below that. It speaks as
// the gateway's credential, and only to a proxy of it.
type gassServer struct {
	options Options

	mu sync.Mutex
	// backends are those that share the server. It closes when the last one leaves.
	backends []*Backend
	// arrived is closed and replaced whenever one of them gains an attempt.
	arrived  chan struct{}
	server   *http.Server
	listener net.Listener
	// failed says that the last try to listen did.
	failed, closed bool
}

func newGASSServer(o *Options) *gassServer {
	return &gassServer{options: Options{Listen: o.Listen, Advertise: o.Advertise, Credential: o.Credential, Trust: o.Trust}, arrived: make(chan struct{})}
}

func (g *gassServer) join(b *Backend) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.backends = append(g.backends, b)
}

func (g *gassServer) announce() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.arrived)
	g.arrived = make(chan struct{})
}

// find returns nil for an unknown token, and a channel that is closed when that may have changed.
func (g *gassServer) find(token string) (*attempt, <-chan struct{}) {
	g.mu.Lock()
	backends, arrived := slices.Clone(g.backends), g.arrived
	g.mu.Unlock()
	for _, b := range slices.Backward(backends) {
		if a := b.find(token); a != nil {
			return a, arrived
		}
	}
	return nil, arrived
}

func (g *gassServer) url(task *federation.Task, file string) string {
	return "https://" + g.options.Advertise + "/" + task.Token + "/" + file
}

// listen starts the server unless it runs. That waits for the first job, since the port may be held until
// then: by the backend that a reload replaces, or by the gateway whose file is being checked.
func (g *gassServer) listen() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	o := &g.options
	if g.closed {
		return net.ErrClosed
	}
	if g.server != nil || o.Listen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", o.Listen)
	if g.failed = err != nil; g.failed {
		return fmt.Errorf("gass_listen needs a free port of this backend's own: %w", err)
	}
	server := &http.Server{Handler: g, ReadHeaderTimeout: recoveryWait, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)}
	server.SetKeepAlivesEnabled(false)
	g.server = server
	secured := tls.NewListener(listener, &tls.Config{
		MinVersion: tls.VersionTLS12, ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return o.Credential.Current().TLS(), nil },
		VerifyConnection: func(state tls.ConnectionState) error {
			return o.Trust.VerifySubject(state.PeerCertificates, o.Credential.Current().DN())
		},
	})
	g.listener = listener
	go func() { _ = server.Serve(secured) }() // it ends when it is closed
	return nil
}

// problem tries again to listen, if that has failed.
func (g *gassServer) problem() error {
	g.mu.Lock()
	failed := g.failed
	g.mu.Unlock()
	if failed {
		return g.listen()
	}
	return nil
}

func (g *gassServer) leave(b *Backend) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.backends = slices.DeleteFunc(g.backends, func(other *Backend) bool { return other == b })
	if g.closed = len(g.backends) == 0; !g.closed {
		return nil
	}
	return g.stopLocked()
}

// vacate frees the port unless a backend has a job, so that a balancer leads the site to the replica that has.
func (g *gassServer) vacate() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.ContainsFunc(g.backends, func(b *Backend) bool { return b.busy.Load() }) {
		return nil
	}
	g.failed = false
	return g.stopLocked()
}

// stopLocked needs g.mu.
func (g *gassServer) stopLocked() error {
	server := g.server
	if g.server = nil; server == nil {
		return nil
	}
	// The server may not have taken the listener over yet.
	g.listener.Close()
	if err := server.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func (g *gassServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target, appends := r.URL.Path, r.Method == http.MethodPost && r.URL.Path == appendPath
	if appends {
		target = r.URL.RawQuery
	}
	token, file, _ := strings.Cut(strings.TrimLeft(target, "/"), "/")
	if file == "" && r.Method == http.MethodPost {
		g.callback(w, r, token)
		return
	}
	reads := r.Method == http.MethodGet && (file == parcel.ScriptFile || file == parcel.InputFile)
	writes := (r.Method == http.MethodPut || appends) && file == parcel.OutputFile
	if !reads && !writes {
		http.NotFound(w, r)
		return
	}
	a := g.await(r.Context(), token)
	if a == nil {
		http.NotFound(w, r)
		return
	}
	body := &patient{http.NewResponseController(w), r.Body, w}
	if reads {
		w.Header().Set("Content-Type", "application/octet-stream")
		if task := a.latest.Load(); a.script(task).Write(r.Context(), body, task, file) != nil {
			panic(http.ErrAbortHandler) // so that the site does not take a part for the whole
		}
	} else if err := a.receive(r.Context(), body, appends); err != nil {
		http.Error(w, "the file was not stored", http.StatusInternalServerError)
	}
}

func (g *gassServer) await(ctx context.Context, token string) *attempt {
	ctx, cancel := context.WithTimeout(ctx, recoveryWait)
	defer cancel()
	for {
		a, arrived := g.find(token)
		if a != nil {
			return a
		}
		select {
		case <-arrived:
		case <-ctx.Done():
			return nil
		}
	}
}

// callback only prompts a question: it may be late, or be about a job that was never committed.
func (g *gassServer) callback(w http.ResponseWriter, r *http.Request, token string) {
	const longest = 64 << 10
	control := http.NewResponseController(w)
	_, _ = io.CopyN(io.Discard, &patient{control, r.Body, w}, longest)
	if conn, _, err := control.Hijack(); err == nil { // Globus takes only its own order of headers
		_ = protocol.WriteReply(conn, nil)
		conn.Close()
	}
	if a, _ := g.find(token); a != nil {
		a.poke()
	}
}

// receive stores the script's stdout, or a further piece of it.
func (a *attempt) receive(ctx context.Context, body io.Reader, appends bool) error {
	task, room := a.latest.Load(), a.options.MaxBytes
	var as job.Transfer
	if appends {
		known, _ := task.Account.Stat(ctx, pathOf(task, parcel.OutputFile)) // a missing one has no bytes
		as.Creation, room = job.Append, room-known.Size
	}
	return parcel.WriteFile(ctx, task, pathOf(task, parcel.OutputFile), as, func(w io.Writer) error {
		size, err := io.Copy(w, io.LimitReader(body, room))
		if more, _ := io.CopyN(io.Discard, body, 1); size >= room && more > 0 {
			a.overflowed.Store(true)
			return parcel.TooLarge()
		}
		return err
	})
}

// patient gives up on a peer only when it stalls.
type patient struct {
	control *http.ResponseController
	in      io.Reader
	out     io.Writer
}

func (p *patient) Read(b []byte) (int, error) {
	_ = p.control.SetReadDeadline(time.Now().Add(stall))
	return p.in.Read(b)
}

func (p *patient) Write(b []byte) (int, error) {
	_ = p.control.SetWriteDeadline(time.Now().Add(stall))
	return p.out.Write(b)
}
