package backup

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gridgate/internal/store"
	"gridgate/internal/store/storetest"
	"gridgate/internal/testenv"
)

func written(t testing.TB, snapshot store.Snapshot) []byte {
	var file bytes.Buffer
	testenv.Check(t, Write(&file, snapshot))
	return file.Bytes()
}

func refusalOf(file []byte) error {
	for _, err := range Read(bytes.NewReader(file)) {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestABackupGivesBackItsSnapshot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "backup")
	large := &store.Batch{Writes: []store.Write{{Key: store.Key{Kind: "large"}, Value: bytes.Repeat([]byte("abc"), 1<<19)}}}
	for _, snapshot := range []store.Snapshot{storetest.SnapshotOf(), storetest.SnapshotOf(storetest.Sample(0, 1000, ""), large)} {
		testenv.Check(t, Save(path, snapshot))
		testenv.WantEqual(t, storetest.Lines(t, Load(path)), storetest.Lines(t, snapshot))
	}
	testenv.WantEqual(t, testenv.Must(os.Stat(path)).Mode(), 0o600)
}

func TestEveryChangeToABackupIsNoticed(t *testing.T) {
	sound := written(t, storetest.SnapshotOf(storetest.Sample(0, 2, "mark")))
	for at := range sound {
		flipped := slices.Clone(sound)
		flipped[at] ^= 0x81
		if refusalOf(flipped) == nil || refusalOf(sound[:at]) == nil {
			t.Errorf("a backup that is changed or cut at byte %d was read", at)
		}
	}
	newer := slices.Clone(sound)
	newer[len(magic)+7]++
	for words, file := range map[string][]byte{
		"": sound, "not a gridgate backup": nil, "cut short": sound[:len(sound)-1], "more follows": append(slices.Clone(sound), 0),
		"run the newer gridgate": newer, "checksum": bytes.Replace(sound, []byte("mark"), []byte("bark"), 1),
	} {
		testenv.WantError(t, refusalOf(file), words)
	}
}

func TestAFailedSaveLeavesAllAsItWas(t *testing.T) {
	dir, old := t.TempDir(), storetest.SnapshotOf(storetest.Sample(0, 1, "old"))
	path, other := filepath.Join(dir, "backup"), filepath.Join(dir, "other")
	testenv.Check(t, errors.Join(Save(path, old), os.WriteFile(other, []byte("precious"), 0o600)))
	testenv.WantError(t, Save(path, func(yield func(*store.Batch, error) bool) {
		_ = yield(storetest.Sample(0, 1, "new"), nil) && yield(nil, errors.New("the store failed"))
	}), "the store failed")
	testenv.WantError(t, Save(other, old), "is not a backup")
	testenv.WantError(t, Save(dir, old), "is not a backup")
	testenv.WantEqual(t, storetest.Lines(t, Load(path)), storetest.Lines(t, old))
	testenv.WantEqual(t, len(testenv.Must(os.ReadDir(dir))), 2)
}

func FuzzRead(f *testing.F) {
	f.Add(written(f, storetest.SnapshotOf(storetest.Sample(0, 2, "mark"))))
	f.Fuzz(func(t *testing.T, file []byte) {
		if refusalOf(file) == nil {
			again := written(t, Read(bytes.NewReader(file)))
			testenv.WantEqual(t, storetest.Lines(t, Read(bytes.NewReader(again))), storetest.Lines(t, Read(bytes.NewReader(file))))
		}
	})
}
