package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"gridgate/internal/store"
)

var errForeign = errors.New("it is not a gridgate store")

// Check reports whether this release can open the file, without writing to it. A missing file passes.
func Check(path string) error {
	if _, err := os.Stat(path + restoringSuffix); err == nil {
		return fmt.Errorf("a restore into it is under way or was interrupted: let it end, run it again, or remove %s", path+restoringSuffix)
	}
	if isMissing(path) {
		return nil
	}
	err := readFile(path, func(tx *bbolt.Tx) error {
		return inspect(tx, true, func(string, []byte, []byte) error { return nil })
	})
	if errors.Is(err, store.ErrDamaged) {
		return fmt.Errorf("%w: move it aside, and restore a backup", err)
	}
	return err
}

// isMissing counts an empty file, which a crash during the first start leaves.
func isMissing(path string) bool {
	info, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist) || (err == nil && info.Size() == 0)
}

// readFile reads a store that no gateway has open.
func readFile(path string, read func(*bbolt.Tx) error) error {
	return guarded(func() error {
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait, ReadOnly: true})
		if _, fromSystem := errors.AsType[*os.PathError](err); fromSystem {
			return err
		} else if errors.Is(err, bolterrors.ErrTimeout) {
			return ErrInUse
		} else if err != nil {
			return damaged("%v", err)
		}
		defer db.Close()
		return db.View(read)
	})
}

// guarded turns into an error what bbolt does on meeting a damaged page, or the end of a file that was cut short.
func guarded(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("%v", cause)
		}
	}()
	return use()
}

// inspect visits all that a transaction sees, and fails unless that is a sound store of a known format.
func inspect(tx *bbolt.Tx, withHeaders bool, visit visitor) error {
	p, file, err := pagesOf(tx)
	if err != nil {
		return err
	}
	defer file.Close()
	if withHeaders {
		if err := p.checkHeaders(); err != nil {
			return err
		}
	}
	// A misfit waits for the format, since a newer one may have other rules.
	var names []string
	var format uint64
	var misfit error
	err = p.walk("", uint64(tx.Cursor().Bucket().Root()), span{}, 0, func(bucket string, key, value []byte) error {
		switch {
		case bucket == "":
			names = append(names, string(key))
		case bucket == string(metaBucket) && bytes.Equal(key, formatKey):
			format = number(value)
		case misfit == nil && !fits(bucket, key, value):
			misfit = damaged("its bucket %.20q holds the garbled key %.60q", bucket, key)
		case misfit == nil:
			return visit(bucket, key, value)
		}
		return nil
	})
	switch {
	case err != nil || len(names) == 0:
		return err
	case format > store.FormatVersion:
		return &store.FormatError{Found: format}
	case format == 0:
		return errForeign
	case slices.ContainsFunc(buckets, func(name []byte) bool { return !slices.Contains(names, string(name)) }):
		return damaged("it has only the buckets %.20q", names)
	}
	return misfit
}

func pagesOf(tx *bbolt.Tx) (*pages, *os.File, error) {
	file, err := os.Open(tx.DB().Path())
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Size() < tx.Size() {
		err = damaged("it is cut short, at %d bytes of %d", info.Size(), tx.Size())
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	pageSize := int64(tx.DB().Info().PageSize)
	return &pages{file: file, pageSize: pageSize, used: make([]bool, tx.Size()/pageSize)}, file, nil
}

// fits reports whether a key and its value are as the layout has them.
func fits(bucket string, key, value []byte) bool {
	joined := bytes.IndexByte(key, 0) >= 0
	switch bucket {
	case string(recordsBucket):
		return joined && len(value) >= 8
	case string(indexesBucket):
		return joined && len(value) == 0
	case string(countersBucket):
		return joined && len(value) == 8
	case string(leasesBucket):
		return joined && len(value) >= 16
	}
	return false
}
