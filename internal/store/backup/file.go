package backup

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"gridgate/internal/store"
)

// Save writes a backup that only its owner can read. It replaces an earlier backup, and only once the new one is whole and synced.
func Save(path string, snapshot store.Snapshot) error {
	if err := checkReplaceable(path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), "."+filepath.Base(path)+".")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(Write(file, snapshot), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return dir.Sync()
}

// checkReplaceable keeps a slip of the hand from replacing the store itself, or a device.
func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if start, err := io.ReadAll(io.LimitReader(file, int64(len(magic)))); err != nil || len(start) == 0 || string(start) == magic {
			return err
		}
	}
	return fmt.Errorf("%s is there already and is not a backup: choose another name", path)
}

// Load gives the snapshot in a file, which is read anew for each walk.
func Load(path string) store.Snapshot {
	return func(yield func(*store.Batch, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(nil, err)
			return
		}
		defer file.Close()
		for batch, err := range Read(file) {
			if err != nil {
				err = fmt.Errorf("%s: %w", path, err)
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}
