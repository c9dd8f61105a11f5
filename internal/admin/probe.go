package admin

import (
	"context"
	"net/http"
	"time"

	"gridgate/certs"
)

// Probe asks for a test job on a backend. The gateway chooses its command and its account.
type Probe struct {
	Backend string
	Timeout time.Duration
}

// Probed is what a test job said of itself.
type Probed struct{ Account, Host string }

// ServeProbes adds the verb that runs a test job.
func ServeProbes(routes *http.ServeMux, run func(context.Context, Probe) (Probed, error)) {
	route(routes, "probe", func(ctx context.Context, _ certs.Identity, probe Probe) (Probed, error) { return run(ctx, probe) })
}

// Probe runs a test job to its end, and removes it.
func (c Client) Probe(ctx context.Context, probe Probe) (Probed, error) {
	return call[Probed](ctx, c, "probe", probe)
}
