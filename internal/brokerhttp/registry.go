package brokerhttp

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/bes/client"
	"gridgate/bes/protocol"
	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/httpjson"
)

const (
	// checkLife is how long a check of the other addresses stands, however many ask.
	checkLife    = 2 * time.Second
	checkTimeout = 2 * time.Second
)

// Registry lists a site's live brokers to anybody, starting with another each time.
type Registry struct {
	ID string
	// Own holds this process's URLs. Others count while they answer with the same ID, under a certificate that Trust verifies.
	Own, Others []string
	Trust       *certs.Trust
	Log         *slog.Logger

	turn atomic.Uint64

	mu      sync.Mutex
	checked time.Time
	// faults says what the last check found wrong with each of Others.
	faults []error
}

// Announce has every reply of a site with several addresses say so.
func (r *Registry) Announce(next http.Handler) http.Handler {
	if len(r.Own)+len(r.Others) < 2 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set(protocol.RegistryHeader, protocol.RegistryPath)
		next.ServeHTTP(w, request)
	})
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		httpjson.Reply(w, http.StatusMethodNotAllowed, job.Errorf(job.Invalid, "the list of brokers can only be read"))
		return
	}
	registry := protocol.Registry{ID: r.ID}
	if !request.URL.Query().Has(protocol.RegistryIDOnly) {
		live := r.live(request.Context())
		first := (r.turn.Add(1) - 1) % uint64(len(live))
		registry.Brokers = slices.Concat(live[first:], live[:first])
	}
	httpjson.Reply(w, http.StatusOK, registry)
}

func (r *Registry) live(ctx context.Context) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) >= checkLife {
		r.checkLocked(ctx)
	}
	live := slices.Clone(r.Own)
	for i, address := range r.Others {
		if r.faults[i] == nil && !slices.Contains(live, address) {
			live = append(live, address)
		}
	}
	return live
}

// checkLocked asks all the others at once, while r.mu is held.
func (r *Registry) checkLocked(ctx context.Context) {
	// The result serves later callers too, so this one's leaving must not spoil it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	faults := make([]error, len(r.Others))
	var asking sync.WaitGroup
	for i, address := range r.Others {
		asking.Go(func() {
			if faults[i] = r.check(ctx, address); faults[i] != nil && (r.faults == nil || r.faults[i] == nil) {
				r.Log.Warn("an address in broker.addresses is left off the list of brokers", "address", address, "error", faults[i])
			}
		})
	}
	asking.Wait()
	r.faults, r.checked = faults, time.Now()
}

func (r *Registry) check(ctx context.Context, address string) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	other, err := client.New(address, client.Options{TLS: r.Trust.HostClient(nil, parsed.Hostname())})
	if err != nil {
		return err
	}
	defer other.Close()
	id, err := other.GatewayID(ctx)
	if err == nil && id != r.ID {
		return errors.New("it is another site, with another secret_file")
	}
	return err
}
