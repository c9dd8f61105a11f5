// Package redis is the store that replicas share: a few keys in one Redis, which a script changes a group of batches at a time.
package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"gridgate/internal/store"
)

// The defaults of Options.
const (
	DefaultPrefix  = "gridgate"
	DefaultTimeout = 5 * time.Second
)

func init() { logging.Disable() } // all that go-redis would print also comes back as an error

// Options say how to reach a store.
type Options struct {
	// Address is host:port. With Sentinels it is not used.
	Address            string
	Database           int
	Username, Password string
	// TLS, if set, serves for Redis and for the Sentinels.
	TLS *tls.Config
	// Master is the name under which the Sentinels know the primary.
	Master           string
	Sentinels        []string
	SentinelPassword string
	// MinReplicas is how many of Redis's replicas must have a write before it counts as durable.
	MinReplicas int
	// Prefix starts the name of every key.
	Prefix string
	// Timeout bounds the wait for an answer, and for a Redis that has gone. A write that was sent gets twice as long.
	Timeout time.Duration
	Log     *slog.Logger
}

// layout names the keys. None has an expiry, and each always holds a placeholder, so a missing key means lost data.
// A member's name is a kind, index or group, a NUL, and a name. Numbers in binary are 8 bytes, big-endian.
type layout struct {
	meta     string // hash: format, site, server, position, floor; restoring; snapshot, snapshot_until
	records  string // hash: version in binary, value
	indexes  string // sorted set
	counters string // hash: number in binary
	names    string // sorted set: the counters' names, by which a group is found
	leases   string // hash: fence and expiry in Unix microseconds, in binary; holder
	feed     string // stream: by the last position of a group, the keys that it wrote
	writers  string // hash, by a Store's id: its last group's number and time in binary, and outcomes
	undo     string // hash, only during a snapshot: what was there when that began
}

func layoutOf(prefix string) layout {
	p := prefix + ":"
	return layout{p + "meta", p + "records", p + "indexes", p + "counters", p + "names", p + "leases", p + "feed", p + "writers", p + "undo"}
}

// lasting lists the keys that must exist.
func (l *layout) lasting() []string {
	return []string{l.meta, l.records, l.indexes, l.counters, l.names, l.leases, l.feed, l.writers}
}

// all lists the keys in the order in which scripts take them.
func (l *layout) all() []string { return append(l.lasting(), l.undo) }

func join(prefix, name string) string { return prefix + "\x00" + name }

// Store is a store.Store in Redis. One goroutine writes, one reads, and one keeps the connection and follows the feed.
type Store struct {
	*locator
	// id tells this Store's groups from those of others.
	id string
	// site is the identity of the data that was opened. No other data is accepted in its place.
	site string

	changes, renewals chan *change
	reads             chan *read
	link              link
	feed              feed

	closing   chan struct{}
	closeOnce sync.Once
	writer    sync.WaitGroup
	// life outlasts closing by the commits under way.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// Open connects to a store, and makes it if Redis holds none.
func Open(ctx context.Context, options Options) (*Store, error) { return open(ctx, options, creating) }

// OpenExisting is Open for a store that must be there.
func OpenExisting(ctx context.Context, options Options) (*Store, error) {
	return open(ctx, options, existing)
}

func open(ctx context.Context, options Options, how opening) (*Store, error) {
	s := &Store{
		locator: newLocator(options), id: rand.Text(), closing: make(chan struct{}),
		changes: make(chan *change), renewals: make(chan *change), reads: make(chan *read),
		link: link{changed: make(chan struct{})}, feed: feed{advanced: make(chan struct{})},
	}
	first, err := s.connect(ctx, how)
	if err != nil {
		s.closeSentinels()
		return nil, fmt.Errorf("opening the store in %s: %w", s.place(), err)
	}
	s.link.up(first)
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	s.writer.Go((&writer{Store: s}).run)
	s.workers.Go(s.serveReads)
	s.workers.Go(func() { s.keep(first) })
	if len(s.sentinels) > 0 {
		s.workers.Go(s.watchSentinels)
	}
	return s, nil
}

func (o Options) withDefaults() Options {
	o.Prefix, o.Timeout = cmp.Or(o.Prefix, DefaultPrefix), cmp.Or(o.Timeout, DefaultTimeout)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	return o
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.closeOnce.Do(func() {
		close(s.closing)
		s.writer.Wait()
		s.end()
		s.closeSentinels()
		s.workers.Wait()
	})
	return nil
}

func (s *Store) unavailable(cause error) error {
	return fmt.Errorf("%w: %s: %v", store.ErrUnavailable, s.place(), cause) //nolint:errorlint // a timeout here is not the caller's own
}

// submit hands a request to the goroutine that serves a queue.
func submit[T any](ctx context.Context, s *Store, queue chan<- T, request T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case queue <- request:
		return nil
	case <-s.closing:
		return store.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

// gather adds to a group the requests that are waiting, for as long as there is room.
func gather[T any](group []T, queue <-chan T, room func([]T) bool) []T {
	for room(group) {
		select {
		case next := <-queue:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}
