package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.etcd.io/bbolt"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"gridgate/internal/store"
	"gridgate/internal/store/storetest"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestContract(t *testing.T) {
	storetest.Run(t, storetest.Harness{
		FeedLength: feedLength,
		NewPlace: func(t *testing.T) func() (store.Store, error) {
			path := filepath.Join(t.TempDir(), "store")
			return func() (store.Store, error) { return Open(path) }
		},
	})
}

func openNew(t testing.TB) *Store {
	s := testenv.Must(Open(filepath.Join(t.TempDir(), "store")))
	t.Cleanup(func() { s.Close() })
	return s
}

func create(id string) *store.Batch {
	return &store.Batch{
		Writes: []store.Write{{Key: store.Key{Kind: "job", ID: id}, Value: make([]byte, 500)}},
		Index:  []store.Entry{{Index: "waiting", Value: id}},
		Counts: []store.Count{{Group: "jobs", Name: "waiting", Delta: 1}},
	}
}

func transactions(s *Store) int {
	tx := testenv.Must(s.db.Begin(false))
	defer func() { _ = tx.Rollback() }()
	return tx.ID()
}

func TestCommitsThatWaitShareOneSync(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openNew(t)
		before, slowDisk := transactions(s), make(chan struct{})
		var commits errgroup.Group
		commits.Go(func() error {
			return s.submit(t.Context(), func(*group) error { <-slowDisk; return nil }, func(*group) error { return nil })
		})
		synctest.Wait()
		var conflicts atomic.Int64
		for i := range 100 {
			commits.Go(func() error {
				err := s.Commit(t.Context(), create(fmt.Sprint(i/2)))
				if errors.Is(err, store.ErrConflict) {
					conflicts.Add(1)
					return nil
				}
				return err
			})
		}
		synctest.Wait()
		close(slowDisk)
		if err := commits.Wait(); err != nil {
			t.Fatal(err)
		}
		if got := transactions(s) - before; got != 2 || conflicts.Load() != 50 {
			t.Errorf("got %d transactions and %d conflicts, want 2 and 50", got, conflicts.Load())
		}
	})
}

func TestRefusalsCostNoSync(t *testing.T) {
	s := openNew(t)
	if err := s.Commit(t.Context(), create("a")); err != nil {
		t.Fatal(err)
	}
	before := transactions(s)
	for _, id := range []string{"a", strings.Repeat("long", bbolt.MaxKeySize)} {
		if s.Commit(t.Context(), create(id)) == nil {
			t.Errorf("the id %.9s was stored", id)
		}
	}
	if after := transactions(s); after != before {
		t.Errorf("%d transactions were written", after-before)
	}
}

func TestForeignFilesAreRefusedUntouched(t *testing.T) {
	edit := func(change func(*bbolt.Tx) error) func(string) error {
		return func(path string) error {
			db := testenv.Must(bbolt.Open(path, 0o600, &bbolt.Options{NoFreelistSync: true}))
			return errors.Join(db.Update(change), db.Close())
		}
	}
	for want, spoil := range map[string]func(path string) error{
		"format version 2 and this gridgate knows only up to 1": edit(func(tx *bbolt.Tx) error {
			return tx.Bucket(metaBucket).Put(formatKey, bytesOf(store.FormatVersion+1))
		}),
		"not a gridgate store": edit(func(tx *bbolt.Tx) error { return tx.DeleteBucket(metaBucket) }),
		"invalid database":     func(path string) error { return os.WriteFile(path, bytes.Repeat([]byte("text\n"), 9000), 0o600) },
		"cut short":            func(path string) error { return os.Truncate(path, int64(4*os.Getpagesize())) },
	} {
		t.Run(want, func(t *testing.T) {
			s := openNew(t)
			path := s.db.Path()
			if err := errors.Join(s.Commit(t.Context(), create("a")), s.Close(), spoil(path)); err != nil {
				t.Fatal(err)
			}
			before := testenv.Must(os.ReadFile(path))
			_, err := Open(path)
			testenv.WantError(t, err, want)
			if !bytes.Equal(before, testenv.Must(os.ReadFile(path))) {
				t.Error("the file was changed")
			}
		})
	}
}

func TestASecondGatewayIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if _, err := Open(openNew(t).db.Path()); !errors.Is(err, ErrInUse) {
			t.Errorf("got %v, want %v", err, ErrInUse)
		}
	})
}

// BenchmarkCommit stores a 500-byte record, an index entry and a count in each synced commit.
func BenchmarkCommit(b *testing.B) {
	for _, writers := range []int{1, 8, 256} {
		b.Run(fmt.Sprint(writers, " writers"), func(b *testing.B) {
			s := openNew(b)
			var commits errgroup.Group
			commits.SetLimit(writers)
			b.ReportAllocs()
			b.ResetTimer()
			for i := range b.N {
				commits.Go(func() error { return s.Commit(b.Context(), create(fmt.Sprintf("%012d", i))) })
			}
			if err := commits.Wait(); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
		})
	}
}
