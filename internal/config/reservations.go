package config

import (
	"fmt"
	"slices"
	"time"

	"gridgate/federation/reservation"
)

// Reservations says how advance reservations are taken.
type Reservations struct {
	CommitWithin    Duration `yaml:"commit_within"`
	CoordinatorWait Duration `yaml:"coordinator_wait"`
	Lead            Duration `yaml:"lead"`
	MinDuration     Duration `yaml:"min_duration"`
	Horizon         Duration `yaml:"horizon"`
	BarrierWait     Duration `yaml:"barrier_wait"`
	MaxPerIdentity  int64    `yaml:"max_per_identity"`
}

var defaultReservations = Reservations{
	CommitWithin: Duration(time.Minute), CoordinatorWait: Duration(10 * time.Minute), Lead: Duration(5 * time.Second),
	MinDuration: Duration(5 * time.Second), Horizon: Duration(30 * day), BarrierWait: Duration(5 * time.Minute), MaxPerIdentity: 100,
}

// Link is a network resource whose bandwidth can be reserved.
type Link struct {
	Name     string    `yaml:"name"`
	Between  []string  `yaml:"between"`
	Capacity Bandwidth `yaml:"capacity"`
	Start    Words     `yaml:"start,omitempty"`
	End      Words     `yaml:"end,omitempty"`
	// Backend is the gateway that manages it.
	Backend string `yaml:"backend,omitempty"`
}

// Bandwidth is bits a second, such as 1Gbit.
type Bandwidth reservation.Bandwidth

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bandwidth) UnmarshalText(text []byte) error {
	parsed, err := reservation.ParseBandwidth(string(text))
	*b = Bandwidth(parsed)
	return err
}

func (r *Reservations) check(f *faults) {
	for key, value := range map[string]int64{
		"commit_within": int64(r.CommitWithin), "coordinator_wait": int64(r.CoordinatorWait), "lead": int64(r.Lead), "min_duration": int64(r.MinDuration),
		"horizon": int64(r.Horizon), "barrier_wait": int64(r.BarrierWait), "max_per_identity": r.MaxPerIdentity,
	} {
		if value <= 0 {
			f.add("reservations."+key, "must be above zero")
		}
	}
}

func (c *Config) checkLinks(f *faults) {
	for i, link := range c.Links {
		key := fmt.Sprintf("links[%d]", i)
		if !backendName.MatchString(link.Name) {
			f.add(key+".name", "must be letters, digits, dots, hyphens and underscores")
		} else if slices.ContainsFunc(c.Links[:i], func(other Link) bool { return other.Name == link.Name }) {
			f.add(key+".name", "another link is named %s", link.Name)
		}
		if len(link.Between) != 2 || link.Between[0] == link.Between[1] || slices.Contains(link.Between, "") {
			f.add(key+".between", "must name the link's two ends, such as [cluster, partner]")
		}
		if link.Capacity == 0 {
			f.add(key+".capacity", "must be set, such as 10Gbit")
		}
		if link.Backend == "" {
			continue
		}
		if !slices.ContainsFunc(c.Backends, func(b Backend) bool { return b.Name == link.Backend && b.Type == "bes" }) {
			f.add(key+".backend", "%s is not a backend of type bes, which a gateway that manages the link would be", link.Backend)
		}
		if len(link.Start)+len(link.End) > 0 {
			f.add(key, "%s manages the link, so its start and end commands belong there", link.Backend)
		}
	}
}
