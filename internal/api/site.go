package api

import (
	"context"
	"slices"
	"strings"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/api/protocol"
	"gridgate/internal/audit"
	"gridgate/internal/brokerhttp"
	"gridgate/internal/usage"
)

func (h *handler) caller(_ context.Context, c *call) (protocol.Caller, error) {
	who := c.who
	caller := protocol.Caller{Name: who.Name, VO: who.VO, Account: who.Account, Admin: who.Admin, Rights: []string{}}
	for _, backend := range who.Backends {
		caller.Backends = append(caller.Backends, h.Federation.Shown(who, backend))
	}
	submits := who.Need(certs.Create) == nil && !who.QueryOnly && who.Account != ""
	for right, has := range map[string]bool{
		"read": who.Need(certs.Read) == nil, "submit": submits, "modify": who.Need(certs.Modify) == nil, "cancel": who.Need(certs.Cancel) == nil,
		"reserve": submits && (who.Admin || who.Reserve.Reserve),
	} {
		if has {
			caller.Rights = append(caller.Rights, right)
		}
	}
	slices.Sort(caller.Rights)
	return caller, nil
}

type namedSite struct {
	Name string `json:"name"`
	federation.Snapshot
}

func (h *handler) site(ctx context.Context, c *call) (namedSite, error) {
	site, err := h.Federation.ShownSite(ctx, c.who)
	site.Backends = orEmpty(site.Backends)
	for i := range site.VOs {
		site.VOs[i].Backends = orEmpty(site.VOs[i].Backends)
	}
	return namedSite{h.Name, site}, err
}

// orEmpty keeps a list from being written as null.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

func (h *handler) drain(drained bool) func(context.Context, *call) (namedSite, error) {
	return func(ctx context.Context, c *call) (namedSite, error) {
		if err := h.Federation.SetDrained(ctx, c.who, c.pathValue("name"), drained); err != nil {
			return namedSite{}, err
		}
		return h.site(ctx, c)
	}
}

func (h *handler) whois(ctx context.Context, c *call) (certs.Explanation, error) {
	asked, err := bodyOf[protocol.Whois](c)
	if err != nil {
		return certs.Explanation{}, err
	}
	if strings.TrimSpace(asked.Subject) == "" {
		return certs.Explanation{}, job.Errorf(job.Invalid, "subject must be a DN, a user name, a chain of certificates in PEM, or a token")
	}
	return h.Whois(ctx, asked.Subject), nil
}

func (h *handler) replicas(ctx context.Context, _ *call) ([]federation.ReplicaStatus, error) {
	replicas, err := h.Federation.Replicas(ctx)
	for i := range replicas {
		replicas[i].Drives = orEmpty(replicas[i].Drives)
	}
	return orEmpty(replicas), err
}

func (h *handler) leases(ctx context.Context, _ *call) ([]federation.Lease, error) {
	leases, err := federation.Leases{Federation: h.Federation}.List(ctx)
	return orEmpty(leases), err
}

func (h *handler) endLease(ctx context.Context, c *call) (*federation.Lease, error) {
	lease, err := federation.Leases{Federation: h.Federation}.End(ctx, c.pathValue("account"))
	if err == nil {
		audit.From(ctx).Did(audit.Event{Action: "release-account", Target: c.pathValue("account")})
	}
	return lease, err
}

func (h *handler) reservations(_ context.Context, c *call) ([]*reservation.Reservation, error) {
	return (&brokerhttp.Reservations{Federation: h.Federation}).List(c.request, c.who)
}

func (h *handler) availability(_ context.Context, c *call) ([]reservation.Timeline, error) {
	timelines, err := (&brokerhttp.Reservations{Federation: h.Federation}).Availability(c.request, c.who)
	return orEmpty(timelines), err
}

func (h *handler) usage(_ context.Context, c *call) error {
	return h.Reporter.Serve(c.ResponseWriter, c.request, c.who)
}

func (h *handler) usageTotals(ctx context.Context, c *call) (usage.Totals, error) {
	from, to := c.query.month("from"), c.query.month("to")
	if c.query.err != nil {
		return usage.Totals{}, c.query.err
	}
	if !to.IsZero() && to.Before(from) {
		return usage.Totals{}, job.Errorf(job.Invalid, "from may not come after to")
	}
	return h.Federation.UsageTotals(ctx, c.who, from, to)
}
