package redis

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// The pauses between attempts to connect.
const (
	firstPause = 10 * time.Millisecond
	lastPause  = 250 * time.Millisecond
)

var errFailedOver = errors.New("the Sentinels name another primary")

// link is the session in use, or the reason why there is none. Whoever sees a session fail drops it for all.
type link struct {
	// trying is the latest session, even before it is ready.
	trying atomic.Pointer[session]

	mu      sync.Mutex
	current *session
	cause   error
	since   time.Time
	changed chan struct{} // closed and replaced when a session comes up
}

func (l *link) up(c *session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.current = c
	close(l.changed)
	l.changed = make(chan struct{})
}

// drop ends a session that has not worked since the given time.
func (l *link) drop(c *session, cause error, since time.Time) {
	l.mu.Lock()
	if l.current == c {
		l.current, l.cause, l.since = nil, cause, since
	}
	l.mu.Unlock()
	c.Close()
}

func (l *link) explain(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cause = cause
}

func (l *link) lastCause() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause
}

// await waits for a session until the deadline, and only while Redis has been gone for less than grace.
func (l *link) await(ctx context.Context, deadline time.Time, grace time.Duration) (*session, error) {
	for {
		l.mu.Lock()
		c, cause, left, changed := l.current, l.cause, min(time.Until(deadline), grace-time.Since(l.since)), l.changed
		l.mu.Unlock()
		if c != nil {
			return c, nil
		}
		if left <= 0 || ctx.Err() != nil {
			return nil, cause
		}
		select {
		case <-changed:
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

// keep follows the feed, and replaces each session that fails, until the Store closes.
func (s *Store) keep(c *session) {
	for c != nil {
		if s.follow(c); s.life.Err() == nil {
			s.Log.Warn("the connection to the store was lost", "error", s.link.lastCause())
		}
		if c = s.reconnect(); c != nil {
			s.link.up(c)
		}
	}
}

func (s *Store) reconnect() *session {
	var reported string
	for pause := firstPause; s.pause(pause); pause = min(2*pause, lastPause) {
		c, err := s.connect(s.life, existing)
		if err == nil {
			s.Log.Info("connected to the store again", "address", c.Options().Addr)
			return c
		}
		s.link.explain(err)
		if err.Error() != reported && s.life.Err() == nil {
			reported = err.Error()
			s.Log.Error("the store is not available", "store", s.place(), "error", err)
		}
	}
	return nil
}

// pause reports whether the Store is still in use after a while.
func (s *Store) pause(length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-s.life.Done():
		return false
	}
}

// watchSentinels leaves a primary that has been replaced, which may be silent, or still take writes that will be lost.
func (s *Store) watchSentinels() {
	for s.pause(sentinelPoll) {
		c := s.link.trying.Load()
		if primary := s.locate(s.life); primary.err == nil && primary.epoch > c.epoch {
			s.link.drop(c, errFailedOver, time.Now())
		}
	}
}
