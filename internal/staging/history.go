package staging

import (
	"net/url"
	"strings"
	"sync"
	"time"

	"gridgate/internal/staging/cache"
)

const (
	// maxRemembered bounds the sizes, and the hosts, that a History holds.
	maxRemembered = 20_000
	// fading is the weight that a host's earlier downloads keep at each new one.
	fading = 0.8
)

// History is what downloads have shown, in memory. The zero value is ready, and can pass from one Stager to the next.
type History struct {
	mu sync.Mutex
	// sizes is keyed by the digests of URLs.
	sizes map[string]int64
	hosts map[string]traffic
}

// traffic keeps two sums, so that a small file, which measures only the latency, weighs little.
type traffic struct{ bytes, seconds float64 }

func (h *History) note(e *endpoint, size int64, took time.Duration) {
	source, host := cache.Digest(withoutLogin(e.transfer.URL)), hostOf(e.transfer.URL)
	h.mu.Lock()
	defer h.mu.Unlock()
	remember(&h.sizes, source, size)
	before := h.hosts[host]
	remember(&h.hosts, host, traffic{before.bytes*fading + float64(size), before.seconds*fading + took.Seconds()})
}

// remember forgets any one other key if the map is full.
func remember[V int64 | traffic](known *map[string]V, key string, value V) {
	if *known == nil {
		*known = map[string]V{}
	}
	for other := range *known {
		if len(*known) >= maxRemembered {
			delete(*known, other)
		}
		break
	}
	(*known)[key] = value
}

func hostOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// Known gives the last known size of an input's URL, or -1, and whether the cache holds a copy for any user.
// It does no I/O, so a copy may yet prove stale.
func (s *Stager) Known(url string) (size int64, cached bool) {
	url = withoutLogin(url)
	if s.options.Cache != nil {
		size, cached = s.options.Cache.SizeOf(url)
	}
	h, source := s.options.History, cache.Digest(url)
	h.mu.Lock()
	defer h.mu.Unlock()
	if latest, found := h.sizes[source]; found {
		return latest, cached
	}
	if !cached {
		size = -1
	}
	return size, cached
}

// Rate is a moving average of the bytes a second that downloads from a URL's host have reached, or 0 before
// the first. Hits do not count. It does no I/O.
func (s *Stager) Rate(url string) float64 {
	h, host := s.options.History, hostOf(url)
	h.mu.Lock()
	defer h.mu.Unlock()
	if seen := h.hosts[host]; seen.seconds > 0 {
		return seen.bytes / seen.seconds
	}
	return 0
}
