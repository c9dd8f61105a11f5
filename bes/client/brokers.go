package client

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/bes/protocol"
)

const (
	// registryLife is how long a list of brokers is used before it is fetched again.
	registryLife = 30 * time.Second
	// registryTimeout outlasts a site's own check of its addresses.
	registryTimeout  = 5 * time.Second
	maxRegistryBytes = 64 << 10
)

// broker is one of a site's addresses.
type broker struct {
	base, host string
	http       *http.Client
	// vouched says that it has shown the site's id since it last failed.
	vouched atomic.Bool
}

// brokers is the addresses that a client may use.
type brokers struct {
	// given is the one that the client was made for. It is never dropped, and never doubted.
	given    *broker
	tlsFor   func(host string) *tls.Config
	patience time.Duration
	fetching sync.WaitGroup

	mu       sync.Mutex
	registry protocol.Registry
	asked    time.Time
	closed   bool
	// order starts with the one to try first. It is replaced, never changed.
	order []*broker
}

// Brokers returns the list that the client last saw, for Options.Brokers. It is empty for a site with one address.
func (c *Client) Brokers() protocol.Registry {
	c.brokers.mu.Lock()
	defer c.brokers.mu.Unlock()
	return c.brokers.registry
}

// GatewayID asks the gridgate at the client's own URL which site it belongs to.
func (c *Client) GatewayID(ctx context.Context) (string, error) {
	registry, err := c.brokers.given.registry(ctx, "?"+protocol.RegistryIDOnly)
	return registry.ID, err
}

// registry sends no token or password.
func (b *broker) registry(ctx context.Context, query string) (registry protocol.Registry, err error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.base+protocol.RegistryPath+query, nil)
	if err != nil {
		return registry, err
	}
	response, err := b.do(request)
	if err != nil {
		return registry, err
	}
	defer response.Body.Close()
	if json.NewDecoder(io.LimitReader(response.Body, maxRegistryBytes)).Decode(&registry) != nil || registry.ID == "" {
		return protocol.Registry{}, fmt.Errorf("%s is no gridgate: it answered %s with no list of brokers", b.host, response.Status)
	}
	return registry, nil
}

// adopt keeps the order of the addresses that it knows, so that a client stays with the one that works.
func (s *brokers) adopt(registry protocol.Registry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tlsFor == nil {
		return
	}
	order := slices.DeleteFunc(slices.Clone(s.order), func(b *broker) bool {
		gone := b != s.given && (registry.ID != s.registry.ID || !slices.Contains(registry.Brokers, b.base))
		if gone {
			b.http.CloseIdleConnections()
		}
		return gone
	})
	for _, base := range registry.Brokers {
		address, err := url.Parse(base)
		known := slices.ContainsFunc(order, func(b *broker) bool { return b.base == base })
		if !known && err == nil && address.Scheme == "https" && address.Hostname() != "" && address.User == nil {
			order = append(order, &broker{base: base, host: address.Host, http: newHTTP(s.tlsFor(address.Hostname()))})
		}
	}
	s.registry, s.order = registry, order
}

// heard fetches the list beside the caller's own work, if a reply says that there is one and ours is old.
func (s *brokers) heard(from *broker, response *http.Response) {
	if response.Header.Get(protocol.RegistryHeader) == "" {
		if from == s.given && response.StatusCode == http.StatusOK {
			s.adopt(protocol.Registry{})
		}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tlsFor == nil || s.closed || time.Since(s.asked) < registryLife {
		return
	}
	s.asked = time.Now()
	s.fetching.Go(func() {
		if registry, err := from.registry(context.Background(), ""); err == nil {
			s.adopt(registry)
		}
	})
}

// demote has later calls try an address last.
func (s *brokers) demote(failed *broker) {
	s.mu.Lock()
	defer s.mu.Unlock()
	failed.vouched.Store(false)
	if i := slices.Index(s.order, failed); i >= 0 {
		s.order = slices.Concat(s.order[:i], s.order[i+1:], s.order[i:i+1])
	}
}

func (s *brokers) current() (order []*broker, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.order, s.registry.ID
}

func (s *brokers) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.fetching.Wait()
	order, _ := s.current()
	for _, b := range order {
		b.http.CloseIdleConnections()
	}
}
