package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"gridgate/internal/store"
	"gridgate/internal/store/storetest"
	"gridgate/internal/testenv"
)

var pageSize = os.Getpagesize()

// sampleFile has branches, a page that runs on, small buckets, and free pages.
func sampleFile(t testing.TB) []byte {
	s := openNew(t)
	testenv.Check(t, s.Commit(t.Context(), storetest.Sample(0, 200, "mark")))
	testenv.Check(t, s.Commit(t.Context(), &store.Batch{Writes: []store.Write{{Key: store.Key{Kind: "large"}, Value: make([]byte, 2*pageSize)}}}))
	testenv.Must(s.Acquire(t.Context(), "lease", "holder", time.Hour))
	var file bytes.Buffer
	testenv.Check(t, s.db.View(func(tx *bbolt.Tx) error {
		_, err := tx.WriteTo(&file)
		return err
	}))
	return file.Bytes()
}

// refusedOrSound opens a file. It must either be refused untouched, or be one on which bbolt and the store work.
func refusedOrSound(t *testing.T, path string, content []byte) (lines []string, refusal error) {
	testenv.Check(t, os.WriteFile(path, content, 0o600))
	s, err := Open(path)
	if err != nil {
		if !bytes.Equal(testenv.Must(os.ReadFile(path)), content) {
			t.Errorf("a file was changed, although %v", err)
		}
		return nil, err
	}
	defer s.Close()
	lines = storetest.Lines(t, s.Snapshot(t.Context()))
	testenv.Check(t, s.Commit(t.Context(), storetest.Sample(0, 300, "again")))
	testenv.Must(s.Holders(t.Context()))
	return lines, nil
}

func TestADamagedPageIsReportedAndNotOverwritten(t *testing.T) {
	sound, path, random := sampleFile(t), filepath.Join(t.TempDir(), "store"), rand.NewChaCha8([32]byte{})
	want := testenv.Must(refusedOrSound(t, path, sound))
	for name, spoil := range map[string]func(file []byte, at int) []byte{
		"zeroed":    func(file []byte, at int) []byte { clear(file[at:][:pageSize]); return file },
		"garbled":   func(file []byte, at int) []byte { _, _ = random.Read(file[at+pageHeaderSize:][:100]); return file },
		"truncated": func(file []byte, at int) []byte { return file[:at+100] },
	} {
		refusals, pages := 0, len(sound)/pageSize
		for page := range pages {
			got, err := refusedOrSound(t, path, spoil(slices.Clone(sound), page*pageSize))
			if err != nil {
				testenv.WantError(t, err, "the store is damaged")
				refusals++
			} else if len(got) != len(want) { // a page that is free, or within a value, cannot show damage
				t.Errorf("with page %d %s, the store opens with %d things of %d", page, name, len(got), len(want))
			}
		}
		if refusals < pages/2 {
			t.Errorf("%d of %d %s pages were reported", refusals, pages, name)
		}
	}
}

func FuzzOpen(f *testing.F) {
	sound, path := sampleFile(f), filepath.Join(f.TempDir(), "store")
	f.Add(uint16(4), uint16(10), []byte{0xff, 0xff})
	f.Add(uint16(5), uint16(12), []byte{1})
	f.Fuzz(func(t *testing.T, page, offset uint16, garbage []byte) {
		spoilt := slices.Clone(sound)
		copy(spoilt[(int(page)*pageSize+int(offset)%pageSize)%len(spoilt):], garbage)
		_, _ = refusedOrSound(t, path, spoilt) // either is right
	})
}

func TestAStoreWithOneGarbledHeaderCanBeBackedUp(t *testing.T) {
	file, path := sampleFile(t), filepath.Join(t.TempDir(), "store")
	want := testenv.Must(refusedOrSound(t, path, file))
	clear(file[:pageSize])
	_, err := refusedOrSound(t, path, file)
	testenv.WantError(t, err, "`gridgate admin backup` saves the rest")
	testenv.WantEqual(t, storetest.Lines(t, SnapshotOf(t.Context(), path)), want)
}

func TestDamageWhileOpenStopsAllWriting(t *testing.T) {
	for name, spoil := range map[string]func(*os.File) error{
		"truncated": func(file *os.File) error { return file.Truncate(int64(2 * pageSize)) },
		"zeroed": func(file *os.File) error {
			_, err := file.WriteAt(make([]byte, 100*pageSize), int64(2*pageSize))
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openNew(t)
			testenv.Check(t, s.Commit(t.Context(), storetest.Sample(0, 200, "")))
			file := testenv.Must(os.OpenFile(s.db.Path(), os.O_WRONLY, 0))
			testenv.Check(t, errors.Join(spoil(file), file.Close()))
			before := testenv.Must(os.ReadFile(file.Name()))
			commitErr := s.Commit(t.Context(), create("a"))
			_, getErr := s.Get(t.Context(), store.Key{Kind: "job", ID: "a"})
			for _, err := range []error{commitErr, getErr, s.Commit(t.Context(), &store.Batch{})} {
				if !errors.Is(err, store.ErrDamaged) || !errors.Is(err, store.ErrUnavailable) {
					t.Errorf("got the error %v", err)
				}
			}
			testenv.WantEqual(t, bytes.Equal(testenv.Must(os.ReadFile(file.Name())), before), true)
		})
	}
}

func TestAFullDiskRefusesAndRecovers(t *testing.T) {
	disk := testenv.NewDisk(t)
	path := filepath.Join(disk.Dir, "store")
	s := testenv.Must(Open(path))
	testenv.Check(t, s.Commit(t.Context(), create("a")))
	disk.Fill()
	testenv.Check(t, s.Close())
	s = testenv.Must(Open(path))
	defer s.Close()

	before, large := storetest.Lines(t, s.Snapshot(t.Context())), storetest.Sample(0, 2000, "")
	err := s.Commit(t.Context(), large)
	testenv.WantError(t, err, fmt.Sprint(store.ErrUnavailable, ": write ", path, ": no space left"))
	testenv.WantEqual(t, storetest.Lines(t, s.Snapshot(t.Context())), before)
	disk.Free()
	for deadline := time.Now().Add(testenv.Patience); errors.Is(err, store.ErrUnavailable) && time.Now().Before(deadline); {
		err = s.Commit(t.Context(), large)
	}
	testenv.Check(t, err)
	testenv.WantEqual(t, len(storetest.Lines(t, s.Snapshot(t.Context()))), len(before)+3*2000)
}

func TestRestore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store")
	storetest.RunRestore(t,
		func(from store.Snapshot) error { return Restore(t.Context(), path, from) },
		func() (store.Snapshotter, error) { return Open(path) })
}
