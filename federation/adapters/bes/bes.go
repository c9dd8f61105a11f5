// Package bes hands jobs to an OGSA-BES site. At another gridgate it uses that one's extensions, so that
// gateways nest without loss. At any other site it keeps to the standard.
package bes

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"gridgate/bes/client"
	"gridgate/bes/protocol"
	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/internal/storage"
	"gridgate/federation/job"
	"gridgate/internal/staging"
	"gridgate/soap"
)

// The default rests between calls. A gridgate tells of its jobs' changes, and is asked only for its slots.
const (
	gatewayPoll = 500 * time.Millisecond
	foreignPoll = 5 * time.Second
)

// Options configures a Backend.
type Options struct {
	// URL is the site's factory, or a gridgate's https://host:port.
	URL   string
	Trust *certs.Trust
	// Credential returns the gateway's own, as its file now is. It may be nil where there is a Login.
	Credential func() *certs.Credential
	Login      *soap.UsernameToken
	// Sender lets a gridgate tell this backend's jobs from others under the same credential. It must stay the
	// same across restarts.
	Sender string
	// Queue is a gridgate's backend, or a CandidateHost of another site.
	Queue string
	// Slots is the size of a site that does not tell, or a bound on what is used of one that is no gridgate.
	Slots int
	Poll  time.Duration
	// StorageURL is a GridFTP folder that carries the files, through Store, for a site that is no gridgate and
	// cannot reach the gateway.
	StorageURL string
	Store      *staging.Store
}

// Backend is a federation.Backend.
type Backend struct {
	options  Options
	host     string
	follower *follower
	storage  *storage.Storage

	mu sync.Mutex
	// site presents credential.
	site       *client.Client
	credential *certs.Credential
	// isGateway is nil until the site has described itself.
	isGateway *bool
}

// New makes a Backend. It does not call the site.
func New(options Options) (*Backend, error) {
	if _, err := client.New(options.URL, client.Options{Login: options.Login}); err != nil {
		return nil, err
	}
	address, err := url.Parse(options.URL)
	if err != nil {
		return nil, err
	}
	b := &Backend{options: options, host: address.Hostname()}
	if options.StorageURL != "" {
		if options.Credential == nil {
			return nil, errors.New("storage_url needs a credential")
		}
		if b.storage, err = storage.New(options.StorageURL, options.Credential, options.Store); err != nil {
			return nil, err
		}
	}
	b.follower = newFollower(b.client, cmp.Or(options.Poll, foreignPoll))
	return b, nil
}

// Close implements federation.Backend.
func (b *Backend) Close() error {
	b.follower.close()
	b.client().Close()
	return nil
}

// client is made anew for a new credential, since open connections would go on presenting the old one.
func (b *Backend) client() *client.Client {
	var credential *certs.Credential
	if b.options.Credential != nil {
		credential = b.options.Credential()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.site != nil && credential == b.credential {
		return b.site
	}
	options := client.Options{Login: b.options.Login, TLSFor: func(host string) *tls.Config { return b.options.Trust.HostClient(credential, host) }}
	if options.TLS = options.TLSFor(b.host); b.site != nil {
		b.site.Close()
		options.Brokers = b.site.Brokers()
	}
	b.site, _ = client.New(b.options.URL, options) // New has tried the same URL
	b.credential = credential
	return b.site
}

func (b *Backend) atGateway(ctx context.Context) (bool, error) {
	b.mu.Lock()
	known := b.isGateway
	b.mu.Unlock()
	if known != nil {
		return *known, nil
	}
	attributes, err := b.client().Site(ctx)
	if err != nil {
		return false, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isGateway = new(attributes.Slots != nil)
	return *b.isGateway, nil
}

var errClosed = errors.New("the site is not accepting new jobs: its admin has closed it")

// Probe implements federation.Backend.
func (b *Backend) Probe(ctx context.Context) (site federation.Site, err error) {
	atGateway, err := b.atGateway(ctx)
	switch {
	case err != nil:
	case atGateway:
		site, err = b.probeGateway(ctx)
	default:
		site, err = b.probeForeign(ctx)
	}
	if trouble := b.follower.board.Trouble(); trouble != nil {
		site.Trouble = "its jobs' states cannot be read: " + trouble.Error()
	}
	site.HasQueue, site.Remote, site.Judges = true, true, true
	return site, advise(err)
}

func advise(err error) error {
	switch {
	case job.HasCode(err, job.Denied):
		return fmt.Errorf("the site refuses the gateway (%w): renew the file in credential, or have the site map it", err)
	case job.HasCode(err, job.UnknownQueue):
		return fmt.Errorf("%w: set queue to one that `gridgate info` shows there, or leave it out", err)
	case err != nil && strings.Contains(err.Error(), "not from a trusted CA"):
		return fmt.Errorf("%w: add the site's CA to tls.ca_dir", err)
	}
	return err
}

func (b *Backend) probeGateway(ctx context.Context) (federation.Site, error) {
	share, err := b.client().Share(ctx, b.options.Sender, b.options.Queue)
	if err == nil && !share.Accepting {
		err = errClosed
	}
	site := federation.Site{
		Slots: share.Total, Foreign: share.Foreign, JobSlots: share.JobSlots, Leaves: share.Leaves, Runtimes: share.Runtimes,
		Below: share.Backends, Refresh: cmp.Or(b.options.Poll, gatewayPoll),
	}
	if share.Total == 0 {
		site.Trouble = "none of its own backends takes jobs"
	}
	return site, err
}

func (b *Backend) probeForeign(ctx context.Context) (federation.Site, error) {
	attributes, err := b.client().Site(ctx)
	if err == nil && b.storage != nil {
		err = b.storage.Probe(ctx)
	}
	if err != nil {
		return federation.Site{}, err
	}
	size, queue := attributes.CPUs, b.options.Queue
	named := slices.IndexFunc(attributes.Backends, func(r protocol.Resource) bool { return strings.EqualFold(r.Name, queue) })
	switch {
	case !attributes.Accepting:
		return federation.Site{}, errClosed
	case queue != "" && named >= 0:
		size = attributes.Backends[named].Total
	case queue != "" && len(attributes.Backends) > 0:
		return federation.Site{}, job.Errorf(job.UnknownQueue, "the site has no resource %q", queue)
	}
	if size = cmp.Or(b.options.Slots, size); size == 0 {
		return federation.Site{}, errors.New("the site does not publish its size: set slots for it")
	}
	// Plain BES says nothing of the site's load.
	const refreshesRarely = 6
	return federation.Site{
		Slots: size, Leaves: []job.Leaf{{ID: b.options.URL + " " + queue, Total: size, Free: size}},
		Refresh: refreshesRarely * cmp.Or(b.options.Poll, foreignPoll),
	}, nil
}
