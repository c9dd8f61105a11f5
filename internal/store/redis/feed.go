package redis

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"gridgate/internal/store"
)

// feedLength is how many changes a reader may fall behind by.
const feedLength = 1 << 14

// feed is this process's copy of the latest changes, from which all its readers are served.
type feed struct {
	mu sync.Mutex
	// floor is where the position last leapt to.
	floor    uint64
	position uint64
	keys     []store.Key   // the last is at position
	advanced chan struct{} // closed and replaced when position changes
}

// startAt forgets all changes if the position has leapt since the last session.
func (f *feed) startAt(floor uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if floor != f.floor {
		f.floor, f.keys = floor, nil
		f.moveLocked(floor)
	}
}

func (f *feed) currentFloor() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.floor
}

func (f *feed) add(keys []store.Key, position uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.position+uint64(len(keys)) != position {
		f.keys = nil
	}
	f.keys = append(f.keys, keys...)
	f.keys = f.keys[max(0, len(f.keys)-feedLength):]
	f.moveLocked(position)
}

func (f *feed) moveLocked(position uint64) {
	f.position = position
	close(f.advanced)
	f.advanced = make(chan struct{})
}

// since gives the changes past a position. They are fewer than the positions in between if the copy does not reach back.
func (f *feed) since(after uint64) (keys []store.Key, position uint64, advanced <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if after < f.position && f.position-after <= uint64(len(f.keys)) {
		keys = slices.Clone(f.keys[len(f.keys)-int(f.position-after):])
	}
	return keys, f.position, f.advanced
}

// follow copies the feed until the session fails.
func (s *Store) follow(c *session) {
	defer context.AfterFunc(s.life, func() { c.Close() })()
	for {
		began := time.Now()
		if err := s.copyFeed(c); err != nil {
			s.link.drop(c, err, began)
			return
		}
	}
}

// copyFeed waits for a while for changes. When there are none, it makes sure that the store is still there.
func (s *Store) copyFeed(c *session) error {
	_, position, _ := s.feed.since(^uint64(0))
	entries := goredis.NewXStreamSliceCmd(s.life, "xread", "block", max(1, s.Timeout.Milliseconds()/5), "streams", s.keys.feed, position)
	if err := c.Process(s.life, entries); errors.Is(err, goredis.Nil) {
		found, err := s.standingOf(s.life, c)
		if err != nil {
			return err
		}
		return found.judge(s.site)
	} else if err != nil {
		return err
	}
	for _, stream := range entries.Val() {
		for _, entry := range stream.Messages {
			position, err := strconv.ParseUint(strings.TrimSuffix(entry.ID, "-0"), 10, 64)
			if err != nil {
				return fmt.Errorf("%w: its feed has the entry %s", store.ErrDamaged, entry.ID)
			}
			packed, _ := entry.Values["keys"].(string)
			s.feed.add(unpackKeys(packed), position)
		}
	}
	return nil
}

// unpackKeys reads keys that each follow their length. What it cannot read shows as a gap.
func unpackKeys(packed string) (keys []store.Key) {
	for len(packed) >= 4 {
		end := 4 + int(binary.BigEndian.Uint32([]byte(packed[:4])))
		if end > len(packed) {
			return nil
		}
		kind, id, _ := strings.Cut(packed[4:end], "\x00")
		keys, packed = append(keys, store.Key{Kind: kind, ID: id}), packed[end:]
	}
	return keys
}

// Changes implements store.Store. It waits through an outage.
func (s *Store) Changes(ctx context.Context, after uint64) ([]store.Key, uint64, error) {
	for {
		keys, position, advanced := s.feed.since(after)
		switch {
		case len(keys) > 0:
			return keys, position, nil
		case position > after:
			return nil, position, store.ErrGap
		case position < after: // either the copy lags, or the feed never stood there
			actual, err := s.Position(ctx)
			if err != nil {
				return nil, after, err
			}
			if actual < after {
				return nil, actual, store.ErrGap
			}
		}
		select {
		case <-advanced:
		case <-s.closing:
			return nil, after, store.ErrClosed
		case <-ctx.Done():
			return nil, after, ctx.Err()
		}
	}
}
