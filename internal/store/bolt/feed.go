package bolt

import (
	"context"
	"strings"

	"go.etcd.io/bbolt"

	"gridgate/internal/store"
)

// feedLength is how many changes a reader may fall behind by.
const feedLength = 1 << 14

func appendToFeed(feed *bbolt.Bucket, key []byte) (uint64, error) {
	position, err := feed.NextSequence()
	if err != nil {
		return 0, err
	}
	if position > feedLength {
		if err := feed.Delete(bytesOf(position - feedLength)); err != nil {
			return 0, err
		}
	}
	feed.FillPercent = 1 // it only grows at the end
	return position, feed.Put(bytesOf(position), key)
}

func (s *Store) advance(position uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if position > s.position {
		s.position = position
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
		position, advanced := s.position, s.advanced
		s.mu.Unlock()
		if position < after {
			return nil, position, store.ErrGap // as after a backup was restored
		}
		if position > after {
			keys, err := s.readFeed(after, position)
			return keys, position, err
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

func (s *Store) readFeed(after, through uint64) (keys []store.Key, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket(feedBucket).Cursor()
		position, key := cursor.Seek(bytesOf(after + 1))
		if number(position) != after+1 {
			return store.ErrGap
		}
		for ; position != nil && number(position) <= through; position, key = cursor.Next() {
			kind, id, _ := strings.Cut(string(key), "\x00")
			keys = append(keys, store.Key{Kind: kind, ID: id})
		}
		return nil
	})
	return keys, err
}
