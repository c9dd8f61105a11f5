package config

import (
	"fmt"
	"math"
	"net/url"
	"strings"

	"gridgate/federation/job"
	"gridgate/internal/broker/expression"
	"gridgate/internal/broker/policy"
)

// Broker says how jobs are placed.
type Broker struct {
	Policy       string  `yaml:"policy,omitempty"`
	Requirements string  `yaml:"requirements,omitempty"`
	Rank         string  `yaml:"rank,omitempty"`
	Weights      Weights `yaml:"weights"`

	MaxRunning   int64    `yaml:"max_running,omitempty"`
	DispatchRate float64  `yaml:"dispatch_rate,omitempty"`
	HalfLife     Duration `yaml:"half_life"`
	Ageing       Duration `yaml:"ageing"`

	TicketTTL     Duration `yaml:"ticket_ttl"`
	OfferTimeout  Duration `yaml:"offer_timeout"`
	MaxHolds      int64    `yaml:"max_holds"`
	CounterOffers bool     `yaml:"counter_offers,omitempty"`
	OpaqueNames   bool     `yaml:"opaque_names,omitempty"`
	// Addresses are more https URLs of this same site, for its list of brokers.
	Addresses []string `yaml:"addresses,omitempty"`
}

// Weights multiply the ranks that are summed.
type Weights struct {
	Job      float64 `yaml:"job"`
	Identity float64 `yaml:"identity"`
	VO       float64 `yaml:"vo"`
	Site     float64 `yaml:"site"`
}

// Attributes is what the broker is told of a backend.
type Attributes struct {
	OS           string            `yaml:"os,omitempty"`
	Architecture string            `yaml:"architecture,omitempty"`
	Memory       Size              `yaml:"memory,omitempty"`
	Labels       map[string]string `yaml:"labels,omitempty"`
	Price        job.Money         `yaml:"price,omitempty"`
	Speed        *float64          `yaml:"speed,omitempty"`
	Priority     int               `yaml:"priority,omitempty"`
	// Bandwidth is for each second.
	Bandwidth  Size  `yaml:"bandwidth,omitempty"`
	MaxRunning int64 `yaml:"max_running,omitempty"`
}

var attributeKeys = []string{"os", "architecture", "memory", "labels", "price", "speed", "priority", "bandwidth", "max_running"}

// Model sizes an application's jobs, by expressions over their terms.
type Model struct {
	Slots       string `yaml:"slots,omitempty"`
	MemoryBytes string `yaml:"memory_bytes,omitempty"`
	Time        string `yaml:"time_s,omitempty"`
	WallTime    string `yaml:"wall_time_s,omitempty"`
}

func (f *faults) within(key string, value, least, most float64) {
	if !(value >= least && value <= most) { // which NaN is not either
		f.add(key, "must be from %v to %.0f", least, most)
	}
}

func (b *Broker) check(f *faults) {
	if b.Policy != "" {
		f.oneOf("broker.policy", b.Policy, policy.Names()...)
	}
	checkStanding(f, "broker", job.Standing{Requirements: b.Requirements, Rank: b.Rank, MaxRunning: b.MaxRunning})
	for i, address := range b.Addresses {
		if u, err := url.Parse(address); err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(address, "?#") || strings.Trim(u.Path, "/") != "" {
			f.add(fmt.Sprintf("broker.addresses[%d]", i), "must be a URL with no path, such as https://gate2.example.org:8443")
		}
	}
	f.within("broker.dispatch_rate", b.DispatchRate, 0, math.MaxInt32)
	for name, weight := range map[string]float64{"job": b.Weights.Job, "identity": b.Weights.Identity, "vo": b.Weights.VO, "site": b.Weights.Site} {
		f.within("broker.weights."+name, weight, 0, math.MaxInt32)
	}
	for name, value := range map[string]int64{
		"half_life": int64(b.HalfLife), "ageing": int64(b.Ageing), "ticket_ttl": int64(b.TicketTTL), "offer_timeout": int64(b.OfferTimeout), "max_holds": b.MaxHolds,
	} {
		if value <= 0 {
			f.add("broker."+name, "must be above zero")
		}
	}
}

func checkStanding(f *faults, key string, s job.Standing) {
	_, err := expression.Require(s.Requirements)
	f.check(key+".requirements", err)
	_, err = expression.Ranking(s.Rank)
	f.check(key+".rank", err)
	f.within(key+".share", s.Share, 0, math.MaxInt32)
	f.atLeast(key+".max_running", s.MaxRunning, 0)
}

func (a *Attributes) check(key string, f *faults) {
	if a.Speed != nil {
		f.within(key+".speed", *a.Speed, 0.001, 1000)
	}
	f.atLeast(key+".max_running", a.MaxRunning, 0)
}

func (m *Model) check(key string, f *faults) {
	for name, formula := range map[string]string{"slots": m.Slots, "memory_bytes": m.MemoryBytes, "time_s": m.Time, "wall_time_s": m.WallTime} {
		if formula != "" {
			_, err := expression.Formula(formula)
			f.check(key+"."+name, err)
		}
	}
}
