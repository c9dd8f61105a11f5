package metrics

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gridgate/federation"
	"gridgate/federation/job"
)

// storePatience is under Prometheus's default timeout, so that a scrape can say that the store is down.
const storePatience = 5 * time.Second

// Gateway reads figures when it is scraped. It reads only counters, so its cost does not grow with the jobs.
type Gateway struct {
	Federation *federation.Federation
	// Expiries gives the time at which each kind of credential runs out.
	Expiries func() map[string]time.Time
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	slots     = describe("gridgate_slots", "A backend's total, free and used slots.", "backend", "state")
	siteSlots = describe("gridgate_site_slots", "The slots that the site publishes, with those that two backends share counted once.", "state")
	health    = describe("gridgate_backend_health", "1 for the health that a backend has, and 0 for the others.", "backend", "health")
	drained   = describe("gridgate_backend_drained", "1 while an admin keeps new jobs off a backend.", "backend")
	jobs      = describe("gridgate_jobs", "The jobs that are kept, by state.", "state")
	accepting = describe("gridgate_accepting", "1 while the site takes new jobs.")
	replicas  = describe("gridgate_replicas", "The replicas that are running, or 0 with the embedded store.")
	storeUp   = describe("gridgate_store_up", "1 if the store answered this scrape.")
	expiry    = describe("gridgate_certificate_expiry_days", "Days until a credential runs out.", "certificate")
)

// Describe names nothing, since what there is to collect depends on the store's answering.
func (Gateway) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (g Gateway) Collect(to chan<- prometheus.Metric) {
	out := gauges(to)
	for kind, end := range g.Expiries() {
		to <- prometheus.MustNewConstMetric(expiry, prometheus.GaugeValue, time.Until(end).Hours()/24, kind)
	}
	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	site, siteErr := g.Federation.Site(ctx)
	byState, jobsErr := g.Federation.JobsByState(ctx)
	running, replicasErr := g.Federation.Replicas(ctx)
	answered := errors.Join(siteErr, jobsErr, replicasErr) == nil
	if out.flag(storeUp, answered); !answered {
		return
	}
	out.flag(accepting, site.Accepting)
	out.count(replicas, len(running))
	out.slots(siteSlots, site.Slots.Total, site.Slots.Free)
	for _, state := range job.States() {
		out.count(jobs, byState[state], string(state))
	}
	for _, b := range site.Backends {
		out.slots(slots, b.Total, b.Free, b.Name)
		out.flag(drained, b.Drained, b.Name)
		for _, h := range []federation.Health{federation.Healthy, federation.Degraded, federation.Down} {
			out.flag(health, b.Health == h, b.Name, string(h))
		}
	}
}

type gauges chan<- prometheus.Metric

func (to gauges) count(desc *prometheus.Desc, n int, labels ...string) {
	to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(n), labels...)
}

func (to gauges) flag(desc *prometheus.Desc, set bool, labels ...string) {
	if set {
		to.count(desc, 1, labels...)
	} else {
		to.count(desc, 0, labels...)
	}
}

func (to gauges) slots(desc *prometheus.Desc, total, free int, labels ...string) {
	for state, n := range map[string]int{"total": total, "free": free, "used": total - free} {
		to.count(desc, n, append(labels, state)...)
	}
}
