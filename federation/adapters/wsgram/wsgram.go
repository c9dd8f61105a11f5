// Package wsgram hands jobs to the WS-GRAM service of Globus Toolkit 4.0 or 4.2, or of another gridgate.
package wsgram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/internal/bells"
	"gridgate/federation/adapters/internal/siteinfo"
	"gridgate/federation/adapters/internal/storage"
	"gridgate/federation/adapters/internal/watch"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/staging"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

// The reference properties that name a factory type or a job, and a delegated credential.
const (
	resourceKey   = "ResourceID"
	delegationKey = "DelegationKey"
)

// Options configures a Backend.
type Options struct {
	// URL is https://host:port, or the whole address of the factory service.
	URL string
	// Edition defaults to jdd.GT40, and FactoryType to Fork.
	Edition            *jdd.Edition
	FactoryType, Queue string
	// InfoURL is the BDII or MDS4 index that tells the site's slots. With one, Slots is only a bound, or zero.
	InfoURL string
	Slots   int
	// Credential is the gateway's own. A site that needs it for StorageURL gets limited proxies of it, each for
	// ProxyLife (default 12 hours).
	Credential *certs.CredentialFile
	ProxyLife  time.Duration
	Trust      *certs.Trust
	// StorageURL is a GridFTP folder that carries the files in place of the gateway's HTTPS, through Store.
	StorageURL string
	Store      *staging.Store
	// MaxBytes bounds what one job sends back.
	MaxBytes int64
	// Poll is the rest between two rounds of questions about the jobs. The default is 10 s.
	Poll time.Duration
}

// Backend implements federation.Backend.
type Backend struct {
	options Options
	client  *client
	storage *storage.Storage
	info    *siteinfo.Reader
	board   *watch.Board[news]
	bells   bells.Listener

	mu sync.Mutex
	// delegated says, by token, when this process last gave the site a proxy.
	delegated map[string]time.Time
	// seen holds the jobs at the site, by token.
	seen map[string]sighting
}

type sighting struct {
	state job.State
	slots int
}

// New makes a Backend. It does not call the site.
func New(options Options) (*Backend, error) {
	site, err := url.Parse(options.URL)
	if err != nil || site.Scheme != "https" || site.Hostname() == "" {
		return nil, fmt.Errorf("%q is not of the form https://host:port", options.URL)
	}
	if strings.Trim(site.Path, "/") == "" {
		site.Path = "/wsrf/services/ManagedJobFactoryService"
	}
	b := &Backend{options: options, delegated: map[string]time.Time{}, seen: map[string]sighting{}, client: &client{
		Edition: cmp.Or(options.Edition, jdd.GT40), site: site, trust: options.Trust, credential: options.Credential.Current,
	}}
	b.options.Poll, b.options.ProxyLife = cmp.Or(options.Poll, 10*time.Second), cmp.Or(options.ProxyLife, 12*time.Hour)
	if options.StorageURL != "" {
		if b.storage, err = storage.New(options.StorageURL, options.Credential.Current, options.Store); err != nil {
			return nil, err
		}
	}
	if options.InfoURL != "" {
		b.info, err = siteinfo.New(siteinfo.Options{
			URL: options.InfoURL, Address: net.JoinHostPort(site.Hostname(), cmp.Or(site.Port(), "443")), Service: options.FactoryType, Queue: options.Queue,
			Slots: options.Slots, Poll: options.Poll, Trust: options.Trust, Credential: options.Credential.Current, Ours: b.load,
		})
		if err != nil {
			return nil, err
		}
	}
	b.board = watch.New(b.options.Poll, b.poll)
	return b, nil
}

// Close implements federation.Backend.
func (b *Backend) Close() error {
	b.board.Close()
	b.client.connections().CloseIdleConnections()
	return b.bells.Close()
}

func (b *Backend) factory() wsrf.Reference {
	return referenceOf(b.client.Job.Name(resourceKey), b.client.site.String()+"?"+cmp.Or(b.options.FactoryType, "Fork"))
}

// referenceOf reads a handle, which is ADDRESS?KEY as in Globus's own clients.
func referenceOf(key soap.Name, handle string) wsrf.Reference {
	address, value, _ := strings.Cut(handle, "?")
	return wsrf.Reference{Address: address, Parameters: []*etree.Element{key.NewText(key.Local, value)}}
}

func handleOf(key string, reference wsrf.Reference) string {
	return reference.Address + "?" + wsrf.Key(reference.Parameters, key)
}

// Probe reads a property of the factory, which tries the credential, the edition and the factory type.
func (b *Backend) Probe(ctx context.Context) (federation.Site, error) {
	site := federation.Site{Slots: b.options.Slots, Refresh: time.Minute, HasQueue: true, Remote: true, MPI: true}
	if trouble := b.board.Trouble(); trouble != nil {
		site.Trouble = "its jobs' states cannot be read: " + trouble.Error()
	}
	if end := b.options.Credential.Current().NotAfter(); time.Now().After(end) {
		return site, fmt.Errorf("the credential expired at %s: renew the file in credential", end.UTC().Format(time.RFC3339))
	}
	_, err := b.client.properties(ctx, b.factory(), b.client.Job.Name("localResourceManager"))
	if _, refused := errors.AsType[*soap.Fault](err); refused {
		return site, fmt.Errorf("the site refuses the gateway (%w): check edition and factory_type, and that it maps the credential", err)
	}
	if err == nil && b.info != nil {
		err = b.info.Describe(ctx, &site)
	}
	if err == nil && b.storage != nil {
		err = b.storage.Probe(ctx)
	}
	return site, err
}

func (b *Backend) see(task *federation.Task, state job.State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen[task.Token] = sighting{state, task.Spec.SlotCount()}
}

func (b *Backend) load() (slots siteinfo.Load) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, own := range b.seen {
		slots.Add(own.state, own.slots)
	}
	return slots
}
