package bolt

import (
	"context"
	"slices"

	"gridgate/internal/store"
)

// feedLength is how many changes a reader may fall behind by. Only the position is stored, so a reader that had not
// caught up before a restart finds a gap.
const feedLength = 1 << 14

// advance adds the keys of a group that has been synced.
func (s *Store) advance(keys []store.Key) {
	if len(keys) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feed = append(s.feed, keys...)
	s.feed = s.feed[max(len(s.feed)-feedLength, 0):]
	s.position += uint64(len(keys))
	close(s.advanced)
	s.advanced = make(chan struct{})
}

// skipTo leaves a gap, where the file has writes that the feed has not.
func (s *Store) skipTo(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if position != s.position {
		s.position, s.feed = position, nil
		close(s.advanced)
		s.advanced = make(chan struct{})
	}
}

// Position implements store.Store.
func (s *Store) Position(context.Context) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position, nil
}

// Changes implements store.Store.
func (s *Store) Changes(ctx context.Context, after uint64) ([]store.Key, uint64, error) {
	for {
		s.mu.Lock()
		position, feed, advanced := s.position, s.feed, s.advanced
		s.mu.Unlock()
		if position < after || position-after > uint64(len(feed)) { // the first, as after a backup was restored
			return nil, position, store.ErrGap
		}
		if position > after {
			return slices.Clone(feed[len(feed)-int(position-after):]), position, nil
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
