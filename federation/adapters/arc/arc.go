// Package arc hands jobs to an ARC compute element over its REST interface: NorduGrid's A-REX, or another gridgate.
package arc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"gridgate/arc/client"
	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/internal/watch"
	"gridgate/federation/job"
)

// gridgate is the batch system that another gateway says it has.
const gridgate = "gridgate"

// Options configures a Backend.
type Options struct {
	// URL is https://host:port/arex.
	URL, Queue string
	// Slots bounds the size that the site publishes, or stands in for it. It may be zero.
	Slots int
	// Credential is the gateway's own, or nil. TokenFile holds a bearer token, and is read for each request.
	Credential *certs.CredentialFile
	TokenFile  string
	Trust      *certs.Trust
	// MaxBytes bounds what one job sends back.
	MaxBytes int64
	// Poll is the rest between two status calls. The default is 10 s.
	Poll time.Duration
}

// Backend implements federation.Backend.
type Backend struct {
	options Options
	client  *client.Client
	board   *watch.Board[string]

	mu sync.Mutex
	// runtimes and full are from the last probe. With full, the site's batch system makes jobs wait.
	runtimes []string
	full     bool
	// running holds, by token, the slots of the jobs that have started.
	running map[string]int
	// missed holds, by token, since when the site has not known a job.
	missed map[string]time.Time
}

// New makes a Backend. It does not call the site.
func New(options Options) (*Backend, error) {
	options.Poll = cmp.Or(options.Poll, 10*time.Second)
	b := &Backend{options: options, running: map[string]int{}, missed: map[string]time.Time{}}
	login := client.Options{URL: options.URL, Trust: options.Trust}
	if options.Credential != nil {
		login.Credential = options.Credential.Current
	}
	if options.TokenFile != "" {
		login.Token = b.token
	}
	var err error
	if b.client, err = client.New(login); err != nil {
		return nil, err
	}
	b.board = watch.New(options.Poll, b.poll)
	return b, nil
}

func (b *Backend) token() (string, error) {
	text, err := os.ReadFile(b.options.TokenFile)
	if err != nil {
		return "", fmt.Errorf("token_file: %w", err)
	}
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return "", fmt.Errorf("token_file: %s must hold one token and nothing else", b.options.TokenFile)
	}
	return words[0], nil
}

// Close implements federation.Backend.
func (b *Backend) Close() error {
	b.board.Close()
	b.client.Close()
	return nil
}

// Probe tries the credential, and reads the site's GLUE 2 document.
func (b *Backend) Probe(ctx context.Context) (federation.Site, error) {
	if file := b.options.Credential; file != nil && time.Now().After(file.Current().NotAfter()) {
		return federation.Site{}, fmt.Errorf("the credential expired at %s: renew the file in credential", file.Current().NotAfter().UTC().Format(time.RFC3339))
	}
	if err := b.client.Admitted(ctx); err != nil {
		return federation.Site{}, advise(err)
	}
	service, err := b.client.Info(ctx)
	if err != nil {
		return federation.Site{}, advise(err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	site, err := b.siteLocked(&service)
	if trouble := b.board.Trouble(); trouble != nil {
		site.Trouble = "its jobs' states cannot be read: " + trouble.Error()
	}
	return site, err
}

func advise(err error) error {
	switch {
	case client.HasStatus(err, http.StatusForbidden), client.HasStatus(err, http.StatusUnauthorized):
		return fmt.Errorf("the site refuses the gateway: %w: renew its credential or token, or have the site map it", err)
	case client.HasStatus(err, http.StatusNotFound):
		return fmt.Errorf("there is no ARC REST interface at url, whose path is mostly /arex: %w", err)
	case strings.Contains(err.Error(), "not from a trusted CA"):
		return fmt.Errorf("%w: add the site's CA to tls.ca_dir", err)
	}
	return err
}

// shareOf is the configured queue, or the first.
func (b *Backend) shareOf(service *client.Service) (client.Share, error) {
	var names []string
	for _, share := range service.Shares {
		name := cmp.Or(share.MappingQueue, share.Name)
		switch {
		case b.options.Queue != "" && b.options.Queue != name:
			names = append(names, name)
		case share.ServingState == "closed" || share.ServingState == "draining":
			return share, fmt.Errorf("the site's queue %s is %s", name, share.ServingState)
		default:
			return share, nil
		}
	}
	return client.Share{}, fmt.Errorf("the site publishes no queue %q: set queue to one of %s", b.options.Queue, strings.Join(slices.Compact(names), ", "))
}

// siteLocked needs mu.
func (b *Backend) siteLocked(service *client.Service) (federation.Site, error) {
	share, err := b.shareOf(service)
	if err != nil {
		return federation.Site{}, err
	}
	// A-REX works once a minute on its document, which can be megabytes.
	const refreshesRarely = 6
	site := federation.Site{HasQueue: true, Remote: true, WallTime: job.Seconds(share.MaxWallTime), Refresh: refreshesRarely * b.options.Poll}
	total, free := service.TotalSlots, max(service.TotalSlots-share.RunningJobs, 0)
	if share.FreeSlots != nil {
		// With fork, TotalSlots is the host's cores, and a queue may be given more.
		free = max(*share.FreeSlots, 0)
		total = max(total, free+cmp.Or(share.UsedSlots, share.RunningJobs))
	}
	switch {
	case service.Product == gridgate:
		total, site.Refresh = free+share.UsedSlots, b.options.Poll
	case total == 0 && b.options.Slots == 0:
		return site, errors.New("the site does not publish its size: set slots for it")
	case total == 0:
		total, free = b.options.Slots, b.options.Slots
	}
	site.Slots = min(total, cmp.Or(b.options.Slots, total))
	site.JobSlots, site.Foreign = min(share.MaxSlotsPerJob, site.Slots), site.Slots-free
	for _, ours := range b.running {
		site.Foreign -= ours
	}
	site.Foreign = max(site.Foreign, 0)
	site.Leaves = []job.Leaf{{ID: b.options.URL + " " + share.Name, Total: site.Slots, Free: site.Slots - site.Foreign}}
	for _, runtime := range service.Runtimes {
		site.Runtimes = append(site.Runtimes, strings.TrimSuffix(runtime.AppName+"-"+runtime.AppVersion, "-"))
	}
	b.runtimes, b.full = site.Runtimes, free == 0 && service.Product != gridgate
	return site, nil
}
