// Package gram runs jobs at a GRAM2 or GRAM5 site: a Globus gatekeeper, or another gridgate.
//
// The site is given a script and an archive of the inputs. The script runs the program in a directory of its
// own, and prints an archive of the outputs and the exit code, which the site delivers as its stdout.
package gram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/adapters/internal/siteinfo"
	"gridgate/federation/adapters/internal/storage"
	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/staging"
)

const (
	// callPatience bounds one request to the site.
	callPatience = 2 * time.Minute
	// submitPatience is how long a job waits for a gatekeeper that does not answer.
	submitPatience = 10 * time.Minute
	// maxCalls bounds the requests under way, since a site starts a process for each.
	maxCalls = 8
	// trialRest is the time between two dry runs.
	trialRest = time.Minute
)

// Options configures a Backend.
type Options struct {
	// Contact is the gatekeeper: host[:port][/service][:DN].
	Contact, Queue string
	// InfoURL is the BDII or MDS4 index that tells the site's slots. With one, Slots is only a bound, or zero.
	InfoURL string
	Slots   int
	// Credential is the gateway's own. The site gets limited proxies of it, each for ProxyLife (default 12 hours).
	Credential *certs.CredentialFile
	ProxyLife  time.Duration
	Trust      *certs.Trust
	// Listen is the address for callbacks and GASS, and Advertise the host:port by which the site reaches it.
	// Both may be empty if there is a StorageURL.
	Listen, Advertise string
	// Beside, unless it is nil, is an open backend with the same Listen, Credential and Trust, whose listener is shared.
	Beside *Backend
	// StorageURL is a GridFTP folder that carries the files in place of GASS, through Store.
	StorageURL string
	Store      *staging.Store
	// MaxBytes bounds what one job sends back.
	MaxBytes int64
	// Poll is the rest between two questions about a job that has sent no callback. The default is 30 s.
	Poll time.Duration
}

// Backend implements federation.Backend.
type Backend struct {
	options Options
	storage *storage.Storage
	gass    *gassServer
	info    *siteinfo.Reader
	// tried is when a dry run last passed.
	tried atomic.Pointer[time.Time]
	calls chan struct{}
	// busy says that it has had a job since it was last vacated.
	busy atomic.Bool

	mu       sync.Mutex
	attempts map[string]*attempt
}

var _ federation.Backend = (*Backend)(nil)

// New makes a Backend. It does not touch the network, and listens only once it has a job.
func New(options Options) (b *Backend, err error) {
	contact, err := protocol.ParseGatekeeper(options.Contact)
	if err != nil {
		return nil, err
	}
	b = &Backend{options: options, calls: make(chan struct{}, maxCalls), attempts: map[string]*attempt{}}
	b.options.Poll, b.options.ProxyLife = cmp.Or(options.Poll, 30*time.Second), cmp.Or(options.ProxyLife, 12*time.Hour)
	if options.InfoURL != "" {
		b.info, err = siteinfo.New(siteinfo.Options{
			URL: options.InfoURL, Address: contact.Address(), Service: strings.TrimPrefix(contact.Path, "/"), Queue: options.Queue,
			Slots: options.Slots, Poll: options.Poll, Trust: options.Trust, Credential: options.Credential.Current, Ours: b.load,
		})
		if err != nil {
			return nil, err
		}
	}
	if options.StorageURL != "" {
		b.storage, err = storage.New(options.StorageURL, options.Credential.Current, options.Store)
	} else if options.Listen == "" {
		err = errors.New("the site needs a way to reach jobs' files: set gass_listen or storage_url")
	}
	if err != nil {
		return nil, err
	}
	if b.gass = newGASSServer(&options); options.Beside != nil {
		b.gass, b.options.Beside = options.Beside.gass, nil
	}
	b.gass.join(b)
	return b, nil
}

// Close stops listening, unless another backend shares the listener.
func (b *Backend) Close() error { return b.gass.leave(b) }

// Vacate implements federation.Resident.
func (b *Backend) Vacate() error {
	b.mu.Lock()
	clear(b.attempts)
	b.busy.Store(false)
	b.mu.Unlock()
	return b.gass.vacate()
}

