// Package backup writes and reads a snapshot in one format, whatever the store.
//
// A backup is the magic text, the store's format version in 8 bytes, items, an end tag, and the SHA-256 of all before.
// An item is a tag and its texts, each after its length in 4 bytes. Numbers are big-endian.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"gridgate/internal/store"
)

const magic = "gridgate backup\n"

// The tags.
const (
	recordTag  = 'r' // kind, id, value
	entryTag   = 'i' // index, value
	counterTag = 'c' // group, name, number in 8 bytes
	endTag     = '.'
)

// ErrDamaged says that a backup is not as it was written.
var ErrDamaged = errors.New("the backup is damaged")

// Contents counts what a snapshot holds.
type Contents struct {
	Records  int64 `json:"records"`
	Entries  int64 `json:"index_entries"`
	Counters int64 `json:"counters"`
}

// Counting passes a snapshot on, and adds it to c.
func (c *Contents) Counting(snapshot store.Snapshot) store.Snapshot {
	return func(yield func(*store.Batch, error) bool) {
		for batch, err := range snapshot {
			if err == nil {
				c.Records += int64(len(batch.Writes))
				c.Entries += int64(len(batch.Index))
				c.Counters += int64(len(batch.Counts))
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

// Write writes a backup. After an error, what it wrote has no end, so Read refuses it.
func Write(w io.Writer, snapshot store.Snapshot) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	out := binary.BigEndian.AppendUint64([]byte(magic), store.FormatVersion)
	for batch, err := range snapshot {
		if err == nil {
			out = appendBatch(out, batch)
			_, err = summed.Write(out)
		}
		if err != nil {
			return err
		}
		out = out[:0]
	}
	out = append(out, endTag)
	sum.Write(out)
	_, err := w.Write(sum.Sum(out))
	return err
}

func appendBatch(out []byte, batch *store.Batch) []byte {
	for _, write := range batch.Writes {
		out = appendText(appendNames(out, recordTag, write.Key.Kind, write.Key.ID), write.Value)
	}
	for _, entry := range batch.Index {
		out = appendNames(out, entryTag, entry.Index, entry.Value)
	}
	for _, count := range batch.Counts {
		out = appendText(appendNames(out, counterTag, count.Group, count.Name), binary.BigEndian.AppendUint64(nil, uint64(count.Delta)))
	}
	return out
}

func appendNames(out []byte, tag byte, prefix, name string) []byte {
	return appendText(appendText(append(out, tag), prefix), name)
}

func appendText[T string | []byte](out []byte, text T) []byte {
	return append(binary.BigEndian.AppendUint32(out, uint32(len(text))), text...)
}

// Read gives the snapshot in a backup, to be walked once. Damage may show only at its end.
func Read(r io.Reader) store.Snapshot {
	return store.NewSnapshot(func(parts *store.Parts) error {
		buffered, sum := bufio.NewReaderSize(r, 1<<16), sha256.New()
		in := &reader{from: io.TeeReader(buffered, sum)}
		if err := in.header(); err != nil {
			return err
		}
		for tag := in.take(1); in.err == nil && tag[0] != endTag; tag = in.take(1) {
			if err := in.item(tag[0], parts); err != nil {
				return err
			}
		}
		if want := sum.Sum(nil); !bytes.Equal(in.take(sha256.Size), want) {
			return in.damaged("its checksum is wrong")
		}
		if _, err := buffered.ReadByte(); err == nil {
			return in.damaged("more follows its end")
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	})
}

// reader keeps its first error, and then gives nothing.
type reader struct {
	from io.Reader
	err  error
}

// take grows its result only as the bytes come, since the length may be garbled.
func (r *reader) take(length int64) (taken []byte) {
	for r.err == nil && int64(len(taken)) < length {
		have := len(taken)
		more := int(min(length-int64(have), int64(max(have, 1<<16))))
		taken = slices.Grow(taken, more)[:have+more]
		_, r.err = io.ReadFull(r.from, taken[have:])
	}
	if errors.Is(r.err, io.EOF) || errors.Is(r.err, io.ErrUnexpectedEOF) {
		r.err = fmt.Errorf("%w: it is cut short", ErrDamaged)
	}
	if r.err != nil {
		return nil
	}
	return taken
}

func (r *reader) text() []byte {
	length := r.take(4)
	if r.err != nil {
		return nil
	}
	return r.take(int64(binary.BigEndian.Uint32(length)))
}

func (r *reader) damaged(how string) error {
	if r.err != nil {
		return r.err
	}
	return fmt.Errorf("%w: %s", ErrDamaged, how)
}

func (r *reader) header() error {
	if string(r.take(int64(len(magic)))) != magic && (r.err == nil || errors.Is(r.err, ErrDamaged)) {
		return errors.New("it is not a gridgate backup")
	}
	version := r.take(8)
	if r.err != nil {
		return r.err
	}
	if found := binary.BigEndian.Uint64(version); found > store.FormatVersion {
		return fmt.Errorf("the backup has format version %d and this gridgate knows only up to %d: run the newer gridgate", found, store.FormatVersion)
	}
	return nil
}

func (r *reader) item(tag byte, parts *store.Parts) error {
	if tag != recordTag && tag != entryTag && tag != counterTag {
		return r.damaged("it has an item of no known type")
	}
	prefix, name := string(r.text()), string(r.text())
	var value []byte
	if tag != entryTag {
		value = r.text()
	}
	switch {
	case r.err != nil:
		return r.err
	case tag == recordTag:
		return parts.Record(store.Key{Kind: prefix, ID: name}, value)
	case tag == entryTag:
		return parts.Entry(prefix, name)
	case len(value) != 8:
		return r.damaged("it has a counter that is no number")
	}
	return parts.Counter(prefix, name, int64(binary.BigEndian.Uint64(value)))
}
