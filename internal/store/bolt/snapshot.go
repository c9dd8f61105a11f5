package bolt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"go.etcd.io/bbolt"

	"gridgate/internal/store"
)

// restoringSuffix names the file that a restore builds. While it exists, the store cannot be opened.
const restoringSuffix = ".restoring"

// Snapshot implements store.Snapshotter. It checks every page as it goes.
func (s *Store) Snapshot(ctx context.Context) store.Snapshot {
	return store.NewSnapshot(func(parts *store.Parts) error {
		return s.noteDamage(s.db.View(func(tx *bbolt.Tx) error { return addAll(ctx, tx, parts) }))
	})
}

// SnapshotOf reads a file that no gateway has open, without writing to it.
func SnapshotOf(ctx context.Context, path string) store.Snapshot {
	return store.NewSnapshot(func(parts *store.Parts) error {
		if isMissing(path) {
			return fmt.Errorf("there is no store at %s", path)
		}
		if err := readFile(path, func(tx *bbolt.Tx) error { return addAll(ctx, tx, parts) }); err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		return nil
	})
}

func addAll(ctx context.Context, tx *bbolt.Tx, parts *store.Parts) error {
	return inspect(tx, false, func(bucket string, key, value []byte) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		prefix, name, _ := strings.Cut(string(key), "\x00")
		switch bucket {
		case string(recordsBucket):
			return parts.Record(store.Key{Kind: prefix, ID: name}, bytes.Clone(value[8:]))
		case string(indexesBucket):
			return parts.Entry(prefix, name)
		case string(countersBucket):
			return parts.Counter(prefix, name, int64(number(value)))
		}
		return nil
	})
}

// Restore makes a store from a snapshot, where there is none.
func Restore(ctx context.Context, path string, snapshot store.Snapshot) error {
	partial := path + restoringSuffix
	for _, file := range []string{path, partial} {
		if !isMissing(file) && errors.Is(readFile(file, func(*bbolt.Tx) error { return nil }), ErrInUse) {
			return fmt.Errorf("%s: %w", file, ErrInUse)
		}
	}
	if !isMissing(path) {
		return fmt.Errorf("%w: move %s aside first", store.ErrNotEmpty, path)
	}
	for _, file := range []string{partial, path} {
		if err := os.Remove(file); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	s, err := Open(partial)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := store.Fill(ctx, s, snapshot); err != nil {
		return err
	}
	// Unlike a rename, a link replaces no store that has appeared meanwhile.
	if err := os.Link(partial, path); err != nil {
		return err
	}
	return errors.Join(os.Remove(partial), syncFolder(path))
}