// call makes one request as the gateway.
func (b *Backend) call(ctx context.Context, request func(context.Context, *client.Client) error) error {
	select {
	case b.calls <- struct{}{}:
		defer func() { <-b.calls }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	return request(ctx, &client.Client{Credential: b.options.Credential.Current(), Trust: b.options.Trust, ProxyLife: b.options.ProxyLife})
}

func (b *Backend) request(ctx context.Context, request protocol.JobRequest) (reply protocol.JobReply, err error) {
	err = b.call(ctx, func(ctx context.Context, c *client.Client) error {
		reply, err = c.Submit(ctx, b.options.Contact, request)
		return err
	})
	return reply, err
}

// Probe has the site judge a job without running it, which tries the credential, the service and the queue.
func (b *Backend) Probe(ctx context.Context) (federation.Site, error) {
	site := federation.Site{Slots: b.options.Slots, Refresh: trialRest, HasQueue: true, Remote: true, MPI: true}
	if err := b.options.Credential.Problem(); err != nil {
		site.Trouble = fmt.Sprintf("the credential file cannot be used, so its last content is: %v", err)
	}
	if end := b.options.Credential.Current().NotAfter(); time.Now().After(end) {
		return site, fmt.Errorf("the credential expired at %s: replace its file, which is read again at once", end.UTC().Format(time.RFC3339))
	}
	if b.info != nil {
		if err := b.info.Describe(ctx, &site); err != nil {
			return site, err
		}
		// The slots are read more often than the site should start a job manager.
		if last := b.tried.Load(); last != nil && time.Since(*last) < trialRest {
			return site, b.gass.problem()
		}
	}
	if _, err := b.request(ctx, protocol.JobRequest{RSL: b.dryRun()}); err != nil {
		return site, b.advise(err)
	}
	if b.storage != nil {
		if err := b.storage.Probe(ctx); err != nil {
			return site, err
		}
	}
	b.tried.Store(new(time.Now()))
	return site, b.gass.problem()
}

// Submit asks for a job and leaves it uncommitted. Only the one whose contact the core has stored is ever
// committed, so any other that a lost reply left behind expires at the site without running.
func (b *Backend) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	if failure := parcel.Unsupported(&task.Spec); failure != nil {
		return federation.Ended(failure), nil
	}
	contact, err := b.attemptOf(task).offer(ctx, task)
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		return federation.Ended(refusalOf(refusal)), nil
	}
	if err != nil && ctx.Err() == nil && time.Since(task.Job.Attempt().Placed) > submitPatience {
		return federation.Ended(job.Errorf(job.Refused, "the job could not be handed to the GRAM site: %v", err)), nil
	}
	return federation.Status{State: job.Queued, Handle: contact}, err
}

// Await commits the job if that is still to do, and then follows it.
func (b *Backend) Await(ctx context.Context, task *federation.Task, known job.State) (federation.Status, error) {
	a := b.attemptOf(task)
	// Each question costs a handshake, so none follows straight on the one that told of the start.
	for ask := !a.justStarted.Swap(false) || known != job.Running; ; ask = true {
		if err := b.gass.listen(); err != nil {
			return federation.Status{}, err
		}
		if ask {
			if status, err := a.look(ctx, task); err != nil || (status.State != "" && status.State != known) {
				a.justStarted.Store(status.State == job.Running)
				return status, err
			}
		}
		if err := a.rest(ctx); err != nil {
			return federation.Status{}, err
		}
	}
}

// Control cancels or withdraws a job. A running job fetches a renewed proxy by itself.
func (b *Backend) Control(ctx context.Context, task *federation.Task, action job.Action) error {
	switch action {
	case job.Cancel:
		return b.attemptOf(task).cancel(ctx, task)
	case job.Withdraw:
		return b.attemptOf(task).withdraw(ctx, task)
	case job.Renew:
		if a := b.find(task.Token); a != nil { // any replica may call
			a.latest.Store(task)
		}
		return nil
	}
	return job.Errorf(job.Unsupported, "a job at a GRAM site cannot be told to %s", action)
}

// Release commits the job's end, upon which the site forgets it and removes its directory. Globus may
// put the removal off for commitSeconds.
func (b *Backend) Release(ctx context.Context, task *federation.Task) error {
	defer b.forget(task)
	return b.attemptOf(task).release(ctx, task)
}
