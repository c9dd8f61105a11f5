// Package driver runs jobs through external programs that speak the line protocols of GridWay's execution,
// transfer and information drivers.
package driver

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/watch"
)

// maxTransfers bounds the jobs whose files are moving, since each may cost the site a login.
const maxTransfers = 8

// Options configures a Backend.
type Options struct {
	// Execution, Transfer and Information are commands, which run with Env. Information may be empty.
	Execution, Transfer, Information, Env []string
	// Contact is host/manager, as SUBMIT takes it.
	Contact, Queue string
	// StorageURL is the site's folder for jobs' directories. It defaults to gsiftp://host/~/.
	StorageURL string
	// Slots replaces the size that the information driver gives.
	Slots int
	// Spool is a folder of the gateway's own, through which files pass to and from the drivers.
	Spool string
	// MaxBytes bounds what one job sends back.
	MaxBytes int64
	// Poll is the rest between two rounds of POLL, and Timeout the wait for a reply. They default to 30 s and 10 minutes.
	Poll, Timeout time.Duration
	Log           *slog.Logger
}

// Backend implements federation.Backend.
type Backend struct {
	options                          Options
	host                             string
	storage                          *url.URL
	execution, transfer, information *program
	board                            *watch.Board[news]
	transfers                        *semaphore.Weighted
	// polled is when the board last asked about every job.
	polled time.Time

	mu       sync.Mutex
	attempts map[string]*attempt
}

// New makes a Backend. It starts no driver.
func New(options Options) (*Backend, error) {
	options.Poll, options.Timeout = cmp.Or(options.Poll, 30*time.Second), cmp.Or(options.Timeout, 10*time.Minute)
	host, _, _ := strings.Cut(options.Contact, "/")
	storage, err := url.Parse(cmp.Or(options.StorageURL, "gsiftp://"+(&url.URL{Host: host}).Hostname()+"/~/"))
	if err != nil || storage.Scheme == "" {
		return nil, fmt.Errorf("storage_url: %q is not a URL", options.StorageURL)
	}
	if strings.ContainsAny(options.Spool, " \t\n%") {
		return nil, fmt.Errorf("drivers cannot be given the folder %q: choose a data_dir and a session_dir with no space or %% in it", options.Spool)
	}
	b := &Backend{options: options, host: host, storage: storage, transfers: semaphore.NewWeighted(maxTransfers), attempts: map[string]*attempt{}}
	of := func(role string, command []string, first, blanks string) *program {
		return &program{
			role: role, command: command, env: options.Env, initial: first + blanks, final: "-" + blanks,
			patience: options.Timeout, log: cmp.Or(options.Log, slog.Default()),
		}
	}
	b.execution = of("execution", options.Execution, strconv.Itoa(maxIDs), " - -")
	b.transfer = of("transfer", options.Transfer, strconv.Itoa(maxIDs), " - - - -")
	b.information = of("information", options.Information, "-", " - -")
	b.execution.told = b.callback
	b.board = watch.New(options.Poll, b.poll)
	return b, nil
}

// Close ends the drivers.
func (b *Backend) Close() error {
	b.board.Close()
	for _, p := range []*program{b.execution, b.transfer, b.information} {
		p.close()
	}
	return nil
}

// Vacate implements federation.Resident. The execution driver ends, since it would go on following its jobs.
func (b *Backend) Vacate() error {
	b.execution.stop()
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.attempts)
	return nil
}

// Probe starts the drivers, and has the information driver describe the host.
func (b *Backend) Probe(ctx context.Context) (federation.Site, error) {
	site := federation.Site{Slots: b.options.Slots, Refresh: b.options.Poll, HasQueue: true, Remote: true, MPI: true}
	if trouble := b.board.Trouble(); trouble != nil {
		site.Trouble = "its jobs' states cannot be read: " + trouble.Error()
	}
	for _, p := range []*program{b.execution, b.transfer} {
		if _, err := p.running(ctx); err != nil {
			return site, err
		}
	}
	if len(b.options.Information) == 0 {
		return site, nil
	}
	variables, err := b.monitor(ctx)
	if err != nil {
		return site, err
	}
	total, free, err := slotsIn(variables, b.options.Queue)
	site.Slots = cmp.Or(site.Slots, total)
	site.Foreign = min(max(total-free-b.runningSlots(), 0), site.Slots)
	return site, err
}

var assignment = regexp.MustCompile(`([A-Za-z_][\w\[\]]*)=(?:"([^"]*)"|(\S*))`)

func (b *Backend) monitor(ctx context.Context) (map[string]string, error) {
	p, err := b.information.running(ctx)
	if err != nil {
		return nil, err
	}
	id, err := p.lease(nil)
	if err != nil {
		return nil, err
	}
	defer p.free(id)
	text, err := p.ask(ctx, "MONITOR", id, id+" "+b.host+" -")
	variables := map[string]string{}
	for _, m := range assignment.FindAllStringSubmatch(text, -1) {
		variables[m[1]] = m[2] + m[3]
	}
	return variables, err
}

// slotsIn takes the largest of the queues where none is named, as GridWay does: they mostly share their slots.
func slotsIn(variables map[string]string, queue string) (total, free int, err error) {
	number := func(name string, otherwise int) int {
		if n, err := strconv.Atoi(variables[name]); err == nil {
			return n
		}
		return otherwise
	}
	hosts := number("NODECOUNT", 0)
	for name, value := range variables {
		if index, is := strings.CutPrefix(name, "QUEUE_NAME["); is && (queue == "" || queue == value) {
			size := number("QUEUE_NODECOUNT["+index, hosts)
			total, free = max(total, size), max(free, number("QUEUE_FREENODECOUNT["+index, size))
		}
	}
	switch {
	case total > 0:
		return total, free, nil
	case queue != "":
		return 0, 0, fmt.Errorf("the information driver gives no slots for the queue %q", queue)
	case hosts <= 0:
		return 0, 0, fmt.Errorf("the information driver's reply has no NODECOUNT among its %d variables", len(variables))
	}
	return hosts, hosts, nil
}
