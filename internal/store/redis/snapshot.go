package redis

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"gridgate/internal/store"
)

const (
	// snapshotHold is how long Redis keeps a snapshot whose reader has fallen silent.
	snapshotHold = 15 * time.Second
	// pageSize keeps each of a snapshot's reads short, since Redis serves nobody else meanwhile.
	pageSize = 256
)

// What a name starts with in the undo hash.
const (
	recordTag  = "r"
	entryTag   = "i"
	counterTag = "c"
)

var errSnapshotLost = errors.New("the snapshot was lost, as when Redis restarts or fails over: try again")

// snapshot reads the keys a page at a time while they change. For all that changes meanwhile, commit.lua keeps
// what it was in the undo hash, which is read last.
type snapshot struct {
	*Store
	id    string
	parts *store.Parts
	// seen holds the hashes of what has been added, since a scan may give a thing twice, and the undo hash once more.
	seen map[[16]byte]struct{}
}

// Snapshot implements store.Snapshotter. It first waits for any other snapshot to end.
func (s *Store) Snapshot(ctx context.Context) store.Snapshot {
	return store.NewSnapshot(func(parts *store.Parts) error {
		shot := &snapshot{s, rand.Text(), parts, map[[16]byte]struct{}{}}
		if err := shot.begin(ctx); err != nil {
			return err
		}
		err := shot.addAll(ctx)
		held, endErr := shot.step(context.WithoutCancel(ctx), "end")
		if err == nil && endErr == nil && !held {
			return errSnapshotLost
		} else if err == nil {
			return endErr
		}
		return err
	})
}

// run runs a script that says yes or no.
func (s *Store) run(ctx context.Context, script *goredis.Script, arguments ...any) (bool, error) {
	c, err := s.link.await(ctx, time.Now().Add(s.Timeout), s.Timeout)
	if err != nil {
		return false, s.unavailable(err)
	}
	yes, err := script.Run(ctx, c, s.keys.all(), arguments...).Bool()
	if hasCode(err, "DAMAGED") {
		return false, fmt.Errorf("%w:%s", store.ErrDamaged, strings.TrimPrefix(err.Error(), "DAMAGED"))
	} else if err != nil {
		return false, s.unavailable(err)
	}
	return yes, nil
}

func (s *snapshot) step(ctx context.Context, step string) (held bool, err error) {
	return s.run(ctx, snapshotScript, s.site, s.id, step, snapshotHold.Microseconds())
}

func (s *snapshot) begin(ctx context.Context) error {
	for {
		if held, err := s.step(ctx, "begin"); held || err != nil {
			return err
		}
		select {
		case <-time.After(lastPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *snapshot) addAll(ctx context.Context) error {
	var holding sync.WaitGroup
	defer holding.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	holding.Go(func() {
		for ticks := time.Tick(snapshotHold / 5); ctx.Err() == nil; {
			select {
			case <-ticks:
				_, _ = s.step(context.WithoutCancel(ctx), "prolong") // a loss shows at the end
			case <-ctx.Done():
			}
		}
	})
	for _, source := range []struct{ command, key, tag string }{
		{"hscan", s.keys.records, recordTag}, {"zscan", s.keys.indexes, entryTag}, {"hscan", s.keys.counters, counterTag}, {"hscan", s.keys.undo, ""},
	} {
		for cursor, begun := uint64(0), false; cursor != 0 || !begun; begun = true {
			scan := goredis.NewScanCmd(ctx, nil, source.command, source.key, cursor, "count", pageSize)
			if err := s.read(ctx, scan); err != nil {
				return err
			}
			var page []string
			page, cursor = scan.Val()
			if err := s.addPage(ctx, source.tag, page); err != nil {
				return err
			}
		}
	}
	return nil
}

// addPage adds names and values, but none that has changed. Without a tag, they are from the undo hash.
func (s *snapshot) addPage(ctx context.Context, tag string, page []string) error {
	changed := make([]any, len(page)/2)
	if tag != "" && len(page) > 0 {
		arguments := []any{"hmget", s.keys.undo}
		for pair := range slices.Chunk(page, 2) {
			arguments = append(arguments, tag+pair[0])
		}
		undone := goredis.NewSliceCmd(ctx, arguments...)
		if err := s.read(ctx, undone); err != nil {
			return err
		}
		changed = undone.Val()
	}
	for i := range changed {
		name, value := page[2*i], page[2*i+1]
		if isPlaceholder, wasAbsent := name == "", tag == "" && value == ""; changed[i] != nil || isPlaceholder || wasAbsent {
			continue
		}
		if err := s.add(tag+name, value); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshot) add(tagged, value string) error {
	sum := sha256.Sum256([]byte(tagged))
	if _, seen := s.seen[[16]byte(sum[:])]; seen {
		return nil
	}
	s.seen[[16]byte(sum[:])] = struct{}{}
	switch prefix, name, joined := strings.Cut(tagged[1:], "\x00"); {
	case joined && tagged[:1] == recordTag && len(value) >= 8:
		return s.parts.Record(store.Key{Kind: prefix, ID: name}, []byte(value[8:]))
	case joined && tagged[:1] == entryTag && value == "0":
		return s.parts.Entry(prefix, name)
	case joined && tagged[:1] == counterTag && len(value) == 8:
		return s.parts.Counter(prefix, name, int64(number(value)))
	}
	return fmt.Errorf("%w: it holds the garbled member %.60q", store.ErrDamaged, tagged[1:])
}

// Restore makes a store from a snapshot, where there is none. Until it has succeeded, that cannot be opened.
func Restore(ctx context.Context, options Options, from store.Snapshot) error {
	s, err := open(ctx, options, restoring)
	if err != nil {
		return err
	}
	defer s.Close()
	floor := s.feed.currentFloor()
	if err := store.Fill(ctx, s, from); err != nil {
		return err
	}
	if whole, err := s.run(ctx, restoredScript, s.site, floor); err != nil {
		return err
	} else if !whole {
		return errors.New("the restore may have lost writes, as when Redis restarts or fails over: run it again")
	}
	return s.Commit(ctx, &store.Batch{})
}
