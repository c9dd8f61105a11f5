// Package bolt is the embedded store: one bbolt file, written by one goroutine that commits in groups.
package bolt

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"gridgate/internal/store"
)

// The file's layout. Keys are a kind, index or group, a NUL, and a name. Numbers are 8 bytes, big-endian.
var (
	metaBucket     = []byte("meta")     // format
	recordsBucket  = []byte("records")  // version, value. Its sequence is the feed's position
	indexesBucket  = []byte("indexes")  // empty values
	countersBucket = []byte("counters") // number
	leasesBucket   = []byte("leases")   // by name and a NUL: fence, expiry in Unix nanoseconds, holder

	buckets = [][]byte{metaBucket, recordsBucket, indexesBucket, countersBucket, leasesBucket}

	formatKey = []byte("format")
)

// lockWait lets a gateway that is stopping release the file.
const lockWait = 2 * time.Second

// mapAhead is the address space that is mapped past the file's end. To map more, bbolt stops everything until a snapshot has ended.
const mapAhead = min(8<<30, math.MaxInt/8)

// ErrInUse says that another process has the store open.
var ErrInUse = errors.New("another gridgate is using it")

// Store is a store.Store in a local file.
type Store struct {
	db        *bbolt.DB
	changes   chan *change
	closing   chan struct{}
	stopped   chan struct{}
	closeOnce sync.Once
	damage    atomic.Pointer[error]

	// failure is that of the last write, and stands for the next ones until retryAt. Only the writer uses them.
	failure error
	retryAt time.Time

	mu       sync.Mutex
	position uint64        // the feed's, as far as it is synced
	feed     []store.Key   // the latest changes, up to position
	advanced chan struct{} // closed and replaced when position grows
}

// Open opens the file, making it if it is missing.
func Open(path string) (*Store, error) {
	db, err := openFile(path)
	if errors.Is(err, bolterrors.ErrTimeout) {
		err = ErrInUse
	}
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", path, err)
	}
	s := &Store{
		db: db, changes: make(chan *change), advanced: make(chan struct{}),
		closing: make(chan struct{}), stopped: make(chan struct{}),
	}
	if err := s.initialise(); err != nil {
		db.Close()
		return nil, fmt.Errorf("preparing the store %s: %w", path, err)
	}
	go s.write()
	return s, nil
}

func openFile(path string) (*bbolt.DB, error) {
	if err := Check(path); err != nil {
		return nil, err
	}
	var size int64
	if info, err := os.Stat(path); err == nil {
		size = info.Size()
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout: lockWait, FreelistType: bbolt.FreelistMapType, InitialMmapSize: int(size + mapAhead),
		NoFreelistSync: true, // rebuilt at start, so that a commit's cost does not grow with the free space
	})
	if err != nil {
		return nil, err
	}
	if err := syncFolder(path); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func syncFolder(of string) error {
	dir, err := os.Open(filepath.Dir(of))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// initialise writes only to a file that is new or older, so that a gateway can start on a full disk.
func (s *Store) initialise() error {
	var format uint64
	if err := s.view(func(tx *bbolt.Tx) error {
		if meta := tx.Bucket(metaBucket); meta != nil {
			format, s.position = number(meta.Get(formatKey)), tx.Bucket(recordsBucket).Sequence()
		}
		return nil
	}); err != nil || format == store.FormatVersion {
		return err
	}
	return s.db.Update(func(tx *bbolt.Tx) error {
		for _, name := range buckets {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, bytesOf(store.FormatVersion))
	})
}

func (s *Store) view(read func(*bbolt.Tx) error) error {
	return s.noteDamage(guarded(func() error { return s.db.View(read) }))
}

// noteDamage stops all writing once a page has been found damaged, since each write could spread that.
func (s *Store) noteDamage(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		err = fmt.Errorf("%w: %w", store.ErrUnavailable, err)
		s.damage.CompareAndSwap(nil, &err)
	}
	return err
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.closeOnce.Do(func() { close(s.closing) })
	<-s.stopped
	return s.db.Close()
}

// Get implements store.Store.
func (s *Store) Get(_ context.Context, key store.Key) (record store.Record, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		stored := tx.Bucket(recordsBucket).Get(join(key.Kind, key.ID))
		if stored == nil {
			return store.ErrNotFound
		}
		record = store.Record{Version: number(stored), Value: bytes.Clone(stored[8:])}
		return nil
	})
	return record, err
}

// Range implements store.Store.
func (s *Store) Range(_ context.Context, index, after string, limit int) (entries []string, err error) {
	err = s.scan(indexesBucket, index, after, func(name string, _ []byte) bool {
		if name != after && len(entries) < limit {
			entries = append(entries, name)
		}
		return len(entries) < limit
	})
	return entries, err
}

// RangeBack implements store.Store.
func (s *Store) RangeBack(_ context.Context, index, before string, limit int) (entries []string, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		cursor, start := tx.Bucket(indexesBucket).Cursor(), join(index, "")
		key, _ := cursor.Seek(join(index, before))
		if key == nil {
			key, _ = cursor.Last()
		} else {
			key, _ = cursor.Prev()
		}
		for ; bytes.HasPrefix(key, start) && len(entries) < limit; key, _ = cursor.Prev() {
			entries = append(entries, string(key[len(start):]))
		}
		return nil
	})
	return entries, err
}

// Counters implements store.Store.
func (s *Store) Counters(_ context.Context, group string) (map[string]int64, error) {
	counters := map[string]int64{}
	return counters, s.scan(countersBucket, group, "", func(name string, value []byte) bool {
		counters[name] = int64(number(value))
		return true
	})
}

// scan visits the names under one prefix, starting at from, until visit returns false.
func (s *Store) scan(bucket []byte, prefix, from string, visit func(name string, value []byte) bool) error {
	return s.view(func(tx *bbolt.Tx) error {
		cursor, start := tx.Bucket(bucket).Cursor(), join(prefix, "")
		for key, value := cursor.Seek(join(prefix, from)); bytes.HasPrefix(key, start); key, value = cursor.Next() {
			if !visit(string(key[len(start):]), value) {
				break
			}
		}
		return nil
	})
}

func join(prefix, name string) []byte { return []byte(prefix + "\x00" + name) }

func bytesOf(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// number reads the first 8 bytes of a value. A missing value is zero.
func number(value []byte) uint64 {
	if len(value) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(value)
}
