// Package siteinfo reads a grid site's slots from its information service: a BDII, or an MDS4 index.
package siteinfo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/info/bdii"
)

// The default rests between readings. A gridgate's own service is cheap to ask, and always up to date.
const (
	gatewayPoll = 500 * time.Millisecond
	foreignPoll = 30 * time.Second
)

// startLag is how long news of a start may take to pass through a gateway.
const startLag = 15 * time.Second

// Options says where a site's figures are, and which of those there are its own.
type Options struct {
	// URL is ldap://host[:port][/base], or https://host:port[/path] for an index.
	URL string
	// Address is the host:port to which jobs go.
	Address string
	// Service is the GRAM service, such as jobmanager-pbs, or the WS-GRAM factory type. It may be empty.
	Service string
	// Queue may be empty for the site's default queue, or failing that its largest.
	Queue string
	// Slots, unless it is zero, bounds what is used of the site.
	Slots int
	Poll  time.Duration
	// Trust verifies an index, and Credential, which may be nil, is shown to one that asks.
	Trust      *certs.Trust
	Credential func() *certs.Credential
	// Ours counts this backend's jobs at the site.
	Ours func() Load
}

// Load is the slots of the jobs that a site has taken, and of those among them that are known to have started.
type Load struct{ Taken, Started int }

// Add counts a job.
func (l *Load) Add(state job.State, slots int) {
	if state == job.Running || state == job.Suspended {
		l.Started += slots
	} else if state != job.Queued {
		return
	}
	l.Taken += slots
}

// Reader is safe for concurrent use, and holds nothing open.
type Reader struct {
	options  Options
	elements func(context.Context) ([]bdii.Element, error)
	// onSite says that the service is on the site's own host.
	onSite bool

	mu sync.Mutex
	// known is the last figure for others' load at a gridgate that was not in doubt.
	known   int
	knownAt time.Time
}

// New does not touch the network.
func New(options Options) (*Reader, error) {
	host, _, _ := net.SplitHostPort(options.Address) // with no host, no element is found
	address, err := url.Parse(options.URL)
	if err != nil || address.Hostname() == "" {
		return nil, errors.New("info_url must be a URL, such as ldap://site.example.org:2170")
	}
	r := &Reader{options: options, onSite: strings.EqualFold(address.Hostname(), host)}
	if address.Scheme == "https" {
		r.elements = func(ctx context.Context) ([]bdii.Element, error) { return r.queryIndex(ctx, *address) }
		return r, nil
	}
	directory, err := bdii.ParseURL(options.URL)
	if err != nil {
		return nil, fmt.Errorf("info_url %w", err)
	}
	r.elements = func(ctx context.Context) ([]bdii.Element, error) { return directory.Elements(ctx, bdii.AtHost(host)) }
	return r, nil
}

// Describe sets a site's Slots, Foreign, Leaves and Refresh.
func (r *Reader) Describe(ctx context.Context, site *federation.Site) error {
	o := &r.options
	// A job that ends meanwhile may still be in the figures, and one that starts may be already.
	before := o.Ours()
	elements, err := r.elements(ctx)
	if err != nil {
		return fmt.Errorf("the site's slots cannot be read from %s (info_url): %w", o.URL, err)
	}
	after := o.Ours()
	e, err := r.choose(elements)
	if err != nil {
		return err
	}
	site.Slots = min(e.Total, cmp.Or(o.Slots, e.Total))
	site.Foreign = r.foreign(e, site.Slots, Load{max(before.Taken, after.Taken), max(before.Started, after.Started)})
	site.Leaves = []job.Leaf{{
		ID: strings.ToLower(e.Address) + "/" + e.Service + "-" + e.Queue, Total: site.Slots, Free: site.Slots - site.Foreign, Via: e.Gateways,
	}}
	if site.Refresh = cmp.Or(o.Poll, foreignPoll); o.Poll == 0 && r.onSite && len(e.Gateways) > 0 {
		site.Refresh = gatewayPoll
	}
	return nil
}

// foreign is how many of the slots others use.
func (r *Reader) foreign(e bdii.Element, slots int, ours Load) int {
	least, most := max(slots-e.Free-ours.Taken, 0), max(slots-e.Free-ours.Started, 0)
	if len(e.Gateways) == 0 {
		return most
	}
	// A gridgate takes a job off its free slots as it accepts it, for as long as it has any. Once it is full, our
	// queued jobs may be behind others', or may have started unseen: the last figure stands until that can be known.
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case e.Free > 0:
		r.known, r.knownAt = least, time.Now()
	case most <= r.known, time.Since(r.knownAt) > startLag:
		r.known, r.knownAt = most, time.Now()
	}
	return max(r.known, least)
}

// narrow keeps the elements that match, unless none does.
func narrow(elements []bdii.Element, matches func(bdii.Element) bool) []bdii.Element {
	if !slices.ContainsFunc(elements, matches) {
		return elements
	}
	return slices.DeleteFunc(slices.Clone(elements), func(e bdii.Element) bool { return !matches(e) })
}

// choose takes one queue, since a site's queues mostly share their slots.
func (r *Reader) choose(elements []bdii.Element) (e bdii.Element, err error) {
	o := &r.options
	host, _, _ := net.SplitHostPort(o.Address)
	elements = slices.DeleteFunc(elements, func(e bdii.Element) bool { return !strings.EqualFold(e.Host(), host) })
	if len(elements) == 0 {
		return e, fmt.Errorf("%s (info_url) publishes no queue at %s: url must name the host as the site does", o.URL, host)
	}
	elements = narrow(elements, func(e bdii.Element) bool { return strings.EqualFold(e.Address, o.Address) })
	elements = narrow(elements, func(e bdii.Element) bool { return strings.EqualFold(e.Service, o.Service) })
	if o.Queue == "" {
		// At a gridgate, the service may name the queue.
		elements = narrow(elements, func(e bdii.Element) bool { return e.Queue == strings.TrimPrefix(o.Service, "jobmanager-") })
		e = bdii.Main(elements)
	} else if i := slices.IndexFunc(elements, func(e bdii.Element) bool { return e.Queue == o.Queue }); i >= 0 {
		e = elements[i]
	} else {
		return e, fmt.Errorf("%s (info_url) publishes no queue %q at %s, but has %.64q", o.URL, o.Queue, host, bdii.Main(elements).Queue)
	}
	switch {
	case !e.Open:
		return e, fmt.Errorf("the site publishes its queue %.64q as taking no jobs", e.Queue)
	case e.Total == 0:
		return e, fmt.Errorf("the site publishes no size for its queue %.64q: set slots in place of info_url", e.Queue)
	}
	return e, nil
}
