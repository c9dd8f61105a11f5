package reservation

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/codec"
)

// Request says what to book, and when.
type Request struct {
	// Start is exact. Without it, the earliest start counts that is not before NotBefore and lets the booking end by EndBy.
	Start     time.Time   `json:"start,omitzero"`
	NotBefore time.Time   `json:"not_before,omitzero"`
	EndBy     time.Time   `json:"end_by,omitzero"`
	Duration  job.Seconds `json:"duration_s,omitempty"`

	// Sites are slots on named backends.
	Sites []Site `json:"sites,omitempty"`
	// Slots are on any others, within Queue, and on at most MaxSites of them. Zero means no bound.
	Slots    int    `json:"slots,omitempty"`
	Queue    string `json:"queue,omitempty"`
	MaxSites int    `json:"max_sites,omitempty"`
	// These hold for every site. OS and Architecture take JSDL's names.
	OS           string `json:"os,omitempty"`
	Architecture string `json:"architecture,omitempty"`
	MemoryBytes  int64  `json:"memory_bytes,omitempty"`

	Paths []Path `json:"paths,omitempty"`
	// Bandwidth joins each two of the booked sites.
	Bandwidth Bandwidth `json:"bandwidth,omitempty"`
}

// Site is slots on one backend.
type Site struct {
	Backend string `json:"backend"`
	Slots   int    `json:"slots"`
}

// Path is bandwidth between two places over any links, or else on one named Link.
type Path struct {
	From      string    `json:"from,omitempty"`
	To        string    `json:"to,omitempty"`
	Link      string    `json:"link,omitempty"`
	Bandwidth Bandwidth `json:"bandwidth"`
}

// TotalSlots sums all that it asks for.
func (r *Request) TotalSlots() int {
	total := r.Slots
	for _, site := range r.Sites {
		total += site.Slots
	}
	return total
}

// Validate finds what is wrong with a request at any site. Its error is a *job.Error.
func (r *Request) Validate() error {
	const mostParts, mostSlots = 1000, math.MaxInt32
	invalid := func(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }
	switch {
	case r.Duration <= 0 || r.Duration > math.MaxInt32:
		return invalid("the request needs a duration of 1 second or more, and below 68 years")
	case !codec.Holds(r.Start) || !codec.Holds(r.NotBefore) || !codec.Holds(r.EndBy):
		return invalid("the request's times are out of range")
	case !r.Start.IsZero() && !r.NotBefore.IsZero():
		return invalid("the request has both an exact start and an earliest one")
	case len(r.Sites)+len(r.Paths) > mostParts:
		return invalid("the request has more than %d sites and paths", mostParts)
	case r.Slots < 0 || r.Slots > mostSlots || r.MaxSites < 0 || r.MemoryBytes < 0 || r.Bandwidth < 0 || r.Bandwidth > maxBandwidth:
		return invalid("the request's slots, sites, memory or bandwidth are out of range")
	case r.Slots+len(r.Sites)+len(r.Paths) == 0:
		return invalid("the request asks for no slots and no link")
	}
	for i, site := range r.Sites {
		if site.Slots < 1 || site.Slots > mostSlots {
			return invalid("the request asks for %d slots on %.64q", site.Slots, site.Backend)
		}
		if slices.ContainsFunc(r.Sites[:i], func(other Site) bool { return other.Backend == site.Backend }) {
			return invalid("the request names %.64q twice", site.Backend)
		}
	}
	for _, path := range r.Paths {
		if path.Bandwidth < 1 || path.Bandwidth > maxBandwidth {
			return invalid("a path's bandwidth is missing or out of range")
		}
		if (path.Link == "") == (path.From+path.To == "") || (path.Link == "" && (path.From == path.To || path.From == "" || path.To == "")) {
			return invalid("a path needs either two different ends or the name of a link")
		}
	}
	return nil
}

// Bandwidth is in bits a second.
type Bandwidth int64

// maxBandwidth keeps the sums over a request from overflowing.
const maxBandwidth = 1e13

var (
	bandwidthForm = regexp.MustCompile(`^(?i)([0-9]+(?:\.[0-9]+)?) ?([kmgt]?)(bit|bit/s|bits/s|bps)?$`)
	prefixes      = []string{"", "k", "M", "G", "T"}
)

// ParseBandwidth reads 1Gbit, 2.5 Mbit/s or a bare number of bits a second.
func ParseBandwidth(text string) (Bandwidth, error) {
	found := bandwidthForm.FindStringSubmatch(strings.TrimSpace(text))
	if found == nil || strings.HasPrefix(found[3], "Bp") || (found[2] != "" && found[3] == "") {
		return 0, fmt.Errorf("%.40q is not a bandwidth in bits a second, such as 1Gbit or 100Mbit", text)
	}
	number, _ := strconv.ParseFloat(found[1], 64) // too many digits give infinity
	power := slices.IndexFunc(prefixes, func(prefix string) bool { return strings.EqualFold(prefix, found[2]) })
	if number = math.Round(number * math.Pow(1000, float64(power))); number < 1 || number > maxBandwidth {
		return 0, fmt.Errorf("the bandwidth %.40q is out of range", text)
	}
	return Bandwidth(number), nil
}

func (b Bandwidth) String() string {
	power := 0
	for power+1 < len(prefixes) && float64(b) >= math.Pow(1000, float64(power+1)) {
		power++
	}
	return strconv.FormatFloat(float64(b)/math.Pow(1000, float64(power)), 'f', -1, 64) + prefixes[power] + "bit"
}
