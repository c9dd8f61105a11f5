// Package metrics shows a gateway to Prometheus. No label takes a value that a client chooses.
package metrics

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"gridgate/federation/job"
	"gridgate/internal/usage"
)

// Metrics counts what this process does.
type Metrics struct {
	// Staged is what the gateway fetches from and delivers to jobs' URLs, and Served what clients upload and download.
	Staged, Served Traffic

	registry                  *prometheus.Registry
	requests, waits           *prometheus.HistogramVec
	refusals, accepted, ended *prometheus.CounterVec
	commits                   prometheus.Histogram
	failedCommits             prometheus.Counter
}

// Traffic counts the bytes of files.
type Traffic struct{ In, Out atomic.Int64 }

var (
	quickBuckets = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}
	waitBuckets  = []float64{.1, 1, 10, 60, 300, 1800, 3600, 4 * 3600, 24 * 3600}
)

// New starts every count at zero.
func New() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.requests = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "gridgate_request_duration_seconds", Help: "Time to answer a request, other than one that waits for a change.", Buckets: quickBuckets,
	}, []string{"front"})
	m.waits = add.NewHistogramVec(prometheus.HistogramOpts{
		Name: "gridgate_job_wait_seconds", Help: "Time from when a job began to wait until its program started.", Buckets: waitBuckets,
	}, []string{"backend"})
	m.commits = add.NewHistogram(prometheus.HistogramOpts{
		Name: "gridgate_store_sync_seconds", Help: "Time for a write to the store to become durable.", Buckets: quickBuckets,
	})
	m.failedCommits = counter("gridgate_store_errors_total", "Writes that failed because the store was down, full or damaged.").WithLabelValues()
	m.refusals = counter("gridgate_refusals_total", "Requests that were refused, by error code.", "front", "reason")
	m.accepted = counter("gridgate_jobs_accepted_total", "Jobs that were accepted.", "front")
	m.ended = counter("gridgate_jobs_ended_total", "Jobs that have ended, by final state and error code.", "state", "reason")
	m.ended.WithLabelValues(string(job.Failed), string(job.Lost)) // an alert must see the first one as an increase

	for via, traffic := range map[string]*Traffic{"staging": &m.Staged, "endpoint": &m.Served} {
		for direction, bytes := range map[string]*atomic.Int64{"in": &traffic.In, "out": &traffic.Out} {
			add.NewCounterFunc(prometheus.CounterOpts{
				Name: "gridgate_transfer_bytes_total", Help: "Bytes of jobs' files that came in or went out.",
				ConstLabels: prometheus.Labels{"via": via, "direction": direction},
			}, func() float64 { return float64(bytes.Load()) })
		}
	}
	return m
}

// Handler serves these counts, and the figures that a gateway gives at each request.
func (m *Metrics) Handler(gateway Gateway) http.Handler {
	figures := prometheus.NewRegistry()
	figures.MustRegister(gateway)
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, figures}, promhttp.HandlerOpts{})
}

// Answered times a request.
func (m *Metrics) Answered(front string, took time.Duration) {
	m.requests.WithLabelValues(front).Observe(took.Seconds())
}

// Refused counts a refusal.
func (m *Metrics) Refused(front string, code job.Code) {
	m.refusals.WithLabelValues(front, string(code)).Inc()
}

// JobChanged counts a job that has just been stored in a new state. A sweep counts through its members.
func (m *Metrics) JobChanged(j *job.Job) {
	if j.Spec.Sweep != nil {
		return
	}
	if len(j.History) == 1 {
		m.accepted.WithLabelValues(j.Front).Inc()
	}
	if waited, started := usage.Wait(j); started {
		m.waits.WithLabelValues(j.Backend()).Observe(waited.Seconds())
	}
	if j.State.Final() {
		var reason job.Code
		if j.Failure != nil {
			reason = j.Failure.Code
		}
		m.ended.WithLabelValues(string(j.State), string(reason)).Inc()
	}
}
